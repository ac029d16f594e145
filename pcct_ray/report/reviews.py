"""The reviews that the page holds: all of them if they fit, or else a sample with some behind every number."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis import quotes
from pcct_ray.analysis.columns.values import as_strings
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.wording import Scope
from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, quotable, shortened
from pcct_ray.analysis.record_batches import RecordBatch, Row, SegmentKey, segment_key
from pcct_ray.analysis.statistics.summarise import Summary
from pcct_ray.corpus.text.masking import masked_cell
from pcct_ray.report.evidence import Span, shown_evidence
from pcct_ray.report.label_views import Views
from pcct_ray.report.layout import Layout

_MAX_REVIEWS = 20_000
_MAX_REVIEW_LENGTH = 6000
_MIN_PASSAGE_LENGTH = 300  # That of a quote.
_BYTES_BESIDE_TEXT = 100
_REVIEWS_PER_FINDING = 40
_REVIEWS_PER_CATEGORY = 10
_REVIEWS_PER_THEME = 10
_REVIEWS_PER_CAPTION = 5
# Where not all fit, the reviews of the lowest rank are kept. One that no number needs has a rank from 0 to 1.
_CELL_RANK = -1
_CATEGORY_RANK = -2
_FINDING_RANK = -3
_QUOTE_RANK = -4


class Passage(NamedTuple):
    """A segment. `merits` says, by a category's index and the sentiment towards it, how good a quote it would be.

    `evidence` has, by a category's index, the span in `text` of the words that carry it.
    """

    segment: int
    text: str
    merits: dict[tuple[int, str | None], float]
    sentiment: str | None = None
    themes: Sequence[int] = ()
    evidence: Mapping[int, Span] = {}


class Review(NamedTuple):
    """One record.

    Args:
        rank: Its place in the queue for room on the page.
        source: Its source.
        row: Its position there.
        passages: Its segments.
        codes: Its row in each table of rates.
        groups: The name of its group in each column of groups.
        day: Its date in ISO form, or nothing.
        rating: Its rating as it was written, or nothing.
        stars: Its rating as a number, or NaN.
        is_duplicate: Whether it repeats an earlier record.
    """

    rank: float
    source: str
    row: int
    passages: list[Passage]
    codes: list[int]
    groups: list[str]
    day: str
    rating: str
    stars: float
    is_duplicate: bool


class _Quota(NamedTuple):
    """By a table's row and category, how many more reviews with this sentiment are `wanted`, within any `days`."""

    table: int
    sentiment: str | None
    wanted: np.ndarray
    rank: int
    days: tuple[date, date] | None = None


class ReviewSampler:
    """Draws reviews at random, and adds those that the page quotes and the first few that lie behind each number.

    Args:
        records: The reviews to draw from.
        analysis: Their findings.
        layout: What the page shows of those.
        views: The groups' names.
        quoted_segments: The segments that the page links to.
        captions: The records behind the number in each chart's caption.
    """

    def __init__(
        self,
        records: CountedRecords,
        analysis: Analysis,
        layout: Layout,
        views: Views,
        quoted_segments: Collection[SegmentKey],
        captions: Sequence[Scope],
    ) -> None:
        self._records = records
        self._summary = analysis.summary
        self._mask = records.options.mask
        self._group_names = views.groups
        self._quotas = _quotas(analysis, layout, captions)
        self._quoted_segments = set(quoted_segments)
        self._quoted_records = [{"source": source, "row": row} for source, row, _ in quoted_segments]
        self._theme_examples: list[Row] = []
        self._themes_by_segment = defaultdict(list)
        for index, theme in enumerate(analysis.themes or []):
            self._theme_examples += theme.members[:_REVIEWS_PER_THEME]
            for member in theme.members:
                self._themes_by_segment[segment_key(member)].append(index)

    def sample(self, max_bytes: int) -> Iterator[Review]:
        """Yield about `max_bytes` of reviews."""
        records = self._records
        mean_bytes = min(records.duplicates.mean_bytes, _MAX_REVIEW_LENGTH) + _BYTES_BESIDE_TEXT
        share = min(_MAX_REVIEWS, max_bytes / mean_bytes) / len(records)
        optional = {"sentiment", "sentiment_scores", "evidence"}.intersection(
            records.run.parts("labels").schema().names
        )
        for batch in records.batches(["text", "scores", *optional, *self._summary.columns.names]):
            ranks = self._ranks(batch)
            is_chosen = ranks < share
            if is_chosen.any():
                yield from self._reviews(batch.select(is_chosen), ranks[is_chosen].tolist())

    def _ranks(self, batch: RecordBatch) -> np.ndarray:
        """Return each record's rank, and take those that the numbers need off their quotas."""
        ranks = batch.random_numbers()
        ranks[batch.is_among(self._theme_examples)] = _CELL_RANK
        values = self._summary.columns.values(batch)
        is_original = ~self._records.duplicates.is_duplicate[batch.positions]
        for table, sentiment, wanted, rank, days in self._quotas:
            if not wanted.any():
                continue
            rows = values.codes[table]
            is_eligible = is_original & (rows >= 0)
            if days:
                first_day, last_day = np.array(days, "datetime64[D]")
                is_eligible &= (values.days >= first_day) & (values.days <= last_day)
            is_wanted = batch.having(sentiment) & is_eligible[:, None] & (wanted[rows] > 0)
            for record, category in np.argwhere(is_wanted).tolist():
                if wanted[rows[record], category]:
                    wanted[rows[record], category] -= 1
                    ranks[record] = rank
        ranks[batch.is_among(self._quoted_records)] = _QUOTE_RANK
        return ranks

    def _reviews(self, batch: RecordBatch, ranks: list[float]) -> Iterator[Review]:
        columns = self._summary.columns
        values = columns.values(batch)
        codes = values.codes.T.tolist()
        days = np.where(np.isnat(values.days), "", values.days.astype(str)).tolist()
        is_duplicate = self._records.duplicates.is_duplicate[batch.positions].tolist()
        cells = {name: as_strings(batch.column(name)).to_pylist() for name in columns.names}
        for index, segments in enumerate(batch.records()):
            group_names = []
            for column, groups in enumerate(columns.groups):
                code = codes[index][1 + column]
                if code >= 0:
                    group_names.append(self._group_names[column][code])
                else:
                    value = masked_cell(groups.name, cells[groups.column][index], self._mask)
                    group_names.append(shortened(value, MAX_NAME_LENGTH))
            rating = cells[columns.ratings.column][index] if columns.ratings else ""
            yield Review(
                rank=ranks[index],
                source=segments[0]["source"],
                row=segments[0]["row"],
                passages=self._passages(segments),
                codes=codes[index],
                groups=group_names,
                day=days[index],
                rating=quotable(rating, self._mask, MAX_NAME_LENGTH),
                stars=values.ratings[index],
                is_duplicate=is_duplicate[index],
            )

    def _passages(self, segments: list[Row]) -> list[Passage]:
        """Cut a very long review short, but for its quotes, its themes and a first sentence with each label."""
        passages: list[Passage] = []
        seen: set[tuple[int, str | None]] = set()
        room = _MAX_REVIEW_LENGTH
        for segment in segments:
            passage = self._passage(segment, max(room, _MIN_PASSAGE_LENGTH))
            is_quoted = segment_key(segment) in self._quoted_segments
            if room > 0 or is_quoted or passage.themes or not seen.issuperset(passage.merits):
                passages.append(passage)
            elif passages[-1].text != "…":
                passages.append(Passage(passage.segment, "…", {}))
            seen.update(passage.merits)
            room -= len(passage.text) + 1
        return passages

    def _passage(self, segment: Row, max_length: int) -> Passage:
        text = quotable(segment["text"], self._mask, max_length)
        has_good_length = quotes.MIN_GOOD_QUOTE_LENGTH <= len(text) <= quotes.MAX_GOOD_QUOTE_LENGTH
        penalty = 0 if has_good_length and len(segment["categories"]) == 1 else quotes.POOR_QUOTE_PENALTY
        merits = {}
        for position, name in enumerate(segment["categories"]):
            sentiment = segment["sentiments"][position] if segment["sentiments"] else None
            merit = segment["scores"][name]
            if segment.get("sentiment_scores"):
                merit *= segment["sentiment_scores"][position][sentiment] ** 4
            merits[self._records.category_columns[name], sentiment] = merit - penalty
        themes = self._themes_by_segment.get(segment_key(segment), ())
        evidence = {self._records.category_columns[name]: span for name, span in shown_evidence(segment, text).items()}
        return Passage(segment["segment"], text, merits, segment.get("sentiment"), themes, evidence)


def _quotas(analysis: Analysis, layout: Layout, captions: Sequence[Scope]) -> list[_Quota]:
    """Return the reviews that the page's numbers need. The more needed come later, so that their rank stays."""
    summary = analysis.summary
    quotas = []

    def add(table: int, rows: Sequence[int], columns: list[int], sentiment: str | None, count: int, rank: int) -> None:
        wanted = np.zeros((summary.columns.table_sizes[table], summary.any_category + 1), int)
        wanted[np.ix_(rows, columns)] = count
        quotas.append(_Quota(table, sentiment, wanted, rank))

    compared = [*layout.compared, summary.any_category]
    for table, rows in enumerate(layout.groups, 1):
        add(table, rows, compared, summary.measured, 1, _CELL_RANK)
    if layout.periods:
        add(summary.period_table, layout.periods, compared, summary.measured, 1, _CELL_RANK)
    for scope in captions:
        quotas.append(_scope_quota(summary, scope, _REVIEWS_PER_CAPTION, _CELL_RANK))
    per_category = _REVIEWS_PER_CATEGORY if len(layout.listed) < 50 else 1
    for sentiment in (None, "positive", "negative"):
        add(0, [0], layout.listed, sentiment, per_category, _CATEGORY_RANK)
    for finding in analysis.findings:
        quotas.append(_scope_quota(summary, finding.scope, _REVIEWS_PER_FINDING, _FINDING_RANK))
    return quotas


def _scope_quota(summary: Summary, scope: Scope, count: int, rank: int) -> _Quota:
    table, row = scope.place
    wanted = np.zeros((summary.columns.table_sizes[table], summary.any_category + 1), int)
    wanted[row, scope.category] = count
    return _Quota(table, scope.sentiment, wanted, rank, scope.days)

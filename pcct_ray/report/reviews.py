"""The reviews that the page holds: all of them if they fit, or else a sample with some behind every number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings import Finding, Scope
from pcct_ray.analysis.quotes import TELLING, quotable, shortened
from pcct_ray.analysis.records import LabelledRecord, RecordBatch, Row
from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.themes import Themes
from pcct_ray.analysis.values import as_strings
from pcct_ray.corpus.text.masking import Mask, masked_cell
from pcct_ray.report.layout import Layout

_MOST_REVIEWS, _BYTES_BESIDE_TEXT = 20_000, 80
_LONGEST_REVIEW, _LONGEST_VALUE = 6000, 80
_FOR_A_FINDING, _FOR_A_CATEGORY = 40, 10

Tag = tuple[int, str | None]
"""A category's index, and the sentiment towards it."""


class Passage(NamedTuple):
    text: str
    tags: list[Tag]
    merits: list[float]
    """For each tag, how well the text would serve as a quote."""
    sentiment: str | None
    themes: Sequence[int] = ()


@dataclass(frozen=True)
class Review:
    """One record.

    Args:
        rank: Where not all fit, those of the lowest rank are kept. It is under 0 for one that a number needs.
        passages: Its segments.
        codes: Its row in each table of rates.
        groups: Its value in each column of groups.
        day: Its date in ISO form, or nothing.
        rating: Its rating as it was written, or nothing.
        stars: Its rating as a number, or NaN.
        is_duplicate: Whether it repeats an earlier record.
    """

    rank: float
    passages: list[Passage]
    codes: list[int]
    groups: list[str]
    day: str
    rating: str
    stars: float
    is_duplicate: bool


def sample_reviews(
    records: CountedRecords,
    summary: Summary,
    layout: Layout,
    findings: Sequence[Finding],
    themes: Themes,
    mask: Mask,
    most_bytes: int,
) -> list[Review]:
    """Draw about `most_bytes` of reviews at random, and add the first few that lie behind each number on the page."""
    duplicates = records.duplicates
    mean_bytes = min(duplicates.mean_bytes, _LONGEST_REVIEW) + _BYTES_BESIDE_TEXT
    share = min(_MOST_REVIEWS, most_bytes / mean_bytes) / len(records)
    quotas = _quotas(summary, layout, findings)
    present = records.run.parts("labels").schema().names
    optional = [name for name in ("sentiment", "sentiment_scores") if name in present]
    reviews: list[Review] = []
    for batch in records.batches(["text", "scores", *optional, *summary.columns.names]):
        ranks, codes = batch.lots(), summary.columns.values(batch).codes
        is_duplicate = duplicates.among(batch)
        ranks[themes.needed(batch)] = -1
        for quota in quotas:
            ranks[quota.take(batch, codes[quota.table], is_duplicate)] = quota.rank
        chosen = ranks < share
        if chosen.any():
            reviews += _reviews(batch.select(chosen), summary, themes, mask, ranks[chosen], is_duplicate[chosen])
    return reviews


def best_quote(
    scope: Scope, reviews: Sequence[Review], taken: Sequence[str], any_category: int
) -> tuple[str, Review] | None:
    """Return the sentence that best shows a finding, with its review. One that is `taken` is a last resort."""
    within = [review for review in reviews if scope.rows[0] <= review.codes[scope.table] <= scope.rows[1]]
    stars = np.array([review.stars for review in within])
    # A complaint in a review with a low rating is more surely a complaint, and likewise for praise.
    rated = stars[~np.isnan(stars)]
    height = (
        np.nan_to_num((stars - rated.min()) / (np.ptp(rated) or 1), nan=0.5) if len(rated) else np.zeros(len(stars))
    )
    agreement = height if scope.sentiment == "positive" else 1 - height
    best, found = -np.inf, None
    for review, bonus in zip(within, 0.4 * agreement, strict=True):
        for text, merit in _candidates(review, scope, any_category):
            merit += bonus - 2 * (text in taken)
            if merit > best:
                best, found = merit, (text, review)
    return found


def _candidates(review: Review, scope: Scope, any_category: int) -> Iterator[tuple[str, float]]:
    for passage in review.passages:
        for (category, sentiment), merit in zip(passage.tags, passage.merits, strict=True):
            if scope.sentiment in (None, sentiment) and scope.category in (category, any_category):
                yield shortened(passage.text), merit


@dataclass(frozen=True)
class _Quota:
    """By a table's row and category, how many more reviews with this sentiment are `wanted`."""

    table: int
    sentiment: str | None
    wanted: np.ndarray
    rank: float

    def take(self, batch: RecordBatch, codes: np.ndarray, is_duplicate: np.ndarray) -> list[int]:
        if not self.wanted.any():
            return []
        eligible = ((codes >= 0) & ~is_duplicate)[:, None]
        candidates = batch.having(self.sentiment) & eligible & (self.wanted[codes] > 0)
        taken = []
        for record, category in np.argwhere(candidates).tolist():
            if self.wanted[codes[record], category]:
                self.wanted[codes[record], category] -= 1
                taken.append(record)
        return taken


def _quotas(summary: Summary, layout: Layout, findings: Sequence[Finding]) -> list[_Quota]:
    """The more needed come later, so that their rank is the one that stays."""

    def quota(
        table: int, rows: Sequence[int], columns: list[int], sentiment: str | None, count: int, rank: int
    ) -> _Quota:
        wanted = np.zeros((summary.columns.table_sizes[table], summary.any_category + 1), int)
        wanted[np.ix_(rows, columns)] = count
        return _Quota(table, sentiment, wanted, rank)

    shown = dict(enumerate(layout.groups, 1))
    if layout.periods:
        shown[len(summary.groups) + 1] = layout.periods
    compared = [*layout.compared, summary.any_category]
    quotas = [quota(table, rows, compared, summary.measured, 1, -1) for table, rows in shown.items()]
    for sentiment in (None, "positive", "negative"):
        quotas.append(quota(0, [0], layout.listed, sentiment, _FOR_A_CATEGORY if len(layout.listed) < 50 else 1, -2))
    for scope in (finding.scope for finding in findings):
        rows = range(scope.rows[0], scope.rows[1] + 1)[-_FOR_A_FINDING:]
        quotas.append(quota(scope.table, rows, [scope.category], scope.sentiment, _FOR_A_FINDING // len(rows), -3))
    return quotas


def _reviews(
    batch: RecordBatch, summary: Summary, themes: Themes, mask: Mask, ranks: np.ndarray, is_duplicate: np.ndarray
) -> Iterator[Review]:
    columns, values = summary.columns, summary.columns.values(batch)
    indices = {name: index for index, name in enumerate(summary.names)}
    groups = {groups.name: as_strings(batch.column(groups.column)).to_pylist() for groups in columns.groups}
    ratings = as_strings(batch.column(columns.ratings.column)).to_pylist() if columns.ratings else [""] * len(batch)
    for index, record in enumerate(batch.records(without=columns.names)):
        yield Review(
            rank=float(ranks[index]),
            passages=_passages(record, indices, themes, mask),
            codes=[int(codes[index]) for codes in values.codes],
            groups=[_cell(name, cells[index], mask) for name, cells in groups.items()],
            day="" if np.isnat(values.days[index]) else str(values.days[index]),
            rating=quotable(ratings[index], mask, _LONGEST_VALUE),
            stars=float(values.ratings[index]),
            is_duplicate=bool(is_duplicate[index]),
        )


def _cell(column: str, value: str, mask: Mask) -> str:
    return shortened(masked_cell(column, value, mask), _LONGEST_VALUE)


def _passages(record: LabelledRecord, indices: dict[str, int], themes: Themes, mask: Mask) -> list[Passage]:
    """A very long review is cut short, but for its themes and a first sentence with each category and sentiment."""
    passages: list[Passage] = []
    seen: set[Tag] = set()
    room = _LONGEST_REVIEW
    for segment in record.segments:
        text = quotable(segment["text"], mask, max(room, TELLING[1]))
        passage = _passage(segment, text, indices, themes.of_segment(segment))
        if room > 0 or passage.themes or not seen.issuperset(passage.tags):
            passages.append(passage)
        elif passages[-1].text != "…":
            passages.append(Passage("…", [], [], None))
        seen.update(passage.tags)
        room -= len(passage.text) + 1
    return passages


def _passage(segment: Row, text: str, indices: dict[str, int], themes: Sequence[int]) -> Passage:
    names = segment["categories"]
    is_awkward = len(names) > 1 or not TELLING[0] <= len(text) <= TELLING[1]
    tags: list[Tag] = []
    merits = []
    for position, name in enumerate(names):
        sentiment = segment["sentiments"][position] if segment["sentiments"] else None
        sureness = segment["sentiment_scores"][position][sentiment] if segment.get("sentiment_scores") else 1
        tags.append((indices[name], sentiment))
        merits.append(segment["scores"][name] * sureness**4 - 0.3 * is_awkward)
    return Passage(text, tags, merits, segment.get("sentiment"), themes)

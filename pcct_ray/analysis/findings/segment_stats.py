"""What the segments say of each category: their counts, the best to quote, and the categories that are confused."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import MAX_GOOD_QUOTE_LENGTH, MIN_GOOD_QUOTE_LENGTH, POOR_QUOTE_PENALTY, BestQuotes, Quote
from pcct_ray.analysis.record_batches import Mentions, SegmentKey, category_indices, find_mentions, score_matrix
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.errors import quoted
from pcct_ray.runs.finished import FinishedRun

_MAX_QUOTES = 5
_MIN_FITTING_SCORE = 0.35
_MIN_CONFUSED_SHARE = 0.4
_MIN_CONFUSED_SEGMENTS = 10
_MAX_CONFUSED_PAIRS = 5
_SENTIMENTS_OR_NONE = (*SENTIMENTS, None)
_KEY_COLUMNS = ("source", "row", "segment")
_COLUMNS = (*_KEY_COLUMNS, "text", "category", "confidence", "categories", "sentiments", "scores", "sentiment_scores")


class SegmentStats:
    """Counts and quotes, gathered a table at a time.

    Attributes:
        segments: How many segments there are.
        no_category: How many of them have no category.
        categories: By name, its `segments`, and how many of them have each sentiment.
        complaints: By name, its clearest complaints. They are the surest to be complaints, and need not be grave.
    """

    def __init__(self, names: list[str], mask: Mask) -> None:
        self.names = names
        self.segments = 0
        self.no_category = 0
        self.categories: dict[str, Counter[str]] = {name: Counter(segments=0) for name in names}
        new_quotes = partial(BestQuotes[SegmentKey], _MAX_QUOTES, mask)
        self.complaints: dict[str, BestQuotes[SegmentKey]] = defaultdict(new_quotes)
        self._typical: dict[tuple[str, str | None], BestQuotes[SegmentKey]] = defaultdict(new_quotes)
        self._fit_both = np.zeros((len(names), len(names)))

    def add(self, table: pa.Table) -> None:
        mentions = find_mentions(table, self.names)
        scores = score_matrix(table)
        fits = (scores >= _MIN_FITTING_SCORE).astype(np.float32)
        self._fit_both += fits.T @ fits
        self.segments += len(table)
        self.no_category += table["category"].null_count

        penalties = _quote_penalties(table)
        merits = table["confidence"].fill_null(0).to_numpy() - penalties
        is_first_category = np.diff(mentions.rows, prepend=-1) > 0
        for name, sentiment, is_member in _group_mentions(mentions, self.names):
            count = int(is_member.sum())
            self.categories[name]["segments"] += count
            if sentiment:
                self.categories[name][sentiment] += count
            typical = self._typical[name, sentiment]
            rows = mentions.rows[is_member & is_first_category]
            rows = rows[merits[rows] > typical.score_to_beat]
            for row in rows[np.argsort(-merits[rows], kind="stable")[: 4 * _MAX_QUOTES]]:
                _offer(typical, merits[row], table, row)
        for name, row, sureness in _clearest_complaints(table, mentions, scores):
            if sureness > self.complaints[name].score_to_beat:
                _offer(self.complaints[name], sureness - penalties[row], table, row)

    def typical(self, name: str) -> list[Quote[SegmentKey]]:
        """Return a category's surest sentences, shared among the sentiments in proportion (Sainte-Laguë's method)."""
        quotients = []
        for sentiment in _SENTIMENTS_OR_NONE:
            count = self.categories[name][sentiment or "segments"]
            for place, quote in enumerate(self._typical[name, sentiment].quotes):
                quotients.append((count / (2 * place + 1), quote))
        quotients.sort(key=lambda quotient: quotient[0], reverse=True)
        return [quote for _, quote in quotients[:_MAX_QUOTES]]

    def confusions(self) -> Iterator[str]:
        """Yield a warning for each pair of categories that go to much the same segments."""
        fit_one = self._fit_both.diagonal()
        fit_either = fit_one[:, None] + fit_one - self._fit_both
        overlap = np.triu(self._fit_both / fit_either.clip(1), 1)
        overlap[self._fit_both < _MIN_CONFUSED_SEGMENTS] = 0
        for index in np.argsort(-overlap, axis=None)[:_MAX_CONFUSED_PAIRS]:
            first, second = divmod(index, len(self.names))
            if overlap[first, second] >= _MIN_CONFUSED_SHARE:
                yield (
                    f"{quoted([self.names[first], self.names[second]])} are often confused: "
                    f"{overlap[first, second]:.0%} of the segments that fit either fit both. "
                    "Merge them, or describe how they differ."
                )


def all_segment_stats(run: FinishedRun, mask: Mask) -> SegmentStats:
    """Return the statistics of every segment in labels/."""
    stats = SegmentStats(list(category_indices(run)), mask)
    for table in run.parts("labels").prefetched(_stored_columns(run)):
        stats.add(table)
    return stats


def counted_segment_stats(records: CountedRecords) -> SegmentStats:
    """Return the statistics of the segments of the records that the findings count."""
    if records.has_every_record:
        return all_segment_stats(records.run, records.options.mask)
    stats = SegmentStats(records.names, records.options.mask)
    for batch in records.batches(_stored_columns(records.run)):
        stats.add(batch.segments.replace_schema_metadata())  # A part's metadata counts rows in that part.
    return stats


def _stored_columns(run: FinishedRun) -> list[str]:
    return [name for name in run.parts("labels").schema().names if name in _COLUMNS]


def _offer(quotes: BestQuotes[SegmentKey], score: float, table: pa.Table, row: int) -> None:
    key = tuple(table[name][row].as_py() for name in _KEY_COLUMNS)
    quotes.offer(score, table["text"][row].as_py(), key)


def _quote_penalties(table: pa.Table) -> np.ndarray:
    """Return what each segment loses as a quote, for being short, long or about several categories."""
    lengths = pc.utf8_length(table["text"]).to_numpy()
    is_mixed = pc.list_value_length(table["categories"]).to_numpy() > 1
    is_poor = is_mixed | (lengths < MIN_GOOD_QUOTE_LENGTH) | (lengths > MAX_GOOD_QUOTE_LENGTH)
    return np.where(is_poor, POOR_QUOTE_PENALTY, 0)


def _group_mentions(mentions: Mentions, names: list[str]) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Yield each category and sentiment that occur together, and which mentions have them."""
    for category in np.unique(mentions.categories):
        is_about = mentions.categories == category
        for sentiment in np.unique(mentions.sentiments[is_about]):
            yield names[category], _SENTIMENTS_OR_NONE[sentiment], is_about & (mentions.sentiments == sentiment)


def _clearest_complaints(table: pa.Table, mentions: Mentions, scores: np.ndarray) -> Iterator[tuple[str, int, float]]:
    """Yield each category's rows that are surest to be both about it and against it, with that sureness."""
    if table["sentiments"].null_count:
        return
    metadata = table.schema.metadata or {}
    if b"pcct.complaints" in metadata:  # The first release stored these, and no `sentiment_scores`.
        for name, stored in json.loads(metadata[b"pcct.complaints"]).items():
            for row, sureness in stored:
                yield name, row, sureness
        return
    if "sentiment_scores" in table.column_names and not table["sentiment_scores"].null_count:
        negativity = pc.struct_field(pc.list_flatten(table["sentiment_scores"]), "negative").to_numpy()
    else:
        negativity = (mentions.sentiments == SENTIMENTS.index("negative")).astype(float)
    for category, field in enumerate(table["scores"].type):
        is_complaint = (mentions.categories == category) & (negativity > 0.5)
        rows = mentions.rows[is_complaint]
        sureness = negativity[is_complaint] ** 4 * scores[rows, category]
        for index in np.argsort(-sureness, kind="stable")[: 2 * _MAX_QUOTES]:
            yield field.name, int(rows[index]), float(sureness[index])

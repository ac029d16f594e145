"""The texts that a person is asked about: segments to teach, and whole records to check.

Each record has a random key, which follows from its text alone, and so outlasts a new job on the same texts.
The records with the lowest keys are kept for checking, and none of their segments is ever offered for teaching.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from pandas.util import hash_array

from pcct_ray.analysis.copies import combine_digests, count_earlier_equals
from pcct_ray.analysis.counted import CountedRecords, digests_of
from pcct_ray.analysis.record_batches import RecordBatch, Row, find_mentions

_RESERVED_SHARE = 0.25
_MAX_CHECKED = 2000
_SEGMENTS_PER_CATEGORY = 30
_MAX_CONTEXT_LENGTH = 2000


@dataclass(frozen=True)
class Passage:
    """A segment between the rest of its record."""

    source: str
    row: int
    before: str
    text: str
    after: str


class ReviewSamples:
    """Draws from a job's counted records, which must stay open while it is used."""

    def __init__(self, records: CountedRecords) -> None:
        self._records = records
        is_counted = records.duplicates.is_counted
        digests = np.concatenate([digests_of([batch.texts()]) for batch in records.batches(["text"])])
        self._keys = np.zeros(len(is_counted), np.uint64)
        self._keys[is_counted] = hash_array(combine_digests(digests, count_earlier_equals(digests)))

    def records_to_check(self) -> dict[str, list[Row]]:
        """Return the segments of each reserved record by its key, in random order. Any prefix is an even sample."""
        stored = self._records.run.parts("labels").schema().names
        columns = [name for name in ("text", "scores", "sentiment", "evidence") if name in stored]
        share = min(_RESERVED_SHARE, _MAX_CHECKED / len(self._records))
        drawn = {}
        for batch in self._records.batches(columns):
            reserved = batch.select(_uniform(self._keys[batch.positions]) < share)
            for key, segments in zip(self._keys[reserved.positions], reserved.records(), strict=True):
                drawn[f"{key:016x}"] = segments
        return dict(sorted(drawn.items()))

    def passages_to_teach(self, count: int) -> list[Passage]:
        """Return about `count` segments at random, and some more of each category that would have few of them."""
        counts = self._records.run.record.counts
        names = self._records.names
        category_sizes = np.array([(counts.categories or {})[name]["segments"] for name in names])
        category_chances = _SEGMENTS_PER_CATEGORY / category_sizes.clip(1)
        passages: list[Passage] = []
        for batch in self._unreserved_batches():
            chances = np.full(len(batch.segments), count / (counts.segments or 1))
            mentions = find_mentions(batch.segments, names)
            np.maximum.at(chances, mentions.rows, category_chances[mentions.categories])
            keys = self._keys[batch.positions].repeat(np.diff(batch.offsets))
            numbers = _uniform(hash_array(keys + batch.segments["segment"].to_numpy().astype(np.uint64)))
            passages += _passages(batch, numbers < chances / (1 - _RESERVED_SHARE))
        return passages

    def search(self, query: str) -> Iterator[Passage]:
        """Yield the segments to teach that hold every word of the query, in any letter case."""
        for batch in self._unreserved_batches():
            matches = np.ones(len(batch.segments), bool)
            for word in query.split():
                matches &= np.asarray(pc.match_substring(batch.segments["text"], word, ignore_case=True))
            yield from _passages(batch, matches)

    def _unreserved_batches(self) -> Iterator[RecordBatch]:
        for batch in self._records.batches(["text"]):
            is_free = _uniform(self._keys[batch.positions]) >= _RESERVED_SHARE
            if is_free.any():
                yield batch.select(is_free)


def _uniform(keys: np.ndarray) -> np.ndarray:
    return np.asarray(keys / 2.0**64)


def _passages(batch: RecordBatch, is_chosen: np.ndarray) -> Iterator[Passage]:
    """Yield a passage for each of the batch's segments that is marked."""
    segments = batch.segments
    for index in np.flatnonzero(is_chosen):
        record = np.searchsorted(batch.offsets, index, side="right") - 1
        first, end = batch.offsets[record : record + 2]
        texts = segments["text"][first:end].to_pylist()
        place = index - first
        yield Passage(
            source=segments["source"][index].as_py(),
            row=segments["row"][index].as_py(),
            before=" ".join(texts[:place])[-_MAX_CONTEXT_LENGTH:],
            text=texts[place],
            after=" ".join(texts[place + 1 :])[:_MAX_CONTEXT_LENGTH],
        )

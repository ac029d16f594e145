"""Reading a job's segments as the records that they came from: in batches for arithmetic, or one by one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

Row = dict[str, Any]
record_key = itemgetter("source", "row")
segment_key = itemgetter("source", "row", "segment")
SegmentKey = tuple[str, int, int]

_MAX_BATCH_SEGMENTS = 32_768
_MAX_BATCH_CELLS = 2_000_000  # A batch has a matrix of records by categories.


class Mentions(NamedTuple):
    """For each category of each segment, the indices of its row, its name and its sentiment, which is -1 for none."""

    rows: np.ndarray
    categories: np.ndarray
    sentiments: np.ndarray


@dataclass(frozen=True)
class RecordBatch:
    """Whole records, for arithmetic on many at once.

    Args:
        segments: Their segments, in order.
        offsets: Where each record starts among the segments, and where the last one ends.
        positions: Each record's place among all the labelled records of the job.
        category_columns: Each category's column in the matrix of `having`. Several may share one.
    """

    segments: pa.Table
    offsets: np.ndarray
    positions: np.ndarray
    category_columns: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> pa.Array:
        """Return a value for each record, from a column that all its segments share."""
        return self.segments[name].take(self.offsets[:-1]).combine_chunks()

    def texts(self) -> pa.Array:
        """Return each record's segments, joined by spaces."""
        texts = self.segments["text"].cast(pa.large_string()).combine_chunks()
        return pc.binary_join(pa.LargeListArray.from_arrays(self.offsets, texts), pa.scalar(" ", pa.large_string()))

    def having(self, sentiment: str | None) -> np.ndarray:
        """Return a matrix of records by categories, true where any segment has that category with this sentiment.

        Without a sentiment, every mention counts. A last column is true where any of the others is.
        """
        records, categories, sentiments = self._mentions
        if sentiment:
            matches = sentiments == SENTIMENTS.index(sentiment)
            records = records[matches]
            categories = categories[matches]
        matrix = np.zeros((len(self), max(self.category_columns.values()) + 2), bool)
        matrix[records, categories] = True
        matrix[records, -1] = True
        return matrix

    def is_among(self, segments: Collection[Row]) -> np.ndarray:
        """Return whether each record has one of these segments."""
        keys = set(map(record_key, segments))
        rows = self.column("row").to_numpy()
        sources = self.column("source")
        matches = np.isin(rows, [row for _, row in keys])
        for index in np.flatnonzero(matches):
            matches[index] = (sources[index].as_py(), rows[index]) in keys
        return matches

    def select(self, is_chosen: np.ndarray) -> Self:
        """Return the records for which `is_chosen` is true."""
        sizes = np.diff(self.offsets)
        segments = self.segments.filter(is_chosen.repeat(sizes))
        offsets = np.append(0, sizes[is_chosen].cumsum())
        return replace(self, segments=segments, offsets=offsets, positions=self.positions[is_chosen])

    def records(self) -> Iterator[list[Row]]:
        """Yield each record's segments, without the kept columns."""
        kept = [name for name in self.segments.column_names if name.startswith("input_")]
        rows = self.segments.drop_columns(kept).to_pylist()
        for start, end in pairwise(self.offsets):
            yield rows[start:end]

    def random_numbers(self) -> np.ndarray:
        """Return a random number from 0 to 1 for each record. It is the same in every pass over the job."""
        from pandas.util import hash_array  # pandas takes a while to import, and most commands never need it.

        return np.asarray(hash_array(self.positions + 1) / 2.0**64)

    @cached_property
    def _mentions(self) -> Mentions:
        """The mentions, with a record for each row and a column of `having` for each category."""
        mentions = find_mentions(self.segments, list(self.category_columns))
        record_of_segment = np.arange(len(self)).repeat(np.diff(self.offsets))
        column_of_category = np.array(list(self.category_columns.values()))
        return Mentions(record_of_segment[mentions.rows], column_of_category[mentions.categories], mentions.sentiments)


def record_batches(run: FinishedRun, columns: Sequence[str]) -> Iterator[RecordBatch]:
    """Yield the records that have segments, in the input's order and in batches of a bounded size."""
    category_columns = category_indices(run)
    size = min(_MAX_BATCH_SEGMENTS, _MAX_BATCH_CELLS // len(category_columns))
    tables = run.parts("labels").in_input_order(_unique("source", "row", "segment", *columns))
    return as_batches(_cut_between_records(tables, size), category_columns)


def as_batches(tables: Iterable[pa.Table], category_columns: Mapping[str, int]) -> Iterator[RecordBatch]:
    """Yield a batch for each table of whole records."""
    position = 0
    for table in tables:
        starts = record_starts(table)
        yield RecordBatch(table, np.append(starts, len(table)), position + np.arange(len(starts)), category_columns)
        position += len(starts)


def first_segments(parts: Parts, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield a row for each record, of columns that its segments share. The parts need not be split yet."""
    if "segment" in parts.schema().names:
        segments = parts.tables(_unique("source", "row", "segment", *columns))
        tables: Iterable[pa.Table] = (table.filter(pc.equal(table["segment"], 0)) for table in segments)
    else:
        tables = parts.tables(_unique("source", "row", *columns))
    return _cut_between_records(tables, _MAX_BATCH_SEGMENTS)


def record_starts(segments: pa.Table) -> np.ndarray:
    """Return the index of each record's first row."""
    is_new_source = pc.not_equal(segments["source"][1:], segments["source"][:-1])
    is_new_row = pc.not_equal(segments["row"][1:], segments["row"][:-1])
    return np.append(0, 1 + np.flatnonzero(pc.or_(is_new_source, is_new_row).to_numpy()))


def category_indices(run: FinishedRun) -> dict[str, int]:
    """Return each category's place among the scores in labels/."""
    scores = run.parts("labels").schema().field("scores")
    return {field.name: index for index, field in enumerate(scores.type)}


def find_mentions(segments: pa.Table, names: list[str]) -> Mentions:
    categories = segments["categories"].cast(pa.list_(pa.string())).combine_chunks()
    rows = categories.value_parent_indices().to_numpy()
    name_indices = pc.index_in(categories.flatten(), pa.array(names)).to_numpy()
    if segments["sentiments"].null_count:
        return Mentions(rows, name_indices, np.full(len(rows), -1))
    sentiments = pc.index_in(pc.list_flatten(segments["sentiments"]), pa.array(SENTIMENTS))
    return Mentions(rows, name_indices, sentiments.to_numpy())


def score_matrix(segments: pa.Table) -> np.ndarray:
    """Return the scores, by segment and category."""
    return np.column_stack(segments["scores"].flatten())


def labelled_records(run: FinishedRun, columns: Sequence[str] | None = None) -> Iterator[list[Row]]:
    """Yield each record's segments in the input's order, with these columns or else with all."""
    for _, segments in groupby(rows_in_order(run.parts("labels"), columns), record_key):
        yield list(segments)


def rows_in_order(parts: Parts, columns: Sequence[str] | None = None) -> Iterator[Row]:
    for table in parts.in_input_order(columns):
        for batch in table.to_batches(4096):
            yield from batch.to_pylist()


def sentiments_by_category(segments: Iterable[Row]) -> dict[str, list[str]]:
    """Return every category of these segments, with the sentiment of each mention. A paper model gives none."""
    sentiments: dict[str, list[str]] = {}
    for segment in segments:
        for position, name in enumerate(segment["categories"]):
            sentiments.setdefault(name, [])
            if segment["sentiments"]:
                sentiments[name].append(segment["sentiments"][position])
    return sentiments


def text_key(text: str) -> str:
    """Return a text without its markup and spaces, which splitting and spreadsheets both change."""
    return "".join(clean_text(text).split())


def _unique(*names: str) -> list[str]:
    return list(dict.fromkeys(names))


def _cut_between_records(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Yield the same segments in tables of about `size` rows, each of which holds whole records."""
    pending: list[pa.Table] = []
    for table in tables:
        for start in range(0, len(table), size):
            pending.append(table.slice(start, size))
            if sum(map(len, pending)) < size:
                continue
            joined = pa.concat_tables(pending, promote_options="permissive")
            last_start = record_starts(joined)[-1]  # The last record may go on in the next table.
            pending = [joined.slice(last_start)]
            if last_start:
                yield joined.slice(0, last_start)
    if pending:
        yield pa.concat_tables(pending, promote_options="permissive")

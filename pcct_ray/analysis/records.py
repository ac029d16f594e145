"""Rolling a job's segments up into the records that they came from."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

Row = dict[str, Any]

_BATCH_SEGMENTS = 32_768
# A batch has a matrix of records by categories, so it holds fewer records where there are many categories.
_BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class LabelledRecord:
    segments: list[Row]

    @property
    def text(self) -> str:
        return " ".join(segment["text"] for segment in self.segments)

    def sentiments(self, *, surest_first: bool = False) -> dict[str, list[str]]:
        """Return every category of any segment, with the sentiment of each mention. A paper model gives none.

        Args:
            surest_first: Whether to go by the segments' confidence, and not by their place in the text.
        """
        segments = self.segments
        if surest_first:
            segments = sorted(segments, key=lambda segment: -(segment["confidence"] or 0))
        mentions: dict[str, list[str]] = {}
        for segment in segments:
            for position, name in enumerate(segment["categories"]):
                mentions.setdefault(name, [])
                if segment["sentiments"]:
                    mentions[name].append(segment["sentiments"][position])
        return mentions


@dataclass(frozen=True)
class RecordBatch:
    """Whole records, for arithmetic on many at once.

    Args:
        segments: Their segments, in order.
        offsets: Where each record starts among the segments, and where the last one ends.
        positions: Each record's place among all the labelled records of the job.
        names: The job's categories.
    """

    segments: pa.Table
    offsets: np.ndarray
    positions: np.ndarray
    names: list[str]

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
        chosen = np.flatnonzero(sentiments == SENTIMENTS.index(sentiment)) if sentiment else slice(None)
        matrix = np.zeros((len(self), len(self.names) + 1), bool)
        matrix[records[chosen], categories[chosen]] = True
        matrix[records[chosen], -1] = True
        return matrix

    def select(self, chosen: np.ndarray) -> "RecordBatch":
        """Return the records for which `chosen` is true."""
        sizes = np.diff(self.offsets)
        offsets = np.concatenate([[0], sizes[chosen].cumsum()])
        return RecordBatch(self.segments.filter(chosen.repeat(sizes)), offsets, self.positions[chosen], self.names)

    def records(self, without: Sequence[str] = ()) -> Iterator[LabelledRecord]:
        """Yield the records one by one, less the columns named in `without`."""
        rows = self.segments.drop_columns(list(without)).to_pylist()
        for start, end in pairwise(self.offsets):
            yield LabelledRecord(rows[start:end])

    def lots(self) -> np.ndarray:
        """Return a random number from 0 to 1 for each record. It is the same in every pass over the job."""
        from pandas.util import hash_array

        return np.asarray(hash_array(self.positions + 1) / 2.0**64)

    @cached_property
    def _mentions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of every mention's record, category and sentiment. The last is -1 where there is none."""
        found = mentions_in(self.segments, self.names)
        owners = np.arange(len(self)).repeat(np.diff(self.offsets))
        return owners[found.rows], found.categories, found.sentiments


class Mentions(NamedTuple):
    """For each category of each segment, the indices of its row, its name and its sentiment, which is -1 for none."""

    rows: np.ndarray
    categories: np.ndarray
    sentiments: np.ndarray


def mentions_in(segments: pa.Table, names: list[str]) -> Mentions:
    categories = segments["categories"].cast(pa.list_(pa.string())).combine_chunks()
    rows = categories.value_parent_indices().to_numpy()
    columns = pc.index_in(categories.flatten(), pa.array(names)).to_numpy()
    if segments["sentiments"].null_count:
        return Mentions(rows, columns, np.full(len(rows), -1))
    feelings = pc.index_in(pc.list_flatten(segments["sentiments"]), pa.array(SENTIMENTS))
    return Mentions(rows, columns, feelings.to_numpy())


def record_batches(run: FinishedRun, columns: Sequence[str]) -> Iterator[RecordBatch]:
    """Yield the records that have segments, in the input's order and in batches of a bounded size."""
    names = category_names(run)
    size = min(_BATCH_SEGMENTS, _BATCH_CELLS // len(names))
    position = 0
    for table in _whole_records(run.parts("labels").in_input_order(_with_keys(columns)), size):
        offsets = np.append(record_starts(table), len(table))
        count = len(offsets) - 1
        yield RecordBatch(table, offsets, np.arange(position, position + count), names)
        position += count


def first_segments(parts: Parts, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield a row for each record, of columns that its segments share. The parts need not be split yet."""
    if "segment" not in parts.schema().names:
        return _whole_records(parts.tables(list(dict.fromkeys(["source", "row", *columns]))), _BATCH_SEGMENTS)
    firsts = (table.filter(pc.equal(table["segment"], 0)) for table in parts.tables(_with_keys(columns)))
    return _whole_records(firsts, _BATCH_SEGMENTS)


def category_names(run: FinishedRun) -> list[str]:
    return [field.name for field in run.parts("labels").schema().field("scores").type]


def overall_sentiment(mentions: Iterable[str]) -> str | None:
    """Praise or a complaint outweighs a neutral mention, and the two together are `mixed`."""
    found = set(mentions)
    polar = found - {"neutral"}
    return "mixed" if len(polar) > 1 else next(iter(polar or found), None)


def labelled_records(run: FinishedRun, columns: Sequence[str] | None = None) -> Iterator[LabelledRecord]:
    """Yield the records that have segments, in the input's order. `columns` limits what is read of each segment."""
    for _, segments in groupby(rows_in_order(run.parts("labels"), columns), itemgetter("source", "row")):
        yield LabelledRecord(list(segments))


def record_rows(run: FinishedRun) -> Iterator[Row]:
    """Yield a row for every record of the input, so that they line up with it. A rejected one has its reason."""
    names = run.record.category_names
    rejected: dict[str, list[Row]] = {}
    for row in rows_in_order(run.parts("rejected")):
        rejected.setdefault(row["source"], []).append(row)
    labelled = (_record_row(record, names) for record in labelled_records(run))
    for source, rows in groupby(labelled, itemgetter("source")):
        first = next(rows)
        blank = dict.fromkeys(first)
        lost = [_rejected_row(row, blank) for row in rejected.pop(source, [])]
        yield from heapq.merge([first], rows, lost, key=itemgetter("row"))  # noqa: B031  It goes on after `first`.
    for wholly_rejected in rejected.values():
        yield from (_rejected_row(row, blank) for row in wholly_rejected)


def rows_in_order(parts: Parts, columns: Sequence[str] | None = None) -> Iterator[Row]:
    for table in parts.in_input_order(columns):
        for batch in table.to_batches(4096):
            yield from batch.to_pylist()


def _with_keys(columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(["source", "row", "segment", *columns]))


def _whole_records(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Cut the segments again into tables of about `size` rows, between records."""
    pending: list[pa.Table] = []
    for table in tables:
        for start in range(0, len(table), size):
            pending.append(table.slice(start, size))
            if sum(map(len, pending)) < size:
                continue
            joined = pa.concat_tables(pending, promote_options="permissive")
            last = record_starts(joined)[-1]  # The last record may go on in the next table.
            pending = [joined.slice(last)]
            if last:
                yield joined.slice(0, last)
    if pending:
        yield pa.concat_tables(pending, promote_options="permissive")


def record_starts(segments: pa.Table) -> np.ndarray:
    """Return the index of each record's first row."""
    changes = [pc.not_equal(segments[key][1:], segments[key][:-1]) for key in ("source", "row")]
    return np.append(0, 1 + np.flatnonzero(pc.or_(*changes).to_numpy()))


def _record_row(record: LabelledRecord, names: Sequence[str]) -> Row:
    first, sentiments = record.segments[0], record.sentiments()
    return {
        "source": first["source"],
        "row": first["row"],
        **{name: value for name, value in first.items() if name.startswith("input_")},
        "text": record.text,
        "categories": list(sentiments),
        **{f"sentiment_{name}": overall_sentiment(sentiments.get(name, [])) for name in names},
        "rejected": None,
    }


def _rejected_row(row: Row, blank: Row) -> Row:
    kept = {name: value for name, value in row.items() if name in blank}
    return blank | kept | {"rejected": row["reason"]}

"""Rolling a job's segments up into the records that they came from."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

Row = dict[str, Any]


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
    names = list(run.record["counts"]["categories"])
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
    for table in tables_in_order(parts, columns):
        for batch in table.to_batches(4096):
            yield from batch.to_pylist()


def tables_in_order(parts: Parts, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Numbered parts follow the input. Any others are in no order, and are sorted in memory."""
    if all(re.fullmatch(r"part(-\d+)+\.parquet", name) for name in parts.names):
        return parts.tables(columns)
    whole = pa.concat_tables(parts.tables(columns))
    keys = [(name, "ascending") for name in ("source", "row", "segment") if name in whole.column_names]
    return iter([whole.sort_by(keys)])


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

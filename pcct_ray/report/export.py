"""A finished job's results as flat rows, in the input's order."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.digest import score_matrix
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

Row = dict[str, Any]
_RECORD = itemgetter("source", "row")


def segments(folder: Location) -> Iterator[Row]:
    for row in _in_order(folder / "labels"):
        scores = {f"score_{name}": _rounded(score) for name, score in row.pop("scores").items()}
        lists = {name: "; ".join(row[name] or []) for name in ("categories", "sentiments")}
        yield row | lists | {"confidence": _rounded(row["confidence"])} | scores


def records(folder: Location, names: Sequence[str]) -> Iterator[Row]:
    """A row for every record of the input, so that they line up: the rejected ones too, with their reason."""
    rejected: dict[str, list[Row]] = {}
    for row in _in_order(folder / "rejected"):
        rejected.setdefault(row["source"], []).append(row)
    for source, rows in groupby(_in_order(folder / "labels"), itemgetter("source")):
        found = (_record(list(group), names) for _, group in groupby(rows, _RECORD))
        first = next(found)
        blank = dict.fromkeys(first)
        lost = [_rejected(row, blank) for row in rejected.pop(source, [])]
        yield from heapq.merge([first], found, lost, key=itemgetter("row"))
    yield from (_rejected(row, blank) for rows_left in rejected.values() for row in rows_left)


def uncertain(folder: Location, settings: Mapping[str, Any], count: int) -> Iterator[Row]:
    """The distinct texts that are nearest to getting other categories, the nearest first."""
    nearest: dict[str, tuple[float, Row]] = {}
    for table in Parts.found_in(folder / "labels").tables(["text", "categories", "source", "row", "segment", "scores"]):
        scores = score_matrix(table)
        if settings["closed"]:
            margins = np.diff(np.sort(scores)[:, -2:])[:, 0]
        else:
            margins = np.abs(scores - settings["threshold"]).min(1)
        bar = max(margin for margin, _ in nearest.values()) if len(nearest) == count else np.inf
        rows = np.flatnonzero(margins < bar)
        for margin, row in zip(margins[rows], table.drop_columns("scores").take(rows).to_pylist(), strict=True):
            nearest.setdefault(row["text"], (margin, row))
        nearest = dict(heapq.nsmallest(count, nearest.items(), key=lambda item: item[1][0]))
    return (row | {"categories": "; ".join(row["categories"])} for _, row in nearest.values())


def pairs(folder: Location) -> Iterator[Row]:
    for row in _in_order(folder / "preferences"):
        yield row | {name: _rounded(row[name]) for name in ("p_a", "p_b", "p_none")}


def _in_order(folder: Location) -> Iterator[Row]:
    parts = Parts.found_in(folder)
    tables = parts.tables()
    # Numbered parts follow the input. The first release named and filled them in no order.
    if not all(re.fullmatch(r"part(-\d+)+\.parquet", name) for name in parts.names):
        whole = pa.concat_tables(tables)
        keys = [(name, "ascending") for name in ("source", "row", "segment") if name in whole.column_names]
        tables = iter([whole.sort_by(keys)])
    return (row for table in tables for batch in table.to_batches(4096) for row in batch.to_pylist())


def _record(rows: list[Row], names: Sequence[str]) -> Row:
    felt: dict[str, set[str]] = {}
    for row in rows:
        for position, name in enumerate(row["categories"]):
            felt.setdefault(name, set()).update((row["sentiments"] or [])[position : position + 1])
    return {
        "source": rows[0]["source"],
        "row": rows[0]["row"],
        **{name: value for name, value in rows[0].items() if name.startswith("input_")},
        "text": " ".join(row["text"] for row in rows),
        "categories": "; ".join(felt),
        **{f"sentiment_{name}": _overall(felt.get(name, set())) for name in names},
        "rejected": None,
    }


def _overall(feelings: set[str]) -> str | None:
    strong = feelings - {"neutral"}
    return "mixed" if len(strong) > 1 else next(iter(strong or feelings), None)


def _rejected(row: Row, blank: Row) -> Row:
    return blank | {"source": row["source"], "row": row["row"], "rejected": row["reason"]}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)

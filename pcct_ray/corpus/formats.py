"""Every format as the same thing: a stream of rows, each a mapping from column name to value."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from pcct_ray.corpus.decoding import open_bytes, open_text
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.sources import Source, find_files
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location

_HEADER_PROBE = 50
_TRAILING_COMMA = re.compile(r",(?=\s*(?:\},?\s*)?$)")
_FENCE = re.compile(r"```\w*")


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a row that could not be parsed, so that it keeps its place."""

    why: str


Row = dict[str, Any] | Unreadable


def find_sources(inputs: Sequence[str], output: Location | None = None) -> list[Source]:
    """The files that `inputs` name, with each workbook replaced by its sheets that hold anything."""
    return [
        table
        for file in find_files(inputs, output)
        for table in (_sheets(file) if file.format == "workbook" else [file])
    ]


def read_rows(source: Source) -> Iterator[Row]:
    readers = {"delimited": _delimited, "json": _json, "parquet": _parquet, "workbook": _sheet, "text": _lines}
    with _readable(source):
        yield from readers[source.format](source)


def parquet_schema(source: Source) -> pa.Schema:
    with _readable(source):
        return _parquet_file(source).schema_arrow


@contextmanager
def _readable(source: Source) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, CalamineError) as error:
        raise PcctError(
            f"Cannot read {source.name} ({first_line(error)}). Check that it is whole and that its ending is right."
        ) from None


def _lines(source: Source) -> Iterator[Row]:
    with open_text(source.location) as stream:
        yield from ({"text": line.rstrip("\n")} for line in stream)


def _json(source: Source) -> Iterator[Row]:
    with open_text(source.location) as stream:
        lines = (line for line in stream if line.strip() and not line.lstrip().startswith(("```", "#", "//")))
        head = list(islice(lines, 2))
        first = "".join(head[:1]).strip()
        if first.startswith("[") or first == "{":
            yield from map(_json_row, _json_values("".join(chain(head, lines)), source))
            return
        for line in chain(head, lines):
            try:
                yield _json_row(json.loads(_TRAILING_COMMA.sub("", line), strict=False))
            except (ValueError, RecursionError):
                yield Unreadable("not valid JSON")


def _json_values(text: str, source: Source) -> Iterator[Any]:
    """The items of an array, or a run of pretty-printed objects."""
    decoder, text, position = json.JSONDecoder(strict=False), text.strip(), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise PcctError(f"{source.name} is not valid JSON ({error}). Mend it, or save it as JSON Lines.") from None
        yield from value if isinstance(value, list) else [value]


def _json_row(value: Any) -> Row:
    if isinstance(value, dict):
        return value
    return {"text": value} if isinstance(value, str) else Unreadable("not a JSON object")


def _parquet_file(source: Source) -> pq.ParquetFile:
    file = source.location
    if file.name.lower().endswith((".parquet", ".pq")):
        return pq.ParquetFile(file.filesystem.open_input_file(file.path))
    with open_bytes(file) as stream:
        return pq.ParquetFile(pa.BufferReader(stream.read()))


def _parquet(source: Source) -> Iterator[Row]:
    for batch in _parquet_file(source).iter_batches(batch_size=1024):
        try:
            yield from batch.to_pylist()
        except (ValueError, OverflowError):
            yield from (_parquet_row(batch.slice(row, 1)) for row in range(len(batch)))


def _parquet_row(row: pa.RecordBatch) -> Row:
    try:
        return dict(row.to_pylist()[0])
    except (ValueError, OverflowError) as error:  # Bytes that are not UTF-8, or a date past the year 9999.
        return Unreadable(first_line(error)[:60])


def _workbook(source: Source) -> CalamineWorkbook:
    with open_bytes(source.location) as stream:
        return CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))


def _sheets(file: Source) -> list[Source]:
    with _readable(file):
        book = _workbook(file)
        names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
    if not names:
        raise PcctError(f"{file.name} has only empty sheets. Check that it is the right file.")
    return [replace(file, name=f"{file.name}#{name}", sheet=name) for name in names]


def _sheet(source: Source) -> Iterator[Row]:
    return _under_header(sheet_cells(source), "")


def sheet_cells(source: Source) -> Iterator[list[str]]:
    assert source.sheet is not None
    rows = _workbook(source).get_sheet_by_name(source.sheet).iter_rows()
    return ([_cell_text(cell) for cell in row] for row in rows)


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _delimited(source: Source) -> Iterator[Row]:
    with open_text(source.location) as stream:
        separator, rows = split_rows(stream)
        yield from _under_header((row for row in rows if len(row) != 1 or not _FENCE.fullmatch(row[0])), separator)


def _under_header(rows: Iterator[list[str]], separator: str) -> Iterator[Row]:
    """Skip title lines and empty rows, and name the cells of the rest."""
    # A line of just "" is a record with an empty cell in a table of one column, so it is kept for now.
    rows = (row for row in rows if _filled(row) or (separator and row == [""]))
    head = list(islice(rows, _HEADER_PROBE))
    if not any(map(_filled, head)):
        return
    start = _header_position(head)
    names = _column_names(head[start])
    for row in chain(head[start + 1 :], rows):
        if len(names) == 1:
            yield {names[0]: separator.join(row).rstrip(separator) if len(row) > 1 else row[0]}
        elif _filled(row[len(names) :]):
            yield Unreadable("more cells than the header has; quote the text")
        elif _filled(row):
            yield dict(zip(names, chain(row, [""] * len(names)), strict=False))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_position(head: list[list[str]]) -> int:
    """The first row that is nearly as full as the usual row. Titles above it fill a cell or two."""
    filled = [_filled(row) for row in head]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    first = next(position for position, count in enumerate(filled) if count)
    lone_name = len(head[first]) == 1 and len(head[first][0].split()) == 1
    if lone_name and not any(_looks_like_header(row) for row in head[first + 1 : first + 6]):
        return first
    needed = max(min(usual, 2), usual // 2 + 1) if usual > 2 else usual
    return next(position for position, count in enumerate(filled) if count >= max(needed, 1))


def _looks_like_header(row: list[str]) -> bool:
    return _filled(row) > 1 and all(len(cell.split()) <= 3 and not cell.endswith((".", "!")) for cell in row)


def _column_names(header: list[str]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{position}"
        names.append(f"{name}_{position}" if name in names else name)
    return names

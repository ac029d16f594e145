"""Every format as the same thing: a stream of rows, each a mapping from column name to value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.corpus.cells import count_filled
from pcct_ray.corpus.columns import match_text_columns
from pcct_ray.corpus.decoding import encoding_of, read_lines
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.headers import find_header, has_header
from pcct_ray.corpus.listing import Listing, list_files
from pcct_ray.corpus.nested import json_rows
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.rows import PROBE_ROWS, Row, Unreadable
from pcct_ray.corpus.sources import Source
from pcct_ray.corpus.unpacking import read_bytes, reading
from pcct_ray.corpus.workbooks import list_sheets, sheet_cells
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location

_HEADER_PROBE = 50
_FENCE = re.compile(r"```\w*")


def find_sources(
    inputs: Sequence[str],
    output: Location | None = None,
    options: ReadOptions | None = None,
    text_column: str | None = None,
    keep: Sequence[str] = (),
) -> Listing:
    """List the tables that `inputs` name: each sheet of a workbook, and each other file with its encoding settled."""
    listing = list_files(inputs, output)
    files, listing.sources = listing.sources, []
    for file in files:
        source = replace(file, options=options or ReadOptions(), text_column=text_column, keep=tuple(keep))
        with reading(source):
            listing.sources += list_sheets(source, listing) if source.format == "workbook" else [_settled(source)]
    return listing


def read_rows(source: Source) -> Iterator[Row]:
    readers = {"delimited": _delimited, "json": json_rows, "parquet": _parquet, "workbook": _sheet, "text": _lines}
    with reading(source):
        yield from islice(readers[source.format](source), source.stretch.top_rows if source.stretch else 0, None)


def parquet_schema(source: Source) -> pa.Schema:
    with reading(source):
        return parquet_file(source).schema_arrow


def _settled(source: Source) -> Source:
    if source.format == "parquet":
        return source
    source = replace(source, options=replace(source.options, encoding=encoding_of(source)))
    return replace(source, format="delimited") if source.format == "text" and _is_table(source) else source


def _is_table(source: Source) -> bool:
    """Whether a .txt file has columns, as Excel's "Unicode Text" does, rather than one record a line."""
    if source.options.header_row:
        return True
    separator, rows = split_rows(islice(read_lines(source), _HEADER_PROBE))
    head = [row for row in rows if count_filled(row)]
    if source.text_column:
        titles_and_header = head[:5] if separator == "\t" or source.text_column != "text" else head[:1]
        if any(match_text_columns(source.text_column, row) for row in titles_and_header):
            return True
    if separator == "\t":
        return source.options.no_header or has_header(head)
    return source.options.no_header and bool(source.text_column)


def _lines(source: Source) -> Iterator[Row]:
    return ({"text": line.rstrip("\n")} for line in read_lines(source))


def parquet_file(source: Source) -> pq.ParquetFile:
    if source.codec or source.member:
        return pq.ParquetFile(pa.BufferReader(read_bytes(source)))
    return pq.ParquetFile(source.location.filesystem.open_input_file(source.location.path))


def _parquet(source: Source) -> Iterator[Row]:
    file, stretch = parquet_file(source), source.stretch
    groups = range(file.num_row_groups)[stretch.start : stretch.end] if stretch else None
    for batch in file.iter_batches(batch_size=1024, row_groups=groups):
        try:
            yield from batch.to_pylist()
        except (ValueError, OverflowError):
            yield from (_parquet_row(batch.slice(row, 1)) for row in range(len(batch)))


def _parquet_row(row: pa.RecordBatch) -> Row:
    try:
        return dict(row.to_pylist()[0])
    except (ValueError, OverflowError) as error:  # Bytes that are not UTF-8, or a date past the year 9999.
        return Unreadable(first_line(error)[:60])


def _sheet(source: Source) -> Iterator[Row]:
    return _under_header(sheet_cells(source), source, "")


def _delimited(source: Source) -> Iterator[Row]:
    is_cut = source.stretch is not None and source.stretch.end is not None
    separator, rows = split_rows(read_lines(source), source.options, is_cut=is_cut)
    return _under_header((row for row in rows if len(row) != 1 or not _FENCE.fullmatch(row[0])), source, separator)


def _under_header(rows: Iterator[list[str]], source: Source, separator: str) -> Iterator[Row]:
    """Skip the titles, the header and empty rows, and name the cells of the rest."""
    head = _top_rows(rows, source)
    if not any(map(count_filled, head)):
        return
    header = find_header(head, source, separator)
    names = header.names
    for row in chain(head[header.end :], rows):
        # A line of just "" is a record with an empty cell in a table of one column.
        if not "".join(row).strip() and not (separator and row == [""] and len(names) == 1):
            continue
        if len(names) == 1:
            yield {names[0]: separator.join(row).rstrip(separator) if len(row) > 1 else row[0]}
        elif len(row) > len(names) and count_filled(row[len(names) :]):
            yield Unreadable("more cells than the header has; quote the text")
        else:
            yield dict(zip(names, chain(row, [""] * len(names)), strict=False))


def _top_rows(rows: Iterator[list[str]], source: Source) -> list[list[str]]:
    """Take enough rows to find the header in, from the row that --header-row names. A run of empty rows becomes one."""
    head: list[list[str]] = []
    number = source.options.header_row
    if number:
        head += [row for position, row in zip(range(1, number + 1), rows, strict=False) if position == number]
        if not any(map(count_filled, head)) and not source.sheet:
            raise PcctError(f"Row {number} of {source.name} is empty. Correct --header-row, which counts from 1.")
        if not any(map(count_filled, head)):
            return []
    filled = 0
    for row in rows:
        if count_filled(row) or row == [""] or (head and count_filled(head[-1])):
            head.append(row)
        filled += bool(count_filled(row))
        if filled == _HEADER_PROBE or (filled and len(head) > PROBE_ROWS):
            break
    return head

"""Every format as the same thing: a stream of rows, each a mapping from column name to value."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.corpus.cells import count_filled
from pcct_ray.corpus.columns import match_text_columns
from pcct_ray.corpus.decoding import check_compression, encoding_of, read_bytes, read_lines, reading
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.headers import find_header, is_heading
from pcct_ray.corpus.listing import Listing, list_files
from pcct_ray.corpus.nested import json_rows
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.sources import Row, Source, Unreadable
from pcct_ray.corpus.workbooks import list_sheets, sheet_cells
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location

_HEADER_PROBE = 50


def find_sources(
    inputs: Sequence[str],
    output: Location | None = None,
    options: ReadOptions | None = None,
    text_column: str | None = None,
    keep: Sequence[str] = (),
) -> Listing:
    """Return the tables that `inputs` name: each sheet of a workbook, and each other file with its encoding settled."""
    listing = list_files(inputs, output)
    files, listing.sources = listing.sources, []
    for file in files:
        source = replace(file, options=options or ReadOptions(), text_column=text_column, keep=tuple(keep))
        with reading(source):
            check_compression(source)
            if source.format not in ("parquet", "workbook") and not source.options.encoding:
                guess = encoding_of(source)
                source = replace(source, options=replace(source.options, encoding=guess))
                if not guess.startswith("utf"):
                    listing.warn(file.name, f"The encoding of {{}} is taken to be {guess}. Correct it with --encoding.")
            if source.format == "text" and _is_table(source):
                source = replace(source, format="delimited")
            listing.sources += list_sheets(source, listing) if source.format == "workbook" else [source]
    return listing


def read_rows(source: Source) -> Iterator[Row]:
    """Yield each record's row, or what stands in for it if it cannot be parsed."""
    with reading(source):
        if source.format == "delimited":
            is_cut = source.stretch is not None and source.stretch.end is not None
            separator, cells = split_rows(read_lines(source), source.options, is_cut=is_cut)
            rows = _table_rows(cells, source, separator)
        elif source.format == "workbook":
            rows = _table_rows(sheet_cells(source), source, "")
        elif source.format == "json":
            rows = json_rows(source)
        elif source.format == "parquet":
            rows = _parquet_rows(source)
        else:
            rows = ({"text": line.rstrip("\n")} for line in read_lines(source))
        yield from islice(rows, source.stretch.top_rows if source.stretch else 0, None)


def parquet_file(source: Source) -> pq.ParquetFile:
    if source.codec or source.member:
        return pq.ParquetFile(pa.BufferReader(read_bytes(source)))
    return pq.ParquetFile(source.location.filesystem.open_input_file(source.location.path))


def _is_table(source: Source) -> bool:
    """Return whether a .txt file has columns, as Excel's "Unicode Text" does, rather than one record a line."""
    separator, rows = split_rows(islice(read_lines(source), _HEADER_PROBE))
    if source.options.header_row or separator == " ":
        return True
    if source.options.no_header:
        return separator == "\t" or bool(source.text_column)
    head = list(filter(count_filled, rows))
    has_titles = separator == "\t" or source.text_column != "text"
    for position, row in enumerate(head[: 5 if has_titles else 1]):
        if match_text_columns(source.text_column, row):
            return True
        if separator == "\t" and count_filled(row) > 1 and is_heading(row, head[position + 1 :]):
            return True
    return False


def _parquet_rows(source: Source) -> Iterator[Row]:
    file, stretch = parquet_file(source), source.stretch
    groups = range(file.num_row_groups)[stretch.start : stretch.end] if stretch else None
    for batch in file.iter_batches(batch_size=1024, row_groups=groups):
        try:
            yield from batch.to_pylist()
        except (ValueError, OverflowError):  # Bytes that are not UTF-8, or a date past the year 9999.
            for row in range(len(batch)):
                try:
                    yield from batch.slice(row, 1).to_pylist()
                except (ValueError, OverflowError) as error:
                    yield Unreadable(first_line(error)[:60])


def _table_rows(rows: Iterator[list[str]], source: Source, separator: str) -> Iterator[Row]:
    """Skip the titles, the header and empty rows, and name the cells of the rest."""
    number = source.options.header_row
    first = next(islice(rows, min(number - 1, sys.maxsize), None) if number else filter(count_filled, rows), [])
    if not count_filled(first):
        if number and not source.sheet:
            raise PcctError(f"Row {number} of {source.name} is empty. Correct --header-row, which counts from 1.")
        return
    head = [first, *islice(rows, _HEADER_PROBE)]
    names, first_record = find_header(head, source, separator)
    header_rows = {"".join(row).strip().lower() for row in head[:first_record] if count_filled(row)}
    longest_header = max(map(len, header_rows), default=0)
    for row in filter(None, chain(head[first_record:], rows)):
        content = "".join(row).strip()
        # A line of just "" is a record with an empty cell in a table of one column.
        if not content and not (separator and row == [""] and len(names) == 1):
            continue
        if len(content) <= longest_header and content.lower() in header_rows:  # Concatenated files repeat their header.
            yield dict.fromkeys(names, "")
        elif len(names) == 1:
            yield {names[0]: separator.join(row).rstrip(separator) if len(row) > 1 else row[0]}
        elif len(row) > len(names) and count_filled(row[len(names) :]):
            yield Unreadable("more cells than the header has; quote the text")
        else:
            yield dict(zip_longest(names, row[: len(names)], fillvalue=""))

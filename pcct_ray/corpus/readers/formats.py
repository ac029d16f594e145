"""Reading every format as a stream of rows. Parquet files and workbooks need little, and are read here."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from pcct_ray.corpus.cells import Row, count_filled
from pcct_ray.corpus.files.listing import Listing, list_files
from pcct_ray.corpus.files.sources import (
    MEGABYTE,
    ReadOptions,
    Source,
    UnreadableRow,
    check_compression,
    detect_encoding,
    explain_read_errors,
    open_checked_zip,
    read_bytes,
    read_lines,
)
from pcct_ray.corpus.readers.delimited import split_rows
from pcct_ray.corpus.readers.headers import HEADER_PROBE_ROWS, MAX_TITLE_ROWS, is_clear_header, table_rows
from pcct_ray.corpus.readers.json_records import json_rows
from pcct_ray.corpus.text_column import match_text_columns
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location

_MAX_SHEET_CELLS = 20_000_000
_FILLED_XLSX_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^>]*+(?<!/)>')
_FAR_ODS_CELL = re.compile(rb'number-rows-repeated="\d{6,}"(?:(?!</table:table>).)*?value-type=', re.DOTALL)


def find_sources(
    inputs: Sequence[str],
    output: Location | None = None,
    options: ReadOptions | None = None,
    text_column: str | None = None,
    keep: Sequence[str] = (),
) -> Listing:
    """List each sheet of a workbook, and each other file with its encoding. The arguments are `open_corpus`'s."""
    listing = list_files(inputs, output)
    sources: list[Source] = []
    for file in listing.sources:
        source = replace(file, options=options or ReadOptions(), text_column=text_column, keep=tuple(keep))
        with explain_read_errors(source):
            check_compression(source)
            if source.format == "workbook":
                sources += _visible_sheets(source, listing)
                continue
            if source.format != "parquet" and not source.options.encoding:
                guess = detect_encoding(source)
                source = replace(source, options=replace(source.options, encoding=guess))
                if not guess.startswith("utf"):
                    listing.warn(file.name, f"The encoding of {{}} is taken to be {guess}. Correct it with --encoding.")
            if source.format == "text" and _has_columns(source):
                source = replace(source, format="delimited")
            sources.append(source)
    return replace(listing, sources=sources)


def read_rows(source: Source) -> Iterator[Row | UnreadableRow]:
    """Yield each record's row, or what stands in for it if it cannot be parsed."""
    byte_range = source.byte_range
    with explain_read_errors(source):
        if source.format == "delimited":
            is_cut = byte_range is not None and byte_range.end is not None
            separator, cells = split_rows(read_lines(source), source.options, is_cut=is_cut)
            rows = table_rows(cells, source, separator)
        elif source.format == "workbook":
            rows = table_rows(sheet_cells(source), source, "")
        elif source.format == "json":
            rows = json_rows(source)
        elif source.format == "parquet":
            rows = _parquet_rows(source)
        else:
            rows = ({"text": line.rstrip("\n")} for line in read_lines(source))
        if byte_range:
            rows = islice(rows, byte_range.prefix_rows, None)
        yield from rows


def open_parquet(source: Source) -> pq.ParquetFile:
    if source.codec or source.member:
        return pq.ParquetFile(pa.BufferReader(read_bytes(source)))
    return pq.ParquetFile(source.location.filesystem.open_input_file(source.location.path))


def sheet_cells(source: Source) -> Iterator[list[str]]:
    """Yield the cells of each row of a sheet as text. An empty row has none."""
    assert source.container is not None and source.sheet is not None
    sheet = _open_workbook(source.container).get_sheet_by_name(source.sheet)
    if not sheet.height:
        return
    for row in sheet.iter_rows():
        if row.count("") == len(row):
            yield []
        else:
            yield [_cell_text(cell) for cell in row]


def _has_columns(source: Source) -> bool:
    """Return whether a .txt file is a table, as Excel's "Unicode Text" is, rather than one record a line."""
    separator, rows = split_rows(islice(read_lines(source), HEADER_PROBE_ROWS))
    if source.options.header_row or separator == " ":
        return True
    if source.options.no_header:
        return separator == "\t" or bool(source.text_column)
    head = list(filter(count_filled, rows))
    may_have_titles = separator == "\t" or source.text_column != "text"
    searched_rows = MAX_TITLE_ROWS if may_have_titles else 1
    for position, row in enumerate(head[:searched_rows]):
        if match_text_columns(source.text_column, row):
            return True
        if separator == "\t" and count_filled(row) > 1 and is_clear_header(row, head[position + 1 :]):
            return True
    return False


def _parquet_rows(source: Source) -> Iterator[Row | UnreadableRow]:
    for batch in open_parquet(source).iter_batches(batch_size=1024, row_groups=source.row_groups):
        try:
            yield from batch.to_pylist()
        except (ValueError, OverflowError):  # Bytes that are not UTF-8, or a date past the year 9999.
            for position in range(len(batch)):
                try:
                    yield from batch.slice(position, 1).to_pylist()
                except (ValueError, OverflowError) as error:
                    yield UnreadableRow(first_line(error)[:60])


def _visible_sheets(workbook: Source, listing: Listing) -> Iterator[Source]:
    for sheet in _open_workbook(workbook).sheets_metadata:
        name = f"{workbook.name}#{sheet.name}"
        if sheet.visible != SheetVisibleEnum.Visible:
            listing.skip(name, "a hidden sheet is read only once you unhide it")
        elif sheet.typ == SheetTypeEnum.WorkSheet:
            yield replace(workbook, name=name, sheet=sheet.name, container=workbook)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():  # A spreadsheet shows it without ".0".
        return str(int(cell))
    return str(cell)


@lru_cache(maxsize=1)
def _open_workbook(workbook: Source) -> CalamineWorkbook:
    """Return the open workbook. It is cached, so that its shared strings are not parsed again for every sheet."""
    content = io.BytesIO(read_bytes(workbook))
    if zipfile.is_zipfile(content):
        archive = open_checked_zip(content, workbook)
        for member in archive.infolist():
            if member.filename.startswith("xl/worksheets/"):
                _check_sheet_size(archive, member, workbook)
            elif member.filename == "content.xml" and _FAR_ODS_CELL.search(archive.read(member)):
                raise PcctError(f"{workbook.name} has a stray cell below 100,000 empty rows, the limit. Delete it.")
    content.seek(0)
    return CalamineWorkbook.from_filelike(content)


def _check_sheet_size(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, workbook: Source) -> None:
    """Refuse a sheet with a stray cell far from the rest, as calamine would hold every empty cell up to it."""
    last_row_by_column: dict[bytes, bytes] = {}
    with archive.open(sheet) as stream:
        while chunk := stream.read(MEGABYTE):
            last_row_by_column.update(_FILLED_XLSX_CELL.findall(chunk))
    if not last_row_by_column:
        return
    column = max(last_row_by_column, key=lambda letters: (len(letters), letters)).decode()
    row = max(last_row_by_column.values(), key=int).decode()
    row_index, column_index = xl_cell_to_rowcol(column + row)
    if (row_index + 1) * (column_index + 1) > max(_MAX_SHEET_CELLS, sheet.file_size):
        raise PcctError(
            f"A sheet of {workbook.name} reaches to column {column} and row {row}, which is over the limit of "
            f"{_MAX_SHEET_CELLS:,} mostly empty cells. Delete the stray cells there."
        )

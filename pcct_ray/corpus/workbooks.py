"""The sheets of a workbook, as rows of text."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from pcct_ray.corpus.decoding import CHUNK, checked_archive, read_bytes
from pcct_ray.corpus.listing import Listing
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError

MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^>]*+(?<!/)>')
_FAR_ODS_CELL = re.compile(rb'number-rows-repeated="\d{6,}"(?:(?!</table:table>).)*?value-type=', re.DOTALL)


def list_sheets(file: Source, listing: Listing) -> list[Source]:
    """Return the visible sheets of a workbook. The hidden ones are noted in the `listing`."""
    sheets = []
    for sheet in _open(file).sheets_metadata:
        name = f"{file.name}#{sheet.name}"
        if sheet.visible != SheetVisibleEnum.Visible:
            listing.skip(name, "a hidden sheet is read only once you unhide it")
        elif sheet.typ == SheetTypeEnum.WorkSheet:
            sheets.append(replace(file, name=name, sheet=sheet.name, container=file))
    return sheets


def sheet_cells(source: Source) -> Iterator[list[str]]:
    """Yield each row's cells as text, with whole numbers as a spreadsheet shows them."""
    assert source.container is not None and source.sheet is not None
    sheet = _open(source.container).get_sheet_by_name(source.sheet)
    for row in sheet.iter_rows() if sheet.height else ():
        cells = row if row.count("") < len(row) else []
        yield [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in cells]


@lru_cache(maxsize=1)
def _open(file: Source) -> CalamineWorkbook:
    """Return the open workbook. It is kept, so that its shared strings are not parsed again for every sheet."""
    content = io.BytesIO(read_bytes(file))
    if zipfile.is_zipfile(content):
        archive = checked_archive(content, file)
        for member in archive.infolist():
            if member.filename.startswith("xl/worksheets/"):
                _check_extent(archive, member, file)
            elif member.filename == "content.xml" and _FAR_ODS_CELL.search(archive.read(member)):
                raise PcctError(f"{file.name} has a stray cell below 100,000 empty rows, the limit. Delete it.")
    content.seek(0)
    return CalamineWorkbook.from_filelike(content)


def _check_extent(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, file: Source) -> None:
    """Refuse a sheet with a stray cell far from the rest, as calamine would hold every empty cell up to it."""
    column = row = ""
    with archive.open(sheet) as stream:
        while chunk := stream.read(CHUNK):
            if cells := _FILLED_CELL.findall(chunk):
                columns = map(bytes.decode, dict(cells))
                column = max(column, *columns, key=lambda letters: (len(letters), letters))
                row = cells[-1][1].decode()
    last_row, last_column = xl_cell_to_rowcol(column + row)
    if (last_row + 1) * (last_column + 1) > max(MAX_CELLS, sheet.file_size):
        raise PcctError(
            f"A sheet of {file.name} reaches to column {column} and row {row}, which is over the limit of "
            f"{MAX_CELLS:,} mostly empty cells. Delete the stray cells there."
        )

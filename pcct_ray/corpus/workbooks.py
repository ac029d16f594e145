"""The sheets of a workbook, as rows of text."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pcct_ray.corpus.listing import Listing
from pcct_ray.corpus.sources import Source
from pcct_ray.corpus.unpacking import check_declared_size, read_bytes
from pcct_ray.errors import PcctError


def list_sheets(file: Source, listing: Listing) -> list[Source]:
    """The visible sheets that hold anything. The hidden ones are noted in the `listing`."""
    book = _open(file)
    sheets = []
    for sheet in book.sheets_metadata:
        name = f"{file.name}#{sheet.name}"
        if sheet.visible != SheetVisibleEnum.Visible:
            listing.skip(name, "a hidden sheet is read only once you unhide it")
        elif sheet.typ == SheetTypeEnum.WorkSheet and book.get_sheet_by_name(sheet.name).height:
            sheets.append(replace(file, name=name, sheet=sheet.name, container=file))
    if not sheets:
        raise PcctError(f"{file.name} has only empty sheets, or hidden ones. Check that it is the right file.")
    return sheets


def sheet_cells(source: Source) -> Iterator[list[str]]:
    assert source.container is not None and source.sheet is not None
    for row in _open(source.container).get_sheet_by_name(source.sheet).iter_rows():
        yield [_cell_text(cell) for cell in row]


@lru_cache(maxsize=1)
def _open(file: Source) -> CalamineWorkbook:
    """The open workbook. It is kept, so that its shared strings are not parsed again for every sheet."""
    content = io.BytesIO(read_bytes(file))
    if zipfile.is_zipfile(content):
        check_declared_size(zipfile.ZipFile(content), file)
    content.seek(0)
    return CalamineWorkbook.from_filelike(content)


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

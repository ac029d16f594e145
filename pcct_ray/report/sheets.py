"""Writing rows to a file that a spreadsheet opens, with text that stays text."""

import csv
import filecmp
import io
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pcct_ray.corpus.cells import as_text, escape_formulas
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

FORMATS = ("csv", "xlsx")
_MAX_XLSX_ROWS = 1_048_576
_MAX_XLSX_CELL_LENGTH = 32_767
_MAX_EXACT_NUMBER = 10**15

Cell = str | float | None


class Sheet(NamedTuple):
    """Rows, of which the first names the columns unless they are given."""

    rows: Iterable[Mapping[str, Any]]
    columns: Sequence[str] | None = None


def write_csv(sheet: Sheet, target: Location) -> None:
    """Write one of a job's own small tables, as plain UTF-8 for programs to read."""
    text = io.StringIO(newline="")
    _write_csv_rows(sheet, text)
    target.write_text(text.getvalue())


def write_sheet(sheet: Sheet, target: Location, kind: str, *, overwrite: bool, others: Mapping[str, Sheet]) -> int:
    """Write an export for a person to open, and return its number of rows.

    Args:
        sheet: The rows.
        target: The file.
        kind: One of `FORMATS`.
        overwrite: Whether to replace a file that differs, which may hold a person's work.
        others: By name, the further sheets of a workbook.
    """
    with tempfile.TemporaryDirectory() as folder:
        new = Path(folder, "new")
        if kind == "xlsx":
            count = _write_workbook(sheet, others, new)
        else:
            with new.open("w", encoding="utf-8-sig", newline="") as file:  # Excel knows UTF-8 by the byte-order mark.
                count = _write_csv_rows(sheet, file)
        if target.exists() and not overwrite:
            old = Path(folder, "old")
            target.copy_file(Location.parse(old))
            if not filecmp.cmp(new, old, shallow=False):
                raise PcctError(f"{target} exists and differs. Name another --output, or replace it with --overwrite.")
        Location.parse(new).copy_file(target)
    return count


def _lines(sheet: Sheet) -> Iterator[list[Cell]]:
    """Yield the header, and then each row's cells."""
    rows = iter(sheet.rows)
    columns = sheet.columns
    if columns is None:
        first = next(rows)
        columns = list(first)
        rows = chain([first], rows)
    yield list(columns)
    for row in rows:
        yield [_cell(row.get(name)) for name in columns]


def _cell(value: Any) -> Cell:
    is_number = type(value) in (int, float) and math.isfinite(value) and abs(value) < _MAX_EXACT_NUMBER
    return value if is_number else as_text(value)


def _write_csv_rows(sheet: Sheet, file: TextIO) -> int:
    lines = _lines(sheet)
    csv.writer(file).writerow(map(_escaped, next(lines)))
    # Quoted, a text stays one cell in a spreadsheet that splits at both "," and ";".
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    count = 0
    for line in lines:
        writer.writerow(map(_escaped, line))
        count += 1
    return count


def _escaped(cell: Cell) -> Cell:
    return escape_formulas(cell) if isinstance(cell, str) else cell


def _write_workbook(first: Sheet, others: Mapping[str, Sheet], path: Path) -> int:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # So that the same rows give the same file.
        bold = book.add_format({"bold": True})
        count = _fill_worksheet(book.add_worksheet(), first, bold)
        for name, sheet in others.items():
            _fill_worksheet(book.add_worksheet(name), sheet, bold)
    return count


def _fill_worksheet(worksheet: Any, sheet: Sheet, header_style: Any) -> int:
    worksheet.freeze_panes(1, 0)
    for row, line in enumerate(_lines(sheet)):
        for column, cell in enumerate(line):
            if row == _MAX_XLSX_ROWS or (isinstance(cell, str) and len(cell) > _MAX_XLSX_CELL_LENGTH):
                limits = f"{_MAX_XLSX_ROWS:,} rows and {_MAX_XLSX_CELL_LENGTH:,} characters a cell"
                raise PcctError(f"A sheet holds {limits}, and row {row:,} is past that. Export as CSV.")
            style = None
            if row == 0:
                style = header_style
                width = 90 if cell == "text" else 16
                worksheet.set_column(column, column, width)
            if isinstance(cell, str) and cell.startswith("<r>") and cell.endswith("</r>"):
                # XlsxWriter takes such a string for its own markup and writes it unescaped. In pieces, it is escaped.
                worksheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
            elif isinstance(cell, str):
                worksheet.write_string(row, column, cell, style)
            elif cell is not None:
                worksheet.write_number(row, column, cell)
    return row

"""Writing rows to a file that a spreadsheet opens, with text that stays text."""

import csv
import filecmp
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pcct_ray.corpus.cells import as_text, escape_formulas
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

FORMATS = ("csv", "xlsx")
_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_576, 32_767
_EXACT_IN_A_SHEET = 10**15

Line = list[str | float | None]


class Sheet(NamedTuple):
    """Rows, of which the first names the columns unless they are given."""

    rows: Iterable[Mapping[str, Any]]
    columns: Sequence[str] | None = None


def write_sheet(
    sheet: Sheet,
    target: Location,
    kind: str,
    *,
    overwrite: bool,
    mark: bool = True,
    others: Mapping[str, Sheet] | None = None,
) -> int:
    """Returns the number of rows. A file that says something else may hold a person's work, and is not replaced.

    Excel takes a CSV file for UTF-8 only if it has the byte-order `mark`, which programs would rather not meet.
    A workbook has the `others` as further sheets, under their names.
    """
    with tempfile.TemporaryDirectory() as folder:
        new, old = Path(folder, "new"), Path(folder, "old")
        count = _csv(_lines(sheet), new, mark) if kind == "csv" else _xlsx(sheet, others or {}, new)
        if target.exists() and not overwrite:
            target.copy_file(Location.parse(old))
            if not filecmp.cmp(new, old, shallow=False):
                raise PcctError(f"{target} exists and differs. Name another --output, or replace it with --overwrite.")
        Location.parse(new).copy_file(target)
    return count


def _lines(sheet: Sheet) -> Iterator[Line]:
    rows, columns = iter(sheet.rows), sheet.columns
    if columns is None:
        first = next(rows)
        rows, columns = chain([first], rows), list(first)
    yield list(columns)
    for row in rows:
        yield [_cell(row.get(name)) for name in columns]


def _cell(value: Any) -> str | float | None:
    number = type(value) in (int, float) and math.isfinite(value) and abs(value) < _EXACT_IN_A_SHEET
    return value if number else as_text(value)


def _csv(lines: Iterator[Line], path: Path, mark: bool) -> int:
    count = 0
    with path.open("w", encoding="utf-8-sig" if mark else "utf-8", newline="") as file:
        csv.writer(file).writerow([escape_formulas(str(name)) for name in next(lines)])
        # Quoted, a text stays one cell in a spreadsheet that splits at both "," and ";".
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for line in lines:
            writer.writerow([escape_formulas(cell) if isinstance(cell, str) else cell for cell in line])
            count += 1
    return count


def _xlsx(first: Sheet, others: Mapping[str, Sheet], path: Path) -> int:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # So that the same rows give the same file.
        bold = book.add_format({"bold": True})
        count = _fill(book.add_worksheet(), _lines(first), bold)
        for name, sheet in others.items():
            _fill(book.add_worksheet(name), _lines(sheet), bold)
    return count


def _fill(sheet: Any, lines: Iterator[Line], bold: Any) -> int:
    sheet.freeze_panes(1, 0)
    for row, line in enumerate(lines):
        if row == _XLSX_ROWS or any(isinstance(cell, str) and len(cell) > _XLSX_CHARACTERS for cell in line):
            raise PcctError(
                f"A sheet holds {_XLSX_ROWS:,} rows and {_XLSX_CHARACTERS:,} characters a cell, and row {row:,} "
                "is past that. Export as CSV."
            )
        for column, cell in enumerate(line):
            if not row:
                sheet.set_column(column, column, 90 if cell == "text" else 16)
            if isinstance(cell, str):
                _write_text(sheet, row, column, cell, None if row else bold)
            elif cell is not None:
                sheet.write_number(row, column, cell)
    return row


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter takes a string of this shape for its own markup and writes it unescaped. In pieces, it is escaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)

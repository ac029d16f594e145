"""The tables of summary/, as CSV files that can be read back with their types."""

import csv
import io

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.records import Row
from pcct_ray.corpus.cells import unescape_formulas
from pcct_ray.errors import PcctError
from pcct_ray.report.sheets import Sheet
from pcct_ray.runs.storage import Location

SUMMARY = "summary"
NEEDED_FLAGS = {
    "categories": None,
    "groups": "--group-by",
    "trends": "--date-column",
    "drivers": "--rating-column",
    "themes": "--themes",
}
TEXT_COLUMNS = ("column", "value", "period", "category", "sentiment", "theme", "example", "level", "parent")
_COUNT_COLUMNS = ("segments", "records", "mentions", "praise", "complaints")


def summary_file(name: str) -> str:
    return f"{SUMMARY}/{name}.csv"


def table_names(options: FindingsOptions, *, themes: bool) -> list[str]:
    """Return the tables that these options give, in a job with or without `themes`."""
    given = {
        "groups": options.groups,
        "trends": options.date_column,
        "drivers": options.rating_column,
        "themes": themes,
    }
    return [name for name in NEEDED_FLAGS if given.get(name, True)]


def read_summary(file: Location) -> Sheet:
    try:
        reader = csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline=""))
        rows = [_typed(row) for row in reader]
    except (ValueError, TypeError, csv.Error):
        raise PcctError(f"{file} is damaged. Write it again with pcct report.") from None
    return Sheet(rows, list(reader.fieldnames or ()))


def _typed(row: dict[str, str]) -> Row:
    typed: Row = {}
    for name, text in row.items():
        if name in TEXT_COLUMNS:
            typed[name] = unescape_formulas(text)
        elif name == "flagged":
            typed[name] = text.lower() == "true"
        elif text:
            typed[name] = int(text) if name in _COUNT_COLUMNS else float(text)
        else:
            typed[name] = None
    return typed

"""The tables of summary/: their rows, and reading them back with their types."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from pcct_ray.analysis.findings.theme_counts import Theme
from pcct_ray.analysis.record_batches import Row
from pcct_ray.corpus.cells import unescape_formulas
from pcct_ray.errors import PcctError
from pcct_ray.report.sheets import Sheet
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:  # These import the statistics libraries, which reading a table does not need.
    from pcct_ray.analysis.findings.analyse import Analysis
    from pcct_ray.analysis.statistics.rates import Estimate
    from pcct_ray.analysis.statistics.summarise import Hierarchy, Summary
    from pcct_ray.analysis.statistics.tallies import RateTable, Tally

SUMMARY = "summary"
THEME_COLUMNS = ["category", "sentiment", "theme", "segments", "example"]
_RATE_COLUMNS = ["category", "records", "mentions", "praise", "complaints", "complaint_rate", "low", "high"]
_DRIVER_COLUMNS = ["category", "sentiment", "records", "effect", "low", "high", "total"]
_TEXT_COLUMNS = ("column", "value", "period", "category", "sentiment", "theme", "example", "level", "parent")
_COUNT_COLUMNS = ("segments", "records", "mentions", "praise", "complaints")
_DECIMALS = 6


def summary_tables(analysis: Analysis) -> dict[str, Sheet]:
    """Return, by name, each table that the job has the columns for. The parents' rows follow their children's."""
    sheets = _statistics_sheets(analysis.summary)
    if analysis.hierarchy:
        for name, parent_sheet in _statistics_sheets(analysis.hierarchy.summary).items():
            rows = _rows_of_both_levels(sheets[name], parent_sheet, analysis.hierarchy)
            sheets[name] = Sheet(rows, [*(parent_sheet.columns or ()), "level", "parent"])
    if analysis.themes is not None:
        sheets["themes"] = Sheet(theme_rows(analysis.themes), THEME_COLUMNS)
    return sheets


def theme_rows(themes: Iterable[Theme]) -> Iterator[Row]:
    for theme in themes:
        values = (theme.category, theme.sentiment, theme.name, theme.segments, theme.quote)
        yield dict(zip(THEME_COLUMNS, values, strict=True))


def read_summary(file: Location) -> Sheet:
    try:
        reader = csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline=""))
        rows: list[Row] = list(reader)
        for row in rows:
            for name, text in row.items():
                row[name] = _typed(name, text)
    except (ValueError, TypeError, csv.Error):
        raise PcctError(f"{file} is damaged. Write it again with pcct report.") from None
    return Sheet(rows, list(reader.fieldnames or ()))


def _typed(column: str, text: str) -> str | float | None:
    if column in _TEXT_COLUMNS:
        return unescape_formulas(text)
    if column == "flagged":
        return text.lower() == "true"
    if not text:
        return None
    return int(text) if column in _COUNT_COLUMNS else float(text)


def _statistics_sheets(summary: Summary) -> dict[str, Sheet]:
    extra = ["uncorrected_rate"] if summary.checked_records else []
    sheets = {"categories": Sheet(_rate_rows(summary, summary.overall, summary.estimate, 0), _RATE_COLUMNS + extra)}
    if summary.groups:
        sheets["groups"] = Sheet(_group_rows(summary), ["column", "value", *_RATE_COLUMNS, "flagged", *extra])
    if summary.trends and summary.columns.dates:
        rows = _compared_rows(summary, summary.trends, "period", summary.columns.dates.starts)
        sheets["trends"] = Sheet(rows, ["period", *_RATE_COLUMNS, "flagged", *extra])
    if summary.columns.ratings:
        sheets["drivers"] = Sheet(_driver_rows(summary), _DRIVER_COLUMNS)
    return sheets


def _rows_of_both_levels(children: Sheet, parents: Sheet, hierarchy: Hierarchy) -> Iterator[Row]:
    for row in children.rows:
        yield {**row, "level": "category", "parent": hierarchy.parents.get(row["category"], "")}
    parent_names = set(hierarchy.parents.values())
    for row in parents.rows:
        if row["category"] in parent_names:
            yield {**row, "level": "parent", "parent": ""}


def _driver_rows(summary: Summary) -> Iterator[Row]:
    for driver in summary.drivers:
        row: Row = asdict(driver) | {"category": summary.names[driver.category]}
        for name in ("effect", "low", "high", "total"):
            row[name] = round(row[name], _DECIMALS)
        yield row


def _group_rows(summary: Summary) -> Iterator[Row]:
    for groups, table in zip(summary.columns.groups, summary.groups, strict=True):
        for row in _compared_rows(summary, table, "value", groups.shown_values):
            yield row | {"column": groups.name}


def _compared_rows(summary: Summary, table: RateTable, column: str, values: list[str]) -> Iterator[Row]:
    """Yield the rates of each group or period, whose name from `values` goes into `column`."""
    for index, value in enumerate(values):
        for category, row in enumerate(_rate_rows(summary, table.tally, table.estimate, index)):
            flagged = summary.has_sentiment and bool(table.comparison.flagged[index, category])
            yield row | {column: value, "flagged": flagged}


def _rate_rows(summary: Summary, tally: Tally, estimate: Estimate, index: int) -> Iterator[Row]:
    """Yield each category's counts and rates in one row of a table."""
    records = int(tally.records[index, 0])
    for category, name in enumerate(summary.names):
        cell = (index, category)
        row: Row = {"category": name, "records": records, "mentions": int(tally.mentions[cell])}
        if summary.has_sentiment:
            row["praise"] = int(tally.praise[cell])
            row["complaints"] = int(tally.events[cell])
            row["uncorrected_rate"] = round(row["complaints"] / max(records, 1), _DECIMALS)
            for column, rates in zip(("complaint_rate", "low", "high"), estimate, strict=True):
                row[column] = round(float(rates[cell]), _DECIMALS)
        yield row

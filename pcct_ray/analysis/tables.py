"""The rows of the tables in summary/."""

from collections.abc import Iterator

from pcct_ray.analysis.parents import Hierarchy
from pcct_ray.analysis.rates import Estimate
from pcct_ray.analysis.records import Row
from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.tallies import RateTable, Tally
from pcct_ray.analysis.themes import THEME_COLUMNS, Themes, theme_rows

_RATES = ["category", "records", "mentions", "praise", "complaints", "complaint_rate", "low", "high"]
_DIGITS = 6

Tables = dict[str, tuple[list[str], Iterator[Row]]]
"""By name, the columns and the rows."""


def summary_tables(summary: Summary, hierarchy: Hierarchy | None = None, themes: Themes | None = None) -> Tables:
    """Return each table that the job has the columns for. The parents' rows follow their children's."""
    tables = _statistics(summary)
    if hierarchy:
        for name, (columns, rolled_up) in _statistics(hierarchy.summary).items():
            tables[name] = [*columns, "level", "parent"], _both_levels(tables[name][1], rolled_up, hierarchy)
    if themes:
        tables["themes"] = THEME_COLUMNS, theme_rows(themes.found)
    return tables


def _both_levels(rows: Iterator[Row], rolled_up: Iterator[Row], hierarchy: Hierarchy) -> Iterator[Row]:
    for row in rows:
        yield row | {"level": "category", "parent": hierarchy.parents.get(row["category"], "")}
    parents = set(hierarchy.parents.values())
    yield from (row | {"level": "parent", "parent": ""} for row in rolled_up if row["category"] in parents)


def _statistics(summary: Summary) -> Tables:
    extra = ["uncorrected_rate"] if summary.gold else []
    tables = {"categories": ([*_RATES, *extra], _rates(summary, summary.overall, summary.estimate, 0))}
    if summary.groups:
        tables["groups"] = (["column", "value", *_RATES, "flagged", *extra], _groups(summary))
    if summary.trends:
        tables["trends"] = (["period", *_RATES, "flagged", *extra], _trends(summary, summary.trends))
    if summary.columns.ratings:
        tables["drivers"] = (["category", "sentiment", "records", "effect", "low", "high", "total"], _drivers(summary))
    return tables


def _groups(summary: Summary) -> Iterator[Row]:
    for groups, values, table in zip(summary.columns.groups, summary.group_names, summary.groups, strict=True):
        for row, value in enumerate(values):
            for rates in _compared(summary, table, row):
                yield {"column": groups.name, "value": value, **rates}


def _trends(summary: Summary, table: RateTable) -> Iterator[Row]:
    assert summary.columns.dates
    for row, start in enumerate(summary.columns.dates.values):
        for rates in _compared(summary, table, row):
            yield {"period": start, **rates}


def _drivers(summary: Summary) -> Iterator[Row]:
    for driver in summary.drivers.drivers if summary.drivers else ():
        figures = {name: round(getattr(driver, name), _DIGITS) for name in ("effect", "low", "high", "total")}
        names = {"category": summary.names[driver.category], "sentiment": driver.sentiment}
        yield {**names, "records": driver.records, **figures}


def _compared(summary: Summary, table: RateTable, row: int) -> Iterator[Row]:
    for category, rates in enumerate(_rates(summary, table.tally, table.estimate, row)):
        yield rates | {"flagged": summary.has_sentiment and bool(table.comparison.flagged[row, category])}


def _rates(summary: Summary, tally: Tally, estimate: Estimate, row: int) -> Iterator[Row]:
    records = int(tally.sample.records[row, 0])
    for category, name in enumerate(summary.names):
        cell = row, category
        found: Row = {"category": name, "records": records, "mentions": int(tally.mentions[cell])}
        if summary.has_sentiment:
            complaints = int(tally.sample.events[cell])
            rate, low, high = (round(float(values[cell]), _DIGITS) for values in estimate)
            found |= {"praise": int(tally.praise[cell]), "complaints": complaints}
            found |= {"complaint_rate": rate, "low": low, "high": high}
            found["uncorrected_rate"] = round(complaints / max(records, 1), _DIGITS)
        yield found

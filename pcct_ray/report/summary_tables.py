"""The tables of summary/: their rows, and reading them back with their types."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import TYPE_CHECKING

from pcct_ray.analysis.findings.grave_complaints import GraveComplaint
from pcct_ray.analysis.findings.theme_counts import Theme
from pcct_ray.analysis.record_batches import Row
from pcct_ray.corpus.cells import unescape_formulas
from pcct_ray.errors import PcctError
from pcct_ray.report.sheets import Sheet
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:  # These import the statistics libraries, which reading a table does not need.
    from pcct_ray.analysis.findings.analyse import Analysis
    from pcct_ray.analysis.statistics.changes import Change
    from pcct_ray.analysis.statistics.checked import CheckedSample
    from pcct_ray.analysis.statistics.mean_ratings import Means, RatingChange
    from pcct_ray.analysis.statistics.rates import Estimate
    from pcct_ray.analysis.statistics.summarise import Hierarchy, Summary
    from pcct_ray.analysis.statistics.tallies import RateTable, Tally

SUMMARY = "summary"
THEME_COLUMNS = ["category", "sentiment", "theme", "segments", "example", "exact"]
_RATE_COLUMNS = ["records", "mentions", "praise", "complaints", "complaint_rate", "low", "high"]
_CONTRADICTION_COLUMNS = ["mean_rating", "contradicted"]
_DRIVER_COLUMNS = ["category", "sentiment", "records", "effect", "low", "high", "total", *_CONTRADICTION_COLUMNS]
_RATING_COLUMNS = ["period", "records", "mean_rating", "low", "high"]
_CHANGE_COLUMNS = [
    *("measure", "column", "value", "category", "first_day", "last_day", "lasting", "general"),
    *("records", "count", "estimate", "other_records", "other_count", "other_estimate"),
    *("elsewhere_records", "elsewhere_count", "elsewhere_estimate"),
    *("elsewhere_other_records", "elsewhere_other_count", "elsewhere_other_estimate"),
    *("leader", "categories_moved", "mix_column", "mix_share"),
]
_GRAVEST_COLUMNS = ["source", "row", "segment", "harm", "severity", "text"]
_CHANGE_DRIVER_COLUMNS = ["category", "sentiment", "share", "other_share", "effect", "contribution"]
_ACCURACY_COLUMNS = [
    *("category", "measure", "records", "labels", "right", "estimate", "low", "high"),
    *("checks_to_halve", "checks_to_correct"),
]
_TEXT_COLUMNS = (
    *("column", "value", "period", "category", "sentiment", "theme", "example", "level", "parent"),
    *("measure", "first_day", "last_day", "leader", "mix_column", "source", "harm", "text"),
)
_COUNT_COLUMNS = (
    *("segments", "records", "mentions", "praise", "complaints"),
    *("count", "other_records", "other_count", "categories_moved", "row", "segment"),
    *("elsewhere_records", "elsewhere_count", "elsewhere_other_records", "elsewhere_other_count"),
    *("labels", "right", "checks_to_halve", "checks_to_correct"),
)
_MENTION_RATE_COLUMNS = ("mention_rate", "mention_low", "mention_high")
_FLAG_COLUMNS = ("flagged", "mention_flagged", "exact", "contradicted", "lasting", "general")
_DECIMALS = 6


def summary_tables(analysis: Analysis) -> dict[str, Sheet]:
    """Return, by name, each table that the job has the columns for. The parents' rows follow their children's."""
    summary = analysis.summary
    sheets = _category_sheets(summary)
    if analysis.hierarchy:
        for name, parent_sheet in _category_sheets(analysis.hierarchy.summary).items():
            rows = _rows_of_both_levels(sheets[name], parent_sheet, analysis.hierarchy)
            sheets[name] = Sheet(rows, [*(parent_sheet.columns or ()), "level", "parent"])
    if analysis.themes is not None:
        columns = [*THEME_COLUMNS, "records", *_CONTRADICTION_COLUMNS]
        sheets["themes"] = Sheet(_counted_theme_rows(analysis.themes), columns)
    if analysis.gravest is not None:
        sheets["gravest"] = Sheet(_gravest_rows(analysis.gravest), _GRAVEST_COLUMNS)
    columns = ["column", "value", "period", *_RATE_COLUMNS, "flagged", *_extra_columns(summary)]
    sheets["any_category"] = Sheet(_any_category_rows(summary), columns)
    if summary.columns.ratings:
        sheets["ratings"] = Sheet(_rating_rows(summary), _RATING_COLUMNS)
    sheets["accuracy"] = Sheet(_accuracy_rows(analysis), _ACCURACY_COLUMNS)
    return sheets


def overall_accuracy_rows(sample: CheckedSample) -> list[Row]:
    """Return a row for each measure of all the categories together. There are none if no record was checked."""
    to_check = {"checks_to_halve": sample.checks_to_halve, "checks_to_correct": sample.checks_to_correct}
    return [row | to_check for row in _measure_rows(sample, -1)]


def theme_rows(themes: Iterable[Theme]) -> Iterator[Row]:
    for theme in themes:
        values = (theme.category, theme.sentiment, theme.name, theme.segments, theme.quote, not theme.is_estimate)
        yield dict(zip(THEME_COLUMNS, values, strict=True))


def _accuracy_rows(analysis: Analysis) -> Iterator[Row]:
    for row in overall_accuracy_rows(analysis.sample):
        yield {"category": ""} | row
    for category, name in enumerate(analysis.summary.names):
        for row in _measure_rows(analysis.sample, category):
            yield {"category": name} | row


def _measure_rows(sample: CheckedSample, category: int) -> Iterator[Row]:
    for name, measure in sample.measures.items():
        row: Row = {"measure": name, "records": len(sample.positions)}
        row["labels"] = int(measure.labels[category])
        row["right"] = int(measure.right[category])
        if row["labels"]:
            for column, rates in zip(("estimate", "low", "high"), measure.estimate, strict=True):
                row[column] = _rounded(rates[category])
        yield row


def _gravest_rows(complaints: Iterable[GraveComplaint]) -> Iterator[Row]:
    for complaint in complaints:
        yield complaint._asdict() | {"source": complaint.shown_source, "severity": round(complaint.severity, 3)}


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
    if not text:
        return None
    if column in _FLAG_COLUMNS:
        return text.lower() == "true"
    return int(text) if column in _COUNT_COLUMNS else float(text)


def _category_sheets(summary: Summary) -> dict[str, Sheet]:
    """Return the tables whose rows are of categories."""
    categories = range(len(summary.names))
    columns = summary.columns
    extra_columns = _extra_columns(summary)
    compared = ["category", *_RATE_COLUMNS, "flagged", *extra_columns]
    overall_rows = _rate_rows(summary, summary.overall, summary.estimate, 0, categories)
    sheets = {"categories": Sheet(overall_rows, ["category", *_RATE_COLUMNS, *extra_columns])}
    if columns.groups:
        sheets["groups"] = Sheet(_group_rows(summary, categories), ["column", "value", *compared])
    if columns.dates:
        sheets["trends"] = Sheet(_trend_rows(summary, categories), ["period", *compared])
        sheets["changes"] = Sheet(_change_rows(summary), _CHANGE_COLUMNS)
    if columns.groups and columns.dates:
        sheets["group_trends"] = Sheet(_group_trend_rows(summary, categories), ["column", "value", "period", *compared])
    if columns.ratings:
        sheets["drivers"] = Sheet(_driver_rows(summary), _DRIVER_COLUMNS)
    if columns.ratings and columns.dates:
        sheets["change_drivers"] = Sheet(_change_driver_rows(summary), _CHANGE_DRIVER_COLUMNS)
    return sheets


def _extra_columns(summary: Summary) -> list[str]:
    """Return the columns that a table of rates has only with gold, or only for a model that gives no sentiment."""
    columns = []
    if summary.checked_records:
        columns.append("uncorrected_rate")
    if not summary.has_sentiment:
        columns += [*_MENTION_RATE_COLUMNS, "mention_flagged"]
    return columns


def _rows_of_both_levels(children: Sheet, parents: Sheet, hierarchy: Hierarchy) -> Iterator[Row]:
    for row in children.rows:
        level = "category" if row["category"] else ""
        yield {**row, "level": level, "parent": hierarchy.parents.get(row["category"], "")}
    parent_names = set(hierarchy.parents.values())
    for row in parents.rows:
        if row["category"] in parent_names:
            yield {**row, "level": "parent", "parent": ""}


def _counted_theme_rows(themes: Sequence[Theme]) -> Iterator[Row]:
    for theme, row in zip(themes, theme_rows(themes), strict=True):
        row["records"] = theme.records
        row["contradicted"] = theme.is_contradicted
        if theme.mean:
            row["mean_rating"] = _rounded(theme.mean.rating)
        yield row


def _driver_rows(summary: Summary) -> Iterator[Row]:
    for driver in summary.drivers:
        assert summary.ratings
        row: Row = asdict(driver) | {"category": summary.names[driver.category]}
        row["mean_rating"] = summary.ratings.by_label[driver.category, driver.sentiment].rating
        row["contradicted"] = summary.is_contradicted(driver.category, driver.sentiment)
        for name in ("effect", "low", "high", "total", "mean_rating"):
            row[name] = _rounded(row[name])
        yield row


def _rating_rows(summary: Summary) -> Iterator[Row]:
    """Yield the mean rating of all the records, and then of each period that has a rated one."""
    ratings = summary.ratings
    if ratings:
        yield from _mean_rows(ratings.overall, [""])
    if ratings and ratings.by_period and summary.columns.dates:
        yield from _mean_rows(ratings.by_period, summary.columns.dates.starts)


def _mean_rows(means: Means, periods: list[str]) -> Iterator[Row]:
    for period, records, *figures in zip(periods, *means, strict=True):
        if records:
            yield dict(zip(_RATING_COLUMNS, [period, int(records), *map(_rounded, figures)], strict=True))


def _change_rows(summary: Summary) -> Iterator[Row]:
    """Yield any change in the rating, and then the changes in the rates, the surest first."""
    if summary.ratings and summary.ratings.change:
        rating_change = summary.ratings.change
        row = _change_cells(summary, rating_change) | {"measure": "rating"}
        for prefix, mean in (("", rating_change.inside), ("other_", rating_change.outside)):
            row[f"{prefix}records"] = mean.records
            row[f"{prefix}estimate"] = _rounded(mean.rating)
        yield row
    for change in summary.changes:
        yield _rate_change_row(summary, change)


def _rate_change_row(summary: Summary, change: Change) -> Row:
    row = _change_cells(summary, change)
    row["measure"] = "complaints" if summary.has_sentiment else "mentions"
    row["category"] = _category_name(summary, change.category)
    row["general"] = change.is_general
    if change.category == summary.any_category:
        row["leader"] = summary.names[change.leader]
        row["categories_moved"] = change.categories_moved
    if change.group:
        groups = summary.columns.groups[change.group.column]
        row |= {"column": groups.name, "value": groups.shown_values[change.group.row]}
    rates = {"": change.inside, "other_": change.outside}
    if change.elsewhere:
        rates |= {"elsewhere_": change.elsewhere.inside, "elsewhere_other_": change.elsewhere.outside}
    for prefix, rate in rates.items():
        row[f"{prefix}records"] = rate.records
        row[f"{prefix}count"] = rate.events
        row[f"{prefix}estimate"] = _rounded(rate.rate)
    return row


def _change_cells(summary: Summary, change: Change | RatingChange) -> Row:
    """Return the cells that a change in a rate and one in the rating both have."""
    span = change.span
    row: Row = dict.fromkeys(("column", "value", "category", "leader", "mix_column"), "")
    row |= {"first_day": span.first_day.isoformat(), "last_day": span.last_day.isoformat(), "lasting": span.is_lasting}
    if change.mix:
        row["mix_column"] = summary.columns.groups[change.mix.column].name
        row["mix_share"] = _rounded(change.mix.share)
    return row


def _change_driver_rows(summary: Summary) -> Iterator[Row]:
    if summary.ratings is None or summary.ratings.change is None:
        return
    for contribution in summary.ratings.change.contributions:
        driver = contribution.driver
        figures = map(_rounded, (contribution.inside, contribution.outside, driver.effect, contribution.points))
        values = [summary.names[driver.category], driver.sentiment, *figures]
        yield dict(zip(_CHANGE_DRIVER_COLUMNS, values, strict=True))


def _any_category_rows(summary: Summary) -> Iterator[Row]:
    """Yield the rate of any category among all the records, and then by group, by period, and by both."""
    last_column = [summary.any_category]
    rows = chain(
        _rate_rows(summary, summary.overall, summary.estimate, 0, last_column),
        _group_rows(summary, last_column),
        _trend_rows(summary, last_column),
        _group_trend_rows(summary, last_column),
    )
    for row in rows:
        yield {"column": "", "value": "", "period": "", "flagged": False} | row


def _group_rows(summary: Summary, categories: Sequence[int]) -> Iterator[Row]:
    for groups, table in zip(summary.columns.groups, summary.groups, strict=True):
        for index, value in enumerate(groups.shown_values):
            yield from _compared_rows(summary, table, index, categories, column=groups.name, value=value)


def _trend_rows(summary: Summary, categories: Sequence[int]) -> Iterator[Row]:
    if summary.trends and summary.columns.dates:
        for index, period in enumerate(summary.columns.dates.starts):
            yield from _compared_rows(summary, summary.trends, index, categories, period=period)


def _group_trend_rows(summary: Summary, categories: Sequence[int]) -> Iterator[Row]:
    """Yield the rates of each group in each period in which it has a record."""
    dates = summary.columns.dates
    if not dates:
        return
    for groups, trends in zip(summary.columns.groups, summary.group_trends, strict=True):
        for group in trends.groups:
            names = {"column": groups.name, "value": groups.shown_values[group]}
            for index, period in zip(trends.rows(group), dates.starts, strict=True):
                if trends.table.tally.records[index, 0]:
                    yield from _compared_rows(summary, trends.table, index, categories, period=period, **names)


def _compared_rows(
    summary: Summary, table: RateTable, index: int, categories: Sequence[int], **names: str
) -> Iterator[Row]:
    """Yield the rates and flags in one row of a table. `names` are the cells that say which group or period it is."""
    rows = _rate_rows(summary, table.tally, table.estimate, index, categories)
    for category, row in zip(categories, rows, strict=True):
        row["flagged"] = False
        flag_column = "flagged" if summary.has_sentiment else "mention_flagged"
        row[flag_column] = bool(table.comparison.flagged[index, category])
        yield row | names


def _rate_rows(
    summary: Summary, tally: Tally, estimate: Estimate, index: int, categories: Sequence[int]
) -> Iterator[Row]:
    """Yield these categories' counts and rates in one row of a table."""
    records = int(tally.records[index, 0])
    for category in categories:
        cell = (index, category)
        row: Row = {"category": _category_name(summary, category), "records": records}
        row["mentions"] = int(tally.mentions[cell])
        if summary.has_sentiment:
            row["praise"] = int(tally.praise[cell])
            row["complaints"] = int(tally.events[cell])
        row["uncorrected_rate"] = _rounded(tally.events[cell] / max(records, 1))
        rate_columns = ("complaint_rate", "low", "high") if summary.has_sentiment else _MENTION_RATE_COLUMNS
        for column, rates in zip(rate_columns, estimate, strict=True):
            row[column] = _rounded(rates[cell])
        yield row


def _category_name(summary: Summary, category: int) -> str:
    """Return a category's name, or nothing for any category."""
    return "" if category == summary.any_category else summary.names[category]


def _rounded(value: float) -> float:
    return round(float(value), _DECIMALS)

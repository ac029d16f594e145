"""Which categories, groups and periods the page shows. These bounds keep it small, whatever the corpus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.findings.change_headlines import news
from pcct_ray.analysis.findings.wording import Finding
from pcct_ray.analysis.statistics.changes import Group
from pcct_ray.analysis.statistics.rates import MIN_RECORDS
from pcct_ray.analysis.statistics.summarise import Summary
from pcct_ray.report.rate_tables import worst_groups

_MAX_LISTED = 200
_MAX_QUOTED = 50
_MAX_COMPARED = 16
_MAX_GROUP_COLUMNS = 10
_MAX_GROUPS_PER_COLUMN = 100
_MAX_GROUPS = 200
_MAX_CHOICES = 2000
_MAX_PERIODS = 120
_MIN_GROUP_LINES = 6
_MAX_GROUP_LINES = 12


class Layout(NamedTuple):
    """Indices into a summary, in the order in which they are shown.

    Args:
        listed: The categories in the table of complaints, the costliest or else the commonest first.
        quoted: Those of them whose sentences are quoted.
        compared: Those that have a trend line and a column in the tables of groups.
        groups: For each column of groups, its rows.
        worst: Likewise, the row of each compared category's worst group, if it has one.
        choices: Likewise, the rows that a reader can filter by, in alphabetical order.
        periods: The latest periods.
        group_lines: Each group and category that has a line over those periods.
    """

    listed: list[int]
    quoted: list[int]
    compared: list[int]
    groups: list[list[int]]
    worst: list[dict[int, int]]
    choices: list[list[int]]
    periods: list[int]
    group_lines: list[tuple[Group, int]]


def lay_out(summary: Summary, findings: Sequence[Finding]) -> Layout:
    """Choose what to show. What is flagged is shown before what is merely large."""
    costs = np.zeros(summary.any_category + 1)
    for driver in summary.drivers:
        if driver.sentiment == "negative":
            costs[driver.category] = min(driver.total, 0)
    rates = summary.estimate.rate[0]
    mentions = summary.overall.mentions[0]
    ranked = sorted(range(len(summary.names)), key=lambda index: (costs[index], -rates[index], -mentions[index]))

    priorities = np.zeros(summary.any_category + 1, int)
    for table in filter(None, (*summary.groups, summary.trends)):
        priorities[table.comparison.flagged.any(0)] = 1
    for change in summary.changes:
        priorities[change.category] = 1
    for finding in findings:
        priorities[finding.scope.category] = 2
    present = [category for category in ranked if summary.overall.events[0, category]]
    compared = sorted(present, key=lambda category: -priorities[category])[:_MAX_COMPARED]
    compared.sort(key=ranked.index)

    shown_rows = []
    worst = []
    choices = []
    tables = summary.groups[:_MAX_GROUP_COLUMNS]
    for table, groups in zip(tables, summary.columns.groups, strict=False):
        # Groups with a rate that is flagged as high come first. The others stay in order of size.
        is_high = table.comparison.flagged & table.comparison.higher
        rows = np.argsort(-np.where(is_high, table.comparison.surprisal, 0).max(1), kind="stable").tolist()
        worst.append(worst_groups(table, groups, [summary.any_category, *compared]))
        needed_first = list(dict.fromkeys([*worst[-1].values(), *rows]))
        shown = set(needed_first[: min(_MAX_GROUPS_PER_COLUMN, _MAX_GROUPS // len(tables))])
        shown_rows.append([row for row in rows if row in shown])
        choices.append(sorted(needed_first[: _MAX_CHOICES // len(tables)], key=groups.values.__getitem__))

    period_count = len(summary.columns.dates.starts) if summary.columns.dates else 0
    periods = list(range(period_count)[-_MAX_PERIODS:])
    listed = ranked[:_MAX_LISTED]
    return Layout(listed, ranked[:_MAX_QUOTED], compared, shown_rows, worst, choices, periods, _group_lines(summary))


def _group_lines(summary: Summary) -> list[tuple[Group, int]]:
    """Return the lines of the changes within groups. Too few are made up by any category in the largest groups."""
    lines = []
    for change in news(summary):
        if change.group and change.group.row in summary.group_trends[change.group.column].groups:
            lines.append((change.group, change.category))

    largest = []
    for column, trends in enumerate(summary.group_trends):
        names = summary.columns.groups[column].values
        if len(names) == 1:
            continue
        for row in trends.groups[:_MIN_GROUP_LINES]:
            line = (Group(column, row), summary.any_category)
            sizes = trends.table.tally.records[trends.rows(row), 0]
            # With only a few records behind each point, a line shows nothing but chance.
            has_enough = sizes.any() and sizes[sizes > 0].mean() >= MIN_RECORDS
            if names[row] and has_enough and line not in lines:
                largest.append(line)
    largest.sort(key=lambda line: line[0].row)  # Each column's largest comes before any second largest.
    lines += largest[: max(_MIN_GROUP_LINES - len(lines), 0)]
    return lines[:_MAX_GROUP_LINES]

"""Which categories, groups and periods the page shows. These bounds keep it small, whatever the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcct_ray.analysis.findings import Finding
from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.tallies import RateTable

_LISTED, _QUOTED, _COMPARED = 200, 50, 16
_GROUP_COLUMNS, _GROUPS_A_COLUMN, _GROUPS = 10, 100, 200
_CHOICES, _PERIODS = 2000, 120


@dataclass(frozen=True)
class Layout:
    """Indices into a summary, in the order in which they are shown.

    Args:
        listed: The categories in the table of complaints, the costliest or else the commonest first.
        quoted: Those of them whose sentences are quoted.
        compared: Those that have a trend line and a column in the tables of groups.
        groups: For each column of groups, its rows.
        choices: Likewise, the rows that a reader can filter by, in alphabetical order.
        periods: The latest periods.
    """

    listed: list[int]
    quoted: list[int]
    compared: list[int]
    groups: list[list[int]]
    choices: list[list[int]]
    periods: list[int]


def lay_out(summary: Summary, findings: Sequence[Finding]) -> Layout:
    """Choose what to show. What is flagged is shown before what is merely large."""
    rates, mentions = summary.estimate.rate[0], summary.overall.mentions[0]
    costs = np.zeros(len(rates))
    for driver in summary.drivers.drivers if summary.drivers else ():
        if driver.sentiment == "negative":
            costs[driver.category] = min(driver.total, 0)
    ranked = sorted(range(len(summary.names)), key=lambda index: (costs[index], -rates[index], -mentions[index]))

    notable = np.zeros(len(rates), int)
    for table in filter(None, (*summary.groups, summary.trends, summary.shifts)):
        notable |= table.comparison.flagged.any(0)
    notable[[finding.scope.category for finding in findings]] = 2
    present = [category for category in ranked if summary.overall.sample.events[0, category]]
    compared = sorted(present, key=lambda category: -notable[category])[:_COMPARED]

    tables = summary.groups[:_GROUP_COLUMNS]
    most = min(_GROUPS_A_COLUMN, _GROUPS // max(len(tables), 1))
    rows = [_group_rows(table) for table in tables]
    choices = []
    for groups, in_order in zip(summary.columns.groups, rows, strict=False):
        choices.append(sorted(in_order[: _CHOICES // len(rows)], key=groups.values.__getitem__))
    periods = range(len(summary.columns.dates.values) if summary.columns.dates else 0)
    return Layout(
        listed=ranked[:_LISTED],
        quoted=ranked[:_QUOTED],
        compared=[category for category in ranked if category in compared],
        groups=[in_order[:most] for in_order in rows],
        choices=choices,
        periods=list(periods[-_PERIODS:]),
    )


def _group_rows(table: RateTable) -> list[int]:
    """Groups with a rate that is flagged as high come first. The rows are already in order of size."""
    high = table.comparison.flagged & table.comparison.higher
    surprise = np.where(high, table.comparison.surprise, 0).max(1)
    return list(np.argsort(-surprise, kind="stable").tolist())

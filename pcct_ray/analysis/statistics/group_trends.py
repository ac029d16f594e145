"""The rates of each group over time. Only so many groups are followed, so that these tables stay small."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.columns.kept_columns import Groups
from pcct_ray.analysis.statistics.changes import Change
from pcct_ray.analysis.statistics.tallies import RateTable, Tally, rate_table

_MAX_SEARCHED_GROUPS = 100
_MAX_SEARCHED_CELLS = 500_000
_MAX_TREND_ROWS = 20_000


class GroupTrends(NamedTuple):
    """The rates by period within some groups of one column.

    Args:
        groups: Those groups, as rows of the column, the largest first.
        table: A row for each period of the first of them, then of the second, and so on. A period is compared with the
            same group's other periods.
    """

    groups: list[int]
    table: RateTable

    def rows(self, group: int) -> range:
        """Return the table's rows for one of the `groups`, which are one for each period."""
        period_count = len(self.table.tally.records) // len(self.groups)
        start = self.groups.index(group) * period_count
        return range(start, start + period_count)


def searched_groups(columns: Sequence[Groups], cells_per_group: int) -> list[list[int]]:
    """Return for each column the groups within which changes are sought, which are its largest."""
    sizes = [min(len(groups.values), _MAX_SEARCHED_GROUPS) for groups in columns]
    return [list(range(count)) for count in _share_out(_MAX_SEARCHED_CELLS // cells_per_group, sizes)]


def followed_groups(columns: Sequence[Groups], changes: Sequence[Change], rows_per_group: int) -> list[list[int]]:
    """Return for each column the groups that get trends: those with a change, and then the largest."""
    sizes = [len(groups.values) for groups in columns]
    followed = []
    for column, count in enumerate(_share_out(_MAX_TREND_ROWS // rows_per_group, sizes)):
        changed = [change.group.row for change in changes if change.group and change.group.column == column]
        preferred = list(dict.fromkeys([*changed, *range(count)]))
        followed.append(sorted(preferred[:count]))
    return followed


def crossed_codes(group_codes: np.ndarray, groups: list[int], date_codes: np.ndarray, date_count: int) -> np.ndarray:
    """Return each record's row in a table that has every date of each of these sorted groups in turn, or -1."""
    is_in_table = np.isin(group_codes, groups) & (date_codes >= 0)
    return np.where(is_in_table, np.searchsorted(groups, group_codes) * date_count + date_codes, -1)


def group_trends(groups: list[int], tally: Tally, overall: Tally, alpha: float) -> GroupTrends:
    """Turn a column's counts by group and period into rates. `overall` and `alpha` are those of `rate_table`."""
    period_count = len(tally.records) // len(groups)
    totals = []
    for counts in tally:
        by_group = counts.reshape(len(groups), period_count, *counts.shape[1:]).sum(1)
        totals.append(by_group.repeat(period_count, axis=0))
    return GroupTrends(groups, rate_table(tally, Tally._make(totals), overall, alpha))


def _share_out(budget: int, wanted: Sequence[int]) -> list[int]:
    """Share a budget equally, but give each at least one. What the modest leave goes to the others."""
    shares = [0] * len(wanted)
    for served, index in enumerate(np.argsort(wanted, kind="stable").tolist()):
        fair_share = max(budget // (len(wanted) - served), 1)
        shares[index] = min(wanted[index], fair_share)
        budget -= shares[index]
    return shares

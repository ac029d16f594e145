"""The page's lines over time: the mean rating, each category's rate, and the rates within groups."""

from typing import Any, NamedTuple

import numpy as np

from pcct_ray.analysis.findings.change_headlines import ChangeHeadlines
from pcct_ray.analysis.findings.wording import Finding, Wording
from pcct_ray.analysis.statistics.changes import Group, Span
from pcct_ray.analysis.statistics.summarise import Summary
from pcct_ray.analysis.statistics.tallies import RateTable
from pcct_ray.report.label_views import Views
from pcct_ray.report.layout import Layout

_DECIMALS = 5


class Chart(NamedTuple):
    """A line over the shown periods.

    Args:
        line: What trends.js draws.
        finding: The sentence about its change, if it has one.
        category: The category whose rate it shows, or None for the mean rating.
        group: The group within which it does so, or None for all the records.
    """

    line: dict[str, Any]
    finding: Finding | None
    category: int | None = None
    group: Group | None = None


class Charts:
    """The charts of a job that has dates.

    Attributes:
        of_rating: That of the mean rating, if there is one.
        of_categories: That of any category, and then that of each compared one.
        within_groups: Those of the layout's `group_lines`.
    """

    def __init__(self, summary: Summary, layout: Layout, views: Views) -> None:
        assert summary.columns.dates and summary.trends
        self._summary = summary
        self._dates = summary.columns.dates
        self._periods = layout.periods
        self._views = views
        self._headlines = ChangeHeadlines(summary)
        self._changes = {(change.group, change.category): change for change in summary.changes if change.holds}

        self.of_rating = self._rating_chart()
        self.of_categories = []
        for category in (summary.any_category, *layout.compared):
            self.of_categories.append(self._rate_chart(summary.trends, layout.periods, category))
        self.within_groups = []
        for group, category in layout.group_lines:
            trends = summary.group_trends[group.column]
            rows = [trends.rows(group.row)[period] for period in layout.periods]
            self.within_groups.append(self._rate_chart(trends.table, rows, category, group))

    def in_order(self) -> list[Chart]:
        """Return all the charts, in the order of the page's canvases."""
        return list(filter(None, [self.of_rating, *self.of_categories, *self.within_groups]))

    def script_data(self) -> dict[str, Any]:
        days = []
        for period in self._periods:
            days.append([day.isoformat() for day in self._dates.days_of(period)])
        lines = [chart.line for chart in self.in_order()]
        return {"days": days, "labels": list(map(self._dates.name, self._periods)), "lines": lines}

    def _rating_chart(self) -> Chart | None:
        ratings = self._summary.ratings
        if ratings is None or ratings.by_period is None:
            return None
        records, means, lows, highs = (figures[self._periods] for figures in ratings.by_period)
        if not records.any():
            return None
        line = _series(records, means, lows, highs)
        line["overall"] = ratings.norms.mean
        line["isShare"] = Wording(self._summary).is_yes_or_no
        line["view"] = self._views.address(is_rated=True)
        if ratings.change:
            has_risen = ratings.change.points > 0
            line["change"] = self._marker(ratings.change.span, is_higher=has_risen, is_worse=not has_risen)
        return Chart(line, next(self._headlines.of_rating(), None))

    def _rate_chart(self, table: RateTable, rows: list[int], category: int, group: Group | None = None) -> Chart:
        summary = self._summary
        cells = (rows, category)
        rates, lows, highs = (figures[cells] for figures in table.estimate)
        line = _series(table.tally.records[rows, 0], rates, lows, highs)
        line["events"] = table.tally.events[cells].tolist()
        line["flagged"] = table.comparison.flagged[cells].tolist()
        line["overall"] = float(summary.estimate.rate[0, category])
        if group:
            line["overall"] = float(summary.groups[group.column].estimate.rate[group.row, category])
        line["isShare"] = True
        line["view"] = self._views.address(category, summary.measured, group=group)
        change = self._changes.get((group, category))
        if change is None:
            return Chart(line, None, category, group)
        line["change"] = self._marker(change.span, is_higher=change.is_higher, is_worse=change.is_higher)
        return Chart(line, self._headlines.finding(change), category, group)

    def _marker(self, span: Span, *, is_higher: bool, is_worse: bool) -> dict[str, Any] | None:
        """Return the first and the last point that a change touches, with its label, or None if it is off the chart."""
        periods = self._dates.overlapping(*span.days)
        points = [point for point, period in enumerate(self._periods) if period in periods]
        if not points:
            return None
        arrow = "▲" if is_higher else "▼"
        label = f"{arrow} from {self._dates.grid.name(span.steps[0])}"
        return {"first": points[0], "last": points[-1], "label": label, "isWorse": is_worse}


def _series(records: np.ndarray, values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> dict[str, Any]:
    """Return a line's figures by period. One without a record has none."""
    series = {"records": records.tolist()}
    for name, figures in (("value", values), ("low", lows), ("high", highs)):
        rounded = figures.round(_DECIMALS).astype(object)
        rounded[records == 0] = None
        series[name] = rounded.tolist()
    return series

"""What the page of a labelling job calls its categories, groups and themes, and the addresses of their reviews."""

from collections.abc import Mapping
from datetime import date, timedelta

from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.headlines import Scope
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.report.views import Filter, address, unique_names

BLANK = "(blank)"
_MONTHS_BY_PERIOD = {"month": 1, "quarter": 3}


class Views:
    """Turns an analysis's indices into names and addresses.

    Attributes:
        categories: The name of each category, and then that of any category.
        no_category: What the choice of the reviews without a category is called.
        parents: By a parent's index in the hierarchy's summary, what the choice of all its children is called.
        columns: The name of each column of groups.
        groups: For each of those, the name of each group.
        themes: The name of each theme.
    """

    def __init__(self, analysis: Analysis, mask: Mask) -> None:
        self._summary = analysis.summary
        self._themes = analysis.themes or []
        self._mask = mask
        parent_names = {}
        if hierarchy := analysis.hierarchy:
            parent_names = {column: f"all of {hierarchy.summary.names[column]}" for column in hierarchy.columns}
        choices = unique_names([*self._summary.names, "any category", "no category", *parent_names.values()])
        count = self._summary.any_category + 1
        self.categories = choices[:count]
        self.no_category = choices[count]
        self.parents = dict(zip(parent_names, choices[count + 1 :], strict=True))
        self.columns = unique_names(groups.name for groups in self._summary.columns.groups)
        self.groups = []
        for groups in self._summary.columns.groups:
            self.groups.append(unique_names(value or BLANK for value in groups.shown_values))
        self.themes = unique_names(theme.name for theme in self._themes)

    def address(
        self,
        category: int | str | None = None,
        sentiment: str | None = None,
        *,
        theme: int | None = None,
        groups: Mapping[int, int] | None = None,
        days: tuple[Filter, Filter] = (None, None),
        ratings: tuple[float | None, float | None] = (None, None),
        search: str = "",
        sort: str = "",
    ) -> str:
        """Return the address of the reviews that pass all the given filters.

        Args:
            category: A category's index, or `no_category`, or one of `parents`.
            sentiment: The sentiment towards it.
            theme: A theme's index.
            groups: By the index of a column of groups, the index of one of its groups.
            days: The first and the last day, as dates or in ISO form. None leaves that end open.
            ratings: Likewise, the lowest and the highest rating.
            search: Words and quoted phrases.
            sort: `oldest`, `lowest`, `highest`, `longest` or `input`. By default the newest come first.
        """
        if category is not None and not isinstance(category, str):
            category = self.categories[category]
        filters: dict[str, Filter] = {"category": category, "sentiment": sentiment}
        if theme is not None:
            filters["theme"] = self.themes[theme]
        for column, group in (groups or {}).items():
            filters[f"group.{self.columns[column]}"] = self.groups[column][group]
        filters |= zip(("from", "to"), days, strict=True)
        for name, rating in zip(("min_rating", "max_rating"), ratings, strict=True):
            if rating is not None:
                filters[name] = f"{rating:g}"
        return address(filters | {"search": search, "sort": sort})

    def of_row(self, table: int, row: int, category: int | None = None, sentiment: str | None = None) -> str:
        """Return the address of a row of a table of rates, or of one of its cells."""
        if table == 0:
            return self.address(category, sentiment)
        if table == self._summary.period_table:
            return self.address(category, sentiment, days=self.days(range(row, row + 1)))
        return self.address(category, sentiment, groups={table - 1: row})

    def of_scope(self, scope: Scope) -> str:
        if scope.table == self._summary.period_table:
            return self.address(scope.category, scope.sentiment, days=self.days(scope.rows))
        return self.of_row(scope.table, scope.rows[0], scope.category, scope.sentiment)

    def of_theme(self, index: int) -> str:
        return self.address(self.category_of_theme(index), self._themes[index].sentiment, theme=index)

    def of_review(self, source: str, row: int, segment: int | None = None) -> str:
        """Return the address of one review, in which any `segment` is shaded."""
        return address({"source": self._mask(source), "row": row, "segment": segment})

    def category_of_theme(self, index: int) -> str:
        name = self._themes[index].category
        return self.categories[self._summary.names.index(name)] if name else self.no_category

    def days(self, periods: range) -> tuple[date, date]:
        """Return the first and the last day of these periods."""
        dates = self._summary.columns.dates
        assert dates
        first_day = date.fromisoformat(dates.starts[periods[0]])
        return first_day, _last_day(date.fromisoformat(dates.starts[periods[-1]]), dates.period)


def _last_day(start: date, period: str) -> date:
    if period == "day":
        return start
    if period == "week":
        return start + timedelta(days=6)
    in_next_period = start + timedelta(days=31 * _MONTHS_BY_PERIOD[period])
    return in_next_period.replace(day=1) - timedelta(days=1)

"""What the page of a labelling job calls its categories, groups and themes, and the addresses of their reviews."""

from datetime import date

from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.wording import Scope
from pcct_ray.analysis.statistics.changes import Group
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.report.views import Filter, address, unique_names

BLANK = "(blank)"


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
        group: Group | None = None,
        days: tuple[date, date] | None = None,
        is_rated: bool = False,
    ) -> str:
        """Return the address of the reviews that pass all the given filters.

        Args:
            category: A category's index, or `no_category`, or one of `parents`.
            sentiment: The sentiment towards it.
            theme: A theme's index.
            group: A group.
            days: The first and the last day.
            is_rated: Whether to leave out the reviews without a rating.
        """
        if category is not None and not isinstance(category, str):
            category = self.categories[category]
        filters: dict[str, Filter] = {"category": category, "sentiment": sentiment}
        if theme is not None:
            filters["theme"] = self.themes[theme]
        if group:
            filters[f"group.{self.columns[group.column]}"] = self.groups[group.column][group.row]
        if days:
            filters |= zip(("from", "to"), days, strict=True)
        if is_rated:
            filters["rated"] = "yes"
        return address(filters)

    def of_row(self, table: int, row: int, category: int | None = None, sentiment: str | None = None) -> str:
        """Return the address of a row of a table of rates, or of one of its cells."""
        dates = self._summary.columns.dates
        if table == 0:
            return self.address(category, sentiment)
        if dates and table == self._summary.period_table:
            return self.address(category, sentiment, days=dates.days_of(row))
        return self.address(category, sentiment, group=Group(table - 1, row))

    def of_scope(self, scope: Scope) -> str:
        if scope.is_mean:
            return self.address(group=scope.group, days=scope.days, is_rated=True)
        return self.address(
            scope.category, scope.sentiment, group=scope.group, days=scope.days, is_rated=scope.is_rated
        )

    def of_theme(self, index: int) -> str:
        return self.address(self.category_of_theme(index), self._themes[index].sentiment, theme=index)

    def of_review(self, source: str, row: int, segment: int | None = None) -> str:
        """Return the address of one review, in which any `segment` is shaded."""
        return address({"source": self._mask(source), "row": row, "segment": segment})

    def category_of_theme(self, index: int) -> str:
        name = self._themes[index].category
        return self.categories[self._summary.names.index(name)] if name else self.no_category

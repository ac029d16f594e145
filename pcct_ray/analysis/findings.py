"""The few sentences that a report opens with. Each rests on a test or an interval, and none is there to fill space."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from pcct_ray.analysis.drivers import Driver
from pcct_ray.analysis.periods import period_phrase
from pcct_ray.analysis.quotes import shortened
from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.wording import interval, mean_rating, percent, points, rating_unit, verb

_FEWEST, _MOST = 3, 5
_FEWEST_RECORDS = 5
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Scope:
    """The records behind a number.

    Args:
        category: A category's index, or one past the last for any category.
        sentiment: The sentiment towards it, or None for any mention.
        table: The index of a table of rates, as in `RecordValues.codes`.
        rows: The first and the last of that table's rows.
        records: How many such records there are.
    """

    category: int
    sentiment: str | None
    table: int
    rows: tuple[int, int]
    records: int


@dataclass(frozen=True)
class Finding:
    """A sentence in three parts, of which the middle one is its number."""

    kind: str
    before: str
    figure: str
    after: str
    scope: Scope

    @property
    def sentence(self) -> str:
        return f"{self.before}{self.figure}{self.after}"


@dataclass(frozen=True)
class Change:
    """How a category's rate moved: from the period in `row` on if it is `lasting`, or else in that period alone."""

    category: int
    row: int
    lasting: bool
    higher: bool
    rate: float
    rest: float
    surprise: float


def headline_findings(summary: Summary) -> list[Finding]:
    """Return up to five findings: the best of each kind, and then the next best."""
    costs, commonest = _costs(summary), _commonest(summary)
    standouts, changes = _standouts(summary), _changes(summary)
    firsts = [islice(kind, 1) for kind in (costs, commonest, standouts, changes)]
    seconds = [islice(kind, 1) for kind in (standouts, changes, _praise(summary), costs)]
    findings = list(islice(chain(*firsts, *seconds), _MOST))
    return findings + list(islice(commonest, max(_FEWEST - len(findings), 0)))


def strongest_change(summary: Summary, category: int) -> Change | None:
    """Return the flagged change over time that is least likely to be chance."""
    found = []
    for table, lasting in ((summary.shifts, True), (summary.trends, False)):
        if table is None:
            continue
        for row in np.flatnonzero(table.comparison.flagged[:, category]):
            cell = int(row), category
            rates = float(table.estimate.rate[cell]), float(table.rest.rate[cell])
            higher = bool(table.comparison.higher[cell])
            surprise = round(float(table.comparison.surprise[cell]), 6)
            found.append(Change(category, int(row), lasting, higher, *rates, surprise))
    return max(found, key=lambda change: (change.surprise, change.lasting), default=None)


def _costs(summary: Summary) -> Iterator[Finding]:
    drivers = summary.drivers.drivers if summary.drivers else []
    costly = [driver for driver in drivers if driver.sentiment == "negative" and driver.effect < 0]
    for place, driver in enumerate(costly):
        if not driver.supported:
            continue
        name = _name(summary, driver.category)
        clear = place == 0 and all(_costs_clearly_more(driver, other) for other in costly[1:])
        lead = f"Complaints about {name} {'pull the rating down most' if clear else 'pull the rating down'}"
        yield Finding(
            "cost",
            f"{lead}. A review with one is rated ",
            f"{points(summary, -driver.effect)} {rating_unit(summary)} lower",
            f", other things equal ({points(summary, -driver.high)} to {points(summary, -driver.low)}), which takes "
            f"{points(summary, -driver.total, fine=True)} off the mean of {mean_rating(summary)}.",
            _overall_scope(summary, driver.category),
        )


def _costs_clearly_more(first: Driver, second: Driver) -> bool:
    margins = [(driver.high - driver.effect) * driver.total / driver.effect for driver in (first, second)]
    return second.total - first.total > math.hypot(*margins)


def _commonest(summary: Summary) -> Iterator[Finding]:
    rate, low, high = (values[0, :-1] for values in summary.estimate)
    ranked = np.argsort(-rate, kind="stable").tolist()
    independent = summary.overall.distinct if summary.distrusts_duplicates else summary.overall.sample
    for category in ranked:
        if independent.events[0, category] < _FEWEST_RECORDS or not low[category]:
            continue
        name = _name(summary, category)
        before, after = "", f" of reviews {verb(summary)} {name}"
        others = np.array([other for other in ranked if other != category], int)
        margins = np.hypot(rate[category] - low[category], high[others] - rate[others])
        if len(others) and (rate[category] - rate[others] > margins).all():
            before = f"People {verb(summary)} {name} most. "
            after = " of reviews do"
        bounds = interval(low[category], high[category])
        yield Finding(
            "rate", before, percent(rate[category]), f"{after} ({bounds}).", _overall_scope(summary, category)
        )


def _standouts(summary: Summary) -> Iterator[Finding]:
    found = []
    for index, table in enumerate(summary.groups):
        flagged = table.comparison.flagged & table.comparison.higher & (table.estimate.rate > table.rest.rate)
        for row, category in np.argwhere(flagged).tolist():
            if summary.columns.groups[index].values[row]:
                is_general = category == summary.any_category
                found.append((is_general, -table.comparison.surprise[row, category], index, row, category))
    told = set()
    for _, _, index, row, category in sorted(found):
        if (index, row) in told:
            continue
        told.add((index, row))
        groups, table = summary.columns.groups[index], summary.groups[index]
        value = shortened(summary.group_names[index][row], _LONGEST_NAME)
        yield Finding(
            "group",
            f"The {shortened(groups.name, _LONGEST_NAME)} “{value}” stands out: ",
            percent(table.estimate.rate[row, category]),
            f" of its reviews {verb(summary)} {_name(summary, category)}, against "
            f"{percent(table.rest.rate[row, category])} of the others.",
            Scope(category, summary.measured, index + 1, (row, row), int(table.tally.sample.events[row, category])),
        )


def _changes(summary: Summary) -> Iterator[Finding]:
    dates, trends = summary.columns.dates, summary.trends
    if not dates or not trends:
        return
    changes = filter(None, (strongest_change(summary, category) for category in range(summary.any_category + 1)))
    telling = [change for change in changes if _is_telling(change)]
    specific = [change for change in telling if change.category != summary.any_category]
    for change in sorted(specific or telling, key=lambda change: -change.surprise):
        noun = "Complaints about" if summary.has_sentiment else "Mentions of"
        subject = f"{noun} {_name(summary, change.category)}"
        if change.category == summary.any_category:
            subject = f"{noun.split()[0]} as a whole"
        when = period_phrase(dates.values[change.row], dates.period)
        if change.lasting:
            before = f"{subject} have {'risen' if change.higher else 'fallen'}: "
            after = f" of reviews have one from {when} on, against {percent(change.rest)} before."
        else:
            before = f"{subject} peaked {'on' if dates.period == 'day' else 'in'} {when}: "
            after = f" of reviews had one, against {percent(change.rest)} at other times."
        last = len(dates.values) - 1 if change.lasting else change.row
        records = int(trends.tally.sample.events[change.row : last + 1, change.category].sum())
        scope = Scope(change.category, summary.measured, len(summary.groups) + 1, (change.row, last), records)
        yield Finding("trend", before, percent(change.rate), after, scope)


def _is_telling(change: Change) -> bool:
    """One good period is no news, and nor is a change that the corrected rates no longer show."""
    return change.rate > change.rest if change.higher else change.lasting and change.rate < change.rest


def _praise(summary: Summary) -> Iterator[Finding]:
    drivers = summary.drivers.drivers[::-1] if summary.drivers else []
    for driver in drivers:
        if driver.supported and driver.sentiment == "positive" and driver.effect > 0:
            yield Finding(
                "praise",
                f"Praise for {_name(summary, driver.category)} lifts the rating. A review with it is rated ",
                f"{points(summary, driver.effect)} {rating_unit(summary)} higher",
                f", other things equal ({points(summary, driver.low)} to {points(summary, driver.high)}).",
                Scope(driver.category, "positive", 0, (0, 0), int(summary.overall.praise[0, driver.category])),
            )


def _overall_scope(summary: Summary, category: int) -> Scope:
    return Scope(category, summary.measured, 0, (0, 0), int(summary.overall.sample.events[0, category]))


def _name(summary: Summary, category: int) -> str:
    return "something" if category == summary.any_category else shortened(summary.names[category], _LONGEST_NAME)

"""The changes in the rates over time, among all the records and within groups. They are found on the dates' grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, stats

from pcct_ray.analysis.columns.dates import Dates
from pcct_ray.analysis.statistics.mix import Mix
from pcct_ray.analysis.statistics.rates import ALPHA, MIN_EVENTS
from pcct_ray.analysis.statistics.tallies import Tally, estimate_rates
from pcct_ray.analysis.statistics.windows import RateSeries, Scanner, Window

CHANGE_ALPHA = ALPHA / 3
"""The rating, the overall rates and the rates within groups share one chance in twenty of a false change."""

# Among very many records, any two rates move by factors that differ beyond chance.
_MIN_EXCESS_FACTOR = 1.25
# A window is the one in which a rate moved most, so luck favours it in a second test too. Simulations set this.
_SELECTION_ALLOWANCE = 10


class Span(NamedTuple):
    """The dates of a change.

    Args:
        steps: Its steps of the grid.
        first_day: Its first day.
        last_day: Its last day, which is a part of it.
        is_lasting: Whether it runs to the last record. Otherwise it is a peak that has passed.
    """

    steps: range
    first_day: date
    last_day: date
    is_lasting: bool

    @classmethod
    def of(cls, window: Window, grid: Dates) -> Self:
        return cls(window.steps, grid.first_day(window.steps[0]), grid.last_day(window.steps[-1]), window.is_lasting)

    @property
    def days(self) -> tuple[date, date]:
        return self.first_day, self.last_day


class Group(NamedTuple):
    """A group, by the index of its column in `Columns.groups`, and its row among that column's values."""

    column: int
    row: int


class Rate(NamedTuple):
    """The `events` among some `records`. With gold the `rate` is corrected, and is not their quotient."""

    events: int
    records: int
    rate: float


class Elsewhere(NamedTuple):
    """The rates of the other groups, inside and outside the span of a group's change."""

    inside: Rate
    outside: Rate
    has_moved: bool


@dataclass(frozen=True)
class Change:
    """A rate that differs beyond chance between a span of dates and all the other dates.

    Args:
        category: A category's index, or one past the last for any category.
        span: The dates.
        inside: The rate in the span.
        outside: The rate at all other dates.
        evidence: The log likelihood ratio, by which changes are ranked.
        is_general: For a category, whether it did not move clearly more than the others. For any category, whether
            the change holds without the `leader`.
        leader: The category that gained or lost the most events.
        categories_moved: How many categories' rates moved the same way.
        group: The group within which the rate changed, or None for all the records.
        elsewhere: For a group, the same rate in the other groups.
        mix: For all the records, how much of the change is due to which groups were reviewed.
    """

    category: int
    span: Span
    inside: Rate
    outside: Rate
    evidence: float
    is_general: bool
    leader: int
    categories_moved: int
    group: Group | None = None
    elsewhere: Elsewhere | None = None
    mix: Mix | None = None

    @property
    def is_higher(self) -> bool:
        return self.inside.events * self.outside.records > self.outside.events * self.inside.records

    @property
    def holds(self) -> bool:
        """Whether the rates, which gold may have corrected, move the same way as the counts."""
        if self.is_higher:
            return self.inside.rate > self.outside.rate
        return self.inside.rate < self.outside.rate

    def coincides_with(self, other: "Change") -> bool:
        """Return whether two changes go the same way, and share a day."""
        share_a_day = self.span.first_day <= other.span.last_day and other.span.first_day <= self.span.last_day
        return share_a_day and self.is_higher == other.is_higher


class _Movement(NamedTuple):
    """Counts of `events` and of `records`. Each has two items: inside a window, and outside it."""

    events: np.ndarray
    records: np.ndarray

    def towards(self, window: Window) -> "_Movement":
        """Return the counts with the sides in the order that makes the window's change a rise."""
        if window.is_worse:
            return self
        return _Movement(self.events[::-1], self.records[::-1])

    @property
    def factor(self) -> float:
        rates = (self.events + 0.5) / self.records
        return float(rates[0] / rates[1])

    @property
    def has_risen(self) -> bool:
        expected_share = self.records[0] / self.records.sum()
        return bool(stats.binom.sf(self.events[0] - 1, self.events.sum(), expected_share) < ALPHA)

    def rose_more_than(self, reference: "_Movement", alpha: float) -> bool:
        """Return whether this rate rose by a clearly larger factor than the reference.

        The test's level follows from `alpha` where the reference rose too, as then this test alone stands between a
        general rise and a false headline.
        """
        if not reference.events.any() or not reference.records.all():
            return False
        if self.factor < _MIN_EXCESS_FACTOR * reference.factor:
            return False
        level = alpha / _SELECTION_ALLOWANCE if reference.has_risen else ALPHA / 2
        return self._interaction_p_value(reference) < level

    def _interaction_p_value(self, reference: "_Movement") -> float:
        """Return the chance of so many events on the first side, if both rates had moved by one factor.

        This is the score test of an interaction between Poisson counts, with a correction for continuity.
        """
        observed = np.array([*self.events, *reference.events], float)
        odds = self.records[0] / self.records[1] * reference.records[1] / reference.records[0]
        signs = np.array([1, -1, -1, 1])

        def imbalance(excess: float) -> float:
            cells = observed - excess * signs
            return float(cells[0] * cells[3] - odds * cells[1] * cells[2])

        if imbalance(0) <= 0:
            return 1.0
        # The expected counts have the observed margins, and the odds ratio of the records.
        excess = optimize.brentq(imbalance, 0, min(observed[0], observed[3]))
        expected = observed - excess * signs
        return float(stats.norm.sf((excess - 0.5) * np.sqrt((1 / expected).sum())))


def find_changes(by_step: Tally, by_group: Sequence[Tally], overall: Tally, grid: Dates) -> list[Change]:
    """Return the strongest change of each category, overall and within each group, with the surest first.

    Args:
        by_step: The counts of all the dated records, with a row for each step of the grid.
        by_group: For each column of groups, a row for each step of its first group, then of its second, and so on.
        overall: All the job's records. If any were checked, the rates are corrected.
        grid: The steps.
    """
    changes = [change for change, _ in _scan(by_step, overall, grid, CHANGE_ALPHA)]
    step_count = len(grid.starts)
    grouped_records = sum(tally.records.sum() for tally in by_group)
    for column, tally in enumerate(by_group):
        for row in range(len(tally.records) // step_count):
            own = tally.take(slice(row * step_count, (row + 1) * step_count))
            # A group's share of the chance follows its size, so that many small groups cannot hide a large one.
            alpha = CHANGE_ALPHA * own.records.sum() / max(grouped_records, 1)
            changes.extend(_group_changes(Group(column, row), own, by_step.minus(own), overall, grid, alpha))
    return sorted(changes, key=lambda change: -change.evidence)


def _group_changes(
    group: Group, own: Tally, others: Tally, overall: Tally, grid: Dates, alpha: float
) -> Iterator[Change]:
    """Yield the changes within a group that the other groups do not share."""
    for change, window in _scan(own, overall, grid, alpha):
        other_sides = _sides(others, window)
        here = _movement(_sides(own, window), change.category).towards(window)
        there = _movement(other_sides, change.category).towards(window)
        if _differs_by_place(here, there, alpha / 2 / own.events.shape[1]):
            inside, outside = _rates(other_sides, change.category, overall)
            yield replace(change, group=group, elsewhere=Elsewhere(inside, outside, there.has_risen))


def _differs_by_place(here: _Movement, there: _Movement, alpha: float) -> bool:
    """Return whether a rise is a group's own. It is so too if the other groups have records, but never the event."""
    if there.records.all() and not there.events.any():
        return True
    return here.rose_more_than(there, alpha)


def _scan(by_step: Tally, overall: Tally, grid: Dates, alpha: float) -> Iterator[tuple[Change, Window]]:
    """Yield each column's strongest change, if it is beyond chance."""
    columns = np.flatnonzero(by_step.independent_events.sum(0) >= MIN_EVENTS).tolist()
    scanner = Scanner(by_step.independent_records[:, 0])
    for category in columns:
        series = RateSeries(by_step.independent_records[:, 0], by_step.independent_events[:, category])
        with_duplicates = RateSeries(by_step.records[:, 0], by_step.events[:, category])
        window = scanner.scan(series, with_duplicates, alpha / len(columns))
        if window:
            yield _describe(by_step, category, window, overall, grid, alpha / 2 / len(columns)), window


def _describe(by_step: Tally, category: int, window: Window, overall: Tally, grid: Dates, alpha: float) -> Change:
    """Return a window's change, and how it stands to the movement of the other categories."""
    sides = _sides(by_step, window)
    events = sides.independent_events[:, :-1]
    records = sides.independent_records[:, 0]
    gains = events[0] / records[0] - events[1] / records[1]
    if not window.is_worse:
        gains = -gains
    leader = int(gains.argmax())
    if category == len(gains):
        others = _Movement(events.sum(1) - events[:, leader], records).towards(window)
        is_general = others.has_risen
    else:
        others = _Movement(events.sum(1) - events[:, category], records).towards(window)
        own = _movement(sides, category).towards(window)
        is_general = bool(others.events.any()) and not own.rose_more_than(others, alpha)
    inside, outside = _rates(sides, category, overall)
    moved = int((gains > 0).sum())
    return Change(category, Span.of(window, grid), inside, outside, window.evidence, is_general, leader, moved)


def _sides(by_step: Tally, window: Window) -> Tally:
    """Return two rows: the counts inside a window, and those outside it."""
    inside = by_step.take(slice(window.steps.start, window.steps.stop)).total()
    outside = by_step.total().minus(inside)
    return Tally._make(map(np.concatenate, zip(inside, outside, strict=True)))


def _movement(sides: Tally, category: int) -> _Movement:
    return _Movement(sides.independent_events[:, category], sides.independent_records[:, 0])


def _rates(sides: Tally, category: int, overall: Tally) -> list[Rate]:
    rates = estimate_rates(sides, overall).rate[:, category]
    return list(map(Rate, sides.events[:, category].tolist(), sides.records[:, 0].tolist(), rates.tolist()))

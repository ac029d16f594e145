"""A finding's parts, and how its names and numbers are written."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.statistics.changes import Change, Group, Span
from pcct_ray.analysis.statistics.mean_ratings import RatingChange
from pcct_ray.analysis.statistics.summarise import Summary


class Scope(NamedTuple):
    """The records behind a number.

    Args:
        category: A category's index, or one past the last for any category.
        sentiment: The sentiment towards it, or None for any mention.
        records: How many such records there are.
        group: Their group, if only one counts.
        days: The first and the last day, if only the records that lie between them count.
        is_rated: Whether only the records with a rating count.
        is_mean: Whether the number is their mean rating. Then the category and the sentiment say only what to quote.
    """

    category: int
    sentiment: str | None
    records: int
    group: Group | None = None
    days: tuple[date, date] | None = None
    is_rated: bool = False
    is_mean: bool = False

    @property
    def place(self) -> tuple[int, int]:
        """The index of a table in `RecordValues.codes`, and the row of it that has these records."""
        if self.group is None:
            return 0, 0
        return self.group.column + 1, self.group.row


class Finding(NamedTuple):
    """A sentence in three parts, of which the middle one is its number. One about time has its `change`."""

    before: str
    figure: str
    after: str
    scope: Scope
    change: Change | RatingChange | None = None

    @property
    def sentence(self) -> str:
        return f"{self.before}{self.figure}{self.after}"


class Wording:
    """How a reader sees a summary's names and ratings. Answers of yes or no are told in percentage points of yes."""

    def __init__(self, summary: Summary) -> None:
        ratings = summary.columns.ratings
        self._summary = summary
        self.is_yes_or_no = ratings is not None and ratings.scales[0].counts.keys() == {0, 1}
        self.rating_unit = "percentage points" if self.is_yes_or_no else "points"
        self.verb = "complain about" if summary.has_sentiment else "mention"

    def name(self, category: int) -> str:
        if category == self._summary.any_category:
            return "something"
        return shortened(self._summary.names[category], MAX_NAME_LENGTH)

    def group(self, group: Group) -> str:
        """Return a group as in: shop “North”."""
        groups = self._summary.columns.groups[group.column]
        value = shortened(groups.shown_values[group.row], MAX_NAME_LENGTH)
        return f"{shortened(groups.name, MAX_NAME_LENGTH)} “{value}”"

    def count(self, events: int, records: int) -> str:
        """Return the count behind a rate. A corrected rate is not its quotient, so it says whose count it is."""
        source = " by the model's labels" if self._summary.checked_records else ""
        return f"{events:,} of {records:,}{source}"

    def when(self, span: Span) -> str:
        """Return a change's dates as they stand in a sentence."""
        assert self._summary.columns.dates
        grid = self._summary.columns.dates.grid
        first = grid.phrase(span.steps[0])
        if span.is_lasting:
            return f"from {first} on"
        if len(span.steps) > 1:
            return f"from {first} to {grid.phrase(span.steps[-1])}"
        return f"on {first}" if grid.period == "day" else f"in {first}"

    def points(self, value: float, *, fine: bool = False, signed: bool = False) -> str:
        """Return rating points, with more decimals if they are small or `fine`."""
        decimals = 2 if fine or abs(value) < 0.095 else 1
        if fine and abs(value) < 0.0095:
            decimals = 3
        if self.is_yes_or_no:
            value *= 100
            decimals -= 1
        sign = "+" if signed else ""
        return f"{value:{sign}.{decimals}f}".replace("-", "\u2212")

    def rating(self, mean: float) -> str:
        text = self.points(mean, fine=True)
        return f"{text}% yes" if self.is_yes_or_no else text

    def mean_rating(self) -> str:
        assert self._summary.ratings
        return self.rating(self._summary.ratings.norms.mean)


def percent(share: float) -> str:
    """Return a share with a decimal where it is under 10%. Only none is 0%, and only all is 100%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def interval(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def listed(items: Sequence[str]) -> str:
    """Return items as in: a, b and c."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"

"""Who beat whom in a job's preferences, as the page and ranking.csv show it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pcct_ray.analysis.quotes import BestQuotes
from pcct_ray.errors import quoted


@dataclass(frozen=True)
class Rank:
    entity: str
    strength: float | None
    """A lead of 1 means odds of e to 1 of being preferred. Within a group, strengths average 0."""
    low: float | None
    high: float | None
    comparisons: int


@dataclass(frozen=True)
class Side:
    entity: str
    wins: int
    categories: Counter[str]
    sentences: BestQuotes


@dataclass(frozen=True)
class Standings:
    labels: dict[str, int]
    wins: Counter[tuple[str, str]]
    """By (winner, loser)."""
    groups: list[list[Rank]]
    duels: list[tuple[Side, Side]]
    """The most compared pairs, each with its winner first."""

    @property
    def ranked(self) -> list[list[Rank]]:
        return [group for group in self.groups if len(group) > 1]

    def warnings(self) -> Iterator[str]:
        if len(self.ranked) > 1:
            leaders = [group[0].entity for group in self.ranked]
            yield (
                f"The comparisons do not connect the entities. They fall into {len(self.ranked)} groups, "
                f"led by {quoted(leaders, 5)}, and strengths can be compared only within a group."
            )
        alone = [group[0].entity for group in self.groups if len(group) == 1]
        if alone:
            yield f"No preference connects {quoted(alone, 10)} to another entity, so there is no strength to give."

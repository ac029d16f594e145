"""Who beat whom in a job's preferences, as the page and ranking.csv show it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from pcct_ray.analysis.quotes import BestQuotes
from pcct_ray.errors import quoted

_MAX_HEAD_TO_HEAD = 10
_MIN_CHANCE_OF_A_CONTENDER = 0.025  # A lead's 95% interval then includes 0.


@dataclass(frozen=True)
class Rank:
    entity: str
    strength: float | None
    """A lead of 1 means odds of e to 1 of being preferred. Within a group, strengths average 0."""
    low: float | None
    high: float | None
    comparisons: int
    chance_above_leader: float | None = None
    """The probability that it is truly stronger than the first of its group, which itself has none."""

    @property
    def is_contender(self) -> bool:
        """Whether chance could account for the leader's lead over it."""
        return (self.chance_above_leader or 0) >= _MIN_CHANCE_OF_A_CONTENDER


class Preference(NamedTuple):
    """One writer's preference. The `sentences` that state it, and the text `before` and `after` them, are masked."""

    source: str
    row: int
    winner: str
    loser: str
    category: str
    before: str
    sentences: str
    after: str


@dataclass(frozen=True)
class Side:
    """One entity's wins over another."""

    entity: str
    wins: int
    sentences: BestQuotes[Preference]
    categories: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Standings:
    labels: dict[str, int]
    wins: Counter[tuple[str, str]]
    """By (winner, loser)."""
    groups: list[list[Rank]]
    duels: list[tuple[Side, Side]]
    """The most compared pairs, each with its winner first."""
    preferences: list[Preference]
    """Those that a reader is shown, the most needed first. Past a bound, they are a sample."""

    @property
    def ranked(self) -> list[list[Rank]]:
        return [group for group in self.groups if len(group) > 1]

    @property
    def rivals(self) -> list[str]:
        return head_to_head(self.ranked)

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


def most_compared(groups: list[list[Rank]]) -> list[str]:
    """Return the entities that were compared at all, the most compared first."""
    ranks = sorted(chain.from_iterable(groups), key=lambda rank: -rank.comparisons)
    return [rank.entity for rank in ranks if rank.comparisons]


def head_to_head(groups: list[list[Rank]]) -> list[str]:
    """Return the few most compared entities, in the ranking's order."""
    chosen = most_compared(groups)[:_MAX_HEAD_TO_HEAD]
    return [rank.entity for rank in chain.from_iterable(groups) if rank.entity in chosen]


def nearest_rival(group: list[Rank]) -> Rank:
    """Return the entity that is likeliest to be truly stronger than its group's leader."""
    return max(group[1:], key=lambda rank: rank.chance_above_leader or 0)

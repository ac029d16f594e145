"""Putting ratings on one scale, where some files or dates have another."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Counts = Counter[float]  # How many records have each rating.

_TOPS = (1, 5, 7, 10, 20, 100)
_FEWEST_IN_A_PERIOD = 30


@dataclass
class Part:
    """The ratings that share a scale: those of some files, perhaps only from one day to another."""

    counts: Counts
    sources: list[str]
    days: list[date] | None = None

    def __post_init__(self) -> None:
        highest = np.quantile(list(self.counts), 0.98, weights=list(self.counts.values()), method="inverted_cdf")
        self.top = next(top for top in _TOPS if highest <= top)
        self.ends = (min(*self.counts, self.top // 5), self.top)

    def is_narrower(self, other: Counts, tests: int = 1) -> bool:
        """Return whether these ratings fill a scale that the others pass too often for that to be chance."""
        within = sum(count for rating, count in other.items() if rating <= self.top) / other.total()
        is_filled = len(self.counts) > 1 and max(self.counts) > self.top - 1
        is_lower_half = self.top < min(other) < 2 * self.top  # One scale, whose good ratings were saved apart.
        return is_filled and not is_lower_half and within <= 0.75 and tests * within ** self.counts.total() < 0.05


class RatingScale:
    """The scale that most ratings have, which is that of `target`. `change` lists the parts that have another."""

    def __init__(self, parts: list[Part]) -> None:
        sizes = {top: sum(part.counts.total() for part in parts if part.top == top) for top in _TOPS}
        self.parts = parts
        self.target = max(parts, key=lambda part: (sizes[part.top], -part.top))
        self.change = [part for part in parts if part.top != self.target.top]
        self.yes_or_no = self.target.counts.keys() <= {0, 1}

    def convert(self, ratings: np.ndarray, sources: pa.Array, days: np.ndarray) -> np.ndarray:
        """Return the ratings on this scale. Where it changes on a day, those with no date are NaN."""
        converted = np.full(len(ratings), np.nan)
        for part in self.parts:
            inside = np.asarray(pc.is_in(sources, pa.array(part.sources)))
            if part.days:
                inside = inside & (days >= part.days[0]) & (days <= part.days[-1])
            converted[inside] = np.interp(ratings[inside], part.ends, self.target.ends)
        return converted


def settle_scale(by_source: dict[str, Counts], count_by_day: Callable[[list[str]], dict[date, Counts]]) -> RatingScale:
    """Set apart the files that have a narrower scale, and then look for a day on which that of the rest changes."""
    files = [Part(counts, [source]) for source, counts in by_source.items()]
    widest = max(file.top for file in files)
    wide_counts = _pooled(by_source, [file.sources[0] for file in files if file.top == widest])
    sources: dict[int, list[str]] = defaultdict(list)
    for file in files:
        sources[file.top if file.is_narrower(wide_counts, len(files)) else widest] += file.sources
    *narrow, rest = (Part(_pooled(by_source, sources[top]), sources[top]) for top in sorted(sources))
    by_day = count_by_day(rest.sources) if max(rest.counts) > 5 else {}
    return RatingScale(narrow + _split_by_day(rest, by_day))


def _split_by_day(part: Part, by_day: dict[date, Counts]) -> list[Part]:
    days = sorted(by_day)
    for top in (5, 10):
        above = [index for index, day in enumerate(days) if max(by_day[day]) > top] or [0, len(days) - 1]
        for split in sorted({above[0], above[-1] + 1} - {0, len(days)}):
            sides = [Part(_pooled(by_day, span), part.sources, span) for span in (days[:split], days[split:])]
            narrow, wide = sorted(sides, key=lambda side: side.top)
            if min(side.counts.total() for side in sides) >= _FEWEST_IN_A_PERIOD and narrow.is_narrower(wide.counts):
                return sides
    return [part]


def _pooled(counts: dict[Any, Counts], keys: list[Any]) -> Counts:
    pooled = Counts()
    for key in keys:
        pooled.update(counts[key])
    return pooled

"""Putting ratings on one scale, where some files or dates have another."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Counts = Counter[float]  # How many records have each rating.

_FEWEST_IN_A_PERIOD = 30


def share_above(counts: Counts, limit: float) -> float:
    return sum(count for rating, count in counts.items() if rating > limit) / counts.total()


def usual_top(counts: Counts) -> int:
    """Return the lowest top of a usual scale that holds nearly all the ratings."""
    return next(top for top in (1, 5, 7, 10, 20, 100) if share_above(counts, top) < 0.05)


class Subset:
    """Ratings that share a scale: those of some files, perhaps only on some days."""

    def __init__(self, counts: list[Counts], sources: list[str], days: list[date] | None = None) -> None:
        self.counts = sum(counts, Counts())
        self.sources = sources
        self.days = days
        self.top = usual_top(self.counts)
        self.ends = (min(*self.counts, self.top // 5), self.top)

    def is_narrower(self, other: Counts, tests: int = 1) -> bool:
        """Return whether these ratings fill a scale that the others pass too often for that to be chance."""
        above = share_above(other, self.top)
        is_filled = len(self.counts) > 1 and max(self.counts) > self.top - 1
        is_lower_half = self.top < min(other) < 2 * self.top  # One scale, whose good ratings were saved apart.
        chance = tests * (1 - above) ** self.counts.total()
        return is_filled and not is_lower_half and above >= 0.25 and chance < 0.05


def convert_ratings(subsets: list[Subset], ratings: np.ndarray, sources: pa.Array, days: np.ndarray) -> np.ndarray:
    """Return the ratings on the first subset's scale. Where a scale changes on a day, those with no date are NaN."""
    converted = np.full(len(ratings), np.nan)
    for subset in subsets:
        inside = np.array(pc.is_in(sources, pa.array(subset.sources)))
        if subset.days:
            inside &= (days >= subset.days[0]) & (days <= subset.days[-1])
        converted[inside] = np.interp(ratings[inside], subset.ends, subsets[0].ends)
    return converted


def find_scales(by_source: dict[str, Counts], count_by_day: Callable[[list[str]], dict[date, Counts]]) -> list[Subset]:
    """Return the ratings in subsets, the largest first: the files of each narrower scale, and the rest by its dates."""
    files = {source: Subset([counts], [source]) for source, counts in by_source.items()}
    widest = max(file.top for file in files.values())
    wide_counts = sum((file.counts for file in files.values() if file.top == widest), Counts())
    by_top = defaultdict(list)
    for source, file in files.items():
        top = file.top if file.is_narrower(wide_counts, len(files)) else widest
        by_top[top].append(source)
    subsets = [Subset([by_source[source] for source in by_top[top]], by_top[top]) for top in sorted(by_top)]
    rest = subsets.pop()
    by_day = count_by_day(rest.sources) if max(rest.counts) > 5 else {}
    subsets += _split_by_day(rest, by_day)
    return sorted(subsets, key=lambda subset: (-subset.counts.total(), subset.top))


def _split_by_day(subset: Subset, by_day: dict[date, Counts]) -> list[Subset]:
    """Return the subset, in two if it has a narrower scale before its first rating above 5 or 10, or after its last."""
    days = sorted(by_day)
    for top in (5, 10):
        above = [index for index, day in enumerate(days) if max(by_day[day]) > top]
        if not above:
            break
        for split in sorted({above[0], above[-1] + 1} - {0, len(days)}):
            before = Subset([by_day[day] for day in days[:split]], subset.sources, days[:split])
            after = Subset([by_day[day] for day in days[split:]], subset.sources, days[split:])
            are_large = min(before.counts.total(), after.counts.total()) >= _FEWEST_IN_A_PERIOD
            if are_large and (before.is_narrower(after.counts) or after.is_narrower(before.counts)):
                return [before, after]
    return [subset]

"""Reading ratings, such as 4, "4/5", "★★★★☆" or "yes", onto one scale."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.values import Legibility, Scan, as_strings, distinct
from pcct_ray.errors import PcctError, quoted

_YES = ("yes", "y", "true", "t", "recommended", "like", "up", "thumbs up", "positive", "👍")
_NO = ("no", "n", "false", "f", "not recommended", "dislike", "down", "thumbs down", "negative", "👎")
_NUMBER = r"[+-]?\d{1,3}(?:[.,]\d+)?"
_RATING = re.compile(
    rf"[^\d]*?({_NUMBER})\s*(?:(?:stars?\s*)?(?:/|out of|of|von|sur|de|su)\s*({_NUMBER})|(%))?(?:[^\d]*)", re.DOTALL
)
_STARS = re.compile(r"([★⭐*]+)([☆✩]*)")
_LARGEST, _LONGEST = 100, 40
_USUAL_TOPS = (5, 10, 100)
# A change of scale needs this many records on each side, and this share of the wider side above the narrower's top.
_FEWEST_ON_A_SCALE, _SHARE_ABOVE = 30, 0.25


class _Rating(NamedTuple):
    value: float
    out_of: float | None = None
    is_answer: bool = False


@dataclass(frozen=True)
class ScaleChange:
    """The day on which ratings moved from one scale to another. Those on the less used scale are converted."""

    day: np.datetime64
    top_before: float
    top_after: float
    top: float
    bottom: float

    def converted(self, ratings: np.ndarray, days: np.ndarray) -> np.ndarray:
        """A rating with no date could be on either scale, and is left out."""
        tops = np.where(days < self.day, self.top_before, self.top_after)
        stretched = self.bottom + (ratings - self.bottom) * (self.top - self.bottom) / (tops - self.bottom)
        return np.where(np.isnat(days), np.nan, stretched)


@dataclass(frozen=True)
class RatingScale:
    """How to read one column.

    Args:
        yes_or_no: Whether the column holds answers, which are read as 1 and 0.
        out_of: The commonest denominator. Fractions with another are converted to it.
        bounds: A number outside these is a code for no rating, such as 99.
        change: Where the scale changes with the date.
    """

    yes_or_no: bool = False
    out_of: float | None = None
    bounds: tuple[float, float] = (-_LARGEST, _LARGEST)
    change: ScaleChange | None = None

    def read(self, column: pa.Array | pa.ChunkedArray, days: np.ndarray | None = None) -> np.ndarray:
        """Return each value as a number, or NaN."""
        values, indices = distinct(as_strings(column))
        ratings = np.array([self._number(_parse(value)) for value in values], float)[indices]
        return self.change.converted(ratings, days) if self.change and days is not None else ratings

    def _number(self, rating: _Rating | None) -> float:
        if rating is None:
            return np.nan
        if self.yes_or_no:
            return rating.value if rating.value in (0, 1) else np.nan
        value = rating.value * self.out_of / rating.out_of if rating.out_of and self.out_of else rating.value
        return value if self.bounds[0] <= value <= self.bounds[1] and not rating.is_answer else np.nan


def settle_rating_scale(scan: Scan, column: str, *, whole: bool = True) -> RatingScale:
    """Work out a column's scale from its values, or stop if they are not ratings.

    Args:
        scan: The records.
        column: The column of ratings, as labels/ names it.
        whole: Whether `scan` has every record.
    """
    legibility = Legibility()
    seen: Counter[_Rating] = Counter()
    for table in scan():
        texts = as_strings(table[column])
        values, indices = distinct(texts)
        ratings = [_parse(value) for value in values]
        legibility.add(texts, np.array([rating is not None for rating in ratings], bool)[indices])
        for rating, count in zip(ratings, np.bincount(indices), strict=True):
            if rating is not None:
                seen[rating._replace(value=round(rating.value, 1))] += int(count)
    if legibility.is_hopeless(whole=whole):
        found = f"values such as {quoted([legibility.example])}" if legibility.unreadable else "nothing"
        raise PcctError(
            f"The column {quoted([column.removeprefix('input_')])} holds {found}, and not ratings. "
            "With --rating-column, choose one of stars, numbers up to 100, fractions such as 4/5, or yes and no."
        )
    return _scale_of(seen) if seen else RatingScale()


def with_scale_change(
    scale: RatingScale, scan: Scan, column: str, days_of: Callable[[pa.Table], np.ndarray]
) -> RatingScale:
    """Look for a day on one side of which no rating passes 5 or 10, while on the other side many do."""
    if scale.yes_or_no:
        return scale
    # By day, the number of ratings up to each usual top.
    by_day: dict[np.datetime64, np.ndarray] = {}
    bottom = 1.0
    for table in scan():
        ratings, days = scale.read(table[column]), days_of(table)
        known = ~np.isnan(ratings) & ~np.isnat(days)
        bottom = min(bottom, ratings[known].min(initial=1))
        found, indices = np.unique(days[known], return_inverse=True)
        counts = np.zeros((len(found), len(_USUAL_TOPS)), int)
        np.add.at(counts, (indices, np.searchsorted(_USUAL_TOPS, ratings[known].clip(max=_LARGEST))), 1)
        for day, row in zip(found, counts, strict=True):
            by_day[day] = by_day.get(day, 0) + row
    ordered = sorted(by_day)
    change = _scale_change(ordered, np.array([by_day[day] for day in ordered]), bottom) if by_day else None
    return replace(scale, change=change)


def _scale_change(days: list[np.datetime64], counts: np.ndarray, bottom: float) -> ScaleChange | None:
    wide = _USUAL_TOPS[np.flatnonzero(counts.sum(0))[-1]]
    for band, narrow in enumerate(_USUAL_TOPS[:-1]):
        above = counts[:, band + 1 :].sum(1)
        if not above.any():
            return None
        first, last = np.flatnonzero(above)[[0, -1]]
        for split, tops in ((first, (narrow, wide)), (last + 1, (wide, narrow))):
            sizes = counts[:split].sum(), counts[split:].sum()
            if min(sizes) >= _FEWEST_ON_A_SCALE and above.sum() >= _SHARE_ABOVE * sizes[tops.index(wide)]:
                return ScaleChange(days[split], *tops, top=tops[int(np.argmax(sizes))], bottom=bottom)
    return None


def _scale_of(seen: Counter[_Rating]) -> RatingScale:
    answers = sum(count for rating, count in seen.items() if rating.is_answer)
    others = sum(count for rating, count in seen.items() if rating.value not in (0, 1) or rating.out_of)
    if 2 * answers > seen.total() or not others:
        return RatingScale(yes_or_no=True)
    denominators: Counter[float] = Counter()
    for rating, count in seen.items():
        if rating.out_of:
            denominators[rating.out_of] += count
    scale = RatingScale(out_of=denominators.most_common(1)[0][0] if denominators else None)
    numbers = np.array([scale._number(rating) for rating in seen])
    known = ~np.isnan(numbers)
    weights = np.array(list(seen.values()))[known]
    low, high = np.quantile(numbers[known], [0.05, 0.95], weights=weights, method="inverted_cdf")
    reach = max(3 * (high - low), high, 5)
    return replace(scale, bounds=(low - reach if low < 0 else 0, high + reach))


def _parse(text: str) -> _Rating | None:
    return _parse_short(text.casefold().replace("\ufe0f", "")) if len(text) <= _LONGEST else None


@lru_cache(maxsize=1 << 14)
def _parse_short(text: str) -> _Rating | None:
    if text in _YES or text in _NO:
        return _Rating(float(text in _YES), is_answer=True)
    stars = _STARS.fullmatch(text.replace(" ", ""))
    if stars:
        return _Rating(len(stars[1]))
    match = _RATING.fullmatch(text)
    if not match:
        return None
    value = float(match[1].replace(",", "."))
    out_of = float((match[2] or "0").replace(",", ".")) or (100 if match[3] else None)
    return _Rating(value, out_of) if abs(value) <= min(out_of or _LARGEST, _LARGEST) else None

"""Reading ratings, such as 4, "4/5", "★★★★☆", "Very satisfied" or "yes", as numbers on one scale.

The highest number is the best. Where some files or dates have another scale, their ratings are converted.
"""

import math
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from pcct_ray.analysis.columns import values
from pcct_ray.analysis.columns.dates import Dates
from pcct_ray.analysis.columns.values import ParsedColumn, ParsedTexts, Scan, as_strings, folded
from pcct_ray.errors import quoted

RatingCounts = Counter[float]

_WEIGHTS: dict[str, float] = {}
for _weight, _terms in tomllib.loads(Path(__file__).with_name("rating_words.toml").read_text("utf-8")).items():
    _WEIGHTS |= dict.fromkeys(map(folded, _terms.split(",")), float(_weight))
_PHRASE = regex.compile(r"(?:[\p{P}\d =+]*+(\L<terms>)(?![a-z])){1,6}[\p{P}\d =+]*", terms=_WEIGHTS)
_WORD = regex.compile(r"[\p{L}\p{So}]")
_STARS = regex.compile(r"^[★⭐🌟*][★⭐🌟* ]*(?=(\.5)?[☆✩ ]*$)")
_NUMBER = regex.compile(r"(?:(?<![\w)] ?)-)?(?:\d+[.,]|(?<!\w)\.)?\d+")  # The hyphen of Excellent-5 is no minus.
_SPACED_HYPHEN = regex.compile(r"\w [-\u2212]\d")
_OUT_OF = regex.compile(r"\d\W*[/\p{L}]\D*\d")
_NUMBER_WORDS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_NO_ANSWER_CODES = {-99, -98, -97, -88, -77, -66, -9, -8, -7, -2, -1, 66, 77, 88, 97, 98, 99}
_MAX_STRAY_SHARE = 0.05
_MIN_RATINGS_AROUND_A_CHANGE = 30
_REFUSAL = "and not ratings. With --rating-column, choose one of numbers up to 100, stars or a scale in words."
_REMEDY = "Write the ratings as plain numbers, or choose another column with --rating-column."


class Scale:
    """Ratings that share a scale: those of some files, perhaps only on some days."""

    def __init__(self, counts: Iterable[RatingCounts], sources: list[str], days: list[date] | None = None) -> None:
        self.counts = sum(counts, RatingCounts())
        self.sources = sources
        self.days = days
        self.top = _usual_top(self.counts)
        self.ends = (min(*self.counts, self.top // 5), self.top)

    def worst_and_best(self) -> tuple[float, float]:
        """Return the extreme ratings, or the ends of a scale that they span under half of, as bad reviews alone do."""
        worst = min(self.counts)
        best = max(self.counts)
        if best - worst < (self.ends[1] - self.ends[0]) / 2:
            return self.ends
        return worst, best

    def has_sources(self, records: pa.Table) -> np.ndarray:
        """Return whether each record is from one of this scale's files."""
        return np.array(pc.is_in(as_strings(records.column("source")), pa.array(self.sources)))

    def is_narrower(self, other: RatingCounts, test_count: int = 1) -> bool:
        """Return whether these ratings fill a scale that the others pass too often for that to be chance."""
        share_above = _share_above(other, self.top)
        is_filled = len(self.counts) > 1 and max(self.counts) > self.top - 1
        is_lower_half = self.top < min(other) < 2 * self.top  # One scale, whose good ratings were saved apart.
        p_value = test_count * (1 - share_above) ** self.counts.total()
        return is_filled and not is_lower_half and share_above >= 0.25 and p_value < 0.05


@dataclass(frozen=True)
class Ratings:
    """A column of ratings. All are converted to the first of `scales`, which has the most."""

    column: str
    parsed_texts: ParsedTexts
    missing: values.Missing
    scales: list[Scale]

    @property
    def vary(self) -> bool:
        return len(self.scales) > 1 or len(self.scales[0].counts) > 1

    def numbers(self, records: pa.Table, days: np.ndarray) -> np.ndarray:
        """Return each record's rating, or NaN. Where the scale changes on a day, one with no date has none."""
        numbers = _unconverted_numbers(records, self.column, self.parsed_texts)
        if len(self.scales) == 1:
            return numbers
        converted = np.full(len(numbers), np.nan)
        for scale in self.scales:
            is_on_scale = scale.has_sources(records)
            if scale.days:
                is_on_scale &= (days >= scale.days[0]) & (days <= scale.days[-1])
            converted[is_on_scale] = np.interp(numbers[is_on_scale], scale.ends, self.scales[0].ends)
        return converted


class _Fraction(NamedTuple):
    value: float
    out_of: float = 0


def read_ratings(scan: Scan, column: str, dates: Dates | None) -> Ratings:
    """Read a whole column of ratings, and find its scales. With `dates`, the widest may change on one day."""
    parsed = parse_ratings(scan, column, whole=True)
    *scales, widest = _scales_by_file(parsed.counts)
    counts_by_day: dict[date, RatingCounts] = defaultdict(Counter)
    if dates and max(widest.counts) > 5:
        for table in scan():
            numbers = _unconverted_numbers(table, column, parsed.texts).round(1)
            numbers[~widest.has_sources(table)] = np.nan
            for day, number in zip(dates.days(table).tolist(), numbers.tolist(), strict=True):
                if day and not math.isnan(number):
                    counts_by_day[day][number] += 1
    scales += _split_by_day(widest, counts_by_day)
    scales.sort(key=lambda scale: (-scale.counts.total(), scale.top))
    return Ratings(column, parsed.texts, parsed.missing, scales)


def parse_ratings(scan: Scan, column: str, *, whole: bool) -> ParsedColumn:
    """Return the number of each text that is a rating, or stop if a part of the scale would be left out."""
    cells = values.count_cells(scan, column, as_strings)
    answers = sum(cells.values(), Counter[str]())
    levels = {}
    for text in list(answers):
        level = _word_level(text)
        if level is not None and math.isnan(level):
            del answers[text]
        elif level is not None:
            levels[text] = level
    numbers = _without_no_answer_codes(_parse_numbers(answers), answers)
    numbers = _with_best_highest(numbers, levels, column)
    word_levels = {text: level for text, level in levels.items() if not _NUMBER.search(text)}
    words = _rank_levels(word_levels)
    values.check_readable(cells, numbers | words, column, _REFUSAL, whole=whole)

    # Numbers that stop short of a usual end have had words there, as in "Never, 2, 3, 4, Always".
    lacks_an_end = min(numbers.values(), default=0) == 2 or max(numbers.values(), default=0) in (4, 6, 9)
    has_both_sides = min(word_levels.values(), default=0) < 0 < max(word_levels.values(), default=0)
    possible_ratings = set(filter(_WORD.search, answers)).union(numbers)
    parsed = {}
    for source, counts in cells.items():
        if _share_of(counts, words) > _share_of(counts, numbers):
            parsed[source] = words
            max_unknown_share = _MAX_STRAY_SHARE if has_both_sides else 0
        else:
            parsed[source] = numbers
            max_unknown_share = _MAX_STRAY_SHARE if lacks_an_end else 1
        unknown = possible_ratings.intersection(counts).difference(parsed[source])
        if whole and _share_of(counts, unknown) > max_unknown_share:
            problem = f"has {quoted(sorted(unknown), 3)}, with no known place among its ratings"
            raise values.column_error(column, f"{problem}. {_REMEDY}", source)
    return values.count_values(cells, parsed)


def _unconverted_numbers(records: pa.Table, column: str, parsed: ParsedTexts) -> np.ndarray:
    return values.values_of(as_strings(records.column(column)), records.column("source"), parsed, np.float64("nan"))


def _share_of(counts: Counter[str], texts: Iterable[str]) -> float:
    return sum(counts[text] for text in counts.keys() & texts) / counts.total()


def _share_above(counts: RatingCounts, limit: float) -> float:
    return sum(count for rating, count in counts.items() if rating > limit) / counts.total()


def _usual_top(counts: RatingCounts) -> int:
    """Return the lowest top of a usual scale that holds nearly all the ratings."""
    return next(top for top in (1, 5, 7, 10, 20, 100) if _share_above(counts, top) < _MAX_STRAY_SHARE)


def _word_level(text: str) -> float | None:
    """Return the product of the weights of a text's words, or None if any is unknown. It is NaN for no answer."""
    if not _WORD.search(text):
        return None
    plain = folded(text)
    words = regex.sub(r"\p{So}", "", plain).strip()  # A face beside words only repeats them.
    phrase = _PHRASE.fullmatch(words or plain)
    if not phrase:
        return None
    weights = [_WEIGHTS[term] for term in phrase.captures(1)]
    negative_count = np.count_nonzero(np.less(weights, 0))
    return math.prod(weights) if negative_count < 2 else None  # The two negatives of "No, not at all" make no positive.


def _rank_levels(levels: dict[str, float]) -> dict[str, float]:
    """Number the levels from the worst. Yes and no are 1 and 0, and a five-point scale keeps its unused points."""
    steps = sorted(set(levels.values()))
    lowest_rank = 1.0
    if set(steps) <= {-1, 1}:
        steps = [-1, 1]
        lowest_rank = 0.0
    elif set(steps) <= {-2, -1, 0, 1, 2} and steps not in ([-1, 0, 1], [-2, -1, 1, 2]):
        steps = [-2, -1, 0, 1, 2]
    return {text: lowest_rank + steps.index(level) for text, level in levels.items()}


def _parse_numbers(counts: Counter[str]) -> dict[str, float]:
    """Return each text's number. Fractions are converted to the commonest denominator."""
    fractions = {}
    for text in counts:
        if fraction := _parse_fraction(text):
            fractions[text] = fraction
    # The hyphen of "Poor -1" is a minus where the column also has a plain 1.
    hyphenated = set(filter(_SPACED_HYPHEN.search, fractions))
    plain = {fractions[text] for text in fractions.keys() - hyphenated}
    if all(fractions[text] in plain for text in hyphenated):
        for text in hyphenated:
            fractions[text] = _Fraction(-fractions[text].value)

    denominators = RatingCounts()
    for text, fraction in fractions.items():
        if fraction.out_of:
            denominators[fraction.out_of] += counts[text]
    commonest = max(sorted(denominators), key=denominators.__getitem__, default=0)
    numbers = {}
    for text, (value, out_of) in fractions.items():
        numbers[text] = value * (commonest / out_of) if out_of else value
    return numbers


def _parse_fraction(written: str) -> _Fraction | None:
    """Return the text's number, and any number that it is out of."""
    text = folded(written).replace("1\u20442", ".5")
    text = _STARS.sub(lambda stars: str(len(stars[0].replace(" ", ""))), text)
    text = _NUMBER_WORDS.get(text.removesuffix("s").removesuffix(" star"), text)
    numbers = [float(number.replace(",", ".")) for number in _NUMBER.findall(text)]
    if len(numbers) == 1 and abs(numbers[0]) <= 100:
        out_of: float = 100 if "%" in text else 0
        return _Fraction(numbers[0], out_of)
    if len(numbers) == 2 and _OUT_OF.search(text):
        value, out_of = numbers if written.isascii() else sorted(numbers)  # Japanese, for one, says the top first.
        if out_of in (3, 4, 5, 6, 7, 10, 20, 100) and 0 <= value <= out_of:
            return _Fraction(value, out_of)
    return None


def _without_no_answer_codes(numbers: dict[str, float], counts: Counter[str]) -> dict[str, float]:
    """Return the numbers between the scale's ends. Those beyond are codes for no answer."""
    ratings = RatingCounts()
    for text, number in numbers.items():
        if number not in _NO_ANSWER_CODES:
            ratings[number] += counts[text]
    if not ratings:
        return {}
    top = max(10, _usual_top(ratings))
    points = np.array(list(ratings))
    above_five = set(points[(points > 5) & (points <= top)])
    if above_five in ({8}, {9}, {8, 9}, {6, 7, 9}) and _share_above(ratings, 7) < 0.5:  # Here, 8 and 9 stand apart.
        top = 7
    lowest_point = -2 if points[points <= top].max() <= 3 else 0  # -1 is a point of -2 to 2, and a code beside 0 to 10.
    bottom = min(*ratings, lowest_point)
    return {text: number for text, number in numbers.items() if bottom <= number <= top}


def _with_best_highest(numbers: dict[str, float], levels: dict[str, float], column: str) -> dict[str, float]:
    """Return the numbers, turned over if their labels run the other way, as from "1 - Very satisfied"."""
    labelled = []
    numbers_by_level = defaultdict(list)
    for text, number in numbers.items():
        if text in levels:
            labelled.append(text)
            numbers_by_level[levels[text]].append(number)
    if len(numbers_by_level) < 2:
        return numbers
    worst = numbers_by_level[min(numbers_by_level)]
    best = numbers_by_level[max(numbers_by_level)]
    if max(worst) < min(best):
        return numbers
    if max(best) >= min(worst):
        raise values.column_error(column, f"has {quoted(labelled, 5)}, whose labels and numbers disagree. {_REMEDY}")
    sum_of_ends = min(numbers.values()) + max(numbers.values())
    return {text: sum_of_ends - number for text, number in numbers.items()}


def _scales_by_file(counts_by_source: dict[str, RatingCounts]) -> list[Scale]:
    """Group the files by their scale, the widest last. A file is on the widest unless it is shown to be narrower."""
    widest_top = max(map(_usual_top, counts_by_source.values()))
    widest_counts = RatingCounts()
    for counts in counts_by_source.values():
        if _usual_top(counts) == widest_top:
            widest_counts.update(counts)
    counts_by_top: dict[int, dict[str, RatingCounts]] = defaultdict(dict)
    for source, counts in counts_by_source.items():
        own = Scale([counts], [source])
        top = own.top if own.is_narrower(widest_counts, len(counts_by_source)) else widest_top
        counts_by_top[top][source] = counts
    return [Scale(by_source.values(), list(by_source)) for _, by_source in sorted(counts_by_top.items())]


def _split_by_day(scale: Scale, counts_by_day: dict[date, RatingCounts]) -> list[Scale]:
    """Return the scale, in two if it is narrower before its first rating above 5 or 10, or after its last."""
    days = sorted(counts_by_day)
    daily_counts = [counts_by_day[day] for day in days]
    daily_highest = np.array(list(map(max, daily_counts)))
    for top in (5, 10):
        days_above = np.flatnonzero(daily_highest > top)
        if not len(days_above):
            break
        for split in sorted({days_above[0], days_above[-1] + 1} - {0, len(days)}):
            before = Scale(daily_counts[:split], scale.sources, days[:split])
            after = Scale(daily_counts[split:], scale.sources, days[split:])
            are_large = min(before.counts.total(), after.counts.total()) >= _MIN_RATINGS_AROUND_A_CHANGE
            if are_large and (before.is_narrower(after.counts) or after.is_narrower(before.counts)):
                return [before, after]
    return [scale]

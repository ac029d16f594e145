"""Reading ratings, such as 4, "4/5", "★★★★☆", "Very satisfied" or "yes", as numbers."""

import math
import re
import tomllib
from collections import Counter
from pathlib import Path

import regex

from pcct_ray.analysis.values import Parsed, Scan, as_strings, count_cells, describe_column, folded, tally_readings
from pcct_ray.errors import PcctError, quoted

_LEXICON = tomllib.loads(Path(__file__).with_name("rating_words.toml").read_text("utf-8"))
_WEIGHTS = {folded(term): float(weight) for weight, terms in _LEXICON.items() for term in terms.split(",")}
_PHRASE = regex.compile(r"(?:[\p{P}\d =]*+(\L<terms>)(?![a-z])){1,6}[\p{P}\d =]*", terms=_WEIGHTS)
_WORD = regex.compile(r"[\p{L}\p{So}]")
_EMOJI = regex.compile(r"\p{So}")
_STARS = re.compile(r"^[★⭐🌟*][★⭐🌟* ]*(?=(\.5)?[☆✩ ]*$)")
_NUMBER = re.compile(r"((?:(?<![\w)])-)?(?:\d+[.,]|(?<!\w)\.)?\d+)")  # The hyphen of Excellent-5 is no minus.
_SPELT = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_CODES = {-99, -98, -97, -88, -77, -66, -9, -8, -7, -2, -1, 66, 77, 88, 97, 98, 99}
_REFUSAL = "and not ratings. With --rating-column, choose one of numbers up to 100, stars or a scale in words."
_RARE, _UNLIKELY = 0.05, 0.02


def read_ratings(scan: Scan, column: str, *, whole: bool) -> Parsed:
    """Return the number of each text that is a rating. Stop if a part of the `whole` scale would be left out."""
    cells = count_cells(scan, column, as_strings)
    counts = sum(cells.values(), Counter[str]())
    levels = {text: _level(text) for text in filter(_WORD.search, counts)}
    answers = {text for text in counts if not math.isnan(levels.get(text) or 0)}
    numbers = _without_codes(_read_numbers(counts), counts, answers)
    worded = {text: level for text in answers if (level := levels.get(text)) is not None and not _NUMBER.search(text)}
    words = _number_levels(worded)
    if {*words.values(), *numbers.values()} <= {0, 1}:
        words = numbers = words | numbers
    scales = {}
    for source, own in cells.items():
        scales[source] = max(numbers, words, key=lambda scale: sum(own[text] for text in own if text in scale))
    parsed = tally_readings(cells, scales, column, _REFUSAL, whole=whole)

    # Numbers that stop short of a usual end have had words there, as in "Never, 2, 3, 4, Always".
    lacks_an_end = min(numbers.values(), default=0) == 2 or max(numbers.values(), default=0) in (4, 6, 9)
    has_one_side = len({level > 0 for level in worded.values() if level}) == 1
    for source, scale in scales.items():
        unread = [text for text in cells[source] if text in answers and text not in scale]
        lost = Counter({text: cells[source][text] for text in unread if text in levels or text in numbers})
        tolerated = 0 if scale is words and has_one_side else _RARE * cells[source].total()
        if whole and (scale is words or lacks_an_end) and lost.total() > tolerated:
            raise PcctError(
                f"{describe_column(column, source)} has {quoted(lost, 3)}, with no known place among its ratings. "
                "Write the ratings as numbers, or choose another column with --rating-column."
            )
    return parsed


def _level(text: str) -> float | None:
    """Return the product of the terms' weights, which is NaN for no answer, or None if a word is unknown."""
    words = _EMOJI.sub("", folded(text)).strip()  # A face beside words only repeats them.
    phrase = _PHRASE.fullmatch(words or folded(text))
    weights = [_WEIGHTS[term] for term in phrase.captures(1)] if phrase else []
    is_double_negative = sum(weight < 0 for weight in weights) > 1
    return math.prod(weights) if weights and not is_double_negative else None


def _number_levels(levels: dict[str, float]) -> dict[str, float]:
    """Number the levels from the worst. Yes and no are 1 and 0, and a five-point scale keeps its unused points."""
    steps = sorted(set(levels.values()))
    if set(steps) <= {-1, 1}:
        return {text: float(level > 0) for text, level in levels.items()}
    if set(steps) <= {-2, -1, 0, 1, 2} and steps not in ([-1, 0, 1], [-2, -1, 1, 2]):
        steps = [-2, -1, 0, 1, 2]
    return {text: steps.index(level) + 1.0 for text, level in levels.items()}


def _read_numbers(counts: Counter[str]) -> dict[str, float]:
    """Return each text's number. Fractions are converted to the commonest denominator."""
    fractions = {text: fraction for text in counts if (fraction := _fraction(text))}
    tops: Counter[float] = Counter()
    for text, (_, top) in fractions.items():
        tops[top] += counts[text] * bool(top)
    usual = max(sorted(tops), key=tops.__getitem__, default=0)
    sign = -1 if all(value < 0 for value, _ in fractions.values()) else 1  # Those were hyphens, as in "Good -4".
    return {text: value * (usual / top) if top else sign * value for text, (value, top) in fractions.items()}


def _fraction(written: str) -> tuple[float, float] | None:
    """Return the text's number, and the number that it is out of, or 0."""
    text = folded(written).replace("1\u20442", ".5")
    text = _STARS.sub(lambda stars: str(len(stars[0].replace(" ", ""))), text)
    parts = _NUMBER.split(_SPELT.get(text.removesuffix("s").removesuffix(" star"), text))
    numbers = [float(number.replace(",", ".")) for number in parts[1::2]]
    if len(numbers) == 1 and abs(numbers[0]) <= 100:
        return numbers[0], 100 * ("%" in text)
    if len(numbers) != 2:
        return None
    value, top = numbers if written.isascii() else sorted(numbers)  # Japanese, for one, says the top first.
    is_fraction = "/" in parts[2] or (top in (3, 4, 5, 6, 7, 10, 20, 100) and _WORD.search(parts[2]))
    return (value, top) if is_fraction and 0 <= value <= top <= 100 else None


def _without_codes(numbers: dict[str, float], counts: Counter[str], answers: set[str]) -> dict[str, float]:
    """Leave out the numbers that stand apart from the scale, as the codes for no answer do."""
    # "3 - Not sure" is a point of the scale, and "6 - Not sure" is none.
    points = [numbers[text] for text in numbers if text in answers]
    low, high = min(points, default=math.inf), max(points, default=0)
    numbers = {text: number for text, number in numbers.items() if low <= number <= high}
    plain = Counter({text: counts[text] for text in numbers if numbers[text] not in _CODES})

    def share_above(limit: float) -> float:
        return sum(plain[text] for text in plain if numbers[text] > limit) / plain.total() if plain else 1

    limit = next((top for top in (10, 20) if share_above(top) < _RARE), 100)
    # 8 and 9 are codes where the points around them are too many to have gone unused by chance.
    unused = set(range(6, 11)) - set(map(math.ceil, numbers.values()))
    is_gap = 10 in unused and not {8, 9} <= unused and (1 - len(unused) / 10) ** plain.total() < _UNLIKELY
    if limit == 10 and is_gap and share_above(min(unused)) < 0.5:
        limit = min(unused)
    top = max([2, *(number for number in numbers.values() if number <= limit)])
    is_bipolar = top <= 3 or any(numbers[text] < 0 for text in plain)
    codes = {code for code in _CODES if code < -top * is_bipolar}
    return {text: number for text, number in numbers.items() if number <= limit and number not in codes}

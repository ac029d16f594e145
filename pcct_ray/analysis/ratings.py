"""Reading ratings, such as 4, "4/5", "★★★★☆", "Very satisfied" or "yes", as numbers of which the highest is best."""

import math
import tomllib
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import Path

import regex

from pcct_ray.analysis.scales import Counts, share_above, usual_top
from pcct_ray.analysis.values import Parsed, Scan, as_strings, check_readable, count_cells, folded, name_column, tally
from pcct_ray.errors import PcctError, quoted

_LEXICON = tomllib.loads(Path(__file__).with_name("rating_words.toml").read_text("utf-8"))
_WEIGHTS = {folded(term): float(weight) for weight, terms in _LEXICON.items() for term in terms.split(",")}
_PHRASE = regex.compile(r"(?:[\p{P}\d =+]*+(\L<terms>)(?![a-z])){1,6}[\p{P}\d =+]*", terms=_WEIGHTS)
_WORD = regex.compile(r"[\p{L}\p{So}]")
_STARS = regex.compile(r"^[★⭐🌟*][★⭐🌟* ]*(?=(\.5)?[☆✩ ]*$)")
_NUMBER = regex.compile(r"(?:(?<![\w)] ?)-)?(?:\d+[.,]|(?<!\w)\.)?\d+")  # The hyphen of Excellent-5 is no minus.
_SPACED_HYPHEN = regex.compile(r"\w [-\u2212]\d")
_OUT_OF = regex.compile(r"\d\W*[/\p{L}]\D*\d")
_SPELT = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_CODES = {-99, -98, -97, -88, -77, -66, -9, -8, -7, -2, -1, 66, 77, 88, 97, 98, 99}
_RARE = 0.05
_REFUSAL = "and not ratings. With --rating-column, choose one of numbers up to 100, stars or a scale in words."
_REMEDY = "Write the ratings as plain numbers, or choose another column with --rating-column."


def read_ratings(scan: Scan, column: str, *, whole: bool) -> Parsed:
    """Return the number of each text that is a rating, or stop if a part of the scale would be left out."""
    cells = count_cells(scan, column, as_strings)
    counts = sum(cells.values(), Counter[str]())
    levels = _word_levels(filter(_WORD.search, counts))
    answers = Counter({text: counts[text] for text in counts if not math.isnan(levels.get(text, 0))})
    numbers = _without_codes(_read_numbers(answers), answers)
    numbers = _best_highest(numbers, levels, column)
    words = _ranks({text: levels[text] for text in answers if text in levels and not _NUMBER.search(text)})
    check_readable(cells, numbers | words, column, _REFUSAL, whole=whole)

    # Numbers that stop short of a usual end have had words there, as in "Never, 2, 3, 4, Always".
    lacks_an_end = min(numbers.values(), default=0) == 2 or max(numbers.values(), default=0) in (4, 6, 9)
    has_both_sides = {levels[text] > 0 for text in words if levels[text]} == {True, False}
    candidates = {text for text in answers if text in numbers or _WORD.search(text)}
    readings = {}
    for source, own in cells.items():
        if _share(own, words) > _share(own, numbers):
            readings[source] = words
            tolerated = _RARE if has_both_sides else 0
        else:
            readings[source] = numbers
            tolerated = _RARE if lacks_an_end else 1
        lost = candidates.intersection(own).difference(readings[source])
        if whole and _share(own, lost) > tolerated:
            cause = f"has {quoted(sorted(lost), 3)}, with no known place among its ratings"
            raise PcctError(f"{name_column(column, source)} {cause}. {_REMEDY}")
    return tally(cells, readings)


def _share(counts: Counter[str], texts: Container[str]) -> float:
    return sum(count for text, count in counts.items() if text in texts) / counts.total()


def _word_levels(texts: Iterable[str]) -> dict[str, float]:
    """Return the product of the weights of each text's words, if all are known. It is NaN for no answer."""
    levels = {}
    for text in texts:
        plain = folded(text)
        words = regex.sub(r"\p{So}", "", plain).strip()  # A face beside words only repeats them.
        if phrase := _PHRASE.fullmatch(words or plain):
            weights = [_WEIGHTS[term] for term in phrase.captures(1)]
            if sum(weight < 0 for weight in weights) < 2:  # The two negatives of "No, not at all" make no positive.
                levels[text] = math.prod(weights)
    return levels


def _ranks(levels: dict[str, float]) -> dict[str, float]:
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
    # The hyphen of "Poor -1" is a minus where the column also has a plain 1.
    hyphenated = set(filter(_SPACED_HYPHEN.search, fractions))
    plain = {fractions[text] for text in fractions if text not in hyphenated}
    if plain.issuperset(map(fractions.get, hyphenated)):
        fractions.update({text: (-fractions[text][0], 0) for text in hyphenated})
    tops = Counts()
    for text, (_, top) in fractions.items():
        if top:
            tops[top] += counts[text]
    usual = max(sorted(tops), key=tops.__getitem__, default=0)
    return {text: value * (usual / top) if top else value for text, (value, top) in fractions.items()}


def _fraction(written: str) -> tuple[float, float] | None:
    """Return the text's number, and the number that it is out of, or 0."""
    text = folded(written).replace("1\u20442", ".5")
    text = _STARS.sub(lambda stars: str(len(stars[0].replace(" ", ""))), text)
    text = _SPELT.get(text.removesuffix("s").removesuffix(" star"), text)
    numbers = [float(number.replace(",", ".")) for number in _NUMBER.findall(text)]
    if len(numbers) == 1 and abs(numbers[0]) <= 100:
        return numbers[0], 100 if "%" in text else 0
    if len(numbers) == 2 and _OUT_OF.search(text):
        value, top = numbers if written.isascii() else sorted(numbers)  # Japanese, for one, says the top first.
        if top in (3, 4, 5, 6, 7, 10, 20, 100) and 0 <= value <= top:
            return value, top
    return None


def _without_codes(numbers: dict[str, float], counts: Counter[str]) -> dict[str, float]:
    """Return the numbers between the scale's ends. Those beyond are codes for no answer."""
    scores = Counts()
    for text, number in numbers.items():
        if number not in _CODES:
            scores[number] += counts[text]
    if not scores:
        return {}
    top = max(10, usual_top(scores))
    high = {score for score in scores if 5 < score <= top}
    if high in ({8}, {9}, {8, 9}, {6, 7, 9}) and share_above(scores, 7) < 0.5:  # Here, 8 and 9 stand apart.
        top = 7
    highest = max(score for score in scores if score <= top)
    bottom = min(*scores, -2 if highest <= 3 else 0)  # -1 is a point of -2 to 2, and a code beside 0 to 10.
    return {text: number for text, number in numbers.items() if bottom <= number <= top}


def _best_highest(numbers: dict[str, float], levels: dict[str, float], column: str) -> dict[str, float]:
    """Return the numbers, turned over if their labels run the other way, as from "1 - Very satisfied"."""
    labels = {text: levels[text] for text in numbers if text in levels}
    steps = sorted(set(labels.values()))
    worst = [numbers[text] for text in labels if labels[text] == steps[0]]
    best = [numbers[text] for text in labels if labels[text] == steps[-1]]
    if len(steps) < 2 or max(worst) < min(best):
        return numbers
    if max(best) >= min(worst):
        raise PcctError(f"{name_column(column)} has {quoted(labels, 5)}, whose labels and numbers disagree. {_REMEDY}")
    both_ends = min(numbers.values()) + max(numbers.values())
    return {text: both_ends - number for text, number in numbers.items()}

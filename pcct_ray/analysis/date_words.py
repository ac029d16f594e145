"""Turning the words of dates into numbers. The names of months and quarters are Unicode's CLDR data, from Babel."""

import re
from functools import cache

import regex
from babel.dates import get_month_names, get_quarter_names

from pcct_ray.analysis.values import folded
from pcct_ray.corpus.cells import vocabulary

LANGUAGES = vocabulary("""en af ar ar_SY bg bn ca cs da de de_AT el es es_PE et fi fil fr fr_CA he hi hr hu id is it ja
    lt lv ms nb nl pl pt ro ru sk sl sq sr sr_Latn sv sw ta th tr uk ur vi zh""")
_QUARTERS = ("q {}", "{} q", "t {}", "{} t", "qtr {}", "quarter {}", "trimestre {}", "quartal {}", "第 {} 季度")
_WEEKS = ("w", "wk", "week", "cw", "kw", "woche", "semaine", "semana", "settimana")
_LONGEST = 100
_THREE_NUMBERS = re.compile(r"\D*(\d+) ?[-/.年년] ?(\d+) ?[-/.月월] ?(\d+)\D*", re.ASCII)
_SHORT_YEAR = re.compile(r"^([^\W\d]+\.?)(?:-| ?')(\d\d)$")  # Excel writes a month as Jul-18.
_JOINTS = re.compile(r"\b(?:de|of)\b|\b\u05d1|[年月년월]")
_TOKEN = regex.compile(r"\d+|[\p{L}\p{M}]+")


def date_fields(texts: list[str]) -> list[str]:
    """Return each text as its numbers, such as "3 M2 2025". M marks a month, Q a quarter's first month, and W1 a week.

    Only a whole date or a month's name may have other words around it. Any other text keeps them, and is no date.
    """
    fields, phrases = {}, {}
    for text in texts:
        plain = folded(text) if len(text) <= _LONGEST else ""
        if numbers := _THREE_NUMBERS.fullmatch(plain):
            fields[text] = " ".join(numbers.groups())
        else:
            phrases[text] = _tokens(plain)
    marks = _meanings(set(" ".join(phrases.values()).split()))
    names = regex.compile(r"(?<!\S)\L<names>(?!\S)", names=marks)
    for text, phrase in phrases.items():
        marked = names.sub(lambda name: marks[name[0]], phrase)
        fields[text] = _without_words(marked) if "M" in marked else marked
    return [fields[text] for text in texts]


def _tokens(text: str) -> str:
    tokens = _TOKEN.findall(_JOINTS.sub(" ", _SHORT_YEAR.sub(r"\1 20\2", folded(text))))
    return " ".join(f"{int(token):0{len(token)}}" if token.isdecimal() else token for token in tokens)


def _without_words(marked: str) -> str:
    fields = re.findall(r"(?<!\S)M?\d+", marked)
    if len(fields) == 4 and marked.count("M") == 2:  # A weekday that is spelt like a month, as in "mar. 3 juin 2025".
        del fields[0 if "M" in fields[0] else -1]
    return " ".join(fields)


def _meanings(words: set[str]) -> dict[str, str]:
    """Return what each name means in the language that fits a column's words best. A name in doubt is left out."""
    languages = () if all(map(str.isdigit, words)) else LANGUAGES  # They take half a second to load.
    meanings: dict[str, dict[float, set[str]]] = {}
    for language in languages:
        used = [(name, mark) for name, mark in _names(language) if words.issuperset(name.split())]
        fit = len(dict(used)) + 0.5 * (language == "en")  # English wins a tie.
        for name, mark in used:
            meanings.setdefault(name, {}).setdefault(fit, set()).add(mark)
    best = {name: by_fit[max(by_fit)] for name, by_fit in meanings.items()}
    return dict.fromkeys(_WEEKS, "W1") | {name: marks.pop() for name, marks in best.items() if len(marks) == 1}


@cache
def _names(language: str) -> set[tuple[str, str]]:
    names = {("mrz", "M3")}  # German Excel's March, which CLDR lacks.
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            for month, name in get_month_names(width, context, language).items():
                names |= {(_tokens(name), f"M{month}"), (_tokens(name)[:3], f"M{month}")}
    for quarter, name in get_quarter_names("wide", locale=language).items():
        names |= {(_tokens(form.format(quarter)), f"Q{3 * quarter - 2}") for form in (name, *_QUARTERS)}
    return {(name, mark) for name, mark in names if not name.isdigit()}

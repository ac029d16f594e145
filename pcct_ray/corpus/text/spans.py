"""Spans of a text: widening them to whole words, and finding them again in a cleaned or masked copy of it.

Spans are an array with a row for each, of its start and its end in code points.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from pcct_ray.corpus.text.cleaning import HTML_ENTITY, HTML_TAG, UNSPACED

_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}\p{{Sc}}]--[{UNSPACED}]]+"
_WITHIN_WORD = r"(?:['\u2019]|(?<=\d)[.,](?=\d))"
# A word or amount, a letter of a script without spaces, or a run of one sign or emoji.
_UNIT = regex.compile(rf"(?V1){_WORD}(?:{_WITHIN_WORD}{_WORD})*|[{UNSPACED}]\p{{M}}*|(?=\S)(\X)\1*")
_UNIT_OR_MARKUP = regex.compile(rf"(?i:{HTML_TAG.pattern})|{HTML_ENTITY.pattern}|[:;]'?-?(?:[()]+|D\b)|{_UNIT.pattern}")
_MAX_UNITS_COMPARED_IN_FULL = 1000  # The time for that grows with their square.


class Units(NamedTuple):
    """The words and signs of a text, with the span of each."""

    words: list[str]
    spans: np.ndarray


def units_of(text: str) -> Units:
    words = []
    offsets: list[int] = []
    for match in _UNIT.finditer(text):
        words.append(match[0])
        offsets += match.span()
    return Units(words, np.array(offsets, int).reshape(-1, 2))


def rewritten_units(text: str, rewrite: Callable[[str], str]) -> Units:
    """Return what `rewrite` makes of each word, sign and tag by itself, with the span in `text` that it comes from."""
    words = []
    offsets: list[int] = []
    for match in _UNIT_OR_MARKUP.finditer(text):
        for word in _rewritten_words(match[0], rewrite):
            words.append(word)
            offsets += match.span()
    return Units(words, np.array(offsets, int).reshape(-1, 2))


def whole_words(spans: np.ndarray, text: str) -> np.ndarray:
    """Return the spans widened to whole words. In a script without spaces, they keep their extent."""
    units = units_of(text).spans
    return _moved(spans, units, units)


def carried_over(spans: np.ndarray, source: Units, target: Units) -> np.ndarray:
    """Return where spans of one version of a text lie in another. What was replaced stands for its replacement."""
    if source.words == target.words:
        return _moved(spans, source.spans, target.spans)
    if not target.words:
        return np.zeros_like(spans)
    destinations = np.empty_like(source.spans)
    for kind, first, stop, target_first, target_stop in _differences(source.words, target.words):
        counterparts = target.spans[target_first:target_stop]
        if kind == "equal":
            destinations[first:stop] = counterparts
        elif kind == "replace":
            destinations[first:stop] = counterparts[0, 0], counterparts[-1, 1]
        elif kind == "delete":
            destinations[first:stop] = target.spans[target_first - 1, 1] if target_first else 0
    return _moved(spans, source.spans, destinations)


def _differences(source: Sequence[str], target: Sequence[str]) -> Sequence[tuple[str, int, int, int, int]]:
    is_long = max(len(source), len(target)) > _MAX_UNITS_COMPARED_IN_FULL
    return SequenceMatcher(None, source, target, autojunk=is_long).get_opcodes()


def _moved(spans: np.ndarray, units: np.ndarray, destinations: np.ndarray) -> np.ndarray:
    """Return, for each span, from where its first unit goes to where its last does. A space counts as the next unit."""
    if not len(units):
        return np.zeros_like(spans)
    firsts = np.minimum(units[:, 1].searchsorted(spans[:, 0], "right"), len(units) - 1)
    lasts = np.maximum(units[:, 0].searchsorted(spans[:, 1]) - 1, firsts)
    moved = destinations[firsts]
    moved[:, 1] = destinations[lasts, 1]
    return moved


@lru_cache(maxsize=20_000)
def _rewritten_words(unit: str, rewrite: Callable[[str], str]) -> list[str]:
    return [match[0] for match in _UNIT.finditer(rewrite(unit))]

"""Finding where a text spells a name out whole, in a time that does not grow with the number of names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import ahocorasick
import regex

from pcct_ray.corpus.text.cleaning import UNSPACED

Span = tuple[int, int]

_GAP = re.compile(r"[\s_-]+")
_GAP_OR_CHARACTER = re.compile(r"[\s_-]+|.", re.DOTALL)
_ALIKE = str.maketrans("\u2019\u0130\u03c2", "'i\u03c3")
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{UNSPACED}]]"
# "C" is not in "C++" or "C#", "Node" not in "Node.js", and neither letter in "A&M".
_STARTS_WITHIN = regex.compile(rf"(?V1)(?<={_LETTER})(?![{UNSPACED}])|(?<=[A-Z]&)\w\b")
_ENDS_WITHIN = regex.compile(rf"(?V1)(?<={_LETTER})(?:{_LETTER}|\+\+|#(?!\w)|&\w\b|\.[a-z]{{2}}\b)")
_LINK = re.compile(
    r"""(?:\b(?:https?|ftp)://|\bwww\.|(?<![^\s("'])/[\w.-]{1,99}/)[^\s<>"\[\]()]*"""
    r"""|(?<![\w.@-])[\w.@-]{1,99}\.(?:com|org|net|edu|gov|io|co|ac|info|dev)\b[./]?[^\s<>"\[\](),]*"""
)


def spelling_key(name: str) -> str:
    """Spellings that differ only in case, spacing, hyphens or the kind of apostrophe are the same."""
    return _GAP.sub(" ", unicodedata.normalize("NFC", name).translate(_ALIKE)).strip().casefold()


class Spellings:
    """An Aho-Corasick automaton of names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._automaton = ahocorasick.Automaton()
        for name in names:
            for form in ("NFC", "NFD"):
                if folded := _folded(unicodedata.normalize(form, name)).strip():
                    self._automaton.add_word(folded, len(folded))
        self._automaton.make_automaton()

    def find(self, text: str) -> list[Span]:
        """Return every whole word or phrase that is a name, outside links. They may overlap."""
        if not len(self._automaton):
            return []
        folded = _folded(text)
        found = list(self._automaton.iter(folded))
        if not found:
            return []
        same = len(folded) == len(text)
        places: Sequence[int] = range(len(text)) if same else [at.start() for at in _GAP_OR_CHARACTER.finditer(text)]
        spans = [(places[last + 1 - length], places[last] + 1) for last, length in found]
        whole = [span for span in spans if _is_whole(text, *span)]
        return _outside_links(text, whole) if whole else []


def longest(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, without those that overlap an earlier or a longer one."""
    kept: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or start >= kept[-1][1]:
            kept.append((start, end))
    return kept


def _folded(text: str) -> str:
    """Each gap becomes one space, and every other character stays one character."""
    return _GAP.sub(" ", text.translate(_ALIKE).lower().translate(_ALIKE))


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (_STARTS_WITHIN.match(text, start) or _ENDS_WITHIN.match(text, end))


def _outside_links(text: str, spans: list[Span]) -> list[Span]:
    """A name that is the whole link, as Booking.com is, counts."""
    links = [
        (link.start(), link.start() + len(link[0].rstrip(".!?;:").removesuffix("'s"))) for link in _LINK.finditer(text)
    ]
    linked = {place for link in links for place in range(*link)}
    return [span for span in spans if span[0] not in linked or span in links or span[1] - 1 not in linked]

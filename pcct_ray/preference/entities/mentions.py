"""Finding where a text names an entity, in a time that does not grow with the number of names."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import regex
from ahocorasick import Automaton

from pcct_ray.corpus.text.cleaning import UNSPACED
from pcct_ray.corpus.text.segments import Span
from pcct_ray.preference.entities.ordinary_words import is_used_as_name

_GAP = re.compile(r"[\s_-]+")
_GAP_OR_CHARACTER = re.compile(r"[\s_-]+|.", re.DOTALL)
_VARIANTS = str.maketrans("\u2019\u0130\u03c2", "'i\u03c3")
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{UNSPACED}]]"
# "C" is not in "C++" or "C#", "Node" not in "Node.js", and neither letter in "A&M".
_STARTS_INSIDE_WORD = regex.compile(rf"(?V1)(?<={_LETTER})(?![{UNSPACED}])|(?<=[A-Z]&)\w\b")
_ENDS_INSIDE_WORD = regex.compile(rf"(?V1)(?<={_LETTER})(?:{_LETTER}|\+\+|#(?!\w)|&\w\b|\.[a-z]{{2}}\b)")
_LINK = re.compile(
    r"""(?:\b(?:https?|ftp)://|\bwww\.|(?<![^\s("'])/[\w.-]{1,99}/)[^\s<>"\[\]()]*"""
    r"""|(?<![\w.@-])[\w.@-]{1,99}\.(?:com|org|net|edu|gov|io|co|ac|info|dev)\b[./]?[^\s<>"\[\](),]*"""
)


class Mention(NamedTuple):
    start: int
    end: int
    entity: str


class Match(NamedTuple):
    """A place where a text spells a name. `is_name` is false if it is an English word or part of a longer name."""

    start: int
    end: int
    key: str
    is_name: bool


def spelling_key(name: str) -> str:
    """Return a key that is the same for spellings that differ only in case, spacing, hyphens or kind of apostrophe."""
    normalised = unicodedata.normalize("NFC", name).translate(_VARIANTS)
    return _GAP.sub(" ", normalised).strip().casefold()


class Gazetteer:
    """Entities and their synonyms. Of two names that overlap the longer wins, so "Penn State" is never "Penn"."""

    def __init__(self, synonyms: Mapping[str, Sequence[str]]) -> None:
        # By a spelling's key: the entity whose own name it is, all entities that list it, and how the user wrote it.
        self._entity_by_key: dict[str, str] = {}
        self._listed_under: dict[str, set[str]] = {}
        self._spellings: dict[str, set[str]] = {}
        for entity, others in synonyms.items():
            self._entity_by_key[spelling_key(entity)] = entity
            for spelling in (entity, *others):
                key = spelling_key(spelling)
                self._listed_under.setdefault(key, set()).add(entity)
                self._spellings.setdefault(key, set()).add(spelling)
        self._automaton = _build_automaton(chain(*self._spellings.values()))

    def find(self, text: str, entities: Iterable[str]) -> list[Mention]:
        """Return the mentions of a few entities, known or not. A synonym that two of them share names neither."""
        known_as = {entity: self.known_as(entity) for entity in sorted(entities)}
        mentions = []
        for start, end, key, is_name in self.matches(text, tuple(known_as)):
            candidates = _spelt_as(key, known_as)
            if not candidates:
                candidates = [entity for entity in known_as if known_as[entity] in self._listed_under.get(key, ())]
            if is_name and len(candidates) == 1:
                mentions.append(Mention(start, end, candidates[0]))
        return mentions

    def find_known(self, text: str, among: Container[str]) -> list[Mention]:
        """Return the mentions of the known entities that are in `among`. Unlike `find`, this suits many entities."""
        mentions = []
        for start, end, key, is_name in self.matches(text):
            candidates = [entity for entity in self._listed_under.get(key, ()) if entity in among]
            if self._entity_by_key.get(key) in candidates:
                candidates = [self._entity_by_key[key]]
            if is_name and len(candidates) == 1:
                mentions.append(Mention(start, end, candidates[0]))
        return mentions

    def matches(self, text: str, extra_names: tuple[str, ...] = ()) -> Iterator[Match]:
        """Yield each place that spells a known name or one of the `extra_names`, in order."""
        spans = _whole_word_spans(text, [self._automaton, _cached_automaton(extra_names)])
        spans = _without_overlaps(_outside_links(text, spans))
        for index, (start, end) in enumerate(spans):
            key = spelling_key(text[start:end])
            user_spellings = self._spellings.get(key) or _spelt_as(key, extra_names)
            yield Match(start, end, key, is_used_as_name(text, spans, index, user_spellings))

    def owners(self, key: str) -> set[str]:
        """Return the entities that a spelling's key can name. An entity's own name overrides others' synonyms."""
        if key in self._entity_by_key:
            return {self._entity_by_key[key]}
        return self._listed_under.get(key, set())

    def known_as(self, spelling: str) -> str | None:
        """Return the entity that a spelling names, if there is exactly one."""
        owners = self.owners(spelling_key(spelling))
        return min(owners) if len(owners) == 1 else None

    def entities_sharing_a_synonym(self) -> set[str]:
        entities: set[str] = set()
        for owners in map(self.owners, self._listed_under):
            if len(owners) > 1:
                entities |= owners
        return entities


def _spelt_as(key: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if spelling_key(name) == key]


def _fold(text: str) -> str:
    """Return the text in lower case, with one space for each gap and one character for every other character."""
    return _GAP.sub(" ", text.translate(_VARIANTS).lower().translate(_VARIANTS))


def _build_automaton(names: Iterable[str]) -> Automaton:
    """Return an Aho-Corasick automaton that finds the folded names, and gives the length of each."""
    automaton = Automaton()
    for name in names:
        for form in ("NFC", "NFD"):
            folded = _fold(unicodedata.normalize(form, name)).strip()
            automaton.add_word(folded, len(folded))
    automaton.make_automaton()
    return automaton


_cached_automaton = lru_cache(maxsize=4096)(_build_automaton)


def _whole_word_spans(text: str, automata: list[Automaton]) -> list[Span]:
    """Return the spans at which the automata find a name as whole words, as offsets into the unfolded text."""
    folded = _fold(text)
    hits = []
    for automaton in filter(len, automata):  # An empty automaton refuses to search.
        hits += automaton.iter(folded)
    offsets: Sequence[int] = range(len(text))
    if hits and len(folded) != len(text):
        offsets = [piece.start() for piece in _GAP_OR_CHARACTER.finditer(text)]
    spans = []
    for last, length in hits:
        start = offsets[last + 1 - length]
        end = offsets[last] + 1
        if not _STARTS_INSIDE_WORD.match(text, start) and not _ENDS_INSIDE_WORD.match(text, end):
            spans.append((start, end))
    return spans


def _outside_links(text: str, spans: list[Span]) -> set[Span]:
    """Return the spans that do not lie inside a link. One that is the whole link, as Booking.com is, stays."""
    if not spans:
        return set()
    links = set()
    linked_offsets: set[int] = set()
    for link in _LINK.finditer(text):
        end = link.start() + len(link[0].rstrip(".!?;:").removesuffix("'s"))
        links.add((link.start(), end))
        linked_offsets.update(range(link.start(), end))
    outside = links.intersection(spans)
    for start, end in spans:
        if start not in linked_offsets or end - 1 not in linked_offsets:
            outside.add((start, end))
    return outside


def _without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, without those that overlap an earlier or a longer one."""
    kept: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or start >= kept[-1][1]:
            kept.append((start, end))
    return kept

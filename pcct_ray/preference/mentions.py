"""Finding where a text names an entity."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

_GAP = r"[\s_-]+"
_APOSTROPHES = "['\u2019]"


class Mention(NamedTuple):
    start: int
    end: int
    entity: str


def spelling_key(name: str) -> str:
    """Spellings that differ only in case, spacing, hyphens or the kind of apostrophe are the same."""
    name = re.sub(_APOSTROPHES, "'", unicodedata.normalize("NFC", name))
    return re.sub(_GAP, " ", name).strip().casefold()


class Gazetteer:
    """Entities and their synonyms.

    Where two names overlap the longer wins, so "Penn State" is never a mention of "Penn" if both are known.
    """

    def __init__(self, synonyms: Mapping[str, Sequence[str]]) -> None:
        self._names = {spelling_key(name): name for name in synonyms}
        self._owners: dict[str, set[str]] = {}
        for name, others in synonyms.items():
            for spelling in (name, *others):
                self._owners.setdefault(spelling_key(spelling), set()).add(name)
        self._pattern = _pattern(tuple(spelling for name, others in synonyms.items() for spelling in (name, *others)))

    def find(self, text: str, entities: Iterable[str] = (), *, among: Container[str] = ()) -> list[Mention]:
        """The mentions of a few `entities`, which need not be known ones, or else of the known ones `among` these."""
        wanted = {entity: self._known_as(entity) for entity in entities}
        spans = [match.span() for match in self._pattern.finditer(text)]
        spans += [match.span() for match in _pattern(tuple(sorted(wanted))).finditer(text)]
        found, reached = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= reached:
                reached = end
                if entity := self._meant(spelling_key(text[start:end]), wanted, among):
                    found.append(Mention(start, end, entity))
        return found

    def _known_as(self, spelling: str) -> str | None:
        key = spelling_key(spelling)
        return self._names.get(key) or _only(self._owners.get(key, ()))

    def _meant(self, key: str, wanted: Mapping[str, str | None], among: Container[str]) -> str | None:
        """A synonym that two of the candidates share names neither."""
        owners = self._owners.get(key, set())
        if not wanted:
            name = self._names.get(key)
            return name if name in among else _only(owner for owner in owners if owner in among)
        named = [entity for entity in wanted if spelling_key(entity) == key]
        return _only(named or [entity for entity, known in wanted.items() if known in owners])


def merged(*lists: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Synonyms from several sources, under the first one's spelling of each name."""
    found: dict[str, list[str]] = {}
    spelt: dict[str, str] = {}
    for name, others in (entry for synonyms in lists for entry in synonyms.items()):
        found.setdefault(spelt.setdefault(spelling_key(name), name), []).extend(others)
    return found


def _only(names: Iterable[str]) -> str | None:
    found = list(names)
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=4096)
def _pattern(spellings: tuple[str, ...]) -> re.Pattern[str]:
    """Matches whole words: "C" is not found in "C++" or "C#", nor "M" in "A&M"."""
    choices = []
    forms = {unicodedata.normalize(form, name).strip() for name in spellings for form in ("NFC", "NFD")}
    for spelling in sorted(forms, key=len, reverse=True):
        words = [re.sub(_APOSTROPHES, _APOSTROPHES, re.escape(word)) for word in re.split(_GAP, spelling) if word]
        if words:
            choices.append(_GAP.join(words) + (r"(?!\w|\+\+|#(?!\w)|&\w(?!\w))" if spelling[-1].isalnum() else ""))
    return re.compile(rf"(?<!\w)(?<![A-Z]&(?=\w\b))(?:{'|'.join(choices) or '(?!)'})", re.IGNORECASE)

"""Finding where a text names an entity."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pcct_ray.preference.ordinary_words import is_name
from pcct_ray.preference.spellings import Spellings, longest, spelling_key


class Mention(NamedTuple):
    start: int
    end: int
    entity: str


class Match(NamedTuple):
    """A place where a text spells a name."""

    start: int
    end: int
    key: str
    is_name: bool
    """False for an ordinary word, or a part of a longer name."""


class Gazetteer:
    """Entities and their synonyms.

    Where two names overlap the longer wins, so "Penn State" is never a mention of "Penn" if both are known.
    """

    def __init__(self, synonyms: Mapping[str, Sequence[str]]) -> None:
        self._names = {spelling_key(name): name for name in synonyms}
        self._owners: dict[str, set[str]] = {}
        self._listed: dict[str, set[str]] = {}
        for name, others in synonyms.items():
            for spelling in (name, *others):
                self._owners.setdefault(spelling_key(spelling), set()).add(name)
                self._listed.setdefault(spelling_key(spelling), set()).add(spelling)
        self._spellings = Spellings(spelling for listed in self._listed.values() for spelling in listed)

    def find(self, text: str, entities: Iterable[str] = (), *, among: Container[str] = ()) -> list[Mention]:
        """The mentions of a few `entities`, which need not be known ones, or else of the known ones `among` these."""
        wanted = {entity: self.known_as(entity) for entity in entities}
        found = []
        for match in self.matches(text, tuple(sorted(wanted))):
            if match.is_name and (entity := self._meant(match.key, wanted, among)):
                found.append(Mention(match.start, match.end, entity))
        return found

    def matches(self, text: str, also: tuple[str, ...] = ()) -> Iterator[Match]:
        """Yield each place that spells a known name, or one of these others."""
        spans = longest([*self._spellings.find(text), *_spellings_of(also).find(text)])
        for which, (start, end) in enumerate(spans):
            key = spelling_key(text[start:end])
            listed = self._listed.get(key) or [name for name in also if spelling_key(name) == key]
            yield Match(start, end, key, is_name(text, spans, which, listed))

    def owners(self, key: str) -> set[str]:
        """Return the entities that a spelling can name. An entity's own name names no other."""
        return {self._names[key]} if key in self._names else self._owners.get(key, set())

    def sharing(self) -> set[str]:
        """Return the entities that share a synonym with another."""
        return {owner for key in self._owners if len(self.owners(key)) > 1 for owner in self.owners(key)}

    def known_as(self, spelling: str) -> str | None:
        return _only(self.owners(spelling_key(spelling)))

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


_spellings_of = lru_cache(maxsize=4096)(Spellings)

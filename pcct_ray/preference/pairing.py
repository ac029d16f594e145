"""From a table of records to a table of pairs, with a `reason` in place of a record that gives none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import pyarrow as pa

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.preference.entities import MAX_NAME
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.name_uses import count_doubtful
from pcct_ray.preference.pair_files import entity_fault
from pcct_ray.preference.threads import values_of

# A text that names more entities than this is a list, and only neighbours in it are paired.
_MOST_IN_FULL = 8
_NEIGHBOURS = 3


def given_pairs(gazetteer: Gazetteer, keep: Sequence[str], records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """For a pair file. It also counts the texts that name neither of their entities."""
    rows, unnamed = [], 0
    columns = (records[name].to_pylist() for name in ("text", "input_a", "input_b", "reason"))
    for owner, (text, a, b, reason) in enumerate(zip(*columns, strict=True)):
        reason = reason or entity_fault(a, b)
        unnamed += not reason and not gazetteer.find(clean_text(text), [a.strip(), b.strip()])
        rows.append((owner, a, b, reason))
    own = [f"input_{name}" for name in "ab" if name not in keep]
    return _table(records.drop_columns(own), rows), {"unnamed": unnamed}


@dataclass(frozen=True)
class PairFinder:
    """For unpaired text. Each entity that a text names is paired with the others, and with those that it implies.

    Within a pair, the entities keep the order that they have in `entities`.
    """

    gazetteer: Gazetteer
    entities: Sequence[str]
    about: str | None = None
    """The entity that every text is about."""
    about_column: str | None = None
    thread_column: str | None = None
    discussed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The entities of each thread."""

    def __call__(self, records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
        column = self.thread_column or self.about_column
        contexts = values_of(records, column) if column else [""] * len(records)
        texts = [clean_text(text or "") for text in records["text"].to_pylist()]
        rows: list[tuple[int, str | None, str | None, str | None]] = []
        for owner, (text, context, reason) in enumerate(
            zip(texts, contexts, records["reason"].to_pylist(), strict=True)
        ):
            found = self._pairs(text, context)
            rows += [(owner, a, b, None) for a, b in found] or [(owner, None, None, reason or "no pair")]
        return _table(records, rows), count_doubtful(self.gazetteer, texts)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {entity: number for number, entity in enumerate(self.entities)}

    def _pairs(self, text: str, context: str) -> list[tuple[str, str]]:
        implied = self._implied(context)
        by_place = {mention.start: mention.entity for mention in self.gazetteer.find(text, among=self._places)}
        if implied:  # A synonym that several entities share means the one that is under discussion.
            for mention in self.gazetteer.find(text, among=implied):
                by_place.setdefault(mention.start, mention.entity)
        named = [by_place[start] for start in sorted(by_place)]
        choosing = [name for name in named if name in implied] if self.thread_column else named
        pairs = {*_within(named), *((name, other) for name in choosing for other in implied if name != other)}
        return sorted({self._ordered(pair) for pair in pairs}, key=lambda pair: list(map(self._place, pair)))

    def _implied(self, context: str) -> Sequence[str]:
        """With only two entities in all, "much better than X" can only be about the other."""
        if self.about:
            return [self.about]
        if self.about_column:
            return [self._subject(context)] if context else []
        return self.entities if len(self.entities) == 2 else self.discussed.get(context, [])

    def _subject(self, value: str) -> str:
        """A product's title stands for the one entity that it names, and otherwise for itself."""
        named = {mention.entity for mention in self.gazetteer.find(clean_text(value), among=self._places)}
        return self.gazetteer.known_as(value) or (named.pop() if len(named) == 1 else value[:MAX_NAME])

    def _ordered(self, pair: tuple[str, str]) -> tuple[str, str]:
        a, b = sorted(pair, key=self._place)
        return a, b

    def _place(self, entity: str) -> int:
        return self._places.get(entity, len(self.entities))


def _within(named: list[str]) -> list[tuple[str, str]]:
    if len(set(named)) <= _MOST_IN_FULL:
        return list(combinations(set(named), 2))
    return [(a, b) for at, a in enumerate(named) for b in named[at + 1 : at + 1 + _NEIGHBOURS] if a != b]


def _table(records: pa.Table, rows: Sequence[tuple[int, str | None, str | None, str | None]]) -> pa.Table:
    owners, a, b, reasons = zip(*rows, strict=True)
    table = records.drop_columns("reason").take(list(owners)).append_column("reason", pa.array(reasons, pa.string()))
    return table.add_column(2, "a", pa.array(a, pa.string())).add_column(3, "b", pa.array(b, pa.string()))

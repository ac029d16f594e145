"""Turning a table of records into a table of pairs, in which a record that gives none has a `reason`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import pyarrow as pa

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.text.cleaning import clean_text, words
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.entities.name_lists import MAX_NAME_LENGTH, count_ambiguous_names
from pcct_ray.preference.pairs import pair_rejection

# A text that names more entities than this is a list, and only neighbours in it are paired.
_MAX_ENTITIES_PAIRED_IN_FULL = 8
_NEIGHBOURS_PAIRED = 3

_MAX_THREAD_ENTITIES = 8
_MIN_ENTITIES_WITHOUT_TITLE = 4
# A thread is about an entity if its count of posts is at least this share of the most named entity's count.
_MIN_SHARE_WITH_TITLE = 1 / 2
_MIN_SHARE_WITHOUT_TITLE = 1 / 4


class _Row(NamedTuple):
    record: int
    a: str | None
    b: str | None
    reason: str | None


@dataclass
class Thread:
    """How many of a thread's posts have each name, and each word that hints at what a shared synonym means."""

    names: Counter[frozenset[str]] = field(default_factory=Counter)
    """A name is the set of entities that it can mean, which nearly always has one."""
    hints: Counter[str] = field(default_factory=Counter)


def given_pairs(gazetteer: Gazetteer, keep: Sequence[str], records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """Return the pairs of a pair file, and the count of texts that name neither of their entities."""
    rows = []
    unnamed = 0
    columns = records.select(["text", "input_a", "input_b", "reason"]).to_pydict()
    for record, (text, a, b, reason) in enumerate(zip(*columns.values(), strict=True)):
        reason = reason or pair_rejection(a, b)
        if not reason and not gazetteer.find(clean_text(text), [a.strip(), b.strip()]):
            unnamed += 1
        rows.append(_Row(record, a, b, reason))
    for side in {"a", "b"}.difference(keep):
        records = records.drop_columns(f"input_{side}")
    return _pair_table(records, rows), {"unnamed": unnamed}


@dataclass(frozen=True)
class PairFinder:
    """Pairs each entity that a raw text names with the others that it names, and with those that it implies.

    Attributes:
        gazetteer: Knows the entities' names.
        entities: Those to pair. Within a pair they keep this order.
        about: The entity that every text is about.
        about_column: The column that says what each text is about.
        thread_column: The column that says which thread each text belongs to.
        thread_entities: The entities that each thread is about.
    """

    gazetteer: Gazetteer
    entities: Sequence[str]
    about: str | None = None
    about_column: str | None = None
    thread_column: str | None = None
    thread_entities: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __call__(self, records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
        """Return the records' pairs, and the counts of ambiguous names."""
        texts, contexts = self._texts_and_contexts(records)
        rows = []
        for record, reason in enumerate(records["reason"].to_pylist()):
            pairs = self._pairs(texts[record], self._implied_entities(contexts[record]))
            for a, b in pairs:
                rows.append(_Row(record, a, b, None))
            if not pairs:
                rows.append(_Row(record, None, None, reason or "no pair"))
        return _pair_table(records, rows), count_ambiguous_names(self.gazetteer, texts)

    def count_threads(self, records: pa.Table) -> dict[str, Thread]:
        """Return the counts of each thread's posts among these records, for `entities_by_thread`."""
        hint_words = _capitalised_words(" ".join(self.gazetteer.entities_sharing_a_synonym()))
        threads: dict[str, Thread] = defaultdict(Thread)
        for post, title in zip(*self._texts_and_contexts(records), strict=True):
            if title and post:
                names, other_text = self._split_off_names(post)
                threads[title].names.update(names)
                if hint_words:
                    threads[title].hints.update(hint_words & _capitalised_words(other_text))
        return threads

    def entities_by_thread(self, counts_by_part: Iterable[dict[str, Thread]]) -> dict[str, list[str]]:
        """Return the entities that each thread is about: those of its title, and those that its posts name most."""
        threads: dict[str, Thread] = defaultdict(Thread)
        for counts in counts_by_part:
            for title, thread in counts.items():
                threads[title].names.update(thread.names)
                threads[title].hints.update(thread.hints)
        entities = {}
        for title, thread in threads.items():
            if thread.names:
                entities[title] = self._discussed_entities(_title_as_words(title), thread)
        return entities

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {entity: position for position, entity in enumerate(self.entities)}

    def _position(self, entity: str) -> int:
        return self._positions.get(entity, len(self.entities))

    def _texts_and_contexts(self, records: pa.Table) -> tuple[list[str], list[str]]:
        """Return each record's clean text, and its thread or subject. Either is empty where it is missing."""
        texts = [clean_text(text or "") for text in records["text"].to_pylist()]
        column = self.thread_column or self.about_column
        if not column:
            return texts, [""] * len(texts)
        return texts, [(as_text(value) or "").strip() for value in records[f"input_{column}"].to_pylist()]

    def _implied_entities(self, context: str) -> Sequence[str]:
        """Return the entities that a text with this thread or subject is about, even where it does not name them."""
        if self.about:
            return [self.about]
        if self.about_column:
            return [self._subject(context)] if context else []
        if len(self.entities) == 2:  # Then "much better than X" can only be about the other.
            return self.entities
        return self.thread_entities.get(context, [])

    def _subject(self, product_title: str) -> str:
        """Return the one entity that a product's title names, or else the title itself."""
        if entity := self.gazetteer.known_as(product_title):
            return entity
        mentions = self.gazetteer.find_known(clean_text(product_title), self._positions)
        named = {mention.entity for mention in mentions}
        return named.pop() if len(named) == 1 else product_title[:MAX_NAME_LENGTH]

    def _pairs(self, text: str, implied: Sequence[str]) -> list[tuple[str, str]]:
        """Pair the entities that the text names with each other, and with the `implied` ones."""
        mentions = self.gazetteer.find_known(text, self._positions)
        if implied:  # A synonym that several entities share means the one that is implied.
            mentions += self.gazetteer.find_known(text, implied)
        entity_at: dict[int, str] = {}
        for mention in sorted(mentions, key=lambda mention: mention.start):
            entity_at.setdefault(mention.start, mention.entity)
        named = list(entity_at.values())
        # In a thread, an entity that the thread is not about is paired only with the others that the post names.
        contenders = set(named).intersection(implied) if self.thread_column else set(named)

        pairs = set()
        for pair in [*_pairs_within(named), *product(contenders, implied)]:
            a, b = sorted(pair, key=self._position)
            if a != b:
                pairs.add((a, b))
        return sorted(pairs, key=lambda pair: (self._position(pair[0]), self._position(pair[1])))

    def _split_off_names(self, text: str) -> tuple[set[frozenset[str]], str]:
        """Return the names in a text, each as the entities that it can mean, and the text without its names."""
        names = set()
        other_pieces = []
        position = 0
        for start, end, key, is_name in self.gazetteer.matches(text):
            if is_name:
                names.add(frozenset(self._positions.keys() & self.gazetteer.owners(key)))
                other_pieces.append(text[position:start])
                position = end
        return names - {frozenset()}, " ".join([*other_pieces, text[position:]])

    def _discussed_entities(self, title: str, thread: Thread) -> list[str]:
        """Resolve the names in a thread's posts and title, and return the entities that the thread is about."""
        posts = Counter[str]()
        for candidates, count in thread.names.items():
            if entity := _disambiguate(candidates, thread, title):
                posts[entity] += count
        in_title = set()
        title_names, _ = self._split_off_names(title)
        for candidates in title_names:
            if entity := _disambiguate(candidates, thread, title):
                in_title.add(entity)
        return _leading_entities(posts, in_title)


def _pairs_within(named: list[str]) -> list[tuple[str, str]]:
    if len(set(named)) <= _MAX_ENTITIES_PAIRED_IN_FULL:
        return list(combinations(set(named), 2))
    pairs: list[tuple[str, str]] = []
    for distance in range(1, _NEIGHBOURS_PAIRED + 1):
        pairs += zip(named, named[distance:], strict=False)
    return pairs


def _pair_table(records: pa.Table, rows: Sequence[_Row]) -> pa.Table:
    record_numbers, a, b, reasons = zip(*rows, strict=True)
    table = records.drop_columns("reason").take(list(record_numbers))
    table = table.add_column(2, "a", pa.array(a, pa.string()))
    table = table.add_column(3, "b", pa.array(b, pa.string()))
    return table.append_column("reason", pa.array(reasons, pa.string()))


def _title_as_words(title: str) -> str:
    """Return a thread's title as words, even if it is a link or the slug from one."""
    if " " in title:
        return clean_text(title)
    path = re.sub(r"^\w+://[^/]*", "", title)
    return re.sub(r"[-_/]+", " ", path)


def _capitalised_words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"\w+", text) if word[0].isupper()}


def _disambiguate(candidates: frozenset[str], thread: Thread, title: str) -> str | None:
    """Return the entity that a name means in a thread, or None if nothing there favours one of the candidates."""
    if len(candidates) == 1:
        return min(candidates)

    def evidence(entity: str) -> tuple[int, int, int, bool]:
        unambiguous_posts = thread.names[frozenset([entity])]
        words_in_title = len(set(words(title)) & set(words(entity)))
        hints = sum(thread.hints[word] for word in _capitalised_words(entity))
        is_part_of_the_others = all(entity in other for other in candidates)  # "Note 8" beats "Note 8 Pro".
        return unambiguous_posts, words_in_title, hints, is_part_of_the_others

    best, second, *_ = sorted(candidates, key=evidence, reverse=True)
    return None if evidence(second) == evidence(best) else best


def _leading_entities(posts: Counter[str], in_title: set[str]) -> list[str]:
    """Return the entities that the writers choose among, without those that they name in passing."""
    min_entities = _MIN_ENTITIES_WITHOUT_TITLE
    min_share = _MIN_SHARE_WITHOUT_TITLE
    if len(in_title) > 1:
        min_entities = len(in_title)
        min_share = _MIN_SHARE_WITH_TITLE
    min_posts = min_share * max(posts.values(), default=0)
    ordered = sorted({*posts, *in_title}, key=lambda entity: (entity not in in_title, -posts[entity], entity))
    leaders = ordered[:min_entities]
    for entity in ordered[min_entities:]:
        if posts[entity] >= min_posts:
            leaders.append(entity)
    return leaders[:_MAX_THREAD_ENTITIES]

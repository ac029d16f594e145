"""Which entities each thread is about."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.text import readable, words
from pcct_ray.preference.mentions import Gazetteer

Candidates = frozenset[str]
"""The entities that one name can mean. It is nearly always one."""
Tally = Counter[tuple[str, Candidates]]
"""How many posts of a thread have a name."""

MOST_DISCUSSED = 8
_SURELY_DISCUSSED = 4
_SHARE_BESIDE_A_TITLE, _SHARE_WITHOUT_ONE = 1 / 2, 1 / 4


def values_of(records: pa.Table, column: str) -> list[str]:
    """Return a kept column as text, which is empty where it has no value."""
    return [(as_text(value) or "").strip() for value in records[f"input_{column}"].to_pylist()]


def as_words(title: str) -> str:
    """Return a title as words, if it is a link or the slug from one."""
    return readable(title) if " " in title else re.sub(r"[-_/]+", " ", re.sub(r"^\w+://[^/]*", "", title))


def tally(gazetteer: Gazetteer, entities: Collection[str], column: str, records: pa.Table) -> Tally:
    found: Tally = Counter()
    for thread, text in zip(values_of(records, column), records["text"].to_pylist(), strict=True):
        if thread and text:
            found.update((thread, named) for named in _named(gazetteer, entities, readable(text)))
    return found


def under_discussion(gazetteer: Gazetteer, entities: Collection[str], tallies: Iterable[Tally]) -> dict[str, list[str]]:
    """Return each thread's entities: those of its title, and those that its posts name most."""
    by_thread: dict[str, Counter[Candidates]] = {}
    for counts in tallies:
        for (thread, named), posts in counts.items():
            by_thread.setdefault(thread, Counter())[named] += posts
    discussed = {}
    for thread, named_in_posts in by_thread.items():
        title = as_words(thread)
        in_title = _named(gazetteer, entities, title)
        meant = {named: _likeliest(named, named_in_posts, title) for named in {*named_in_posts, *in_title}}
        posts_of = Counter[str]()
        for named, posts in named_in_posts.items():
            posts_of[meant[named]] += posts
        discussed[thread] = _leading(posts_of, {meant[named] for named in in_title})
    return discussed


def _named(gazetteer: Gazetteer, entities: Collection[str], text: str) -> set[Candidates]:
    keys = {match.key for match in gazetteer.matches(text) if match.is_name}
    return {frozenset(owner for owner in gazetteer.owners(key) if owner in entities) for key in keys} - {frozenset()}


def _likeliest(candidates: Candidates, posts: Counter[Candidates], title: str) -> str:
    """A shared synonym means the entity that the thread also names otherwise, or else whose words the title has."""
    title_words = set(words(title))
    return max(sorted(candidates), key=lambda name: (posts[frozenset([name])], len(title_words & set(words(name)))))


def _leading(posts: Mapping[str, int], in_title: set[str]) -> list[str]:
    """An entity that is named in passing is not one that the writers choose among."""
    ordered = sorted({*posts, *in_title}, key=lambda name: (name not in in_title, -posts.get(name, 0), name))
    sure, share = (
        (len(in_title), _SHARE_BESIDE_A_TITLE) if len(in_title) > 1 else (_SURELY_DISCUSSED, _SHARE_WITHOUT_ONE)
    )
    least = share * max(posts.values())
    return [name for place, name in enumerate(ordered[:MOST_DISCUSSED]) if place < sure or posts[name] >= least]

"""Which entities each thread is about."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.text.cleaning import clean_text, words
from pcct_ray.preference.mentions import Gazetteer, Match

Candidates = frozenset[str]
"""The entities that one name can mean. It is nearly always one."""

MOST_DISCUSSED = 8
_SURELY_DISCUSSED = 4
_SHARE_BESIDE_A_TITLE, _SHARE_WITHOUT_ONE = 1 / 2, 1 / 4


@dataclass
class Thread:
    """How many of a thread's posts have each name, and each word that could settle a shared synonym."""

    named: Counter[Candidates] = field(default_factory=Counter)
    hints: Counter[str] = field(default_factory=Counter)


Tally = dict[str, Thread]


def values_of(records: pa.Table, column: str) -> list[str]:
    """Return a kept column as text, which is empty where it has no value."""
    return [(as_text(value) or "").strip() for value in records[f"input_{column}"].to_pylist()]


def as_words(title: str) -> str:
    """Return a title as words, if it is a link or the slug from one."""
    return clean_text(title) if " " in title else re.sub(r"[-_/]+", " ", re.sub(r"^\w+://[^/]*", "", title))


def tally(gazetteer: Gazetteer, entities: Collection[str], column: str, records: pa.Table) -> Tally:
    telling = {word for name in gazetteer.sharing() for word in _capitalised(name)}
    found: Tally = defaultdict(Thread)
    for thread, text in zip(values_of(records, column), records["text"].to_pylist(), strict=True):
        if thread and text:
            post = clean_text(text)
            names = _names(gazetteer, post)
            found[thread].named.update(_candidates(gazetteer, entities, names))
            found[thread].hints.update(_hints(post, names, telling))
    return found


def under_discussion(gazetteer: Gazetteer, entities: Collection[str], tallies: Iterable[Tally]) -> dict[str, list[str]]:
    """Return each thread's entities: those of its title, and those that its posts name most."""
    whole: Tally = defaultdict(Thread)
    for part in tallies:
        for key, thread in part.items():
            whole[key].named.update(thread.named)
            whole[key].hints.update(thread.hints)
    return {
        key: _discussed(gazetteer, entities, as_words(key), thread) for key, thread in whole.items() if thread.named
    }


def _discussed(gazetteer: Gazetteer, entities: Collection[str], title: str, thread: Thread) -> list[str]:
    posts = Counter[str]()
    for named, count in thread.named.items():
        if meant := _likeliest(named, thread, title):
            posts[meant] += count
    in_title = _candidates(gazetteer, entities, _names(gazetteer, title))
    return _leading(posts, {meant for named in in_title if (meant := _likeliest(named, thread, title))})


def _names(gazetteer: Gazetteer, text: str) -> list[Match]:
    return [match for match in gazetteer.matches(text) if match.is_name]


def _candidates(gazetteer: Gazetteer, entities: Collection[str], names: Iterable[Match]) -> set[Candidates]:
    found = {frozenset(owner for owner in gazetteer.owners(name.key) if owner in entities) for name in names}
    return found - {frozenset()}


def _hints(post: str, names: Iterable[Match], telling: set[str]) -> set[str]:
    """Return the telling words that a post has outside the names in it."""
    if not telling:
        return set()
    edges = [0, *(edge for name in names for edge in (name.start, name.end)), len(post)]
    between = (post[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return telling & _capitalised(" ".join(between))


def _capitalised(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"\w+", text) if word[0].isupper()}


def _likeliest(candidates: Candidates, thread: Thread, title: str) -> str | None:
    """Return the entity that a name means in a thread, or None if nothing there settles a shared synonym."""
    if len(candidates) == 1:
        return next(iter(candidates))
    title_words = set(words(title))

    def evidence(name: str) -> tuple[int, int, int, bool]:
        """The strongest kind comes first. Failing all else, "Note 8" is meant, and not "Note 8 Pro"."""
        return (
            thread.named[frozenset([name])],
            len(title_words & set(words(name))),
            sum(thread.hints[word] for word in _capitalised(name)),
            all(name in other for other in candidates),
        )

    best, second, *_ = sorted(candidates, key=evidence, reverse=True)
    return None if evidence(second) == evidence(best) else best


def _leading(posts: Mapping[str, int], in_title: set[str]) -> list[str]:
    """An entity that is named in passing is not one that the writers choose among."""
    ordered = sorted({*posts, *in_title}, key=lambda name: (name not in in_title, -posts.get(name, 0), name))
    sure, share = (
        (len(in_title), _SHARE_BESIDE_A_TITLE) if len(in_title) > 1 else (_SURELY_DISCUSSED, _SHARE_WITHOUT_ONE)
    )
    least = share * max(posts.values(), default=0)
    return [name for place, name in enumerate(ordered[:MOST_DISCUSSED]) if place < sure or posts[name] >= least]

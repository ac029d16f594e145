"""MultiSentPref's graph of a text: section 4 of the paper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.preference.mentions import Mention
from pcct_ray.preference.multisentpref.parsers import MASK, Parse, Sentences

# Universal Dependencies, then the labels that only spaCy's English models use. The order is part of a model's format.
EDGE_TYPES = """
    dep self root coreference synonym
    acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj det discourse dislocated expl fixed flat
    goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum vocative xcomp
    acomp agent attr auxpass csubjpass dative dobj intj meta neg npadvmod nsubjpass oprd pcomp pobj poss preconj predet
    prep prt quantmod relcl
""".split()  # noqa: SIM905
SELF, ROOT, COREFERENCE, SYNONYM = range(1, 5)

_TYPE = {name: number for number, name in enumerate(EDGE_TYPES)}
_WORD = re.compile(
    r"\w+(?=n['\u2019]t\b)|n['\u2019]t\b|['\u2019](?:s|re|ve|ll|d|m)\b|\w+(?:[.,]\d+)*|\S", re.IGNORECASE
)
_LONGEST_SENTENCE = 150

SCHEMA = pa.schema(
    [
        ("features", pa.large_binary()),
        ("edges", pa.list_(pa.int32())),
        ("named", pa.list_(pa.int32())),
        ("referred", pa.list_(pa.int32())),
    ]
)


class Word(NamedTuple):
    start: int
    end: int
    entity: int
    """An index into the text's entities, or -1."""


@dataclass(frozen=True)
class Graph:
    """A node for each word or mention, and last the dummy root."""

    features: np.ndarray
    edges: np.ndarray
    """Rows of (node, node, type). Each stands for both directions."""
    named: np.ndarray
    """By node: the entity that it names, or -1."""
    referred: np.ndarray
    """The same, with the words that coreference links to a mention."""

    def to_row(self) -> dict[str, object]:
        features = self.features.astype(np.float16).tobytes()
        return {"features": features, "edges": self.edges.ravel(), "named": self.named, "referred": self.referred}

    @classmethod
    def from_row(cls, row: dict) -> Self:
        named, referred, edges = (np.array(row[name], np.int64) for name in ("named", "referred", "edges"))
        return cls(
            np.frombuffer(row["features"], np.float16).reshape(len(named), -1), edges.reshape(-1, 3), named, referred
        )


def split_words(text: str, mentions: Sequence[Mention], entities: Sequence[str]) -> list[list[Word]]:
    """Sentences of words, in which a mention is one word however many it has."""
    words, reached = [], 0
    for mention in [*mentions, None]:
        words += [
            Word(*match.span(), -1) for match in _WORD.finditer(text, reached, mention.start if mention else len(text))
        ]
        if mention:
            words.append(Word(mention.start, mention.end, entities.index(mention.entity)))
            reached = mention.end
    starts = {start for start, _ in sentence_spans(text)}
    sentences: list[list[Word]] = []
    for word in words:
        if not sentences or word.start in starts or len(sentences[-1]) == _LONGEST_SENTENCE:
            sentences.append([])
        sentences[-1].append(word)
    return sentences


def masked(text: str, sentences: Sequence[Sequence[Word]]) -> Sentences:
    """What the parser reads, with entityA, entityB and so on for the mentions."""
    return [
        [text[start:end] if entity < 0 else MASK + ascii_uppercase[entity % 26] for start, end, entity in words]
        for words in sentences
    ]


def build_graph(words: Sequence[Word], parse: Parse, features: np.ndarray) -> Graph:
    root, named = len(words), np.array([*(word.entity for word in words), -1])
    edges = [
        (word, root, ROOT) if head < 0 else (word, head, _TYPE.get(relation.partition(":")[0], 0))
        for word, (head, relation) in enumerate(zip(parse.heads, parse.relations, strict=True))
    ]
    referred = named.copy()
    for chain in parse.chains:
        edges += [(first, second, COREFERENCE) for first, second in pairwise(chain)]
        if len(entities := set(named[chain]) - {-1}) == 1:
            referred[chain] = entities.pop()
    for entity in np.unique(named[named >= 0]):
        edges += [(first, second, SYNONYM) for first, second in pairwise(np.flatnonzero(named == entity).tolist())]
    return Graph(np.vstack([features, np.zeros_like(features[:1])]), np.array(edges), named, referred)

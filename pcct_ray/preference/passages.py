"""A pair as the models read it: the passages of its text that matter, with made-up names for the entities."""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.preference.entities.mentions import Gazetteer, Mention
from pcct_ray.preference.pairs import MIRRORED, Pair, pairs_in

# With made-up names, a model reads the text and not what it has heard of the entities. Saved models depend on them.
FIRST = "Xeno"
SECOND = "Yara"
NO_QUESTION = json.dumps(None)
_MAX_PASSAGES_TAUGHT = 3
_NEIGHBOUR_OFFSETS = (1, -1, 2, -2, 3, 4)  # The sentences that follow a mention come first, as they have its pronouns.
_QUOTATION = re.compile(r"[\[<](quote|blockquote)\b(?:(?![\[<]\1).)*?[\[<]/\1[\]>]", re.IGNORECASE)


class Question(NamedTuple):
    """Passages in which the entity that is named first is called FIRST, and the other SECOND."""

    passages: tuple[str, ...]
    both_named: bool

    @classmethod
    def from_json(cls, text: str) -> "Question":
        passages, both_named = json.loads(text)
        return cls(tuple(passages), both_named)

    def shortened(self) -> "Question":
        """Return as much of the question as a teacher and training read."""
        return self._replace(passages=self.passages[:_MAX_PASSAGES_TAUGHT])


@dataclass(frozen=True)
class Answers:
    """A teacher's answers, which override the model's: a server's labels, or a local teacher's probabilities."""

    by_pair: Mapping[Pair, int] = field(default_factory=dict)
    by_question: Mapping[Question, np.ndarray] = field(default_factory=dict)

    def server_label(self, pair: Pair) -> int | None:
        """Return the server's label for the pair in its own order, or None if it gave none."""
        label = self.by_pair.get(pair.alphabetical())
        if label is None or pair.a <= pair.b:
            return label
        return MIRRORED[label]


def pose_question(pair: Pair, gazetteer: Gazetteer, max_length: int) -> tuple[Question | None, bool]:
    """Return a pair's question, or None if its text names neither entity, and whether the FIRST entity is b.

    Swapping a and b gives the same question, so the pair's label is then exactly mirrored.
    """
    text = without_quotations(pair.text)
    mentions = gazetteer.find(text, [pair.a, pair.b])
    if not mentions or pair.a == pair.b:
        return None, False
    entities_in_order = dict.fromkeys(mention.entity for mention in mentions)
    stand_ins = dict(zip(entities_in_order, (FIRST, SECOND), strict=False))
    masked_text = replace_mentions(text, mentions, stand_ins)
    passages = select_passages(masked_text, list(stand_ins.values()), max_length)
    return Question(tuple(passages), both_named=len(stand_ins) == 2), mentions[0].entity == pair.b


def comparing_hypotheses(both_named: bool) -> list[str]:
    """Return that the first is better, and that the second is. Saved models depend on the wording."""
    other = SECOND if both_named else "it"
    return [f"{FIRST} is better than {other}.", f"{other.capitalize()} is better than {FIRST}."]


def questions_as_json(gazetteer: Gazetteer, max_length: int, table: pa.Table) -> pa.Table:
    """Return each pair's question, or NO_QUESTION, as one `text`, from which a sample can be drawn."""
    texts = []
    for pair in pairs_in(table):
        question, _ = pose_question(pair, gazetteer, max_length)
        texts.append(json.dumps(question))
    return pa.table({"text": pa.array(texts, pa.string())})


def pairs_as_json(table: pa.Table) -> pa.Table:
    """Return each pair as one `text`, for a server's sample. Swapping a and b changes nothing in it."""
    texts = [json.dumps(pair.alphabetical()) for pair in pairs_in(table)]
    return pa.table({"text": pa.array(texts, pa.string())})


def without_quotations(post: str) -> str:
    """Return a forum post without its quotations. The second pass removes the outer of two nested quotes."""
    return _QUOTATION.sub("", _QUOTATION.sub("", post)).strip()


def replace_mentions(text: str, mentions: Sequence[Mention], replacements: Mapping[str, str]) -> str:
    """Return the text with each mention replaced by its entity's entry in `replacements`."""
    pieces = []
    position = 0
    for start, end, entity in mentions:
        pieces += [text[position:start], replacements[entity]]
        position = end
    return "".join(pieces) + text[position:]


def select_passages(text: str, names: Sequence[str], max_length: int) -> list[str]:
    """Pack the sentences that hold any of the names into as few passages as possible, and fill up with neighbours."""
    if len(text) <= max_length:
        return [text]
    sentences = []
    for start, end in sentence_spans(text):
        sentences += chunk_text(text[start:end], max_length)
    groups: list[list[int]] = []
    for index, sentence in enumerate(sentences):
        if any(name in sentence for name in names):
            if not groups or len(_join(sentences, [*groups[-1], index])) > max_length:
                groups.append([])
            groups[-1].append(index)
    return [_with_neighbours(sentences, group, max_length) for group in groups or [[0]]]


def comparing_sentences(pair: Pair, gazetteer: Gazetteer) -> str:
    """Return the sentences that name both entities, or else those that name either, or else the whole text."""
    spans = sentence_spans(pair.text)
    entities_in: dict[tuple[int, int], set[str]] = {}
    for mention in gazetteer.find(pair.text, [pair.a, pair.b]):
        index = max(0, bisect(spans, mention.start, key=lambda span: span[0]) - 1)
        entities_in.setdefault(spans[index], set()).add(mention.entity)
    most_entities = max(map(len, entities_in.values()), default=0)
    sentences = []
    for (start, end), entities in entities_in.items():
        if len(entities) == most_entities:
            sentences.append(pair.text[start:end])
    return " ".join(sentences) or pair.text


def _with_neighbours(sentences: list[str], group: list[int], max_length: int) -> str:
    chosen = set(group)
    for offset, index in product(_NEIGHBOUR_OFFSETS, group):
        neighbour = index + offset
        if 0 <= neighbour < len(sentences) and len(_join(sentences, chosen | {neighbour})) <= max_length:
            chosen.add(neighbour)
    return _join(sentences, chosen)


def _join(sentences: list[str], indices: Iterable[int]) -> str:
    return " ".join(sentences[index] for index in sorted(indices))

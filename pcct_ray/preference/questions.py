"""A pair as the models read it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import Pair, pairs_in
from pcct_ray.preference.passages import passages, renamed

# Made-up names mark the mentions, so that a model reads the text and not what it has heard of the entities.
# They are part of a saved model's format.
STAND_INS = ("Xeno", "Yara")
_PASSAGES_TAUGHT = 3
_QUOTED = re.compile(r"[\[<](quote|blockquote)\b(?:(?![\[<]\1).)*?[\[<]/\1[\]>]", re.IGNORECASE)


class Question(NamedTuple):
    """The entity that is named first is put first."""

    passages: tuple[str, ...]
    both_named: bool

    def shortened(self) -> "Question":
        """Return as much as a teacher reads, and training."""
        return self._replace(passages=self.passages[:_PASSAGES_TAUGHT])


@dataclass(frozen=True)
class Answers:
    """What a teacher said, which stands."""

    by_pair: Mapping[Pair, int] = field(default_factory=dict)
    """A server's labels."""
    by_question: Mapping[Question, np.ndarray] = field(default_factory=dict)
    """A local teacher's probabilities."""


def own_words(post: str) -> str:
    """Return a forum post without what it quotes from others, who may quote in their turn."""
    return _QUOTED.sub("", _QUOTED.sub("", post)).strip()


def pose(pair: Pair, gazetteer: Gazetteer, characters: int) -> tuple[Question | None, bool]:
    """The question, or None if the text names neither entity; and whether its first entity is b.

    Swapping a and b gives the very same question, which is why it mirrors the answer exactly.
    """
    text = own_words(pair.text)
    mentions = gazetteer.find(text, [pair.a, pair.b])
    if not mentions or pair.a == pair.b:
        return None, False
    names = dict(zip(dict.fromkeys(mention.entity for mention in mentions), STAND_INS, strict=False))
    found = passages(renamed(text, mentions, names), list(names.values()), characters)
    return Question(tuple(found), len(names) == 2), mentions[0].entity == pair.b


def as_sample_texts(gazetteer: Gazetteer, characters: int, table: pa.Table) -> pa.Table:
    """Return each pair's question as one text, from which a sample can be drawn. No question is JSON's null."""
    texts = [json.dumps(pose(pair, gazetteer, characters)[0]) for pair in pairs_in(table)]
    return pa.table({"text": pa.array(texts, pa.string())})


def from_sample_text(text: str) -> Question | None:
    stored = json.loads(text)
    return Question(tuple(stored[0]), stored[1]) if stored else None

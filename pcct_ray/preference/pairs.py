"""A text with two entities, and the words in which users say which one it prefers."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.preference.spellings import spelling_key

LABELS = ("a", "b", "none")
A, B, NONE = range(3)
MIRRORED = [B, A, NONE]
"""What each label becomes when a and b are swapped."""

_SPELLINGS = {
    A: "a a>b b<a > better abetter aisbetter prefera prefersa apreferred awins first left",
    B: "b b>a a<b < worse bbetter bisbetter preferb prefersb bpreferred bwins second right",
    NONE: "none neither nopreference nopref no equal same tie both neutral a=b b=a = a~b na n/a",
}
_MEANINGS = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings.split()}


class Pair(NamedTuple):
    text: str
    a: str
    b: str


def pairs_in(table: pa.Table) -> list[Pair]:
    columns = (table[name].to_pylist() for name in Pair._fields)
    return [Pair(clean_text(text), a.strip(), b.strip()) for text, a, b in zip(*columns, strict=True)]


def parse_label(written: str, pair: Pair) -> int | None:
    """An index into LABELS, or None if the label is unknown. The preferred entity's own name is a label too."""
    names = [spelling_key(pair.a), spelling_key(pair.b)]
    if (key := spelling_key(written)) in names and key not in LABELS:
        return names.index(key)
    return _MEANINGS.get(re.sub(r"[\s_.-]", "", key).translate(str.maketrans("≻≺", "><")))


def decide(probabilities: np.ndarray) -> np.ndarray:
    """The likeliest label. An exact tie between a and b is no preference, or swapping them would not mirror it."""
    tied = probabilities[:, A] == probabilities[:, B]
    return np.where(tied, NONE, probabilities.argmax(1))

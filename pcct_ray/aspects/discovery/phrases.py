"""The phrases from which categories take their names: the corpus's own, and a few that suit any domain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from pcct_ray.aspects.discovery.opinions import opinion_words
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.corpus.cells import vocabulary

GENERAL = (
    *("price", "quality", "reliability", "durability", "ease of use", "customer service", "delivery", "size", "design"),
    *("speed", "waiting time", "cleanliness", "returns", "setup", "communication", "location", "atmosphere", "comfort"),
    *("safety", "availability", "staff", "features", "instructions", "payment", "privacy"),
)
"""Writers say "it broke", and seldom "reliability"."""

_TOKEN = re.compile(r"\w+(?:['\u2019-]\w+)*|\S")
_NAMEABLE = re.compile(r"[^\W\d_]{2,20}(?:-[^\W\d_]{2,10})?")
# scikit-learn's list has some ordinary nouns, and lacks some fillers.
_NOUNS = vocabulary("amount back bill bottom call detail fire front interest mill name side system top")
_STOP_WORDS = ENGLISH_STOP_WORDS - _NOUNS | vocabulary("did does got just really like bit lot lots little")
_VAGUE = vocabulary(
    "day doubt experience fact issue issues kind point problem problems reason review thing things time times use "
    "visit way week "
    # These say who it was for, and not what it was about.
    "boyfriend brother dad daughter father friend friends girlfriend granddaughter grandson husband mom mother mum "
    "sister son wife"
)
_FILLERS = vocabulary(
    "absolutely overall pretty quite super totally definitely highly extremely simply truly product item liked likes "
    "don didn doesn isn wasn aren weren ve ll work works worked working far"
)
_BEFORE_A_NOUN = vocabulary("the a an my our your their its no of for with good great bad poor excellent")
_AFTER_A_NOUN = vocabulary("is was are were")
_JOINING, _PARTICLES = vocabulary("of for to"), vocabulary("up in out")
_MOST_PHRASES = 800
_LEAST_AS_NOUN = 0.09


@dataclass(frozen=True)
class Phrases:
    words: list[str]
    occurs: sparse.csr_array
    """By text and phrase."""
    nounness: np.ndarray
    """From 0 to 1: how surely each phrase is used as a noun."""

    @classmethod
    def found_in(cls, texts: Sequence[str], names: ProductNames) -> Self:
        """Return the commonest noun phrases of up to three words that neither judge nor name the product."""
        rows: dict[str, set[int]] = defaultdict(set)
        as_noun: Counter[str] = Counter()
        for row, text in enumerate(texts):
            for phrase, is_noun in _phrases(_TOKEN.findall(text.lower())):
                rows[phrase].add(row)
                as_noun[phrase] += is_noun
        share = {phrase: as_noun[phrase] / (len(found) + 1) for phrase, found in rows.items()}

        def is_name(phrase: str) -> bool:
            first, last = phrase.split()[0], phrase.split()[-1]
            # "Top up" is a phrase, because "top" seldom stands without "up". "Staff in" and "app works" are none.
            is_whole = 2 * len(rows[phrase]) >= len(rows[first]) if last in _PARTICLES else as_noun[last] > 1
            is_common = len(rows[phrase]) > 2 and share[phrase] >= _LEAST_AS_NOUN
            return is_whole and is_common and phrase not in _VAGUE and not names.spoil(phrase)

        commonest = sorted(filter(is_name, share), key=lambda phrase: (-len(rows[phrase]), phrase))[:_MOST_PHRASES]
        words = list(dict.fromkeys([*commonest, *(phrase for phrase in GENERAL if not names.spoil(phrase))]))
        occurs = sparse.lil_array((len(texts), len(words)), dtype=np.float32)
        for column, phrase in enumerate(words):
            occurs[sorted(rows[phrase]), column] = 1
        nounness = [1 if phrase in GENERAL else min(1, 3 * share[phrase]) for phrase in words]
        return cls(words, occurs.tocsr(), np.array(nounness))

    def merits(self, rows: np.ndarray) -> np.ndarray:
        """Return how well each phrase would do as these texts' name, going by its use alone, as a part of a cosine.

        A good name is a short noun that these texts use and others do not, and that is not rare beside their number.
        """
        inside, everywhere = self.occurs[rows].sum(0), self.occurs.sum(0)
        is_general = np.isin(self.words, GENERAL)
        distinctness = np.sqrt(inside / len(rows) * inside / (everywhere + 2))
        commonness = np.log(np.maximum(everywhere / len(rows), 0.2 * is_general).clip(1e-3, 1))
        form = np.where(is_general, 0.06, [-0.04 * phrase.count(" ") for phrase in self.words])
        return 0.4 * distinctness + 0.07 * commonness + 0.15 * self.nounness + form


def _phrases(tokens: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each possible phrase, and whether the words around it mark it as a noun."""
    padded = ["", *tokens, "", "", ""]
    for start in range(1, len(tokens) + 1):
        for end in range(start + 1, start + 4):
            if _is_phrase(padded[start:end]):
                ends_there = not _is_content(padded[end]) and padded[end] not in opinion_words()
                is_noun = (padded[start - 1] in _BEFORE_A_NOUN and ends_there) or padded[end] in _AFTER_A_NOUN
                yield " ".join(padded[start:end]), is_noun


def _is_phrase(words: list[str]) -> bool:
    ends_well = _is_content(words[-1]) or (len(words) == 2 and words[-1] in _PARTICLES)
    return _is_content(words[0]) and ends_well and all(_is_content(word) or word in _JOINING for word in words[1:-1])


def is_telling(word: str) -> bool:
    """Return whether the word says more than how the writer feels."""
    return word not in _STOP_WORDS and word not in _VAGUE and word not in _FILLERS and word not in opinion_words()


def _is_content(word: str) -> bool:
    return bool(_NAMEABLE.fullmatch(word)) and word not in _STOP_WORDS and word not in opinion_words()

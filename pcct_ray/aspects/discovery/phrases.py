"""The phrases from which categories take their names: the corpus's own, and a few that suit any domain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.english import grammar, phrases
from pcct_ray.aspects.english.grammar import opinion_words

_TOKEN = re.compile(r"\w+(?:['\u2019-]\w+)*|\S")
_NAMEABLE = re.compile(r"[^\W\d_]{2,20}(?:-[^\W\d_]{2,10})?")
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
            is_whole = 2 * len(rows[phrase]) >= len(rows[first]) if last in grammar.PARTICLES else as_noun[last] > 1
            is_common = len(rows[phrase]) > 2 and share[phrase] >= _LEAST_AS_NOUN
            return is_whole and is_common and phrase not in grammar.VAGUE and not names.spoil(phrase)

        commonest = sorted(filter(is_name, share), key=lambda phrase: (-len(rows[phrase]), phrase))[:_MOST_PHRASES]
        words = list(
            dict.fromkeys([*commonest, *(phrase for phrase in phrases.GENERAL_TOPICS if not names.spoil(phrase))])
        )
        occurs = sparse.lil_array((len(texts), len(words)), dtype=np.float32)
        for column, phrase in enumerate(words):
            occurs[sorted(rows[phrase]), column] = 1
        nounness = [1 if phrase in phrases.GENERAL_TOPICS else min(1, 3 * share[phrase]) for phrase in words]
        return cls(words, occurs.tocsr(), np.array(nounness))

    def merits(self, rows: np.ndarray) -> np.ndarray:
        """Return how well each phrase would do as these texts' name, going by its use alone, as a part of a cosine.

        A good name is a short noun that these texts use and others do not, and that is not rare beside their number.
        """
        inside, everywhere = self.occurs[rows].sum(0), self.occurs.sum(0)
        is_general = np.isin(self.words, phrases.GENERAL_TOPICS)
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
                is_introduced = padded[start - 1] in grammar.BEFORE_A_NOUN and ends_there
                yield " ".join(padded[start:end]), is_introduced or padded[end] in grammar.AFTER_A_NOUN


def _is_phrase(words: list[str]) -> bool:
    ends_well = _is_content(words[-1]) or (len(words) == 2 and words[-1] in grammar.PARTICLES)
    return (
        _is_content(words[0])
        and ends_well
        and all(_is_content(word) or word in grammar.JOINING for word in words[1:-1])
    )


def _is_content(word: str) -> bool:
    return bool(_NAMEABLE.fullmatch(word)) and word not in grammar.stop_words() and word not in opinion_words()

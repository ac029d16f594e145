"""What writers call the product, which is masked so that it makes no theme."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pcct_ray.aspects.english import grammar
from pcct_ray.corpus.text.cleaning import spell_out_emoji

_WORD = re.compile(r"[^\W\d_]{2,30}")
_WORD_INSIDE_A_SENTENCE = re.compile(r"(?<=[a-z,] )[^\W\d_]{2,30}")
_NOT_NOUNS = {"is", "was", "are", "were", "has", "for", "to", "in", "as", "and", "on", "with"}
_MIN_PRODUCT_NAME_USES = 8
_MIN_CAPITALISED = 0.35  # This and the next are shares of a word's uses.
_MIN_AFTER_THIS = 0.25


@dataclass(frozen=True)
class ProductNames:
    """What writers call the thing that they review. It is in every kind of remark, and so it is no reason."""

    proper: set[str]
    """Frequent words that are often written with a capital, such as a brand."""
    common: set[str]
    """Nouns that often follow "this". Writers say "this hotel", but "the pool"."""

    @classmethod
    def from_texts(cls, texts: Sequence[str], subject: str | None = None) -> Self:
        corpus = "\n".join(texts)
        proper = _proper_names(corpus, max(_MIN_PRODUCT_NAME_USES, 0.01 * len(texts)))
        common = _common_names(corpus, max(_MIN_PRODUCT_NAME_USES, 0.002 * len(texts)))
        if subject:
            common.update(_WORD.findall(subject.lower()))
        return cls(proper, common)

    def masked(self, text: str) -> str:
        """Return the text with "it" for each name, so that texts are not grouped by which name they use."""
        return self._pattern.sub("it", text)

    def embedder_inputs(self, texts: Iterable[str]) -> list[str]:
        return [spell_out_emoji(self.masked(text)) for text in texts]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        never = "(?!)"  # This pattern matches nothing.
        proper = "|".join(sorted(self.proper)) or never
        common = "|".join(sorted(self.common)) or never
        named = rf"(?:(?:the|this|my|our|an?) )?(?:{proper})s?(?: (?:{proper})s?)*"
        return re.compile(rf"\b(?:{named}|(?:this|these) (?:{common}))\b", re.IGNORECASE)


def singulars(words: Iterable[str]) -> set[str]:
    return {word.removesuffix("s") for word in words}


def _proper_names(corpus: str, min_uses: float) -> set[str]:
    """Return the frequent words that often have a capital in the middle of a sentence."""
    uses = Counter[str]()
    capitalised = Counter[str]()
    for word in _WORD_INSIDE_A_SENTENCE.findall(corpus):
        uses[word.lower()] += 1
        capitalised[word.lower()] += word.istitle()
    return {word for word, count in uses.items() if count >= min_uses and capitalised[word] >= _MIN_CAPITALISED * count}


def _common_names(corpus: str, min_uses: float) -> set[str]:
    """Return the nouns that often follow "this" or "these"."""
    uses = Counter[str]()
    after_this = Counter[str]()
    for determiner, noun in grammar.DETERMINED.findall(corpus.lower()):
        uses[noun] += 1
        after_this[noun] += determiner in ("this", "these")
    return {noun for noun in uses if after_this[noun] >= max(min_uses, _MIN_AFTER_THIS * uses[noun])} - _NOT_NOUNS

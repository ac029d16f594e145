"""Choosing the best few of many sentences, and preparing them to be shown."""

import math
from typing import Generic, NamedTuple, TypeVar

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.masking import Mask

# A sentence outside these lengths is shown only for want of others: "Good food" tells a reader little.
MIN_GOOD_QUOTE_LENGTH = 35
MAX_GOOD_QUOTE_LENGTH = 220
POOR_QUOTE_PENALTY = 0.3
MAX_NAME_LENGTH = 80
_MAX_QUOTE_LENGTH = 300
_MASK_MARGIN = 200  # Masking reads past the end of a quote, to see the whole of a number that the end cuts.

Origin = TypeVar("Origin")


class Quote(NamedTuple, Generic[Origin]):
    """A text as it may be shown, with its `score` as a quote and the `origin` that it comes from."""

    score: float
    text: str
    origin: Origin


class BestQuotes(Generic[Origin]):
    """The highest-scoring distinct texts offered so far."""

    def __init__(self, size: int, mask: Mask) -> None:
        self.size = size
        self.score_to_beat = -math.inf
        self._mask = mask
        self._by_letters: dict[str, Quote[Origin]] = {}

    @property
    def quotes(self) -> list[Quote[Origin]]:
        """The quotes, the best first."""
        return sorted(self._by_letters.values(), reverse=True)

    def offer(self, score: float, text: str, origin: Origin) -> None:
        """Keep a text if it is among the best. Texts that differ only in case and punctuation count as one."""
        if score > self.score_to_beat:
            text = quotable(text, self._mask)
            letters = "".join(filter(str.isalnum, text.casefold()))
            self._by_letters.setdefault(letters, Quote(score, text, origin))
            if len(self._by_letters) > self.size:
                del self._by_letters[min(self._by_letters, key=self._by_letters.__getitem__)]
            if len(self._by_letters) == self.size:
                self.score_to_beat = min(self._by_letters.values()).score


def quotable(text: str, mask: Mask, max_length: int = _MAX_QUOTE_LENGTH) -> str:
    """Return a writer's text as it may be shown: cleaned, masked and shortened."""
    text = clean_text(text)
    if len(text) > max_length + _MASK_MARGIN:
        text = f"{text[: max_length + _MASK_MARGIN]}…"
    return shortened(mask(text), max_length)


def shortened(text: str, max_length: int = _MAX_QUOTE_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1].rstrip()}…"

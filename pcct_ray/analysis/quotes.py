"""Keeping the few best of many sentences."""

import math

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.masking import Mask

_LONGEST = 300
# Masking reads this far past the end of a quote, so that it sees the whole of a number or an address that the end cuts.
_MARGIN = 200
# A sentence outside these lengths is shown only for want of others: "Good food" tells a reader little.
TELLING = (35, 220)


class BestQuotes:
    """The highest-scoring distinct texts offered so far."""

    def __init__(self, size: int, mask: Mask) -> None:
        self.size = size
        self._mask = mask
        self._kept: dict[str, tuple[float, str]] = {}

    @property
    def bar(self) -> float:
        """The score that a text must beat."""
        return min(self._kept.values())[0] if len(self._kept) == self.size else -math.inf

    @property
    def texts(self) -> list[str]:
        return [text for _, text in sorted(self._kept.values(), reverse=True)]

    def offer(self, score: float, text: str) -> None:
        if score > self.bar:
            text = quotable(text, self._mask)
            self._kept.setdefault("".join(filter(str.isalnum, text.casefold())), (score, text))
            if len(self._kept) > self.size:
                del self._kept[min(self._kept, key=self._kept.__getitem__)]


def quotable(text: str, mask: Mask, most: int = _LONGEST) -> str:
    """Return a writer's text as it may be shown: readable, masked and at most so long."""
    text = clean_text(text)
    if len(text) > most + _MARGIN:
        text = f"{text[: most + _MARGIN]}…"
    return shortened(mask(text), most)


def shortened(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"

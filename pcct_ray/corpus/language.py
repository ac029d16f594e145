"""Noticing text that is not English, which the default models cannot read."""

from collections import Counter
from collections.abc import Mapping, Sequence

_MOST_TEXTS = 100
# Shorter texts are often taken for another language.
_FEWEST_BYTES = 20
_ENGLISH_ONLY = frozenset(["the", "and", "with", "this", "that", "they", "you", "very", "were", "it"])
_REMEDY = (
    "Fit with --encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, "
    "and set a multilingual teacher as docs/input.md describes."
)


def count_languages(texts: Sequence[str | None]) -> dict[str, int]:
    """How many of an even sample of the texts are `english`, and how many `foreign`."""
    import py3langid

    return Counter("english" if py3langid.classify(text)[0] == "en" else "foreign" for text in _sample(texts))


def is_plainly_english(texts: Sequence[str | None]) -> bool:
    """Whether most texts have words that only English has, which spares the second that the detector takes to load."""
    sample = _sample(texts)
    return 2 * sum(not _ENGLISH_ONLY.isdisjoint(text.lower().split()) for text in sample) >= len(sample)


def language_warning(counts: Mapping[str, int], remedy: str = _REMEDY) -> str | None:
    if counts.get("foreign", 0) <= max(counts.get("english", 0), 2):
        return None
    return f"Most of the text does not seem to be English, and the default models read only English. {remedy}"


def _sample(texts: Sequence[str | None]) -> list[str]:
    long_enough = [text[:500] for text in texts if text and len(text.encode()) >= _FEWEST_BYTES]
    return long_enough[:: len(long_enough) // _MOST_TEXTS + 1]

"""Which language texts are in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import regex

ENGLISH, SEVERAL = "en", "multi"
_MOST_TEXTS = 300
_FEWEST_BYTES, _SURE = 20, 0.8
"""A shorter text, or a less sure guess, often takes English for another language."""
_ENGLISH_ONLY = frozenset(["the", "and", "with", "this", "that", "they", "you", "very", "were", "it"])
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")
_SAME_WRITING = {"wuu": "zh", "yue": "zh"}
_FOREIGN_SHARE, _ONE_LANGUAGE = 0.15, 0.85


def language_of(text: str) -> str | None:
    """Return the text's language as an ISO 639 code, or None if that cannot be told."""
    text = text[:500]
    if text.isascii() and not _ENGLISH_ONLY.isdisjoint(text.lower().split()):
        return ENGLISH  # This spares most English corpora the second that the detector takes to load.
    if len(text.encode(errors="replace")) < _FEWEST_BYTES:
        return None
    code, probability = _detector().classify(text)
    return _SAME_WRITING.get(code, code) if probability >= _SURE or not is_latin(text) else None


def is_latin(text: str) -> bool:
    """Return whether at least two thirds of the text's letters are of the Latin alphabet."""
    return text.isascii() or 3 * len(_LATIN.findall(text)) >= 2 * len(_LETTER.findall(text))


def count_languages(texts: Sequence[str | None]) -> Counter[str]:
    """Return how many of an even sample of the texts are in each language. Those that are unclear count as English."""
    filled = [text for text in texts if text and len(text.encode(errors="replace")) >= _FEWEST_BYTES]
    return Counter(language_of(text) or ENGLISH for text in filled[:: len(filled) // _MOST_TEXTS + 1])


def main_language(counts: Mapping[str, int]) -> str:
    """Return ENGLISH unless a fair share is in other languages. Then return the main one, or SEVERAL."""
    foreign = Counter({code: count for code, count in counts.items() if code != ENGLISH})
    total = sum(counts.values())
    if foreign.total() < max(3, _FOREIGN_SHARE * total):
        return ENGLISH
    [(code, count)] = foreign.most_common(1)
    return code if count >= _ONE_LANGUAGE * total else SEVERAL


def is_plainly_english(texts: Sequence[str]) -> bool:
    """Return whether half of the texts have words that only English has. This needs no detector."""
    return 2 * sum(not _ENGLISH_ONLY.isdisjoint(text.lower().split()) for text in texts) >= len(texts)


def language_warning(counts: Mapping[str, int], remedy: str) -> str | None:
    """Return a warning that ends in the `remedy`, if `counts` has many `foreign` texts beside the `english`."""
    if main_language({ENGLISH: counts.get("english", 0), SEVERAL: counts.get("foreign", 0)}) == ENGLISH:
        return None
    return f"Much of the text does not seem to be English, and the models read only English. {remedy}"


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

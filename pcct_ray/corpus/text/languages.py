"""Detecting the language of a text or a corpus."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import regex

ENGLISH = "en"
SEVERAL_LANGUAGES = "multi"

_MAX_SAMPLED_TEXTS = 300
_MAX_CHARACTERS_READ = 500
# Below these limits, the detector often mistakes English for another language.
_MIN_BYTES = 20
_MIN_PROBABILITY = 0.8
_MIN_FOREIGN_TEXTS = 3
_MIN_FOREIGN_SHARE = 0.15
_MIN_MAIN_LANGUAGE_SHARE = 0.85
_ONLY_ENGLISH_WORDS = frozenset(["the", "and", "with", "this", "that", "they", "you", "very", "were", "it"])
_WRITTEN_AS = {"wuu": "zh", "yue": "zh"}
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_LETTER = regex.compile(r"\p{L}")


def count_languages(texts: Sequence[str | None]) -> Counter[str]:
    """Return how many of an even sample of the texts are in each language. Those that are unclear count as English."""
    long_texts = [text for text in texts if text and _is_long_enough(text)]
    step = len(long_texts) // _MAX_SAMPLED_TEXTS + 1
    return Counter(language_of(text) or ENGLISH for text in long_texts[::step])


def main_language(counts: Mapping[str, int]) -> str:
    """Return ENGLISH if few texts are foreign, else the language that nearly all are in, else SEVERAL_LANGUAGES."""
    total = sum(counts.values())
    foreign = Counter(counts)
    del foreign[ENGLISH]
    if foreign.total() < max(_MIN_FOREIGN_TEXTS, _MIN_FOREIGN_SHARE * total):
        return ENGLISH
    [(language, count)] = foreign.most_common(1)
    return language if count >= _MIN_MAIN_LANGUAGE_SHARE * total else SEVERAL_LANGUAGES


def language_warning(counts: Mapping[str, int], remedy: str) -> str | None:
    """Return a warning that ends in the `remedy`, if `counts` has many `foreign` texts beside the `english` ones."""
    by_language = {ENGLISH: counts.get("english", 0), SEVERAL_LANGUAGES: counts.get("foreign", 0)}
    if main_language(by_language) == ENGLISH:
        return None
    return f"Much of the text does not seem to be English, and the models read only English. {remedy}"


def language_of(text: str) -> str | None:
    """Return the text's language as an ISO 639 code, or None if that cannot be told."""
    text = text[:_MAX_CHARACTERS_READ]
    if text.isascii() and not _ONLY_ENGLISH_WORDS.isdisjoint(text.lower().split()):
        return ENGLISH  # This shortcut avoids loading the detector, which is slow.
    if not _is_long_enough(text):
        return None
    language, probability = _detector().classify(text)
    if probability < _MIN_PROBABILITY and is_latin(text):
        return None
    return _WRITTEN_AS.get(language, language)


def is_latin(text: str) -> bool:
    """Return whether at least two thirds of the text's letters are of the Latin alphabet."""
    return text.isascii() or 3 * len(_LATIN_LETTER.findall(text)) >= 2 * len(_LETTER.findall(text))


def _is_long_enough(text: str) -> bool:
    return len(text.encode(errors="replace")) >= _MIN_BYTES


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

"""The models that stand in for the default ones where a corpus is not in English."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcct_ray.aspects.settings import MULTILINGUAL_NLI, Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.languages import ENGLISH, is_latin, language_of

STUDENT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDERS = (STUDENT, "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
_READ_BY_FLAN_T5 = (ENGLISH, "de", "fr", "es", "it", "pt", "nl", "ro", "ca", "gl", None)
_LEAST_LEGIBLE = 0.25


def in_language(settings: Settings, language: str) -> Settings:
    """Return the settings for a corpus in this language. A model that the user named stays.

    Settings that name any of the teacher's small models keep every model, and so download nothing new.
    """
    settings = replace(settings, language=language)
    if language == ENGLISH or settings.preset == "paper" or settings.changed(Settings.ENSEMBLE_MODELS):
        return settings
    encoder = STUDENT if settings.encoder == Settings.encoder else settings.encoder
    return replace(settings, encoder=encoder, embedders=EMBEDDERS, nli_model=MULTILINGUAL_NLI)


def reads_other_languages(settings: Settings) -> bool:
    """An encoder that the user chose for a corpus in another language is taken to read it."""
    english_only = (Settings.encoder, Settings.PAPER["encoder"])
    return settings.language not in (None, ENGLISH) and settings.encoder not in english_only


def can_spell(name: str, settings: Settings) -> bool:
    """Return whether the local teacher's tokenizer has this name's letters."""
    return not _has_limits(settings) or is_latin(name)


def _has_limits(settings: Settings) -> bool:
    """Only Flan-T5 is known to have any."""
    return settings.language not in (None, ENGLISH) and "flan-t5" in settings.teacher.lower()


def legible_to_teacher(texts: Sequence[str], categories: Sequence[Category], settings: Settings) -> np.ndarray:
    """Mark the texts that the local teacher can be asked about."""
    if not _has_limits(settings):
        return np.ones(len(texts), bool)
    if not all(is_latin(category.name) for category in categories):
        return np.zeros(len(texts), bool)
    return np.array([is_latin(text) and language_of(text) in _READ_BY_FLAN_T5 for text in texts])


def illegible_warning(texts: Sequence[str], categories: Sequence[Category], settings: Settings) -> str | None:
    """Say so if the local teacher can be asked about few of these texts."""
    if legible_to_teacher(texts, categories, settings).mean() >= _LEAST_LEGIBLE:
        return None
    return (
        f"{settings.teacher} cannot read these texts or names, so the small multilingual models teach alone. "
        "A model that can, given with --teacher or --teacher-url, would teach better."
    )

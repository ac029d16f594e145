"""The models that stand in for the default ones where a corpus is not in English."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcct_ray.aspects.settings import MULTILINGUAL_NLI, Settings
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.language import ENGLISH, is_latin, language_of

STUDENT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDERS = (STUDENT, "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
_READ_BY_FLAN_T5 = (ENGLISH, "de", "fr", "es", "it", "pt", "nl", "ro", "ca", "gl", None)

# The teachers' weights were fitted for the English models. These were chosen on German and Chinese development files.
_SIMILARITY_SCALE, _ENTAILMENT_SCALE, _ENTAILMENT_SHIFT = 0.75, 0.55, -3.0
TEACHER_SAY = 3.0
"""How many times as much the instruction-tuned model's word counts, beside small models that know fewer words."""


def in_language(settings: Settings, language: str) -> Settings:
    """Return the settings for a corpus in this language. A model that the user named stays.

    Settings that name any of the teacher's small models keep every model, and so download nothing new.
    """
    settings = replace(settings, language=language)
    names_models = any(getattr(settings, name) != getattr(Settings, name) for name in Settings.ENSEMBLE_MODELS)
    if language == ENGLISH or settings.preset == "paper" or names_models:
        return settings
    encoder = STUDENT if settings.encoder == Settings.encoder else settings.encoder
    return replace(settings, encoder=encoder, embedders=EMBEDDERS, nli_model=MULTILINGUAL_NLI)


def on_usual_scale(signals: Signals) -> Signals:
    """The multilingual models' cosines and log-odds spread wider than the English ones', and would label too much."""
    return replace(
        signals,
        similarity=_SIMILARITY_SCALE * signals.similarity,
        clause=_SIMILARITY_SCALE * signals.clause,
        entailment=_ENTAILMENT_SCALE * signals.entailment + _ENTAILMENT_SHIFT,
    )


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


def legible_to_teacher(texts: np.ndarray, categories: Sequence[Category], settings: Settings) -> np.ndarray:
    """Mark the texts that the local teacher can be asked about."""
    if not _has_limits(settings):
        return np.ones(len(texts), bool)
    if not all(is_latin(category.name) for category in categories):
        return np.zeros(len(texts), bool)
    return np.array([is_latin(text) and language_of(text) in _READ_BY_FLAN_T5 for text in texts])

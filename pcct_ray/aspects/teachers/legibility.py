"""Which texts the local teacher can read, where a corpus is not in English."""

from collections.abc import Sequence

import numpy as np

from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.languages import ENGLISH, is_latin, language_of

_READ_BY_FLAN_T5 = (ENGLISH, "de", "fr", "es", "it", "pt", "nl", "ro", "ca", "gl", None)
_LEAST_LEGIBLE = 0.25


def can_spell(name: str, settings: Settings) -> bool:
    """Return whether the local teacher's tokenizer has this name's letters."""
    return not _has_limits(settings) or is_latin(name)


def _has_limits(settings: Settings) -> bool:
    """Only Flan-T5 is known to have any."""
    return not settings.is_english and "flan-t5" in settings.teacher.lower()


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

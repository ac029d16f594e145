"""The models that choose one category for a text. Each gives logits by text and category."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import log_softmax

from pcct_ray.aspects.english import questions
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.languages import ENGLISH, is_latin, language_of
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.instruction import InstructionModel

Chooser = Callable[[list[str], np.ndarray], np.ndarray]
"""Takes texts, and their similarity to each category."""

_LOGITS_PER_COSINE = 10
_MAX_OPTIONS = 10
_NOT_OFFERED_LOGIT = -12.0
_FLAN_T5_LANGUAGES = (ENGLISH, "de", "fr", "es", "it", "pt", "nl", "ro", "ca", "gl", None)
_MIN_READABLE_SHARE = 0.25


def embeddings_choice(_texts: list[str], similarity: np.ndarray) -> np.ndarray:
    """Choose the nearest name. This stands in where no other model can read the text."""
    return _LOGITS_PER_COSINE * similarity


class InstructedChooser:
    """An instruction-tuned model answers a multiple-choice question, whose options are the nearest names."""

    def __init__(self, categories: list[Category], subject: str, settings: Settings) -> None:
        self.categories = categories
        self.subject = subject if teacher_can_spell(subject, settings) else ""
        self.settings = settings
        load = partial(InstructionModel, settings.teacher)
        self.model = CachedModel(load, settings.teacher, "answers", settings.cache)

    def __call__(self, texts: list[str], similarity: np.ndarray) -> np.ndarray:
        logits = embeddings_choice(texts, similarity)
        rows = np.flatnonzero(teacher_can_read(texts, self.categories, self.settings))
        shortlists = np.sort(np.argsort(-similarity[rows], axis=1, kind="stable")[:, :_MAX_OPTIONS])
        asked = []
        for row, shortlist in zip(rows, shortlists, strict=True):
            options = [self.categories[column] for column in shortlist]
            asked.append(questions.choice(texts[row], options, self.subject))
        for row, shortlist, answer in zip(rows, shortlists, self.model(asked), strict=True):
            logits[row] = _NOT_OFFERED_LOGIT
            logits[row, shortlist] = log_softmax(answer).clip(_NOT_OFFERED_LOGIT)
        return logits


class PromptChooser:
    """PCCT's prompts add a vote to the embeddings' choice, where they give a pseudo-label.

    Args:
        seeds: For each category, the texts from which its vocabulary is built.
        settings: Name the masked language model, the template, N, M, K and the margin.
    """

    def __init__(self, seeds: Sequence[Sequence[str]], settings: Settings) -> None:
        self.settings = settings
        filler = MaskFiller(settings.prompt_model)
        self.predict = partial(filler.after_prompt, template=settings.template, top_k=settings.top_k)
        counts = [vocabulary.count_words(self.predict(texts).tolist()) for texts in seeds]
        self.vocabularies = vocabulary.vocabularies(counts, settings)

    def __call__(self, texts: list[str], similarity: np.ndarray) -> np.ndarray:
        overlaps = vocabulary.overlaps(self.predict(texts).tolist(), self.vocabularies, self.settings)
        return np.asarray(embeddings_choice(texts, similarity) + vocabulary.pseudo_labels(overlaps, self.settings))


def teacher_can_read(texts: Sequence[str], categories: Sequence[Category], settings: Settings) -> np.ndarray:
    """Mark the texts that the instruction-tuned model can be asked about."""
    if not _has_limited_languages(settings):
        return np.ones(len(texts), bool)
    if not all(is_latin(category.name) for category in categories):
        return np.zeros(len(texts), bool)
    return np.array([is_latin(text) and language_of(text) in _FLAN_T5_LANGUAGES for text in texts])


def teacher_can_spell(word: str, settings: Settings) -> bool:
    """Return whether the instruction-tuned model's tokenizer has this word's letters."""
    return not _has_limited_languages(settings) or is_latin(word)


def unreadable_warning(texts: Sequence[str], categories: Sequence[Category], settings: Settings) -> str | None:
    """Say so if the instruction-tuned model can be asked about few of these texts."""
    if teacher_can_read(texts, categories, settings).mean() >= _MIN_READABLE_SHARE:
        return None
    return (
        f"{settings.teacher} cannot read these texts or names, so the small multilingual models teach alone. "
        "A model that can, given with --teacher or --teacher-url, would teach better."
    )


def _has_limited_languages(settings: Settings) -> bool:
    """Return whether the corpus may hold texts that the teacher cannot read. Only Flan-T5's limits are known."""
    return not settings.is_english and "flan-t5" in settings.teacher.lower()

"""The models that choose one category for a text. Each gives logits by text and category."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import log_softmax

from pcct_ray.aspects.english import questions
from pcct_ray.aspects.pcct import instances, vocabulary
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.legibility import can_spell, legible_to_teacher
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.instruction import InstructionModel

Chooser = Callable[[list[str], np.ndarray], np.ndarray]
"""Takes texts, and their similarity to each category."""

_SHARPNESS = 10
_MOST_OPTIONS = 10
_NOT_OFFERED = -12.0


def embeddings_choice(_texts: list[str], similarity: np.ndarray) -> np.ndarray:
    """Choose the nearest name. This stands in where no other model can read the text."""
    return _SHARPNESS * similarity


class InstructedChooser:
    """An instruction-tuned model answers a multiple-choice question, whose options are the nearest names."""

    def __init__(self, categories: list[Category], subject: str, settings: Settings) -> None:
        self.categories = categories
        self.subject = subject if can_spell(subject, settings) else ""
        self.settings = settings
        self.model = CachedModel(
            partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache
        )

    def __call__(self, texts: list[str], similarity: np.ndarray) -> np.ndarray:
        logits = embeddings_choice(texts, similarity)
        rows = np.flatnonzero(legible_to_teacher(texts, self.categories, self.settings))
        shortlists = np.sort(np.argsort(-similarity[rows], axis=1, kind="stable")[:, :_MOST_OPTIONS])
        asked = []
        for row, shortlist in zip(rows, shortlists, strict=True):
            asked.append(questions.choice(texts[row], [self.categories[column] for column in shortlist], self.subject))
        for row, shortlist, answer in zip(rows, shortlists, self.model(asked), strict=True):
            logits[row] = _NOT_OFFERED
            logits[row, shortlist] = log_softmax(answer).clip(_NOT_OFFERED)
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
        self.vocabularies = [vocabulary.top_words(count, settings.vocabulary_size) for count in counts]

    def __call__(self, texts: list[str], similarity: np.ndarray) -> np.ndarray:
        overlaps = instances.overlaps(self.predict(texts).tolist(), self.vocabularies, self.settings)
        return np.asarray(embeddings_choice(texts, similarity) + instances.pseudo_labels(overlaps, self.settings))

"""What `pcct tune aspects` searches, and how it judges a trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.settings import MASK, THRESHOLD, Settings
from pcct_ray.corpus.labels.categories import Category

_FALLBACK_SEEDS = 5

GRID: dict[str, list[Any]] = {
    "template": [Settings.template, f"This is about the {MASK}.", f"So much for the {MASK}."],
    "vocabulary_size": [50, 100, 300],
    "top_k": [20, 50, 150],
    "match": [30.0, 45.0, 60.0],
}


def search_space(settings: Settings) -> dict[str, list[Any]]:
    """Return the grid with the user's own settings first, so that a trial must beat them to replace them."""
    space = {}
    for name, values in GRID.items():
        space[name] = list(dict.fromkeys([getattr(settings, name), *values]))
    return space


def seed_rows(texts: np.ndarray, categories: Sequence[Category], scores: np.ndarray) -> list[np.ndarray]:
    """Return, for each category, the rows of the texts that name it. Where none does, its highest `scores` stand in."""
    seeds = []
    for category, score in zip(categories, scores.T, strict=True):
        rows = np.flatnonzero([bool(category.pattern.search(text)) for text in texts])
        if not len(rows):
            rows = np.argsort(-score, kind="stable")[:_FALLBACK_SEEDS]
        seeds.append(rows)
    return seeds


@dataclass(frozen=True)
class TrialScorer:
    """Scores the pseudo-labels of a trial, from one shared scoring pass."""

    texts: np.ndarray
    """The gold texts, if there are any, and then the sample, whose even and odd rows are its two halves."""
    words: np.ndarray
    """By text and template: the masked language model's top words."""
    applies: np.ndarray
    """By text of the sample and category: the probability from the embedders and the NLI model."""
    gold: np.ndarray
    categories: list[Category]
    templates: list[str]
    settings: Settings
    """Those of the fit that the search is for."""

    @cached_property
    def _seeds(self) -> list[np.ndarray]:
        """Return, for each category, the rows of the sample's first half from which its vocabulary is built."""
        half = np.arange(len(self.gold), len(self.texts), 2)
        return [half[rows] for rows in seed_rows(self.texts[half], self.categories, self.applies[::2])]

    @cached_property
    def _reference(self) -> np.ndarray:
        """Mark the best category of each text in the sample's second half, if that category applies."""
        applies = self.applies[1::2]
        return (applies == applies.max(1, keepdims=True)) & (applies >= THRESHOLD)

    def test_texts(self) -> list[str]:
        """Return the texts that judge a trained model: the gold, or else the second half of the sample."""
        if len(self.gold):
            return self.texts[: len(self.gold)].tolist()
        return self.texts[1::2].tolist()

    def macro_f1(self, predicted: list[str]) -> float:
        """Score a trained model by the category that it gives each of `test_texts`, in percent."""
        names = [category.name for category in self.categories]
        truth = self.gold if len(self.gold) else self._reference
        return mean_f_beta(np.array(predicted, str)[:, None] == names, truth, beta=1)

    def __call__(self, trial: dict[str, Any]) -> dict[str, float]:
        """Score vocabularies from the sample's first half by their `agreement` on the second, and on any `gold`."""
        settings = replace(self.settings, **trial)
        words = self.words[:, self.templates.index(settings.template), : settings.top_k]
        vocabularies = vocabulary.vocabularies([vocabulary.count_words(words[rows]) for rows in self._seeds], settings)
        overlaps = vocabulary.overlaps(words.tolist(), vocabularies, settings)
        labels = vocabulary.instance_constraint(overlaps, self.texts.tolist(), self.categories, settings)
        scores = {"agreement": mean_f_beta(labels[len(self.gold) + 1 :: 2], self._reference)}
        if len(self.gold):
            scores["gold"] = mean_f_beta(labels[: len(self.gold)], self.gold)
        return scores


def mean_f_beta(labels: np.ndarray, truth: np.ndarray, beta: float = 0.5) -> float:
    """Return the categories' mean F-beta in percent, on the texts that have a category.

    Both arrays mark pairs of a text and a category. By default precision counts for more, as it does in a constraint.
    """
    if not truth.any():
        return 0.0
    predicted = labels[truth.any(1)].sum(0)
    correct = (labels & truth).sum(0)
    f_beta = (1 + beta**2) * correct / (predicted + beta**2 * truth.sum(0)).clip(1e-9)
    return float(100 * f_beta[truth.any(0)].mean())

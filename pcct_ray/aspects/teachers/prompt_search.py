"""What `pcct tune aspects` searches, and how it judges a trial."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcct_ray.aspects.pcct import instances
from pcct_ray.aspects.settings import MASK, Settings
from pcct_ray.aspects.teachers.label_model import score_without_prompts, vocabularies
from pcct_ray.aspects.teachers.signals import Signals

GRID: dict[str, list[Any]] = {
    "template": [Settings.template, f"This is about the {MASK}.", f"So much for the {MASK}."],
    "vocabulary_size": [50, 100, 300],
    "top_k": [20, 50, 150],
    "match": [30.0, 45.0, 60.0],
}


def search_space(settings: Settings) -> dict[str, list[Any]]:
    """The grid with the user's own settings first, so that a trial must beat them to replace them."""
    return {name: list(dict.fromkeys([getattr(settings, name), *values])) for name, values in GRID.items()}


@dataclass(frozen=True)
class TrialScorer:
    """Scores the pseudo-labels of a trial, from one shared scoring pass."""

    signals: Signals
    """The gold texts first, if there are any, then the sample."""
    gold: np.ndarray
    templates: list[str]
    settings: Settings
    """Those of the fit that the search is for."""

    @cached_property
    def _score(self) -> np.ndarray:
        return score_without_prompts(self.signals)

    @property
    def _halves(self) -> tuple[np.ndarray, np.ndarray]:
        sample = np.arange(len(self.gold), len(self.signals))
        return sample[::2], sample[1::2]

    @property
    def _reference(self) -> np.ndarray:
        return np.asarray((self._score == self._score.max(1, keepdims=True)) & (self.signals.entailment > 0))

    def test_set(self) -> tuple[list[str], np.ndarray]:
        """Return the texts that judge a trained model, and their categories: the gold, or else the other signals'."""
        if len(self.gold):
            return self.signals.text[: len(self.gold)].tolist(), self.gold
        _, held_out = self._halves
        return self.signals.text[held_out].tolist(), self._reference[held_out]

    def __call__(self, trial: dict[str, Any]) -> dict[str, float]:
        """`agreement` needs no labels: vocabularies from half the sample must match the other signals on the rest."""
        predicted = self.signals.predicted[:, self.templates.index(trial["template"]), : trial["top_k"]]
        score = self._score
        seen, held_out = self._halves
        words = vocabularies(predicted[seen], self.signals.named[seen], score[seen], trial["vocabulary_size"])
        settings = replace(self.settings, **trial)
        labels = instances.pseudo_labels(instances.overlaps(predicted.tolist(), words, settings), settings)
        found = {"agreement": reliability(labels[held_out], self._reference[held_out])}
        return found | ({"gold": reliability(labels[: len(self.gold)], self.gold)} if len(self.gold) else {})


def reliability(labels: np.ndarray, truth: np.ndarray, beta: float = 0.5) -> float:
    """Mean F-beta in percent, on texts that have a category. Constraints need precision more than recall.

    Both arrays mark pairs of a text and a category.
    """
    given, truth = labels[truth.any(1)], truth[truth.any(1)]
    f = (1 + beta**2) * (given & truth).sum(0) / (given.sum(0) + beta**2 * truth.sum(0)).clip(1e-9)
    return float(100 * f[truth.any(0)].mean()) if truth.any() else 0.0

"""What `pcct tune aspects` searches, and how it judges a trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.pcct import instances, vocabulary
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.settings import MASK, THRESHOLD, Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import spell_out_emoji

_STAND_INS = 5

GRID: dict[str, list[Any]] = {
    "template": [Settings.template, f"This is about the {MASK}.", f"So much for the {MASK}."],
    "vocabulary_size": [50, 100, 300],
    "top_k": [20, 50, 150],
    "match": [30.0, 45.0, 60.0],
}


def search_space(settings: Settings) -> dict[str, list[Any]]:
    """The grid with the user's own settings first, so that a trial must beat them to replace them."""
    return {name: list(dict.fromkeys([getattr(settings, name), *values])) for name, values in GRID.items()}


def seed_rows(texts: np.ndarray, categories: Sequence[Category], scores: np.ndarray) -> list[np.ndarray]:
    """Return, for each category, the rows of the texts that name it. Where none does, its highest `scores` stand in."""
    seeds = []
    for category, score in zip(categories, scores.T, strict=True):
        named = np.flatnonzero([bool(category.pattern.search(text)) for text in texts])
        seeds.append(named if len(named) else np.argsort(-score, kind="stable")[:_STAND_INS])
    return seeds


class TemplateReader:
    """The stage that gives the column `words`: by template, the masked language model's top words for each text."""

    def __init__(self, name: str, templates: Sequence[str], top_k: int) -> None:
        self.filler = MaskFiller(name)
        self.templates = templates
        self.top_k = top_k

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = list(map(spell_out_emoji, table["text"].to_pylist()))
        words = [self.filler.after_prompt(texts, template, self.top_k) for template in self.templates]
        return pa.table({"words": np.stack(words, axis=1).tolist()})


@dataclass(frozen=True)
class TrialScorer:
    """Scores the pseudo-labels of a trial, from one shared scoring pass."""

    texts: np.ndarray
    """The gold texts first, if there are any, then the sample."""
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
        """By category: the rows, in the first half of the sample, from which its vocabulary is built."""
        half = np.arange(len(self.gold), len(self.texts), 2)
        return [half[rows] for rows in seed_rows(self.texts[half], self.categories, self.applies[::2])]

    @cached_property
    def _reference(self) -> np.ndarray:
        """The second half of the sample's best categories, where they apply."""
        applies = self.applies[1::2]
        return np.asarray((applies == applies.max(1, keepdims=True)) & (applies >= THRESHOLD))

    def test_texts(self) -> list[str]:
        """Return the texts that judge a trained model: the gold, or else the second half of the sample."""
        if len(self.gold):
            return self.texts[: len(self.gold)].tolist()
        return self.texts[1::2].tolist()

    def macro_f1(self, predicted: list[str]) -> float:
        """Score a trained model by the category that it gives each of `test_texts`, in percent."""
        names = [category.name for category in self.categories]
        truth = self.gold if len(self.gold) else self._reference
        return reliability(np.array(predicted, str)[:, None] == names, truth, beta=1)

    def __call__(self, trial: dict[str, Any]) -> dict[str, float]:
        """`agreement` needs no labels: vocabularies from half the sample must match the other models on the rest."""
        settings = replace(self.settings, **trial)
        words = self.words[:, self.templates.index(settings.template), : settings.top_k]
        vocabularies = []
        for rows in self._seeds:
            counts = vocabulary.count_words(words[rows])
            vocabularies.append(vocabulary.top_words(counts, settings.vocabulary_size))
        labels = instances.pseudo_labels(instances.overlaps(words.tolist(), vocabularies, settings), settings)
        scores = {"agreement": reliability(labels[len(self.gold) + 1 :: 2], self._reference)}
        if len(self.gold):
            scores["gold"] = reliability(labels[: len(self.gold)], self.gold)
        return scores


def reliability(labels: np.ndarray, truth: np.ndarray, beta: float = 0.5) -> float:
    """Mean F-beta in percent, on texts that have a category. Constraints need precision more than recall.

    Both arrays mark pairs of a text and a category.
    """
    given, truth = labels[truth.any(1)], truth[truth.any(1)]
    f = (1 + beta**2) * (given & truth).sum(0) / (given.sum(0) + beta**2 * truth.sum(0)).clip(1e-9)
    return float(100 * f[truth.any(0)].mean()) if truth.any() else 0.0

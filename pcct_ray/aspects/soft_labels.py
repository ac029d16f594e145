"""The targets that the student learns from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcct_ray.aspects.arrays import ArrayTable
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled


@dataclass(frozen=True)
class SoftLabels(ArrayTable):
    """Targets by text and category."""

    texts: np.ndarray
    applies: np.ndarray
    """NaN where only the sentiments are to be learned."""
    best: np.ndarray
    sentiment: np.ndarray
    """Probabilities of SENTIMENTS along a third axis, or zeros where the sentiment is unknown."""
    overall: np.ndarray
    """Probabilities of SENTIMENTS for the whole text, or zeros."""

    @classmethod
    def certain(cls, texts: Sequence[str], labels: Sequence[dict[int, int | None]], categories: int) -> SoftLabels:
        """From each text's categories, with the sentiment of each where that is known."""
        applies = np.zeros((len(texts), categories), np.float32)
        sentiment = np.zeros((*applies.shape, 3), np.float32)
        for row, found in enumerate(labels):
            for column, feeling in found.items():
                applies[row, column] = 1
                if feeling is not None:
                    sentiment[row, column, feeling] = 1
        best = applies / applies.sum(1, keepdims=True).clip(1)
        return cls(np.array(texts, dtype=object), applies, best, sentiment, mean_sentiment(applies, sentiment))

    @classmethod
    def of_sentiments(cls, texts: Sequence[str], sentiments: Sequence[int], categories: int) -> SoftLabels:
        """From each text's sentiment, whatever its categories may be."""
        overall = np.eye(3, dtype=np.float32)[list(sentiments)]
        unknown = np.full((len(texts), categories), np.nan, np.float32)
        by_category = overall[:, None].repeat(categories, axis=1)
        return cls(np.array(texts, dtype=object), unknown, np.zeros_like(unknown), by_category, overall)

    def sentiments_only(self) -> SoftLabels:
        return replace(self, applies=np.full_like(self.applies, np.nan), best=np.zeros_like(self.best))


def mean_sentiment(applies: np.ndarray, sentiment: np.ndarray) -> np.ndarray:
    """Return each text's sentiment as the mean of its categories', or zeros where none of them has one."""
    total = (applies[..., None] * sentiment).sum(1)
    return total / total.sum(1, keepdims=True).clip(1e-9)


def from_examples(examples: Sequence[Labelled], categories: Sequence[Category]) -> SoftLabels:
    column = {category.name: index for index, category in enumerate(categories)}
    labels: list[dict[int, int | None]] = []
    for example in examples:
        given = dict(zip(example.categories, example.sentiments, strict=False))
        row: dict[int, int | None] = {}
        for name in example.categories:
            row[column[name]] = SENTIMENTS.index(given[name]) if given.get(name) in SENTIMENTS else None
        labels.append(row)
    return SoftLabels.certain([example.text for example in examples], labels, len(categories))

"""What a teacher made of a small sample, by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np

from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.corpus.labels.labelled import SENTIMENTS

_EXAMPLE_COUNT = 3
_MIN_EXAMPLE_LENGTH = 35
_MIN_CONFUSED_SHARE = 0.5
_MIN_CONFUSED_TEXTS = 3
_MAX_CONFUSIONS = 5


@dataclass(frozen=True)
class CategoryPreview:
    name: str
    count: int
    sentiments: dict[str, int]
    examples: list[str]
    """From the surest to the least sure, which shows where the name's reach ends."""


@dataclass(frozen=True)
class Confusion:
    names: tuple[str, str]
    count: int
    example: str


@dataclass(frozen=True)
class Preview:
    texts: int
    subject: str
    categories: list[CategoryPreview]
    """In the user's order."""
    none: CategoryPreview
    confusions: list[Confusion]
    complaints: Sequence[str]


def preview_of(labels: SoftLabels, categories: Sequence[Category], subject: str, complaints: np.ndarray) -> Preview:
    """Sum up a teacher's answers. `complaints` marks the names that were read as such, in learning order."""
    names = [category.name for category in in_learning_order(categories)]
    applies = labels.applies >= THRESHOLD
    previews = []
    for category in categories:
        column = names.index(category.name)
        members = labels[applies[:, column]]
        scores = members.applies[:, column]
        previews.append(_category_preview(category.name, members.texts, scores, members.sentiment[:, column]))
    others = labels[np.flatnonzero(~applies.any(1))]
    none = _category_preview("(none)", others.texts, -others.applies.max(1), others.overall)
    confusions = _confusions(names, labels.texts, applies)
    return Preview(len(labels), subject, previews, none, confusions, list(compress(names, complaints)))


def _category_preview(name: str, texts: np.ndarray, confidence: np.ndarray, sentiment: np.ndarray) -> CategoryPreview:
    ranked = texts[np.argsort(-confidence, kind="stable")]
    is_long_enough = np.array([len(text) >= _MIN_EXAMPLE_LENGTH for text in ranked], bool)
    if is_long_enough.sum() >= _EXAMPLE_COUNT:
        ranked = ranked[is_long_enough]
    places = np.linspace(0, len(ranked) - 1, min(_EXAMPLE_COUNT, len(ranked))).round().astype(int)
    counts = np.bincount(sentiment.argmax(1), minlength=len(SENTIMENTS)).tolist()
    return CategoryPreview(name, len(texts), dict(zip(SENTIMENTS, counts, strict=True)), ranked[places].tolist())


def _confusions(names: list[str], texts: np.ndarray, applies: np.ndarray) -> list[Confusion]:
    """Return the pairs of names in which most of the rarer one's texts have the other too."""
    counts = applies.sum(0)
    confusions = []
    for first, second in combinations(np.flatnonzero(counts >= _MIN_CONFUSED_TEXTS), 2):
        shared = texts[applies[:, first] & applies[:, second]]
        rarer_count = min(counts[first], counts[second])
        if len(shared) >= _MIN_CONFUSED_TEXTS and len(shared) > _MIN_CONFUSED_SHARE * rarer_count:
            confusions.append(Confusion((names[first], names[second]), len(shared), min(shared, key=len)))
    return sorted(confusions, key=lambda confusion: -confusion.count)[:_MAX_CONFUSIONS]

"""What a teacher made of a small sample, by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pcct_ray.analysis.quotes import TELLING
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.corpus.labels.labelled import SENTIMENTS

_EXAMPLES = 3
_CONFUSED, _FEWEST_SHARED, _MOST_CONFUSIONS = 0.5, 3, 5


@dataclass(frozen=True)
class Reading:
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
    readings: list[Reading]
    """In the user's order."""
    none: Reading
    confusions: list[Confusion]
    complaints: Sequence[str]


def preview_of(labels: SoftLabels, categories: Sequence[Category], subject: str, complaints: np.ndarray) -> Preview:
    """Sum up a teacher's answers. `complaints` marks the names that were read as such, in learning order."""
    names = [category.name for category in in_learning_order(categories)]
    applies = labels.applies >= THRESHOLD
    readings = {}
    for column, name in enumerate(names):
        rows = np.flatnonzero(applies[:, column])
        readings[name] = _reading(
            name, labels.texts[rows], labels.applies[rows, column], labels.sentiment[rows, column]
        )
    loose = ~applies.any(1)
    none = _reading("(none)", labels.texts[loose], -labels.applies[loose].max(1), labels.overall[loose])
    in_order = [readings[category.name] for category in categories]
    confusions = _confusions(names, labels.texts, applies)
    complaint_names = [names[column] for column in np.flatnonzero(complaints)]
    return Preview(len(labels), subject, in_order, none, confusions, complaint_names)


def _reading(name: str, texts: np.ndarray, sureness: np.ndarray, sentiment: np.ndarray) -> Reading:
    ranked = list(texts[np.argsort(-sureness, kind="stable")])
    telling = [text for text in ranked if len(text) >= TELLING[0]]
    ranked = telling if len(telling) >= _EXAMPLES else ranked
    places = np.linspace(0, len(ranked) - 1, min(_EXAMPLES, len(ranked))).round().astype(int)
    counts = np.bincount(sentiment.argmax(1), minlength=len(SENTIMENTS)).tolist()
    return Reading(name, len(texts), dict(zip(SENTIMENTS, counts, strict=True)), [ranked[place] for place in places])


def _confusions(names: list[str], texts: np.ndarray, applies: np.ndarray) -> list[Confusion]:
    """Two names are confused if most of the rarer one's texts have the other too."""
    counts = applies.sum(0)
    found = []
    for first, second in combinations(np.flatnonzero(counts >= _FEWEST_SHARED), 2):
        shared = texts[applies[:, first] & applies[:, second]]
        if len(shared) >= _FEWEST_SHARED and len(shared) > _CONFUSED * counts[[first, second]].min():
            found.append(Confusion((names[first], names[second]), len(shared), min(shared, key=len)))
    return sorted(found, key=lambda confusion: -confusion.count)[:_MOST_CONFUSIONS]

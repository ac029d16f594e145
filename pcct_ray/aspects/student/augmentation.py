"""Composing further training sentences from the categories' names and from the teacher's labels."""

from collections.abc import Sequence

import numpy as np

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.categories import Category

_NEGATIVE, _NEUTRAL, _POSITIVE = range(3)
_OPINIONS = {
    _NEGATIVE: ("bad", "terrible", "awful", "poor", "disappointing", "horrible", "not good", "unacceptable", "lousy"),
    _POSITIVE: ("good", "great", "excellent", "wonderful", "perfect", "amazing", "very nice", "fantastic", "superb"),
}
_SHORT = 70


def augmented(taught: SoftLabels, examples: SoftLabels, categories: Sequence[Category], seed: int) -> SoftLabels:
    """Everything that the student trains on."""
    random = np.random.default_rng(seed)
    stated = _stated_opinions(categories, max(120, len(taught) // 10, 4 * len(categories)), random)
    joined = _joined(taught + stated, max(200, len(taught) // 4), random)
    # A handful of examples must outweigh the teacher's view of the sentences around them.
    repeats = int(np.clip(len(taught) // 4 // max(len(examples), 1), 2, 8))
    return taught + stated + joined + examples[np.tile(np.arange(len(examples)), repeats)]


def _stated_opinions(categories: Sequence[Category], count: int, random: np.random.Generator) -> SoftLabels:
    """Each name with a plain word of praise or blame: a foothold for the category, however rare it is in the sample."""
    texts, labels = [], list[dict[int, int | None]]()
    for number in range(count):
        column = number % len(categories)
        feeling = (_NEGATIVE, _POSITIVE)[number // len(categories) % 2]
        name, opinion = categories[column].phrase, random.choice(_OPINIONS[feeling])
        texts.append(str(random.choice([f"{opinion} {name}", f"the {name} is {opinion}", f"the {name} was {opinion}"])))
        labels.append({column: feeling})
    return SoftLabels.certain(texts, labels, len(categories))


def _joined(soft_labels: SoftLabels, count: int, random: np.random.Generator) -> SoftLabels:
    """Two short, clear sentences about different categories, made into one.

    Sentences with two opinions are scarce in a sample, and the teacher often gives both the same sentiment.
    """
    top = soft_labels.applies.argmax(1)
    feeling = soft_labels.sentiment[np.arange(len(soft_labels)), top]
    short = np.array([len(text) <= _SHORT for text in soft_labels.texts])
    clear = np.flatnonzero(short & (soft_labels.applies.max(1) > 0.6) & (feeling.max(1) > 0.7))
    if not len(clear):
        return soft_labels[:0]
    first, second = random.choice(clear, (2, 20 * count))
    opposed = feeling[first].argmax(1) != feeling[second].argmax(1)
    distinct = (soft_labels.applies[first, top[second]] < 0.3) & (soft_labels.applies[second, top[first]] < 0.3)
    kept = np.flatnonzero(distinct & (opposed | (random.random(len(first)) < 0.25)))[:count]
    a, b = soft_labels[first[kept]], soft_labels[second[kept]]
    texts = [
        left.rstrip(" .!") + random.choice([" but ", ", but ", ", ", ". "] if contrast else [" and ", ", "]) + right
        for left, right, contrast in zip(a.texts, b.texts, opposed[kept], strict=True)
    ]
    sentiment = np.where((a.applies >= b.applies)[..., None], a.sentiment, b.sentiment)
    return SoftLabels(np.array(texts, dtype=object), np.maximum(a.applies, b.applies), (a.best + b.best) / 2, sentiment)

"""Aspect vocabularies and the pseudo-labels that they give: sections 3.1 and 3.2.1 of PCCT."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.aspects.english.grammar import stop_words
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category

Words = Sequence[str]

_SHARE_OF_WORDS_KEPT = 1 / 10
_TOLERANCE = 1e-6  # Overlaps are ratios of small integers, and rounding must not decide a case that lies on a bound.


def count_words(predictions: Iterable[Words]) -> Counter[str]:
    """Count in how many of a category's segments each word is among the top K (equation 2)."""
    return Counter(chain.from_iterable(predictions))


def top_words(counts: Counter[str], size: int) -> list[str]:
    """Return the vocabulary (equation 3). Ties go by spelling, so that the order of the segments does not matter."""
    return sorted(counts, key=lambda word: (-counts[word], word))[:size]


def distinctive_words(counts: Counter[str], rivals: Sequence[Counter[str]], size: int) -> list[str]:
    """Return the tenth of a category's top `size` words that most lead its rivals', without stop words.

    A word's lead is its frequency here, less its highest among the rivals. Each category's commonest word counts as 1.
    """
    words = [word for word in top_words(counts, size) if word not in stop_words()] or top_words(counts, size)
    own, *others = (np.array([each[word] for word in words]) / max(each.values()) for each in (counts, *rivals))
    leads = own - np.max(others, axis=0)
    kept = np.argsort(-leads, kind="stable")[: math.ceil(_SHARE_OF_WORDS_KEPT * size)]
    return [words[index] for index in kept]


def vocabularies(counts: Sequence[Counter[str]], settings: Settings) -> list[list[str]]:
    """Return each category's vocabulary, as a fit with these settings builds it."""
    size = settings.vocabulary_size
    if not settings.departs_in("overlap"):
        return [top_words(own, size) for own in counts]
    return [distinctive_words(own, [*counts[:index], *counts[index + 1 :]], size) for index, own in enumerate(counts)]


def overlaps(predictions: Sequence[Words] | pa.Array, vocabularies: Sequence[Words], settings: Settings) -> np.ndarray:
    """Return each segment's overlap with each vocabulary, as a share of its size.

    The small teacher's vocabularies are longer than a segment's K words, so for it the share is of the shorter list.
    """
    predicted = pa.array(predictions, pa.list_(pa.string()))
    segments = predicted.value_parent_indices().to_numpy()
    shares = np.empty((len(predicted), len(vocabularies)))
    for category, words in enumerate(vocabularies):
        is_shared = np.asarray(pc.is_in(predicted.values, pa.array(words, pa.string())))
        most = len(words) if settings.is_paper else np.minimum(predicted.value_lengths(), len(words))
        shares[:, category] = np.bincount(segments[is_shared], minlength=len(shares)) / np.maximum(most, 1)
    return shares


def pseudo_labels(shares: np.ndarray, settings: Settings) -> np.ndarray:
    """Mark the pairs of a segment and a category whose overlap passes M, which is a percentage (algorithm 2)."""
    is_match = 100 * shares > settings.match + _TOLERANCE
    if settings.is_paper:
        return is_match
    return is_match & _leads(shares, settings.margin)


def instance_constraint(
    shares: np.ndarray, texts: Sequence[str], categories: Sequence[Category], settings: Settings
) -> np.ndarray:
    """Mark the pairs that are in S: the pseudo-labels, and each segment with the categories that it names."""
    labels = pseudo_labels(shares, settings)
    if settings.departs_in("matching"):
        labels |= np.array([[bool(category.pattern.search(text)) for category in categories] for text in texts])
    return labels


def _leads(shares: np.ndarray, margin: float) -> np.ndarray:
    """Mark each segment's best category, where it leads the next by `margin` points.

    The lead is measured from each vocabulary's mean overlap, as the commonest category overlaps every segment.
    """
    points = 100 * (shares - shares.mean(0))
    second_best = np.sort(points, axis=1)[:, -2:-1]
    return points - second_best >= max(margin - _TOLERANCE, _TOLERANCE)

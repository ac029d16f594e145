"""Choosing which texts of the pool to ask a teacher about."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from pcct_ray.aspects.teachers.interface import EmbeddedTexts

_CANDIDATES = 3
"""Each question is chosen from this many times as many texts."""
_MOST_CLUSTERS = 1000
_NEAR_A_NAME = 0.25
"""The share of the first round that goes to the texts nearest to each name."""


def first_round(texts: EmbeddedTexts, unasked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` of the `unasked` rows: some near each name, so that a rare category is met, and a spread."""
    places = np.argsort(np.argsort(-texts.similarity[unasked], axis=0, kind="stable"), axis=0)
    nearest = unasked[np.argsort(places.min(1), kind="stable")[: int(_NEAR_A_NAME * count)]]
    spread = _varied(texts, np.setdiff1d(unasked, nearest), count - len(nearest), seed)
    return np.concatenate([nearest, spread])


def later_round(texts: EmbeddedTexts, unasked: np.ndarray, count: int, seed: int, applies: np.ndarray) -> np.ndarray:
    """Return `count` of the `unasked` rows, where the head's probabilities, `applies`, leave the most doubt.

    A doubt about a rare category counts for more.
    """
    doubt = (applies * (1 - applies) / (1 + applies.sum(0)) ** 0.25).sum(1)
    return _varied(texts, unasked[np.argsort(-doubt[unasked], kind="stable")], count, seed)


def _varied(texts: EmbeddedTexts, ranked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` rows from the top of `ranked` that are unlike each other, one from each cluster of such rows."""
    rows = ranked[: _CANDIDATES * count]
    if not 0 < count < len(rows) or count > _MOST_CLUSTERS:
        return rows[:count]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Some texts embed alike.
        distances = KMeans(count, n_init=1, max_iter=10, random_state=seed).fit_transform(texts.centred_embedding[rows])
    central_first = dict.fromkeys([*distances.argmin(0), *range(len(rows))])
    return rows[list(central_first)[:count]]

"""Choosing which texts of a pool to pay for, and extending their labels to the rest."""

import warnings

import numpy as np
from scipy.special import expit, softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.embedded_texts import EmbeddedTexts
from pcct_ray.aspects.teachers.label_model import neighbour_weights

_PENALTY = 1.0
_CANDIDATES = 3
"""Each question is chosen from this many times as many doubtful texts."""
_MOST_CLUSTERS = 1000


def logits(texts: EmbeddedTexts, rows: np.ndarray, known: SoftLabels) -> np.ndarray:
    """Return the log-odds that each category applies to each text, from the `known` labels of these rows.

    A ridge regression for each category learns from the embeddings. Then one logistic regression, shared by the
    categories, learns how far to trust that, the text's neighbours and the name. So a category that no answer has met
    yet is still found by its name.
    """
    similarity = texts.similarity - texts.similarity.mean(0) / 2
    truth = known.applies > 0
    if len(rows) < 3 or truth.all() or not truth.any():
        return np.asarray(10 * (similarity - 0.3))
    embedding = texts.centred_embedding
    ridge = RidgeCV(alphas=[_PENALTY], scoring="neg_mean_squared_error", store_cv_results=True)
    scores = ridge.fit(embedding[rows], known.applies).predict(embedding)
    scores[rows] = ridge.cv_results_[..., 0]  # Each of these was predicted without its own label.
    neighbours = neighbour_weights(embedding)
    share = np.log((truth.sum(0) + 1) / len(rows))
    features = [np.broadcast_to(share / 5, scores.shape)]
    for values in (scores, similarity):
        features += [values, values - values.max(1, keepdims=True)]
    features.append(neighbours @ similarity)
    stacked = 5 * np.stack(features, -1)
    regression = LogisticRegression(max_iter=1000).fit(stacked[rows].reshape(truth.size, -1), truth.ravel())
    return np.asarray(regression.decision_function(stacked.reshape(scores.size, -1)).reshape(scores.shape))


def doubt(texts: EmbeddedTexts, rows: np.ndarray, known: SoftLabels) -> np.ndarray:
    """Return how unsure each text's labels are. A doubt about a rare category counts for more."""
    applies = expit(logits(texts, rows, known))
    return np.asarray((applies * (1 - applies) / (1 + known.applies.sum(0)) ** 0.25).sum(1))


def varied(texts: EmbeddedTexts, doubt: np.ndarray, unasked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` unasked rows that are doubtful and unlike each other, one from each cluster of such rows."""
    rows = np.flatnonzero(unasked)
    rows = rows[np.argsort(-doubt[rows], kind="stable")[: _CANDIDATES * count]]
    if not 0 < count < len(rows) or count > _MOST_CLUSTERS:
        return rows[:count]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Some texts embed alike.
        distances = KMeans(count, n_init=1, max_iter=10, random_state=seed).fit_transform(texts.centred_embedding[rows])
    return rows[list(dict.fromkeys([*distances.argmin(0), *range(len(rows))]))[:count]]


def propagated(texts: EmbeddedTexts, rows: np.ndarray, known: SoftLabels) -> SoftLabels:
    """Return labels for all the texts. Only the known ones have sentiments."""
    found = logits(texts, rows, known)
    labels = SoftLabels(
        texts.text, expit(found), softmax(found, axis=1), np.zeros((*found.shape, 3)), np.zeros((len(texts), 3))
    )
    labels.applies[rows], labels.sentiment[rows], labels.overall[rows] = known.applies, known.sentiment, known.overall
    labels.best[rows] = np.where(known.best.any(1, keepdims=True), known.best, labels.best[rows])
    return labels

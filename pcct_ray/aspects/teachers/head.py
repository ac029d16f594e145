"""The head: a cheap model on the embeddings, which extends the answers so far to the whole pool."""

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.interface import EmbeddedTexts
from pcct_ray.corpus.labelled import SENTIMENTS

_PENALTY = 1.0
_FEWEST_ANSWERS = 3


def predict(texts: EmbeddedTexts, rows: np.ndarray, answers: SoftLabels) -> SoftLabels:
    """Return labels for all the texts, from the answers about those in `rows`. They have no sentiments."""
    logits = _logits(texts, rows, answers.applies)
    sentiment = np.zeros((*logits.shape, 3))
    return SoftLabels(texts.text, expit(logits), softmax(logits, axis=1), sentiment, sentiment[:, 0].copy())


def praise(texts: EmbeddedTexts, rows: np.ndarray, answers: SoftLabels) -> np.ndarray:
    """Return the probability that each text is praise, from the answers about those in `rows`."""
    embedding = texts.centred_embedding
    positive = answers.overall[:, SENTIMENTS.index("positive")]
    return np.asarray(Ridge(_PENALTY).fit(embedding[rows], positive).predict(embedding).clip(0, 1))


def _logits(texts: EmbeddedTexts, rows: np.ndarray, applies: np.ndarray) -> np.ndarray:
    """Return the log-odds that each category applies to each text.

    A ridge regression for each category learns from the embeddings. Then one logistic regression, shared by the
    categories, learns how far to trust that and the name. So a category that no answer has met is still found.
    """
    if len(rows) < _FEWEST_ANSWERS:
        return 10 * (texts.similarity - 0.3)
    embedding = texts.centred_embedding
    ridge = RidgeCV(alphas=[_PENALTY], scoring="neg_mean_squared_error", store_cv_results=True)
    estimate = ridge.fit(embedding[rows], applies).predict(embedding)
    estimate[rows] = ridge.cv_results_[..., 0]  # Each of these was predicted without its own answer.
    # A ridge regression shrinks a rare category's estimates most, so half of the difference in spread is undone.
    estimate = (estimate - estimate.mean(0)) / np.sqrt(estimate.std(0).clip(1e-6))
    share = np.log((applies.sum(0) + 1) / len(rows))
    features = np.stack([estimate, 5 * texts.similarity, np.broadcast_to(share, estimate.shape)], axis=-1)

    # A probability is learned as a yes and a no, each with its share of the weight.
    asked = features[rows].reshape(applies.size, -1)
    outcomes = np.repeat([True, False], applies.size)
    weights = np.concatenate([applies.ravel(), 1 - applies.ravel()]).clip(1e-6)
    regression = LogisticRegression(max_iter=1000).fit(np.vstack([asked, asked]), outcomes, weights)
    return np.asarray(features @ regression.coef_[0] + regression.intercept_)

"""The head: a cheap model on the embeddings, which extends the answers so far to the whole pool."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.interface import EmbeddedTexts

_RIDGE_PENALTY = 1.0
_MIN_ANSWERS = 3
_MIN_CLEAR_SENTIMENT = 0.75
_MIN_THRESHOLD = 0.2


def predict(texts: EmbeddedTexts, rows: np.ndarray, answers: SoftLabels) -> SoftLabels:
    """Return labels for all the texts, from the answers about those in `rows`."""
    if len(rows) < _MIN_ANSWERS:
        return _by_names_alone(texts)
    logits = _logits(texts, rows, answers.applies)
    applies = expit(logits)
    overall = _sentiment(texts, rows, answers.overall)
    # An embedding cannot tell which of two categories a text's sentiment is about.
    has_one = (applies >= THRESHOLD).sum(1) <= 1
    known_sentiment = overall * has_one[:, None]
    sentiment = known_sentiment[:, None].repeat(applies.shape[1], axis=1)
    return SoftLabels(texts.text, applies, softmax(logits, axis=1), sentiment, overall)


def sharpened(labels: SoftLabels) -> SoftLabels:
    """Double the head's log-odds and add one, since the student would otherwise learn the head's low confidence."""
    logits = 2 * logit(labels.applies.clip(1e-6, 1 - 1e-6)) + 1
    return replace(labels, applies=expit(logits), best=softmax(logits, axis=1))


def best_threshold(applies: np.ndarray) -> float:
    """Return the probability from which a category should apply, given the head's probabilities for the pool.

    The best threshold for F1 is half of the best F1 (Lipton et al. 2014), so hard categories need a lower one.
    """
    ranked = np.sort(applies, axis=None)[::-1]
    chosen = np.arange(1, len(ranked) + 1)
    expected_f1 = 2 * ranked.cumsum() / (chosen + ranked.sum())
    return float(np.clip(expected_f1.max() / 2, _MIN_THRESHOLD, THRESHOLD))


def _by_names_alone(texts: EmbeddedTexts) -> SoftLabels:
    """Return labels from each text's similarity to the names, for when there are too few answers to learn from."""
    logits = 10 * (texts.similarity - 0.3)
    unknown = np.zeros((*logits.shape, 3))
    return SoftLabels(texts.text, expit(logits), softmax(logits, axis=1), unknown, unknown[:, 0])


def _sentiment(texts: EmbeddedTexts, rows: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Return each text's probabilities of SENTIMENTS, or zeros where they are unclear.

    Each is divided by its frequency in the answers, or a plain fact would get the corpus's usual sentiment.
    """
    is_given = overall.any(1)  # A user's example may have none.
    if not is_given.any():
        return np.zeros((len(texts), 3))
    given = overall[is_given]
    embedding = texts.centred_embedding
    estimate = Ridge(_RIDGE_PENALTY).fit(embedding[rows[is_given]], given).predict(embedding)
    weights = estimate.clip(1e-6) ** 2 / given.mean(0).clip(0.05)
    sentiment = weights / weights.sum(1, keepdims=True)
    return np.asarray(sentiment * (sentiment.max(1, keepdims=True) >= _MIN_CLEAR_SENTIMENT))


def _logits(texts: EmbeddedTexts, rows: np.ndarray, applies: np.ndarray) -> np.ndarray:
    """Return the log-odds that each category applies to each text.

    A ridge regression for each category learns from the embeddings. Then one logistic regression, shared by the
    categories, learns how far to trust that and the name. So a category that no answer has met is still found.
    """
    embedding = texts.centred_embedding
    ridge = RidgeCV(alphas=[_RIDGE_PENALTY], scoring="neg_mean_squared_error", store_cv_results=True)
    estimate = ridge.fit(embedding[rows], applies).predict(embedding)
    estimate[rows] = ridge.cv_results_[..., 0]  # Each of these was predicted without its own answer.
    # A ridge regression shrinks a rare category's estimates most, so half of the difference in spread is undone.
    estimate = (estimate - estimate.mean(0)) / np.sqrt(estimate.std(0).clip(1e-6))
    share = np.log((applies.sum(0) + 1) / len(rows))
    features = np.stack([estimate, 5 * texts.similarity, np.broadcast_to(share, estimate.shape)], axis=-1)

    # The regression needs hard labels, so a probability p becomes a yes with weight p and a no with weight 1 - p.
    asked = features[rows].reshape(applies.size, -1)
    outcomes = np.repeat([True, False], applies.size)
    weights = np.concatenate([applies.ravel(), 1 - applies.ravel()]).clip(1e-6)
    regression = LogisticRegression(max_iter=1000).fit(np.vstack([asked, asked]), outcomes, weights)
    return np.asarray(features @ regression.coef_[0] + regression.intercept_)

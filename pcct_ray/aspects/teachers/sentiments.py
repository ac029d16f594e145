"""The sentiments of a whole pool, from an instruction-tuned model's answers about part of it."""

import numpy as np
from scipy.special import softmax

from pcct_ray.aspects.soft_labels import mean_sentiment
from pcct_ray.aspects.teachers import label_model
from pcct_ray.aspects.teachers.interview import Answers
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.aspects.teachers.spreading import ridge
from pcct_ray.aspects.teachers.weights import fitted_weights


def verdict_features(verdicts: np.ndarray) -> np.ndarray:
    """Return the centred log-probabilities and a constant, which a fitted matrix turns into logits of SENTIMENTS."""
    centred = verdicts - verdicts.mean(-1, keepdims=True)
    return np.concatenate([centred, np.ones_like(centred[..., :1])], axis=-1)


def answered_logits(answers: Answers) -> np.ndarray:
    """Return the logits of SENTIMENTS by category and, last, for the whole text. NaN marks those with no answer."""
    by_category = verdict_features(answers.verdicts) @ fitted_weights()["sentiment"]
    # Where the chosen category is not really spoken of, its verdict is that of the whole text.
    chosen = np.nan_to_num(answers.choice, nan=-np.inf).argmax(1)
    whole = np.where((answers.about > 0).any(1, keepdims=True), np.nan, by_category[np.arange(len(chosen)), chosen])
    implied = np.concatenate([by_category, whole[:, None]], axis=1)
    stated = np.log(np.concatenate([answers.sentiment, answers.overall[:, None]], axis=1).clip(0.02))
    return np.where(np.isnan(stated), implied, stated - stated.mean(-1, keepdims=True))


def sentiments(
    signals: Signals, answers: Answers, rows: np.ndarray, applies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sentiments by category and overall. Where the large model was not asked, its answer is predicted.

    The prediction is from the NLI model's opinion and the text's embedding. A text's overall sentiment is treated as
    one more category.
    """
    features, embedding = _opinion_features(signals), signals.centred_embedding
    logits = np.full((*features.shape[:2], 3), np.nan)
    logits[rows] = answered_logits(answers)
    answered = ~np.isnan(logits[..., 0])
    telling = answered.copy()
    telling[rows, :-1] &= answers.about > 0

    estimate = ridge(features[telling], logits[telling], features.reshape(-1, features.shape[-1])).reshape(logits.shape)
    estimate += ridge(embedding[np.nonzero(telling)[0]], (logits - estimate)[telling], embedding)[:, None]
    estimate[answered] = logits[answered]
    sentiment = softmax(estimate, axis=-1)

    by_category = sentiment[:, :-1]
    relevance = applies.max(1, keepdims=True)
    overall = relevance * mean_sentiment(applies, by_category) + (1 - relevance) * sentiment[:, -1]
    return by_category, overall


def _opinion_features(signals: Signals) -> np.ndarray:
    """Where the NLI model was not asked about a category, what it said of the text's others stands in."""
    opinion = np.concatenate([signals.opinion, signals.overall[:, None]], axis=1)
    asked = ~np.isnan(opinion[..., :1])
    usual = np.nansum(opinion, axis=1, keepdims=True) / asked.sum(1, keepdims=True).clip(1)
    opinion = np.where(asked, opinion, usual).clip(-7, 5)
    return np.concatenate([opinion, opinion.max(-1, keepdims=True), label_model.sentiment(opinion)], axis=-1)

"""Joining an instruction-tuned model's answers about some texts with the small models' signals about all of them."""

import numpy as np
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import Ridge, RidgeCV

from pcct_ray.aspects.soft_labels import SoftLabels, mean_sentiment
from pcct_ray.aspects.teachers import label_model
from pcct_ray.aspects.teachers.interview import SUSPECTED_COMPLAINT, Answers
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.aspects.teachers.weights import fitted_weights
from pcct_ray.corpus.labelled import SENTIMENTS

Features = dict[str, np.ndarray]
"""Each is by text and category."""

_LEAST_CHOICE = -9.0
_UNCHECKED = -2.0
_PENALTIES = (0.5, 1, 2, 4, 8, 32)
_CERTAIN_COMPLAINT = 0.5
_MOST_PRAISE = 0.15
_FEWEST_CONFIRMED = 5
_POSITIVE = SENTIMENTS.index("positive")


def likeness(signals: Signals) -> np.ndarray:
    return label_model.embedding_score(signals.similarity + signals.clause[..., None], signals.word, later=3.0)


def cheap_features(signals: Signals) -> Features:
    """Return what the small models say of every text."""
    embedding = signals.centred_embedding
    neighbours = label_model.neighbour_weights(embedding)
    similarity = signals.similarity.mean(-1)
    similarity = similarity - similarity.mean(0) / 2
    entailment = label_model.bounded(signals.entailment)
    return {
        "constant": np.ones_like(similarity),
        "ensemble": label_model.applies_logits(signals, neighbours),
        "similarity": 5 * similarity,
        "neighbours_similarity": 5 * (neighbours @ similarity),
        "word": 3 * signals.word,
        "clause": 5 * signals.clause,
        "entailment": entailment / 2,
        "neighbours_entailment": (neighbours @ entailment) / 2,
    }


def answer_features(answers: Answers, likeness: np.ndarray, even: np.ndarray) -> Features:
    """Return what the large model says of the texts that it was asked about.

    Args:
        answers: Its answers.
        likeness: How the embedders rank the categories of the same texts.
        even: Marks those of the texts that were drawn evenly, and so show how common each category is.
    """
    choice = np.nan_to_num(answers.choice, nan=_LEAST_CHOICE).clip(_LEAST_CHOICE)
    checked = ~np.isnan(answers.about)
    about = np.nan_to_num(answers.about).clip(-4, 4)
    # The model has favourite words. What it chooses far more often than it then confirms is marked down.
    chosen = np.log(np.exp(choice[even]).mean(0) + 0.01)
    agreed = softmax(log_softmax(choice - chosen, axis=1) + likeness, axis=1)
    confirmed = 1 + (agreed * checked * expit(about))[even].sum(0)
    return {
        "choice": choice,
        "checked": checked.astype(float),
        "about": about,
        "confirmed": np.where(checked, about, _UNCHECKED).clip(-3, 3),
        "share_chosen": np.broadcast_to(chosen, choice.shape),
        "share_confirmed": np.broadcast_to(np.log(confirmed / confirmed.sum()), choice.shape),
    }


def weighted(features: Features, target: str) -> np.ndarray:
    """Return these features' part of a logit. `target` is `best` or `applies`."""
    weights = fitted_weights()[target]
    return np.sum([weights.get(name, 0) * values for name, values in features.items()], axis=0)


def spread(values: np.ndarray, rows: np.ndarray, cheap: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Extend what is known of some texts to all of them, with weights that are learned from this corpus.

    One regression, shared by the categories, learns how far the cheap features predict the values. A second learns from
    the embeddings where the first goes wrong for each category.

    Args:
        values: By asked text and category.
        rows: The asked texts' rows among all the texts.
        cheap: By text, category and feature.
        embedding: By text.
    """
    flat = cheap.reshape(-1, cheap.shape[-1])
    shared = Ridge().fit(cheap[rows].reshape(-1, cheap.shape[-1]), (values - values.mean(0)).ravel())
    estimate = shared.predict(flat).reshape(cheap.shape[:2])
    estimate += _ridge(embedding[rows], values - estimate[rows], embedding)
    estimate[rows] = values
    return np.asarray(estimate)


def complaint_names(answers: Answers) -> np.ndarray:
    """Mark the categories whose names are complaints.

    A name such as "noise" sounds like one, but is a topic if the texts that are about it include praise.
    """
    sounds_like = np.nan_to_num(answers.complaint).max(0)
    confirmed = (answers.about > 0).sum(0)
    praised = (answers.sentiment[..., _POSITIVE] > 0.5).sum(0)
    by_texts = (sounds_like >= SUSPECTED_COMPLAINT) & (praised <= _MOST_PRAISE * confirmed)
    return np.where(confirmed >= _FEWEST_CONFIRMED, by_texts, sounds_like >= _CERTAIN_COMPLAINT)


def fuse(signals: Signals, answers: Answers, rows: np.ndarray, even: np.ndarray, complaints: np.ndarray) -> SoftLabels:
    """Return soft labels for all the texts.

    Args:
        signals: The small models' signals, for all of them.
        answers: The answers for some.
        rows: Which texts those are.
        even: Marks the answers about texts that were drawn evenly.
        complaints: Marks the categories whose names are complaints.
    """
    cheap = cheap_features(signals)
    embedding = signals.centred_embedding
    stacked = np.stack(list(cheap.values()), -1)
    answered = answer_features(answers, likeness(signals)[rows], even)
    logits = {
        target: weighted(cheap, target) + spread(weighted(answered, target), rows, stacked, embedding)
        for target in ("best", "applies")
    }
    applies = expit(logits["applies"])
    sentiment, overall = _sentiments(signals, answers, rows, applies, embedding)
    # To the small models, "It came early" is about late delivery. Their word is not taken for a text of praise.
    unasked = np.setdiff1d(np.arange(len(signals)), rows)
    applies[np.ix_(unasked, complaints)] *= 1 - overall[unasked, _POSITIVE, None]
    sentiment[:, complaints] = overall[:, None]
    return SoftLabels(signals.text, applies, softmax(logits["best"], axis=1), sentiment, overall)


def sentiment_features(answers: np.ndarray) -> np.ndarray:
    """Return centred log-probabilities and a constant, which a fitted matrix turns into the logits of SENTIMENTS.

    The model says "not possible to tell" of much faint praise, but then still leans the right way.
    """
    logs = np.log(answers.clip(1e-3))
    return np.column_stack([logs - logs.mean(1, keepdims=True), np.ones(len(logs))])


def _sentiments(
    signals: Signals, answers: Answers, rows: np.ndarray, applies: np.ndarray, embedding: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sentiments by category and overall. Where the large model was not asked, its answer is predicted.

    The prediction is from the NLI model's opinion and the text's embedding. A text's overall sentiment is treated as
    one more category.
    """
    opinion = np.concatenate([signals.opinion, signals.overall[:, None]], axis=1)
    answer = np.full((*opinion.shape[:2], 3), np.nan)
    answer[rows] = np.concatenate([answers.sentiment, answers.overall[:, None]], axis=1)
    has_opinion, has_answer = ~np.isnan(opinion[..., 0]), ~np.isnan(answer[..., 0])
    # Where the NLI model was not asked about a category, what it said of the text's others stands in.
    usual = np.nansum(opinion, axis=1) / has_opinion.sum(1, keepdims=True).clip(1)
    opinion = np.where(has_opinion[..., None], opinion, usual[:, None]).clip(-7, 5)
    features = np.concatenate([opinion, opinion.max(-1, keepdims=True), label_model.sentiment(opinion)], axis=-1)

    logits = sentiment_features(answer[has_answer]) @ fitted_weights()["sentiment"]
    estimate = Ridge().fit(features[has_answer], logits).predict(features.reshape(-1, features.shape[-1]))
    estimate = estimate.reshape(answer.shape)
    estimate += _ridge(embedding[np.nonzero(has_answer)[0]], logits - estimate[has_answer], embedding)[:, None]
    estimate[has_answer] = logits
    sentiment = softmax(estimate, axis=-1)

    by_category = sentiment[:, :-1]
    relevance = applies.max(1, keepdims=True)
    overall = relevance * mean_sentiment(applies, by_category) + (1 - relevance) * sentiment[:, -1]
    return by_category, overall


def _ridge(known: np.ndarray, targets: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Predict targets from embeddings, with the penalty that does best when each text is left out in turn."""
    if len(known) < 3:
        return np.broadcast_to(targets.mean(0), (len(wanted), targets.shape[1]))
    return np.asarray(RidgeCV(alphas=_PENALTIES).fit(known, targets).predict(wanted))

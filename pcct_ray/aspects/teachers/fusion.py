"""Joining an instruction-tuned model's answers about some texts with the small models' signals about all of them."""

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers import label_model
from pcct_ray.aspects.teachers.interview import SUSPECTED_COMPLAINT, Answers
from pcct_ray.aspects.teachers.sentiments import answered_logits, sentiments
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.aspects.teachers.spreading import spread
from pcct_ray.aspects.teachers.weights import fitted_weights
from pcct_ray.corpus.labelled import SENTIMENTS

Features = dict[str, np.ndarray]
"""Each is by text and category."""

_LEAST_CHOICE = -9.0
_UNCHECKED = -2.0
_FIRMEST = 8.0
"""The default model's log-odds seldom pass 4. A larger model is surer, and so gets more say."""
_CERTAIN_COMPLAINT = 0.5
_MOST_PRAISE = 0.15
_FEWEST_CONFIRMED = 5
_CAUTION, _LOWEST_CUT = 1.15, 0.25
_PRIOR_WHEN_UNSURE = 0.8
_COMPLAINS = np.array([1, 0.5, 0])
"""By SENTIMENTS."""
_POSITIVE = SENTIMENTS.index("positive")


def likeness(signals: Signals) -> np.ndarray:
    return label_model.embedding_score(signals.similarity + signals.clause[..., None], signals.word, later=3.0)


def cheap_features(signals: Signals) -> Features:
    """Return what the small models say of every text."""
    neighbours = label_model.neighbour_weights(signals.centred_embedding)
    similarity = signals.similarity.mean(-1)
    similarity = similarity - similarity.mean(0) / 2
    entailment = label_model.bounded(signals.entailment)
    return {
        "likeness": likeness(signals),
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
    confirmed = np.where(checked, answers.about, _UNCHECKED).clip(-_FIRMEST, _FIRMEST)
    # The model has favourite words. What it chooses far more often than it then confirms is marked down.
    share_chosen = np.log(np.exp(choice[even]).mean(0) + 0.01)
    agreed = softmax(log_softmax(choice - share_chosen, axis=1) + likeness, axis=1)
    counts = 1 + (agreed * checked * expit(confirmed))[even].sum(0)
    correction = np.log(counts / counts.sum()) - share_chosen
    return {"choice": choice, "confirmed": confirmed, "correction": np.broadcast_to(correction, choice.shape)}


def decision_features(best: np.ndarray, about: np.ndarray) -> Features:
    """Return what decides whether a category applies, from the logits of being the best and of being spoken about."""
    return {
        "constant": np.ones_like(about),
        "about": about,
        "about_any": np.broadcast_to(about.max(1, keepdims=True), about.shape),
        "best": log_softmax(best, axis=1).clip(-6),
    }


def weighted(features: Features, target: str) -> np.ndarray:
    """Return these features' part of a logit. `target` is `best`, `about` or `applies`."""
    weights = fitted_weights()[target]
    return np.sum([weights.get(name, 0) * values for name, values in features.items()], axis=0)


def complaint_names(answers: Answers) -> np.ndarray:
    """Mark the categories whose names are complaints.

    A name such as "noise" sounds like one, but is a topic if the texts that are about it include praise.
    """
    sounds_like = np.nan_to_num(answers.complaint).max(0)
    confirmed = answers.about > 0
    praise = softmax(answered_logits(answers)[:, :-1], axis=-1)[..., _POSITIVE]
    # The model seldom goes on from "noise:" with a good word, so what it says after the other names counts too.
    usual = np.nansum(praise, axis=1, keepdims=True) / np.isfinite(praise).sum(1, keepdims=True).clip(1)
    praised = confirmed & (np.fmax(praise, usual) > 0.5)
    by_texts = (sounds_like >= SUSPECTED_COMPLAINT) & (praised.sum(0) <= _MOST_PRAISE * confirmed.sum(0))
    return np.where(confirmed.sum(0) >= _FEWEST_CONFIRMED, by_texts, sounds_like >= _CERTAIN_COMPLAINT)


def fuse(
    signals: Signals, answers: Answers, rows: np.ndarray, even: np.ndarray, complaints: np.ndarray, say: float = 1
) -> SoftLabels:
    """Return soft labels for all the texts.

    Args:
        signals: The small models' signals, for all of them.
        answers: The answers for some.
        rows: Which texts those are.
        even: Marks the answers about texts that were drawn evenly.
        complaints: Marks the categories whose names are complaints.
        say: Multiplies the weight of the answers to whether a category applies.
    """
    cheap = cheap_features(signals)
    stacked = np.stack(list(cheap.values()), -1)
    answered = answer_features(answers, cheap["likeness"][rows], even)
    answered["confirmed"] = say * answered["confirmed"]
    best, about = (
        weighted(cheap, target) + spread(weighted(answered, target), rows, stacked, signals.centred_embedding)
        for target in ("best", "about")
    )
    applies = recentred(weighted(decision_features(best, about), "applies"))
    sentiment, overall = sentiments(signals, answers, rows, applies)
    # To the small models, "It came early" is about late delivery. Their word counts for nothing in a text of praise,
    # and for half in a plain fact.
    unasked = np.setdiff1d(np.arange(len(signals)), rows)
    applies[np.ix_(unasked, complaints)] *= (overall[unasked] @ _COMPLAINS)[:, None]
    sentiment[:, complaints] = overall[:, None]
    # Where no category seems to apply, the vaguest name would win. A common one is the better guess.
    best = best + _PRIOR_WHEN_UNSURE * (1 - applies.max(1, keepdims=True)) * np.log(applies.mean(0).clip(1e-6))
    return SoftLabels(signals.text, applies, softmax(best, axis=1), sentiment, overall)


def recentred(logits: np.ndarray) -> np.ndarray:
    """Return probabilities for which the default threshold gives about the best F1 that they lead one to expect.

    The best cut is half of the best F1. So where the categories are hard to tell apart, a fixed one would miss most.
    """
    ranked = np.sort(expit(logits), axis=None)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    cut = np.clip(_CAUTION * expected_f1.max() / 2, _LOWEST_CUT, THRESHOLD)
    return np.asarray(expit(logits + logit(THRESHOLD) - logit(cut)))

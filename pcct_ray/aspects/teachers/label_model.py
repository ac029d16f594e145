"""The ensemble's label model, which fuses its signals into soft labels.

The weights were chosen on development data from eight domains; docs/method.md says how.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from pcct_ray.aspects.pcct import instances, vocabulary
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels, mean_sentiment
from pcct_ray.aspects.teachers.signals import Signals

_WORD, _PROMPT, _ENTAILMENT, _SEEDS, _NEIGHBOURS = 0.5, 0.15, 2.0, 2.0, 0.8
_LATER_EMBEDDERS, _FALSE_ALARMS = 3.0, 0.75
_FUSED, _PRIOR = 0.36, 0.33
_NEAREST = 10
_UNASKED = -7.0
# Two logistic regressions on the features that `_features` lists, in that order.
_BEST = np.array([0, 0, 0.04, 0, 0, 2.2, 3.6, -1.4])
_APPLIES = np.array([-2.04, 0.17, 0.07, 0.2, 7.4, 4.25, 9.74, 1.54])


def standardised(scores: np.ndarray) -> np.ndarray:
    """How far each category leads the text's others. One spread serves all, so a rare category stays rare."""
    centred = scores - scores.mean(1, keepdims=True)
    return centred / max(float(centred.std()), 1e-6)


def embedding_score(similarity: np.ndarray, word: np.ndarray, later: float = 1.0) -> np.ndarray:
    """`later` weighs the embedders after the first, which is chosen for its speed."""
    # A name that resembles the whole corpus would win every vague sentence. Half of that likeness is taken away.
    leads = [standardised(found - found.mean(0) / 2) for found in np.moveaxis(similarity, -1, 0)]
    return standardised(leads[0] + later * np.sum(leads[1:], axis=0)) + _WORD * standardised(word)


def vocabularies(predicted: np.ndarray, named: np.ndarray, fallback: np.ndarray, size: int) -> list[list[str]]:
    """PCCT's vocabularies. Where no text has a category's name, its five likeliest by `fallback` stand in."""
    return [
        vocabulary.top_words(vocabulary.count_words(predicted[found if found.any() else np.argsort(-score)[:5]]), size)
        for found, score in zip(named.T, fallback.T, strict=True)
    ]


def prompt_score(predicted: np.ndarray, words: list[list[str]], settings: Settings) -> np.ndarray:
    overlaps = instances.overlaps(predicted.tolist(), words, settings)
    matched = instances.pseudo_labels(overlaps, settings)
    return standardised(overlaps - overlaps.mean(0)) + matched


def entailment_score(entailment: np.ndarray) -> np.ndarray:
    """A category that was not asked about scores low, and never above one that was."""
    floor = np.minimum(np.nanpercentile(entailment, 25), np.nanmin(entailment, axis=1, keepdims=True))
    return (np.where(np.isnan(entailment), floor, entailment) - np.nanmean(entailment)) / max(
        np.nanstd(entailment), 1e-6
    )


def false_alarms(entailment: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """How much more readily each category is entailed by texts that are nearest to another.

    To an NLI model, nearly anything said in a restaurant is about food, and would outvote the quieter categories.
    """
    others = nearest[:, None] != np.arange(entailment.shape[1])
    rates = (bounded(entailment) * others).sum(0) / others.sum(0).clip(1)
    return rates - rates.mean()


def score_without_prompts(signals: Signals) -> np.ndarray:
    likeness = embedding_score(signals.similarity, signals.word, _LATER_EMBEDDERS)
    entailment = signals.entailment - _FALSE_ALARMS * false_alarms(signals.entailment, likeness.argmax(1))
    return likeness + _ENTAILMENT * entailment_score(entailment)


def seed_similarity(embedding: np.ndarray, score: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Likeness to each category's surest few texts, and to the user's examples of it. No text counts itself."""
    seeds = known.astype(np.float32)
    for column, members in enumerate(score.argmax(1) == np.arange(score.shape[1])[:, None]):
        count = int(np.clip(members.sum() // 10, 3, 15))
        seeds[np.lexsort((-score[:, column], ~members))[:count], column] = 1
    centroids = seeds.T @ embedding
    return standardised((embedding @ centroids.T - seeds) / np.linalg.norm(centroids, axis=1).clip(1e-6))


def neighbour_weights(embedding: np.ndarray) -> sparse.csr_array:
    """A matrix that averages, for each text, over the other texts most like it."""
    size = len(embedding)
    count, columns, weights = max(1, min(_NEAREST, size - 1)), [], []
    for start in range(0, size, 256):
        likeness = embedding[start : start + 256] @ embedding.T
        np.fill_diagonal(likeness[:, start:], -2)
        columns.append(np.argpartition(-likeness, count - 1, axis=1)[:, :count])
        weights.append(softmax(10 * np.take_along_axis(likeness, columns[-1], 1), axis=1))
    starts = count * np.arange(size + 1)
    return sparse.csr_array((np.concatenate(weights).ravel(), np.concatenate(columns).ravel(), starts), (size, size))


def sentiment(opinion: np.ndarray) -> np.ndarray:
    """Which of "good" and "bad" is the better entailed decides. Where neither is, the text is neutral."""
    lean = (opinion[..., 1] - opinion[..., 0] - 1.5) / 3  # "Good" is entailed a little too readily.
    return np.nan_to_num(softmax(np.stack([-lean, -(opinion.max(-1) + 3) / 2, lean], -1), axis=-1))


def class_prior(log_best: np.ndarray, entailment: np.ndarray) -> np.ndarray:
    """Each category's share of the texts that both the fused score and the NLI model give to it.

    A name that resembles many vague texts wins them on likeness alone, and would otherwise pass for a common one.
    """
    counts = 1 + (np.exp(log_best) * expit(entailment)).sum(0)
    return counts / counts.sum()


def evidence(signals: Signals, known: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """By text and category: the fused score of being the best, and the features that the regressions weigh."""
    score, predicted = score_without_prompts(signals), signals.predicted[:, 0]
    words = vocabularies(predicted, signals.named, score, settings.vocabulary_size)
    score = score + _PROMPT * prompt_score(predicted, words, settings)
    score = np.where(known.any(1, keepdims=True), np.where(known, score.max(), score.min()), score)
    embedding = signals.centred_embedding
    neighbours = neighbour_weights(embedding)
    score = score + _SEEDS * seed_similarity(embedding, score, known) + _NEIGHBOURS * standardised(neighbours @ score)
    log_best = log_softmax(score, axis=1)
    prior = class_prior(log_best[signals.even], bounded(signals.entailment)[signals.even])
    return _FUSED * log_best + _PRIOR * np.log(prior), _features(signals, neighbours)


def applies_logits(signals: Signals, neighbours: sparse.csr_array) -> np.ndarray:
    """Return the ensemble's log-odds that each category applies to each text."""
    return _features(signals, neighbours) @ _APPLIES


def _features(signals: Signals, neighbours: sparse.csr_array) -> np.ndarray:
    entailment = bounded(signals.entailment)
    similarity = signals.similarity.mean(-1) - signals.similarity[signals.even].mean((0, -1)) / 2
    features = [
        np.ones(entailment.shape),
        (entailment + 2).clip(0),
        neighbours @ entailment,
        np.broadcast_to(entailment[signals.even].mean(0), entailment.shape),
        similarity,
        neighbours @ similarity,
        signals.clause,
        signals.word,
    ]
    return np.stack(features, -1)


def fuse(signals: Signals, known: np.ndarray, settings: Settings) -> SoftLabels:
    """Soft labels for the sample. `known` marks the categories that the user gave, for the rows that are examples."""
    score, features = evidence(signals, known, settings)
    best = softmax(score + features @ _BEST, axis=1)
    applies, felt = expit(features @ _APPLIES), sentiment(signals.opinion)
    return SoftLabels(signals.text, applies, best, felt, mean_sentiment(applies, felt) + sentiment(signals.overall))


def bounded(entailment: np.ndarray) -> np.ndarray:
    return np.nan_to_num(entailment, nan=_UNASKED).clip(_UNASKED, 5)

"""Correcting a pool's labels by the words in each text.

Every model that reads a whole sentence errs in two ways. It misses the second and third things in a list, and it gives
some category to a bare verdict such as "I love this place". The words show both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from pcct_ray.aspects.english.composing import stored
from pcct_ray.aspects.english.grammar import opinion_words
from pcct_ray.aspects.english.phrases import BARE_OPINIONS
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.embedded_texts import EmbeddedTexts, embed_groups
from pcct_ray.aspects.teachers.interface import RunStage
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.text import words

_FEWEST_TEXTS, _MOST_WORDS = 200, 1500
_NEAR, _LIFTED, _STEEPNESS = 0.22, 0.33, 14
"""A term of a category has more than this cosine to it, and more than this lift in it."""
_BARE, _BARENESS_WEIGHT = 0.4, 10
_GENERAL_NAME = 0.45
"""The cosine to a bare verdict from which a name, such as "general satisfaction", is meant for such texts."""


def corrected(
    labels: SoftLabels,
    embedding: np.ndarray,
    categories: list[Category],
    complaints: np.ndarray,
    settings: Settings,
    run: RunStage,
) -> SoftLabels:
    """Return the labels with a category raised where a text has one of its terms, and lowered for a bare verdict.

    Args:
        labels: The pool's.
        embedding: Its texts' embeddings, of which the last embedder's are the last columns.
        categories: In learning order.
        complaints: Marks the names that are complaints. No word shows that one of those happened.
        settings: With the corpus's subject.
        run: Runs a stage on the workers.
    """
    if len(labels) < _FEWEST_TEXTS:
        return labels
    bare = bare_verdicts(settings.subject or "")
    vocabulary, occurs = common_words(labels.texts, without=words(" ".join(bare)))
    groups = [vocabulary, bare, [category.phrase for category in categories]]
    best_only = replace(settings, embedders=settings.embedders[-1:])
    terms, verdicts, names = embed_groups("words", groups, categories, best_only, run)

    strength = term_strengths(terms, occurs, labels.applies)
    named = np.stack([(occurs * column).max(1).toarray() for column in strength.T], axis=1)
    to_verdicts = embedding[:, -verdicts.embedding.shape[1] :] @ verdicts.embedding.T
    bareness = (np.sort(to_verdicts)[:, -2:].mean(1, keepdims=True) - _BARE).clip(0)
    specific = (names.embedding @ verdicts.embedding.T).max(1) < _GENERAL_NAME
    lowered = expit(logit(labels.applies) - _BARENESS_WEIGHT * bareness * (1 - named) ** 2 * (specific | complaints))
    return replace(labels, applies=np.maximum(lowered, named * ~complaints))


def common_words(texts: Sequence[str] | np.ndarray, without: Sequence[str]) -> tuple[list[str], sparse.csr_array]:
    """Return the commonest words that are neither grammar nor opinion, and which of them each text has."""
    unwanted = ENGLISH_STOP_WORDS | opinion_words() | {*without, *(f"{word}s" for word in without)}
    # The empty word, which every text has, keeps the vocabulary from being empty.
    counter = CountVectorizer(analyzer=lambda text: [*set(words(text)) - unwanted, ""])
    occurs = sparse.csr_array(counter.fit_transform(texts))
    uses = occurs.sum(0)
    kept = np.argsort(-uses, kind="stable")[: min(_MOST_WORDS, (uses > 1).sum())]
    return counter.get_feature_names_out()[kept].tolist(), occurs[:, kept]


def bare_verdicts(subject: str) -> list[str]:
    things = dict.fromkeys([subject or "one", "place"])
    return [*BARE_OPINIONS, *(form.format(thing) for form in stored("wordings")["bare"]["forms"] for thing in things)]


def term_strengths(terms: EmbeddedTexts, occurs: sparse.csr_array, applies: np.ndarray) -> np.ndarray:
    """Return, by word and category, how surely the word speaks of the category.

    A term must be near to the category in meaning, and its texts must have the category more often than others do.
    """
    distance = np.linalg.norm(terms.embedding - terms.embedding.mean(0), axis=1, keepdims=True).clip(1e-6)
    nearness = (terms.similarity - terms.similarity.mean(0)) / distance
    usual = applies.mean(0)
    lift = ((occurs.T @ applies + usual) / (occurs.sum(0)[:, None] + 1) - usual) / (1 - usual).clip(1e-6)
    is_nearest = nearness >= nearness.max(1, keepdims=True) - 0.03
    return np.asarray(expit(_STEEPNESS * (nearness - _NEAR)) * expit(_STEEPNESS * (lift - _LIFTED)) * is_nearest)

"""Correcting a model's labels by a person's answers about the texts that are like them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from pcct_ray.aspects.soft_labels import SoftLabels, shares
from pcct_ray.aspects.teachers.interface import unit

# How far the log-odds are expected to be wrong: by a text's meaning, by its words, for a whole category, and in scale.
_MEANING_SPREAD = 5.0
_WORDS_SPREAD = 4.0
_CATEGORY_SPREAD = 1.5
_SCALE_SPREAD = 0.2
_SENTIMENT_PENALTY = 20.0
_MAX_ITERATIONS = 60
_MAX_ANSWERS = 2000
_MAX_LENGTH = 1000
_CHARACTER_NGRAMS = HashingVectorizer(
    analyzer="char_wb", ngram_range=(3, 5), n_features=2**18, alternate_sign=False, norm=None, dtype=np.float32
)


@dataclass(frozen=True)
class Features:
    """Has a row of unit length for each text, in both matrices."""

    meaning: np.ndarray
    words: sparse.csr_matrix

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.meaning[rows], self.words[rows])

    def __add__(self, other: "Features") -> "Features":
        return Features(np.vstack([self.meaning, other.meaning]), sparse.vstack([self.words, other.words]).tocsr())

    def kernel(self, other: "Features") -> np.ndarray:
        """Return how far the model's errors go together, for each of these texts and each of the others."""
        by_meaning = self.meaning @ other.meaning.T
        by_words = (self.words @ other.words.T).toarray()
        return np.asarray(_MEANING_SPREAD**2 * by_meaning + _WORDS_SPREAD**2 * by_words + _CATEGORY_SPREAD**2)


class Featuriser:
    """Describes texts by what sets them apart from a corpus, of which it is given some texts and their embeddings.

    Attributes:
        corpus: The features of those texts.
    """

    def __init__(self, texts: np.ndarray, embedding: np.ndarray) -> None:
        self._centre = embedding.mean(0)
        self._tfidf = TfidfTransformer(sublinear_tf=True)
        self.corpus = Features(unit(embedding - self._centre), self._tfidf.fit_transform(_ngram_counts(texts)))

    def __call__(self, texts: np.ndarray, embedding: np.ndarray) -> Features:
        return Features(unit(embedding - self._centre), self._tfidf.transform(_ngram_counts(texts)))


class Correction:
    """What a person's answers say of where a model is wrong.

    For each category, a kernel logistic regression learns what to add to the model's log-odds. So the model stands
    for texts that are like none of the answers, and gives way as they gather.

    Args:
        person: The person's labels. Of very many, an even share is used.
        model: The model's labels for the same texts.
        features: Those texts'.
    """

    def __init__(self, person: SoftLabels, model: SoftLabels, features: Features) -> None:
        used = slice(None, None, 1 + len(person) // _MAX_ANSWERS)
        person = person[used]
        model = model[used]
        self._answered = features[used]
        kernel = self._answered.kernel(self._answered).astype(float)
        self._weights, self._scales = _fit_with_offset(kernel, _logits(model), person.applies)

        # The sentiment's mean error in each text is extended by kernel ridge regression.
        is_known = np.asarray(person.sentiment.any(-1) & model.sentiment.any(-1))
        errors = (is_known[..., None] * (person.sentiment - model.sentiment)).sum(1) / is_known.sum(1)[:, None].clip(1)
        rows = np.flatnonzero(is_known.any(1))
        penalised = kernel[np.ix_(rows, rows)] + _SENTIMENT_PENALTY * np.eye(len(rows))
        self._sentiment_weights = np.zeros_like(errors)
        self._sentiment_weights[rows] = np.linalg.solve(penalised, errors[rows])

    def __call__(self, model: SoftLabels, features: Features) -> SoftLabels:
        """Return the model's labels for other texts, corrected."""
        kernel = features.kernel(self._answered)
        applies = expit(self._scales * _logits(model) + kernel @ self._weights)

        sentiment = (model.sentiment + (kernel @ self._sentiment_weights)[:, None]).clip(0)
        sentiment *= model.sentiment.any(-1, keepdims=True) / sentiment.sum(-1, keepdims=True).clip(1e-6)
        return replace(model, applies=applies, best=shares(applies), sentiment=sentiment)


def _ngram_counts(texts: np.ndarray) -> sparse.csr_matrix:
    return _CHARACTER_NGRAMS.transform([text[:_MAX_LENGTH] for text in texts])


def _logits(model: SoftLabels) -> np.ndarray:
    return np.asarray(logit(model.applies.astype(float).clip(1e-3, 1 - 1e-3)))


def _fit_with_offset(kernel: np.ndarray, logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit all the categories' regressions at once. Return each answer's weights, and each category's scale."""
    is_known = ~np.isnan(targets)
    targets = np.nan_to_num(targets)
    # With the kernel's square root for features, the penalty is a plain sum of squares, and L-BFGS needs few steps.
    root = cholesky(kernel + 0.01 * np.eye(len(kernel)), lower=True)
    shape = (len(targets) + 1, targets.shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(shape)
        corrected = (1 + _SCALE_SPREAD * parameters[-1]) * logits + root @ parameters[:-1]
        losses = is_known * (np.logaddexp(0, corrected) - targets * corrected)
        errors = is_known * (expit(corrected) - targets)
        gradient = np.vstack([root.T @ errors, _SCALE_SPREAD * (errors * logits).sum(0)])
        return losses.sum() + flat @ flat / 2, gradient.ravel() + flat

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-5}
    result = minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    parameters = result.x.reshape(shape)
    return solve_triangular(root.T, parameters[:-1]), 1 + _SCALE_SPREAD * parameters[-1]

"""A person as the teacher. Their answers outrank a model's, and correct its labels for the texts that are like them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.soft_labels import SoftLabels, from_examples
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.corpus.labels.answers import Feedback
from pcct_ray.corpus.labels.categories import Category

_MAX_LOGIT = 4.0
_EMBEDDING_SCALE = 5.0
_LOGIT_SCALE = 0.15
_SENTIMENT_PENALTY = 1.0
_MAX_ITERATIONS = 60


def person_labels(feedback: Feedback, categories: Sequence[Category]) -> SoftLabels:
    """Return a row for each answer, and one for each description. What a row does not say of a category is NaN."""
    names = [category.name for category in categories]
    labels = from_examples([answer.as_labelled() for answer in feedback.answers], categories)
    for row, answer in enumerate(feedback.answers):
        labels.applies[row, ~np.isin(names, answer.offered)] = np.nan
    for column, category in enumerate(categories):
        if description := feedback.descriptions.get(category.name):
            definition = replace(category, description=description).definition
            described = SoftLabels.certain([definition], [{column: None}], len(names))
            described.applies[0, np.arange(len(names)) != column] = np.nan
            labels += described
    return labels


def with_feedback(manifest: Manifest, feedback: Feedback) -> Manifest:
    """Return the manifest of a student that obeys these answers, in place of those of any earlier review."""
    earlier = set(manifest.reviewed)
    examples = {key: labels for key, labels in manifest.examples.items() if key not in earlier}
    reviewed = []
    complaints = manifest.complaints
    for answer in feedback.answers:
        labels = answer.labels or {}
        complaints = [name for name in complaints if labels.get(name) != "positive"]
        if len(answer.offered) == len(manifest.categories):
            examples[answer.key] = dict(labels)
            reviewed.append(answer.key)
    categories = []
    for category in manifest.categories:
        categories.append(replace(category, description=feedback.descriptions.get(category.name, category.description)))
    return replace(
        manifest, categories=categories, examples=examples, reviewed=reviewed, complaints=complaints, agreement={}
    )


class Correction:
    """What a person's answers say of where a model is wrong.

    For each category, a logistic regression on the embeddings learns what to add to the model's log-odds. So with no
    answers the model stands, and it gives way as they gather.

    Args:
        person: The person's labels.
        model: The model's labels for the same texts.
        embedding: Those texts' embeddings.
        centre: The mean embedding of the corpus.
    """

    def __init__(self, person: SoftLabels, model: SoftLabels, embedding: np.ndarray, centre: np.ndarray) -> None:
        self._centre = centre
        features = self._features(embedding)
        self._weights, self._slopes = _fit_with_offset(features, _logits(model), person.applies)

        self._sentiment = np.zeros((features.shape[1], 3), np.float32)
        rows, columns = np.nonzero(person.sentiment.any(-1) & model.sentiment.any(-1))
        if len(rows):
            errors = (person.sentiment - model.sentiment)[rows, columns]
            ridge = Ridge(_SENTIMENT_PENALTY * _EMBEDDING_SCALE**2, fit_intercept=False)
            self._sentiment = ridge.fit(features[rows], errors).coef_.T

    def __call__(self, model: SoftLabels, embedding: np.ndarray) -> SoftLabels:
        """Return the model's labels for other texts, corrected."""
        features = self._features(embedding)
        logits = _logits(model)
        shift = features @ self._weights + _LOGIT_SCALE * logits * self._slopes
        applies = expit(logits + shift)
        best = applies / applies.sum(1, keepdims=True)

        sentiment = (model.sentiment + (features @ self._sentiment)[:, None]).clip(0)
        sentiment *= model.sentiment.any(-1, keepdims=True) / sentiment.sum(-1, keepdims=True).clip(1e-6)
        return replace(model, applies=applies, best=best, sentiment=sentiment)

    def _features(self, embedding: np.ndarray) -> np.ndarray:
        scaled = _EMBEDDING_SCALE * unit(embedding - self._centre)
        return np.column_stack([scaled, np.ones(len(scaled))]).astype(np.float32)


def question_values(applies: np.ndarray) -> np.ndarray:
    """Return how much an answer about each text would teach each category."""
    return np.asarray(applies * (1 - applies) / (1 + applies.sum(0)) ** 0.25)


def _logits(model: SoftLabels) -> np.ndarray:
    return np.asarray(logit(model.applies.clip(1e-6, 1 - 1e-6)).clip(-_MAX_LOGIT, _MAX_LOGIT), np.float32)


def _fit_with_offset(features: np.ndarray, logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit every category's penalised logistic regression at once. Return its weights, and its slope on the logits."""
    is_known = ~np.isnan(targets)
    targets = np.nan_to_num(targets)
    shape = (features.shape[1] + 1, targets.shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(shape).astype(np.float32)
        corrected = logits + features @ parameters[:-1] + _LOGIT_SCALE * logits * parameters[-1]
        losses = is_known * (np.logaddexp(0, corrected) - targets * corrected)
        errors = is_known * (expit(corrected) - targets)
        gradient = np.vstack([features.T @ errors, _LOGIT_SCALE * (errors * logits).sum(0)])
        return losses.sum(dtype=float) + flat @ flat / 2, gradient.ravel() + flat

    start = np.zeros(shape).ravel()
    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _MAX_ITERATIONS})
    parameters = result.x.reshape(shape).astype(np.float32)
    return parameters[:-1], parameters[-1]

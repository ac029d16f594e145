"""A person as the teacher. Their answers outrank a model's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.soft_labels import SoftLabels, from_examples
from pcct_ray.corpus.labels.answers import Feedback
from pcct_ray.corpus.labels.categories import Category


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
    examples = manifest.without_review().examples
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

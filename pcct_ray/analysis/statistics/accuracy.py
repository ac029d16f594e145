"""How right the model's labels are, by records that a person has checked and that were drawn at random."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from pcct_ray.analysis.statistics.rates import ALPHA, Estimate, wilson

_RECORDS_OF_WORST_CASE = 3


class Accuracy(NamedTuple):
    """Each array has an item for each category, and a last one that pools all the categories.

    Args:
        precision: The share of the model's labels that the person gave too.
        recall: The share of the person's labels that the model gave too.
        labelled: How many labels the model gave.
        true: How many the person gave.
        checked: The number of records.
    """

    precision: Estimate
    recall: Estimate
    labelled: np.ndarray
    true: np.ndarray
    checked: int


def accuracy(predicted: np.ndarray, truth: np.ndarray) -> Accuracy:
    """Return the precision and the recall of the model's labels. Both arguments are masks of records by categories."""
    right = predicted & truth
    return Accuracy(
        precision=share_right(right, predicted),
        recall=share_right(right, truth),
        labelled=label_counts(predicted),
        true=label_counts(truth),
        checked=len(truth),
    )


def checks_to_halve(accuracy: Accuracy) -> int | None:
    """Return how many more checked records would halve the width of the overall intervals, or None with no record."""
    if not accuracy.checked:
        return None
    # For a share of a half, Wilson's interval is z / sqrt(n + z^2) wide. So halving it takes 3 (n + z^2) more labels.
    labels = max(min(accuracy.labelled[-1], accuracy.true[-1]), 1)
    more_labels = 3 * (labels + norm.isf(ALPHA / 2) ** 2)
    return math.ceil(more_labels * accuracy.checked / labels)


def label_counts(labels: np.ndarray) -> np.ndarray:
    """Return the number of labels of each category, and then of all."""
    return np.append(labels.sum(0), labels.sum())


def share_right(right: np.ndarray, labels: np.ndarray) -> Estimate:
    """Return the share of the labels that are right, for each category and then pooled, with Wilson's interval."""
    by_category = wilson(right.sum(0), labels.sum(0))
    design_effect = _design_effect(right.sum(1), labels.sum(1))
    pooled = wilson(right.sum() / design_effect, labels.sum() / design_effect)
    return Estimate._make(map(np.append, by_category, pooled))


def _design_effect(right: np.ndarray, labels: np.ndarray) -> float:
    """Return how many labels tell as much as one independent label would, from each record's counts of them.

    Records are drawn, and not labels, and the labels of one record tend to be right or wrong together.
    """
    total = labels.sum()
    if not total:
        return 1
    if_wholly_together = float((labels**2).sum() / total)
    share = right.sum() / total
    if share in (0, 1):
        return if_wholly_together
    variance_by_record = ((right - share * labels) ** 2).sum()
    variance_if_independent = total * share * (1 - share)
    observed = max(variance_by_record / variance_if_independent, 1)
    # A few records understate the variance, so the worst case counts as much as a few more.
    weights = [int(np.count_nonzero(labels)) - 1, _RECORDS_OF_WORST_CASE]
    return float(np.average([observed, if_wholly_together], weights=weights))

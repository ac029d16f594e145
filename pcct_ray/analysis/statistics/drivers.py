"""What each category's complaints and praise are worth in rating points: a linear regression, fitted in two passes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, stats

from pcct_ray.analysis.statistics.rates import ALPHA, MIN_EVENTS

Observations = Callable[[], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]
"""Starts a pass over the rated records: their complaints and their praise by category, and their ratings."""


@dataclass(frozen=True)
class Driver:
    """One category's complaints, or its praise.

    Args:
        category: The category's index.
        sentiment: `negative` or `positive`.
        records: The rated records that have it.
        effect: How much higher they are rated, with the other categories held equal.
        low: The lower end of the effect's 95% interval.
        high: The upper end.
        total: The effect on the mean rating.
        supported: Whether the effect is beyond chance, given how many were estimated.
    """

    category: int
    sentiment: str
    records: int
    effect: float
    low: float
    high: float
    total: float
    supported: bool


@dataclass(frozen=True)
class Regression:
    """The `drivers` come costliest first. An `inseparable` category always comes with another, and has no effect."""

    rated: int
    mean: float
    drivers: list[Driver]
    inseparable: list[int]

    def get(self, category: int, sentiment: str) -> Driver | None:
        for driver in self.drivers:
            if driver.category == category and driver.sentiment == sentiment:
                return driver
        return None


def regress_ratings(observations: Observations, category_count: int) -> Regression:
    """Regress the rating on a constant, every category's complaints, and every category's praise."""
    term_count = 1 + 2 * category_count
    gram = np.zeros((term_count, term_count))
    moments = np.zeros(term_count)
    for complaints, praise, ratings in observations():
        design = _design_matrix(complaints, praise)
        gram += (design.T @ design).toarray()
        moments += design.T @ ratings
    counts = gram[0].astype(int)
    rated = int(counts[0])
    if not rated:
        return Regression(0, np.nan, [], [])

    is_used = counts > 0
    inverse, is_identified = _pseudo_inverse(gram, is_used)
    if not is_identified[0]:
        # Every record is either one complaint or one piece of praise, so praise must serve as the baseline.
        is_used[1 + category_count :] = False
        inverse, is_identified = _pseudo_inverse(gram, is_used)
    effects = inverse @ moments
    rank = round(np.trace(inverse @ gram))
    errors = _standard_errors(observations, inverse, effects, rated - rank)

    # An effect rests on the smaller of its two sides, and so do its degrees of freedom.
    freedom = np.minimum(counts, rated - counts) - 1
    terms = np.flatnonzero(is_identified & (freedom > 0))
    margins = stats.t.ppf(1 - ALPHA / 2, freedom[terms]) * errors[terms]
    p_values = 2 * stats.t.sf(np.abs(effects[terms]) / errors[terms].clip(1e-6), freedom[terms])
    drivers = []
    for term, margin, p_value in zip(terms.tolist(), margins.tolist(), p_values.tolist(), strict=True):
        is_praise, category = divmod(term - 1, category_count)
        sentiment = "positive" if is_praise else "negative"
        effect = float(effects[term])
        records = int(counts[term])
        total = effect * records / rated
        supported = p_value * len(terms) < ALPHA and records >= MIN_EVENTS
        drivers.append(Driver(category, sentiment, records, effect, effect - margin, effect + margin, total, supported))
    drivers.sort(key=lambda driver: driver.total)
    is_inseparable = is_used & ~is_identified & (freedom > 0)
    inseparable = np.unique(np.flatnonzero(is_inseparable[1:]) % category_count)
    return Regression(rated, moments[0] / rated, drivers, inseparable.tolist())


def _design_matrix(complaints: np.ndarray, praise: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(np.column_stack([np.ones(len(praise), bool), complaints, praise])).astype(float)


def _pseudo_inverse(gram: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pseudo-inverse over the terms that are used, and which of them the data can tell from the others."""
    block = np.ix_(is_used, is_used)
    inverse = np.zeros_like(gram)
    inverse[block] = linalg.pinvh(gram[block], rtol=1e-12)
    return inverse, np.isclose((inverse * gram).sum(1), 1)


def _standard_errors(observations: Observations, inverse: np.ndarray, effects: np.ndarray, freedom: int) -> np.ndarray:
    """Return the larger of the robust (HC3) and the classical errors.

    Ratings vary more among those who complain, which calls for the first. It is too small where a few records happen to
    agree, which the second makes up for.
    """
    weighted_gram = np.zeros_like(inverse)
    sum_of_squares = 0.0
    for complaints, praise, ratings in observations():
        design = _design_matrix(complaints, praise)
        residuals = ratings - design @ effects
        leverage = design.multiply(design @ inverse).sum(axis=1)
        weights = (residuals / (1 - leverage).clip(1e-4)) ** 2
        weighted_gram += (design.T @ design.multiply(weights[:, None])).toarray()
        sum_of_squares += residuals @ residuals
    robust = (inverse @ weighted_gram @ inverse).diagonal()
    classical = inverse.diagonal() * sum_of_squares / max(freedom, 1)
    return np.asarray(np.sqrt(np.maximum(robust, classical).clip(0)))

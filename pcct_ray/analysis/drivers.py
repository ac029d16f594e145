"""What each category's complaints and praise are worth in rating points: a linear regression, fitted in two passes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, stats

from pcct_ray.analysis.rates import ALPHA

Observations = Callable[[], Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]]
"""Starts a pass over the rated records: their complaints and their praise by category, and their ratings."""

_SIDES = ("negative", "positive")
_FEWEST_FOR_A_FINDING = 10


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
class Drivers:
    rated: int
    mean: float
    drivers: list[Driver]
    inseparable: list[int]
    """The categories with an effect that cannot be told from another's, because the two always come together."""

    def get(self, category: int, sentiment: str) -> Driver | None:
        return next(
            (found for found in self.drivers if (found.category, found.sentiment) == (category, sentiment)), None
        )


def fit_drivers(observations: Observations, categories: int) -> Drivers:
    """Regress the rating on every category's complaints and praise at once."""
    width = 1 + 2 * categories
    gram, moments = np.zeros((width, width)), np.zeros(width)
    for complaints, praise, ratings in observations():
        design = _design(complaints, praise)
        gram += (design.T @ design).toarray()
        moments += design.T @ ratings
    counts = gram[0].astype(int)
    rated = int(counts[0])
    if not rated:
        return Drivers(0, np.nan, [], [])

    used = counts > 0
    if not _inverse(gram, used)[1][0]:
        # Every record is either one complaint or one piece of praise, so praise must serve as the baseline.
        used[1 + categories :] = False
    inverse, identified = _inverse(gram, used)
    effects = inverse @ moments
    errors = _standard_errors(observations, inverse, effects, rated - round(np.trace(inverse @ gram)))

    # An effect rests on the smaller of its two sides, and so do its degrees of freedom.
    freedom = np.minimum(counts, rated - counts) - 1
    terms = np.flatnonzero(identified & (freedom > 0))
    margins = stats.t.ppf(1 - ALPHA / 2, freedom[terms]) * errors[terms]
    chances = 2 * stats.t.sf(np.abs(effects[terms]) / errors[terms].clip(1e-6), freedom[terms])
    beyond_chance = chances * len(terms) < ALPHA
    drivers = []
    for term, margin, is_beyond in zip(terms.tolist(), margins.tolist(), beyond_chance, strict=True):
        side, category = divmod(term - 1, categories)
        effect, records = float(effects[term]), int(counts[term])
        supported = bool(is_beyond) and records >= _FEWEST_FOR_A_FINDING
        total = effect * records / rated
        drivers.append(
            Driver(category, _SIDES[side], records, effect, effect - margin, effect + margin, total, supported)
        )
    inseparable = np.flatnonzero((used & ~identified & (freedom > 0))[1:]) % categories
    drivers.sort(key=lambda driver: driver.total)
    return Drivers(rated, moments[0] / rated, drivers, sorted(set(inseparable.tolist())))


def _design(complaints: np.ndarray, praise: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(np.column_stack([np.ones(len(praise), bool), complaints, praise])).astype(float)


def _inverse(gram: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pseudo-inverse over the terms that are used, and which of them the data can tell from the others."""
    block = np.ix_(used, used)
    inverse = np.zeros_like(gram)
    inverse[block] = linalg.pinvh(gram[block], rtol=1e-12)
    return inverse, np.isclose((inverse * gram).sum(1), 1)


def _standard_errors(observations: Observations, inverse: np.ndarray, effects: np.ndarray, freedom: int) -> np.ndarray:
    """Return the larger of the robust (HC3) and the classical errors.

    Ratings vary more among those who complain, which calls for the first. It is too small where a few records happen to
    agree, which the second makes up for.
    """
    meat, squares = np.zeros_like(inverse), 0.0
    for complaints, praise, ratings in observations():
        design = _design(complaints, praise)
        residuals = ratings - design @ effects
        leverage = design.multiply(design @ inverse).sum(axis=1)
        weights = (residuals / (1 - leverage).clip(1e-4)) ** 2
        meat += (design.T @ design.multiply(weights[:, None])).toarray()
        squares += residuals @ residuals
    robust = (inverse @ meat @ inverse).diagonal()
    classical = inverse.diagonal() * squares / max(freedom, 1)
    return np.asarray(np.sqrt(np.maximum(robust, classical).clip(0)))

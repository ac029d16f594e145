"""Rates with their intervals, tests of whether they differ, and their correction for the model's mistakes.

The correction is prediction-powered: the model's rate over all the records, rectified by its errors on a checked
sample. For a yes-or-no label, the best-weighted rectifier (PPI++) is the same as stratifying the sample by the model's
label. That form is used here, because Wilson's intervals still cover where mistakes are few, and a normal one fails.

Arrays are indexed by a table's row and by category. A `confusion` has the number of checked records, and two more axes:
the model's label and the true label.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
# No sentence and no change rests on fewer records than these, or on fewer that have the complaint.
MIN_RECORDS = 20
MIN_EVENTS = 10
MIN_RECORDS_COMPARED = 5  # A smaller group or period is not tested, and so is never flagged.
_MIN_CHECKED_FOR_OWN_CORRECTION = 100
_MIN_YOUDENS_J = 0.1  # Labels that say less about the truth cannot carry their error rates to another group.
_POSTERIOR_DRAWS = 4000
_RATE_GRID = np.linspace(0, 1, 41) ** 2


class Estimate(NamedTuple):
    """Rates, each with its 95% interval."""

    rate: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Comparison(NamedTuple):
    """How each rate compares with that of the other records. `surprisal` is minus the log probability of its count."""

    flagged: np.ndarray
    higher: np.ndarray
    surprisal: np.ndarray


def wilson(events: np.ndarray, records: np.ndarray) -> Estimate:
    """Return the share of events with Wilson's interval. With no records, it could be anything from 0 to 1."""
    events, records = np.broadcast_arrays(events, records)
    rate = events / np.maximum(records, 1)
    low, high = proportion_confint(events, np.maximum(records, 1), ALPHA, method="wilson")
    return Estimate(rate, np.clip(low, 0, rate), np.where(records > 0, np.clip(high, rate, 1), 1))


def compare_with_rest(
    events: np.ndarray, records: np.ndarray, all_events: np.ndarray, all_records: np.ndarray, alpha: float
) -> Comparison:
    """Compare each rate with that of the rest of all the records, by Fisher's exact test.

    Bonferroni's correction keeps the chance of any false flag in the whole table under `alpha`.
    """
    events, records, all_events, all_records = np.broadcast_arrays(events, records, all_events, all_records)
    higher = events * all_records > all_events * records
    tested = (np.minimum(records, all_records - records) >= MIN_RECORDS_COMPARED) & (all_events > 0)
    max_tail = alpha / 2 / max(tested.sum(), 1)
    surprisal = np.zeros(events.shape)
    surprisal[tested] = -hypergeom.logpmf(events[tested], all_records[tested], all_events[tested], records[tested])

    # A tail is slow to sum. It is at least as likely as its first term, which rules out nearly every row.
    flagged = surprisal > -np.log(max_tail)
    by_chance = hypergeom(all_records[flagged], all_events[flagged], records[flagged])
    tails = np.where(higher[flagged], by_chance.sf(events[flagged] - 1), by_chance.cdf(events[flagged]))
    flagged[flagged] = tails < max_tail
    return Comparison(flagged, higher, surprisal)


def corrected(labelled: Estimate, confusion: np.ndarray) -> Estimate:
    """Return the model's rates, each corrected by the checked records of its own row."""
    if_labelled = wilson(confusion[..., 1, 1], confusion[..., 1, :].sum(-1))
    if_unlabelled = wilson(confusion[..., 0, 1], confusion[..., 0, :].sum(-1))
    precision = np.where(confusion[..., 1, :].any(-1), if_labelled.rate, 1)
    share = labelled.rate
    rate = share * precision + (1 - share) * if_unlabelled.rate

    def margin(end: str) -> np.ndarray:
        """Return the distance to one end. The three errors are independent, so they add as squares (MOVER)."""
        from_labelled = share * (getattr(if_labelled, end) - precision)
        from_unlabelled = (1 - share) * (getattr(if_unlabelled, end) - if_unlabelled.rate)
        from_chance = (precision - if_unlabelled.rate) * (getattr(labelled, end) - share)
        return np.asarray(np.sqrt(from_labelled**2 + from_unlabelled**2 + from_chance**2))

    return Estimate(rate, (rate - margin("low")).clip(0), (rate + margin("high")).clip(max=1))


def corrected_by_row(
    labelled: Estimate, confusion: np.ndarray, overall_rates: np.ndarray, overall_confusion: np.ndarray
) -> Estimate:
    """Return the corrected rates of groups or periods.

    A row with few checked records of its own borrows the model's sensitivity and specificity from the whole sample,
    which assumes that the model errs alike in every row.

    Args:
        labelled: The model's rates.
        confusion: Each row's checked records.
        overall_rates: By category, the model's rate over all the records.
        overall_confusion: By category, all the checked records.
    """
    estimate = corrected(labelled, confusion)
    borrows = confusion[:, 0].sum((1, 2)) < _MIN_CHECKED_FOR_OWN_CORRECTION
    for category, overall_rate in enumerate(overall_rates):
        cells = (borrows, category)
        own = Estimate(labelled.rate[cells], labelled.low[cells], labelled.high[cells])
        if borrowed := _rogan_gladen(own, overall_rate, overall_confusion[category]):
            estimate.rate[cells], estimate.low[cells], estimate.high[cells] = borrowed
    return estimate


def _rogan_gladen(labelled: Estimate, overall_rate: float, confusion: np.ndarray) -> Estimate | None:
    """Correct one category's rates by the model's overall errors, or return None if too little is known of those."""
    checked = confusion.sum(1)
    if not checked.all():
        return None
    if_unlabelled, if_labelled = confusion[:, 1] / checked
    false_positive_rate, youdens_j = _error_rates(overall_rate, if_labelled, if_unlabelled)
    if youdens_j < _MIN_YOUDENS_J:
        return None
    rate = (labelled.rate - false_positive_rate) / youdens_j

    # What the sample leaves unknown about the errors is drawn from Jeffreys' posterior, for a grid of labelled rates.
    draws = np.random.default_rng(0).beta(confusion[:, 1] + 0.5, confusion[:, 0] + 0.5, (_POSTERIOR_DRAWS, 2))
    drawn_false_positive_rates, drawn_js = _error_rates(overall_rate, draws[:, 1], draws[:, 0])
    drawn_rates = (_RATE_GRID[:, None] - drawn_false_positive_rates) / drawn_js.clip(1e-3)
    lows, highs = np.quantile(drawn_rates, [ALPHA / 2, 1 - ALPHA / 2], axis=1)
    below = np.hypot(rate - np.interp(labelled.rate, _RATE_GRID, lows), (labelled.rate - labelled.low) / youdens_j)
    above = np.hypot(rate - np.interp(labelled.rate, _RATE_GRID, highs), (labelled.high - labelled.rate) / youdens_j)
    return Estimate(rate.clip(0, 1), (np.minimum(rate, 1) - below).clip(0), (np.maximum(rate, 0) + above).clip(max=1))


def _error_rates(share: float, if_labelled: np.ndarray, if_unlabelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false positive rate and Youden's J, from the `share` labelled and the true rate on each side."""
    true_rate = np.clip(share * if_labelled + (1 - share) * if_unlabelled, 1e-9, 1 - 1e-9)
    false_positive_rate = share * (1 - if_labelled) / (1 - true_rate)
    sensitivity = share * if_labelled / true_rate
    return false_positive_rate, sensitivity - false_positive_rate

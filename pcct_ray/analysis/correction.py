"""Rates that allow for the model's mistakes, from a random sample of records whose true labels are known.

The estimate is prediction-powered: the model's rate over all the records, rectified by its errors on the sample. For a
yes-or-no label, the best-weighted rectifier (PPI++) is the same as stratifying the sample by the model's label. That
form is used here, because Wilson's intervals for the strata still cover where mistakes are few, and a normal one fails.
"""

import numpy as np

from pcct_ray.analysis.rates import ALPHA, Estimate, Sample, wilson

ENOUGH_OF_ITS_OWN = 100
# A model whose labels say less than this about the truth (Youden's J) cannot carry its error rates to another group.
_LEAST_INFORMATIVE = 0.1
_DRAWS = 4000
_GRID = np.linspace(0, 1, 41) ** 2


def corrected(sample: Sample, confusion: np.ndarray) -> Estimate:
    """Return each row's rates, corrected by the checked records of that row.

    Args:
        sample: The model's counts.
        confusion: By row, category, the model's label and the true label, the number of checked records.
    """
    labelled = wilson(*sample)
    if_labelled = wilson(confusion[..., 1, 1], confusion[..., 1, :].sum(-1))
    if_not = wilson(confusion[..., 0, 1], confusion[..., 0, :].sum(-1))
    precision = np.where(confusion[..., 1, :].any(-1), if_labelled.rate, 1)
    share = labelled.rate
    rate = share * precision + (1 - share) * if_not.rate

    # The three errors are independent, so their distances to each end add as squares (the MOVER method).
    ends = []
    for end in (1, 2):
        from_labelled = share * (if_labelled[end] - precision)
        from_others = (1 - share) * (if_not[end] - if_not.rate)
        from_chance = (precision - if_not.rate) * (labelled[end] - share)
        ends.append(np.sqrt(from_labelled**2 + from_others**2 + from_chance**2))
    return Estimate(rate, (rate - ends[0]).clip(0), (rate + ends[1]).clip(max=1))


def corrected_by_row(sample: Sample, confusion: np.ndarray, overall: Sample, overall_confusion: np.ndarray) -> Estimate:
    """Return the corrected rates of groups or periods.

    A row with few checked records of its own borrows the model's sensitivity and specificity from the whole sample,
    which assumes that the model errs alike in every row (the Rogan-Gladen estimate).
    """
    estimate = corrected(sample, confusion)
    borrowing = confusion[:, 0].sum((1, 2)) < ENOUGH_OF_ITS_OWN
    labelled = wilson(*sample)
    for category, share in enumerate(overall.shares()[0]):
        in_category = Estimate(*(values[borrowing, category] for values in labelled))
        borrowed = _borrowed(in_category, share, overall_confusion[0, category])
        for values, replacement in zip(estimate, borrowed or (), strict=False):
            values[borrowing, category] = replacement
    return estimate


def _borrowed(labelled: Estimate, share: float, confusion: np.ndarray) -> Estimate | None:
    checked = confusion.sum(1)
    if not checked.all():
        return None
    if_not, if_labelled = confusion[:, 1] / checked
    false_alarms, informedness = _error_rates(share, if_labelled, if_not)
    if informedness < _LEAST_INFORMATIVE:
        return None
    rate = (labelled.rate - false_alarms) / informedness

    # What the sample leaves unknown about the errors is drawn from Jeffreys' posterior, for a grid of labelled rates.
    draws = np.random.default_rng(0).beta(confusion[:, 1] + 0.5, confusion[:, 0] + 0.5, (_DRAWS, 2))
    drawn_alarms, drawn_informedness = _error_rates(share, draws[:, 1], draws[:, 0])
    drawn = (_GRID[:, None] - drawn_alarms) / drawn_informedness.clip(1e-3)
    lows, highs = np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2], axis=1)
    below = np.hypot(rate - np.interp(labelled.rate, _GRID, lows), (labelled.rate - labelled.low) / informedness)
    above = np.hypot(rate - np.interp(labelled.rate, _GRID, highs), (labelled.high - labelled.rate) / informedness)
    bounded = rate.clip(0, 1)
    return Estimate(bounded, (np.minimum(rate, 1) - below).clip(0), (np.maximum(rate, 0) + above).clip(max=1))


def _error_rates(share: float, if_labelled: np.ndarray, if_not: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rate of false alarms, and the sensitivity less that rate, by Bayes' rule."""
    truth = np.clip(share * if_labelled + (1 - share) * if_not, 1e-9, 1 - 1e-9)
    false_alarms = share * (1 - if_labelled) / (1 - truth)
    return false_alarms, share * if_labelled / truth - false_alarms

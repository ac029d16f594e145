"""Tables of rates: a row for all the records, for each group or for each period, and a column for each category."""

from dataclasses import dataclass

import numpy as np

from pcct_ray.analysis.correction import corrected_by_row
from pcct_ray.analysis.rates import Comparison, Estimate, Sample, compare_with_rest, wilson


@dataclass(frozen=True)
class Labels:
    """By record and category, what a batch of records has. The last column stands for any category."""

    mentions: np.ndarray
    praise: np.ndarray
    events: np.ndarray
    """What the rates are of: complaints, or mentions where the model gives no sentiment."""
    is_first: np.ndarray
    """By record, whether it is not a duplicate of an earlier one."""


class Tally:
    """Counts of records, gathered a batch at a time."""

    def __init__(self, rows: int, columns: int) -> None:
        self.mentions, self.praise = np.zeros((2, rows, columns), int)
        self.sample = Sample(np.zeros((rows, columns), int), np.zeros((rows, 1), int))
        self.distinct = Sample(np.zeros((rows, columns), int), np.zeros((rows, 1), int))
        """The sample with duplicates counted once."""

    def add(self, codes: np.ndarray, labels: Labels) -> None:
        """Count each record in the row that `codes` gives it, unless that is -1."""
        is_first = labels.is_first[:, None]
        for counts, present in (
            (self.mentions, labels.mentions),
            (self.praise, labels.praise),
            (self.sample.events, labels.events),
            (self.sample.records, np.ones_like(is_first)),
            (self.distinct.events, labels.events & is_first),
            (self.distinct.records, is_first),
        ):
            records, columns = np.nonzero(present & (codes >= 0)[:, None])
            np.add.at(counts, (codes[records], columns), 1)


@dataclass(frozen=True)
class RateTable:
    """Each row's counts and rates, and how they compare with the `rest` of the records."""

    tally: Tally
    estimate: Estimate
    rest: Estimate
    comparison: Comparison


@dataclass(frozen=True)
class Checked:
    """By a table's row, the checked records' confusion counts. `overall` has one row, for them all."""

    by_row: np.ndarray
    overall: np.ndarray


def rate_table(
    tally: Tally,
    overall: Tally,
    checked: Checked | None,
    alpha: float,
    *,
    is_whole: bool = True,
    distrust_duplicates: bool = False,
    onwards: bool = False,
) -> RateTable:
    """Turn counts into rates, and flag those that stand out.

    Args:
        tally: The table's counts.
        overall: The counts of all the records.
        checked: Where there is gold, how the model fared against it.
        alpha: The greatest chance that any flag of this table is false.
        is_whole: Whether a row's rest is the table's other rows. If not, it is all the other records.
        distrust_duplicates: Whether a flag must also hold with duplicates counted once.
        onwards: Whether each row stands for itself and all later rows, so that a flag is a lasting change.
    """
    whole = tally if is_whole else overall
    sample, total = tally.sample.onwards() if onwards else tally.sample, whole.sample.total()
    comparison = compare_with_rest(sample, total, alpha)
    if distrust_duplicates:
        distinct = tally.distinct.onwards() if onwards else tally.distinct
        comparison = comparison.confirmed_by(compare_with_rest(distinct, whole.distinct.total(), alpha))
    rest = total.minus(sample)
    if checked is None:
        return RateTable(tally, wilson(*sample), wilson(*rest), comparison)
    confusion = checked.by_row[::-1].cumsum(0)[::-1] if onwards else checked.by_row
    rest_confusion = (checked.by_row.sum(0) if is_whole else checked.overall) - confusion
    estimate = corrected_by_row(sample, confusion, overall.sample, checked.overall)
    return RateTable(
        tally, estimate, corrected_by_row(rest, rest_confusion, overall.sample, checked.overall), comparison
    )

"""Tables of counts and rates: a row for each group or period, a column for each category, and a last one for any."""

from typing import NamedTuple, Self

import numpy as np

from pcct_ray.analysis.statistics.rates import Comparison, Estimate, compare_with_rest, corrected_by_row, wilson


class Tally(NamedTuple):
    """Counts of records, by row and category.

    Args:
        records: All the row's records, in one column.
        mentions: Those that have the category.
        praise: Those that praise it.
        events: Those that the rates are of: complaints, or mentions where the model gives no sentiment.
        independent_records: The `records`, less any duplicates that may be one writer's.
        independent_events: The `events` among those.
        confusion: The checked records, also by the model's label and the true label.
    """

    records: np.ndarray
    mentions: np.ndarray
    praise: np.ndarray
    events: np.ndarray
    independent_records: np.ndarray
    independent_events: np.ndarray
    confusion: np.ndarray

    @classmethod
    def zeros(cls, rows: int, columns: int) -> Self:
        records, independent_records = np.zeros((2, rows, 1), int)
        mentions, praise, events, independent_events = np.zeros((4, rows, columns), int)
        confusion = np.zeros((rows, columns, 2, 2), int)
        return cls(records, mentions, praise, events, independent_records, independent_events, confusion)

    @property
    def has_duplicates(self) -> bool:
        return bool(self.independent_records.sum() < self.records.sum())

    def add(
        self, codes: np.ndarray, mentions: np.ndarray, praise: np.ndarray, events: np.ndarray, independent: np.ndarray
    ) -> None:
        """Count each record in the row that `codes` gives it, unless that is -1. The others are masks by record."""
        in_table = (codes >= 0)[:, None]
        for counts, is_present in (
            (self.records, in_table),
            (self.mentions, mentions),
            (self.praise, praise),
            (self.events, events),
            (self.independent_records, independent[:, None]),
            (self.independent_events, independent[:, None] & events),
        ):
            records, columns = np.nonzero(is_present & in_table)
            np.add.at(counts, (codes[records], columns), 1)

    def add_checked(self, codes: np.ndarray, events: np.ndarray, true_events: np.ndarray) -> None:
        """Count checked records in the `confusion` of their rows, by the model's labels and the person's."""
        records, columns = np.nonzero(np.broadcast_to((codes >= 0)[:, None], events.shape))
        labelled = events[records, columns].astype(int)
        true = true_events[records, columns].astype(int)
        np.add.at(self.confusion, (codes[records], columns, labelled, true), 1)

    def take(self, rows: slice) -> "Tally":
        return Tally._make(counts[rows] for counts in self)

    def total(self) -> "Tally":
        """Return the sum of the rows, as one row."""
        return Tally._make(counts.sum(0, keepdims=True) for counts in self)

    def minus(self, other: "Tally") -> "Tally":
        return Tally(*map(np.subtract, self, other))


class RateTable(NamedTuple):
    """Each row's counts and rates, and how they compare with the `rest` of the `total`."""

    tally: Tally
    estimate: Estimate
    rest: Estimate
    comparison: Comparison
    total: Tally


def rate_table(tally: Tally, total: Tally, overall: Tally, alpha: float) -> RateTable:
    """Turn counts into rates, and flag those that stand out both with and without the duplicates.

    Args:
        tally: The table's counts.
        total: The records that the rows are drawn from. Each row is compared with the rest of these.
        overall: All the job's records. If any were checked, the rates are corrected.
        alpha: The greatest chance that any flag of this table is false.
    """
    comparison = compare_with_rest(tally.events, tally.records, total.events, total.records, alpha)
    if total.has_duplicates:
        own = (tally.independent_events, tally.independent_records)
        second = compare_with_rest(*own, total.independent_events, total.independent_records, alpha)
        flagged = comparison.flagged & second.flagged & (comparison.higher == second.higher)
        comparison = Comparison(flagged, comparison.higher, np.minimum(comparison.surprisal, second.surprisal))
    rest = estimate_rates(total.minus(tally), overall)
    return RateTable(tally, estimate_rates(tally, overall), rest, comparison, total)


def estimate_rates(tally: Tally, overall: Tally) -> Estimate:
    """Return the rates of a table's rows. If any of the `overall` records were checked, they are corrected."""
    labelled = wilson(tally.events, tally.records)
    if not overall.confusion.any():
        return labelled
    return corrected_by_row(labelled, tally.confusion, overall.events[0] / overall.records[0], overall.confusion[0])

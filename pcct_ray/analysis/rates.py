"""Counts of records, the rates that they give, and which rates differ from the rest by more than chance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
FEWEST_COMPARED = 5


class Estimate(NamedTuple):
    """Rates, each with its 95% interval."""

    rate: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Sample(NamedTuple):
    """By row, a column of `records`. By row and category, how many of them are `events`, such as complaints."""

    events: np.ndarray
    records: np.ndarray

    def total(self) -> "Sample":
        return Sample(self.events.sum(0, keepdims=True), self.records.sum(0, keepdims=True))

    def minus(self, other: "Sample") -> "Sample":
        return Sample(self.events - other.events, self.records - other.records)

    def onwards(self) -> "Sample":
        """Return for each row the sum of it and all the rows after it."""
        return Sample(self.events[::-1].cumsum(0)[::-1], self.records[::-1].cumsum(0)[::-1])

    def shares(self) -> np.ndarray:
        return np.asarray(self.events / np.maximum(self.records, 1))


@dataclass(frozen=True)
class Comparison:
    """By row and category, how a rate compares with that of all the other records."""

    flagged: np.ndarray
    higher: np.ndarray
    surprise: np.ndarray
    """Minus the logarithm of the count's probability under chance, by which flags can be ranked."""

    def confirmed_by(self, other: "Comparison") -> "Comparison":
        flagged = self.flagged & other.flagged & (self.higher == other.higher)
        return Comparison(flagged, self.higher, np.minimum(self.surprise, other.surprise))


def wilson(events: np.ndarray, records: np.ndarray) -> Estimate:
    """Return the share of events with Wilson's interval. With no records, it could be anything from 0 to 1."""
    events, records = np.broadcast_arrays(events, records)
    rate = events / np.maximum(records, 1)
    low, high = proportion_confint(events, np.maximum(records, 1), ALPHA, method="wilson")
    return Estimate(rate, np.clip(low, 0, rate), np.where(records > 0, np.clip(high, rate, 1), 1))


def compare_with_rest(sample: Sample, total: Sample, alpha: float) -> Comparison:
    """Compare each rate with that of the rest of `total`, by Fisher's exact test.

    Bonferroni's correction keeps the chance of any false flag in the whole table under `alpha`.
    """
    events, records, all_events, all_records = np.broadcast_arrays(*sample, *total)
    higher = events * all_records > all_events * records
    tested = (np.minimum(records, all_records - records) >= FEWEST_COMPARED) & (all_events > 0)
    tail = alpha / 2 / max(tested.sum(), 1)
    surprise = np.zeros(events.shape)
    surprise[tested] = -hypergeom.logpmf(events[tested], all_records[tested], all_events[tested], records[tested])

    # A tail is slow to sum. It is at least as likely as its first term, which rules out nearly every row.
    flagged = surprise > -np.log(tail)
    count, urn = events[flagged], (all_records[flagged], all_events[flagged], records[flagged])
    flagged[flagged] = np.where(higher[flagged], hypergeom.sf(count - 1, *urn), hypergeom.cdf(count, *urn)) < tail
    return Comparison(flagged, higher, surprise)

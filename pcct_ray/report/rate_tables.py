"""What the page makes of a table of rates: the rows too small to test, each column's shades, and its worst group."""

import numpy as np

from pcct_ray.analysis.columns.kept_columns import Groups
from pcct_ray.analysis.statistics.rates import MIN_RECORDS_COMPARED
from pcct_ray.analysis.statistics.tallies import RateTable

_MIN_NOTABLE_EVENTS = 3
_PRIOR_RECORDS = 30


def is_tested(table: RateTable) -> np.ndarray:
    """Return whether each row has enough records to be compared with the others."""
    return np.asarray(table.tally.records[:, 0] >= MIN_RECORDS_COMPARED)


def shades(table: RateTable, rows: list[int]) -> np.ndarray:
    """Return each cell's shade, from 0 at its column's mean rate to 1 at the highest rate among these rows.

    A rate is first shrunk towards the mean, so that a small row's wild one does not set the scale.
    """
    sizes = table.tally.records
    mean_rates = (table.estimate.rate * sizes).sum(0) / sizes.sum()
    excesses = (table.estimate.rate - mean_rates) * sizes / (sizes + _PRIOR_RECORDS)
    excesses = np.where(_is_notable(table), excesses.clip(0), 0)
    highest = excesses[rows].max(0)
    return np.asarray(excesses / np.where(highest > 0, highest, 1))


def worst_groups(table: RateTable, groups: Groups, categories: list[int]) -> dict[int, int]:
    """Return, by category, the named row whose rate is surest to be high. A flagged one comes first."""
    is_named = np.array(groups.values, object) != ""
    is_candidate = _is_notable(table) & is_named[:, None] & (table.estimate.rate > table.rest.rate)
    scores = np.where(is_candidate, table.estimate.low + table.comparison.flagged, -1)
    worst = {}
    for category in categories:
        if is_candidate[:, category].any():
            worst[category] = int(scores[:, category].argmax())
    return worst


def _is_notable(table: RateTable) -> np.ndarray:
    return np.asarray(is_tested(table)[:, None] & (table.tally.independent_events >= _MIN_NOTABLE_EVENTS))

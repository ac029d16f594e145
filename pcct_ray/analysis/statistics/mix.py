"""How much of a change over time is only a change in which groups were reviewed (standardisation)."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.columns.kept_columns import Columns
from pcct_ray.analysis.counted import CountedRecords


class Mix(NamedTuple):
    """The `column` of groups whose mix explains most of a change, and the `share` of the change that it explains."""

    column: int
    share: float


class Measure(NamedTuple):
    """The rate of a `category`, or the rating if that is None, which changed from the first of `days` to the last."""

    category: int | None
    days: tuple[date, date]


def find_mixes(
    records: CountedRecords, columns: Columns, measured: str | None, measures: Sequence[Measure]
) -> dict[Measure, Mix]:
    """Return the mix behind each measure's change, from one pass over the records.

    Args:
        records: The records.
        columns: How they are read. Without groups, no change has a mix.
        measured: The sentiment that the rates count.
        measures: What changed among all the records.
    """
    if not columns.groups or not measures:
        return {}
    tables = {}
    for measure in measures:
        # The last row takes the records whose group is too small to be counted, as their code is -1.
        tables[measure] = [np.zeros((2, len(groups.values) + 1, 2)) for groups in columns.groups]
    for batch in records.batches():
        values = columns.values(batch)
        events = batch.having(measured)
        for measure, by_column in tables.items():
            outcomes = values.ratings
            if measure.category is not None:
                outcomes = events[:, measure.category].astype(float)
            first_day, last_day = np.array(measure.days, "datetime64[D]")
            is_known = ~np.isnat(values.days) & ~np.isnan(outcomes)
            is_inside = (values.days >= first_day) & (values.days <= last_day)
            for (sizes, sums), codes in zip(by_column, values.codes[1:-1], strict=True):
                cells = (codes[is_known], is_inside[is_known].astype(int))
                np.add.at(sizes, cells, 1)
                np.add.at(sums, cells, outcomes[is_known])
    mixes = {}
    for measure, by_column in tables.items():
        shares = [_share_due_to_mix(sizes, sums) for sizes, sums in by_column]
        mixes[measure] = Mix(int(np.argmax(shares)), max(shares))
    return mixes


def _share_due_to_mix(sizes: np.ndarray, sums: np.ndarray) -> float:
    """Return the part of a change that is left if each group keeps its mean of other times.

    Args:
        sizes: The records by group, and by whether they are in the changed days.
        sums: Likewise, the sum of their ratings or their events.
    """
    usual_mean, changed_mean = sums.sum(0) / sizes.sum(0)
    usual_sizes, changed_sizes = sizes.T
    usual_group_means = np.where(usual_sizes > 0, sums[:, 0] / usual_sizes.clip(1), usual_mean)
    expected_mean = np.average(usual_group_means, weights=changed_sizes)
    return float((expected_mean - usual_mean) / (changed_mean - usual_mean))

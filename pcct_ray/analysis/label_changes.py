"""How two labellings of the same segments differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pcct_ray.analysis.record_batches import record_batches
from pcct_ray.runs.finished import FinishedRun


def compare_labels(before: FinishedRun, after: FinishedRun) -> dict[str, Any]:
    """Return how many records have `changed` in a category or a sentiment, and how many each `gained` and `lost`."""
    names = before.record.category_names
    changed = 0
    gained = np.zeros(len(names), int)
    lost = np.zeros(len(names), int)
    for old, new in zip(_label_matrices(before, names), _label_matrices(after, names), strict=True):
        changed += int((old != new).any((0, 2)).sum())
        gained += (new[0] & ~old[0]).sum(0)
        lost += (old[0] & ~new[0]).sum(0)
    return {
        "changed": changed,
        "gained": dict(zip(names, gained.tolist(), strict=True)),
        "lost": dict(zip(names, lost.tolist(), strict=True)),
    }


def _label_matrices(run: FinishedRun, names: list[str]) -> Iterator[np.ndarray]:
    """Yield the mentions, the complaints and the praise of each batch, by record and category."""
    for batch in record_batches(run, ["categories", "sentiments"]):
        columns = [batch.category_columns[name] for name in names]
        yield np.stack([batch.having(sentiment)[:, columns] for sentiment in (None, "negative", "positive")])

"""The groups of a column. Values that differ only in letter case, spacing or the kind of dash are one group."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.values import Scan, as_strings, caseless, count_texts


@dataclass(frozen=True)
class Groups:
    """A column's groups, the largest first. Past a bound the smallest are left out, and `is_whole` is false.

    Args:
        column: The column, as labels/ names it.
        values: Each group's commonest spelling.
        spellings: The index of each spelling's group.
        is_whole: Whether these are all the groups.
    """

    column: str
    values: list[str]
    spellings: dict[str, int]
    is_whole: bool

    @property
    def name(self) -> str:
        return self.column.removeprefix("input_")

    def codes(self, batch: RecordBatch) -> np.ndarray:
        """Return each record's index among the values, or -1."""
        indices = pc.index_in(as_strings(batch.column(self.column)), pa.array(list(self.spellings), pa.string()))
        return np.array([*self.spellings.values(), -1])[indices.fill_null(-1)]


def find_groups(scan: Scan, column: str, most: int) -> Groups:
    """Return the `most` largest groups of a column."""
    counts: Counter[str] = Counter()
    for table in scan():
        counts.update(count_texts(as_strings(table[column])))
        if len(counts) > 8 * most:  # So many can only be ids. The largest are kept, and memory stays bounded.
            counts = Counter(dict(counts.most_common(4 * most)))
    by_key = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        by_key[caseless(spelling)].append(spelling)
    ranked = sorted(by_key.values(), key=lambda group: (-sum(counts[spelling] for spelling in group), group[0]))
    spellings = {}
    for index, group in enumerate(ranked[:most]):
        spellings.update(dict.fromkeys(group, index))
    return Groups(column, [group[0] for group in ranked[:most]], spellings, is_whole=len(ranked) <= most)

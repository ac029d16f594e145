"""Rolling the findings up from the categories to their parents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.summary import Summary, summarise
from pcct_ray.corpus.labels.labelled import Labelled


@dataclass(frozen=True)
class Hierarchy:
    parents: Mapping[str, str]
    """The parent of each category that has one."""
    summary: Summary
    """Of the parents. A category without one stands for itself, so that the effects on the rating allow for it."""

    @property
    def columns(self) -> list[int]:
        """The parents' indices in the summary, the most complained of first."""
        parents = set(self.parents.values())
        found = [column for column, name in enumerate(self.summary.names) if name in parents]
        return sorted(found, key=lambda column: -self.summary.estimate.rate[0, column])

    def children(self, parent: str) -> list[str]:
        return [name for name, above in self.parents.items() if above == parent]


def roll_up(records: CountedRecords, options: FindingsOptions, gold: Sequence[Labelled] = ()) -> Hierarchy | None:
    """Return the statistics of the job's parents, if it has any. A record counts once for each of its parents."""
    parents = records.run.record.settings.get("parents")
    if not parents:
        return None
    checked = [replace(row, categories=[parents.get(name, name) for name in row.categories]) for row in gold]
    return Hierarchy(parents, summarise(_RolledUp(records, parents), options, checked))


class _RolledUp(CountedRecords):
    """The same records, with each category named as its parent."""

    def __init__(self, records: CountedRecords, parents: Mapping[str, str]) -> None:
        self.run = records.run
        self.duplicates = records.duplicates
        self._records = records
        self._renamed = [parents.get(name, name) for name in records.names]
        self.names = list(dict.fromkeys(self._renamed))

    def scan(self) -> Iterator[pa.Table]:
        return self._records.scan()

    def batches(self, columns: Sequence[str] = ()) -> Iterator[RecordBatch]:
        for batch in self._records.batches(columns):
            categories = batch.segments["categories"].cast(pa.list_(pa.string())).combine_chunks()
            names = pa.array(self._renamed).take(pc.index_in(categories.values, pa.array(batch.names)))
            renamed = pa.ListArray.from_arrays(categories.offsets, names)
            segments = batch.segments.drop_columns("categories").append_column("categories", renamed)
            yield replace(batch, segments=segments, names=self.names)

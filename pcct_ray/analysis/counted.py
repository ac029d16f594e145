"""The records that the findings count, as a stream that can be read any number of times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pcct_ray.analysis.duplicates import Duplicates
from pcct_ray.analysis.records import RecordBatch, record_batches
from pcct_ray.runs.finished import FinishedRun


@dataclass(frozen=True)
class CountedRecords:
    run: FinishedRun
    duplicates: Duplicates
    drops_duplicates: bool

    def __len__(self) -> int:
        return self.duplicates.records - self.drops_duplicates * self.duplicates.count

    def batches(self, columns: Sequence[str] = ()) -> Iterator[RecordBatch]:
        """Yield the records in the input's order, with their categories and sentiments and these columns."""
        for batch in record_batches(self.run, ["categories", "sentiments", *columns]):
            counted = batch.select(~self.duplicates.among(batch)) if self.drops_duplicates else batch
            if len(counted):
                yield counted


@contextmanager
def counted_records(run: FinishedRun, *, drop_duplicates: bool) -> Iterator[CountedRecords]:
    """Find the job's duplicates, which are remembered in a temporary folder until the block ends."""
    kept = [f"input_{name}" for name in run.record["settings"]["keep"]]
    with TemporaryDirectory(prefix="pcct-") as scratch:
        duplicates = Duplicates(record_batches(run, ["text", *kept]), kept, Path(scratch))
        yield CountedRecords(run, duplicates, drop_duplicates)

"""The records that the findings count, as a stream that can be read any number of times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.duplicates import Duplicates
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.records import RecordBatch, category_names, record_batches
from pcct_ray.runs.finished import FinishedRun

_LABELS = ["categories", "sentiments"]
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class CountedRecords:
    """A job's records, less the duplicates if the options drop them.

    Most passes need only the labels and a few columns. Those are copied to the local disk in the first pass, which also
    finds the duplicates, so that thousands of parts are not opened again for each.

    Args:
        run: The job.
        options: They name the columns to copy.
        scratch: An empty local folder, which must last as long as this object is used.
    """

    def __init__(self, run: FinishedRun, options: FindingsOptions, scratch: Path) -> None:
        self.run = run
        self.names = category_names(run)
        self.drops_duplicates = bool(options.drop_duplicates)
        kept = run.record["settings"]["keep"]
        self._copied_columns = ["source", *dict.fromkeys(kept_column(name, kept) for name in options.columns)]
        self._copies: list[Path] = []
        compared = [f"input_{name}" for name in kept]
        self.duplicates = Duplicates(self._copying(compared, scratch), compared, scratch)

    def __len__(self) -> int:
        return self.duplicates.records - self.drops_duplicates * self.duplicates.count

    def batches(self, columns: Sequence[str] = ()) -> Iterator[RecordBatch]:
        """Yield the records in the input's order, with their categories and sentiments and these columns."""
        is_copied = set(columns) <= set(self._copied_columns)
        for batch in self._copied() if is_copied else record_batches(self.run, [*_LABELS, *columns]):
            counted = batch.select(~self.duplicates.among(batch)) if self.drops_duplicates else batch
            if len(counted):
                yield counted

    def scan(self) -> Iterator[pa.Table]:
        """Yield a row for each record, with the columns that the options name."""
        for batch in self.batches():
            yield pa.table({name: batch.column(name) for name in self._copied_columns})

    def _copying(self, columns: Sequence[str], scratch: Path) -> Iterator[RecordBatch]:
        for batch in record_batches(self.run, ["text", *_LABELS, *columns]):
            starts = np.zeros(len(batch.segments), bool)
            starts[batch.offsets[:-1]] = True
            table = batch.segments.select([*_LABELS, *self._copied_columns]).append_column("starts", pa.array(starts))
            self._copies.append(scratch / f"batch-{len(self._copies)}")
            with pa.ipc.new_stream(str(self._copies[-1]), table.schema, options=_COMPRESSED) as stream:
                stream.write_table(table.combine_chunks())
            yield batch

    def _copied(self) -> Iterator[RecordBatch]:
        position = 0
        for copy in self._copies:
            table = pa.ipc.open_stream(copy.read_bytes()).read_all()
            starts = np.flatnonzero(table["starts"])
            yield RecordBatch(table, np.append(starts, len(table)), position + np.arange(len(starts)), self.names)
            position += len(starts)


@contextmanager
def counted_records(run: FinishedRun, options: FindingsOptions) -> Iterator[CountedRecords]:
    with TemporaryDirectory(prefix="pcct-") as scratch:
        yield CountedRecords(run, options, Path(scratch))

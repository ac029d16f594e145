"""The records that the findings count, as a stream that can be read any number of times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.duplicates import Duplicates, compared_columns
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.records import RecordBatch, category_names, record_batches
from pcct_ray.runs.finished import FinishedRun

_LABELS = ["categories", "sentiments"]
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class CountedRecords:
    """A job's records, less those that `Duplicates` leaves out.

    Most passes need only the labels and a few columns. Those are cached on the local disk in the first pass, which also
    finds the duplicates, so that thousands of parts are not opened again for each.

    Args:
        run: The job.
        options: They name the columns to cache.
        scratch: An empty local folder, which must last as long as this object is used.
    """

    def __init__(self, run: FinishedRun, options: FindingsOptions, scratch: Path) -> None:
        self.run = run
        self.names = category_names(run)
        kept = run.record.kept_columns
        self._cached_columns = ["source", *dict.fromkeys(kept_column(name, kept) for name in options.columns)]
        self._cache: list[Path] = []
        self.duplicates = Duplicates(self._caching(scratch), run, options)

    def __len__(self) -> int:
        return int(self.duplicates.is_counted.sum())

    @property
    def has_every_record(self) -> bool:
        return bool(self.duplicates.is_counted.all())

    def batches(self, columns: Sequence[str] = ()) -> Iterator[RecordBatch]:
        """Yield the records in the input's order, with their categories and sentiments and these columns."""
        is_cached = set(columns) <= set(self._cached_columns)
        for batch in self._cached() if is_cached else record_batches(self.run, [*_LABELS, *columns]):
            is_counted = self.duplicates.is_counted[batch.positions]
            if is_counted.all():
                yield batch
            elif is_counted.any():
                yield batch.select(is_counted)

    def scan(self) -> Iterator[pa.Table]:
        """Yield a row for each record, with the columns that the options name."""
        for batch in self.batches():
            yield pa.table({name: batch.column(name) for name in self._cached_columns})

    def _caching(self, scratch: Path) -> Iterator[RecordBatch]:
        for batch in record_batches(self.run, [*_LABELS, *compared_columns(self.run)]):
            starts = np.zeros(len(batch.segments), bool)
            starts[batch.offsets[:-1]] = True
            table = batch.segments.select([*_LABELS, *self._cached_columns]).append_column("starts", pa.array(starts))
            self._cache.append(scratch / f"batch-{len(self._cache)}")
            with pa.ipc.new_stream(str(self._cache[-1]), table.schema, options=_COMPRESSED) as stream:
                stream.write_table(table.combine_chunks())
            yield batch

    def _cached(self) -> Iterator[RecordBatch]:
        position = 0
        for file in self._cache:
            table = pa.ipc.open_stream(file.read_bytes()).read_all()
            starts = np.flatnonzero(table["starts"])
            yield RecordBatch(table, np.append(starts, len(table)), position + np.arange(len(starts)), self.names)
            position += len(starts)


@contextmanager
def counted_records(run: FinishedRun, options: FindingsOptions) -> Iterator[CountedRecords]:
    with TemporaryDirectory(prefix="pcct-") as scratch:
        yield CountedRecords(run, options, Path(scratch))

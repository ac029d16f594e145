"""Finding the records that repeat an earlier one exactly. What grows with the corpus is kept on disk."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.values import as_strings

_BUCKETS = 64
_MIXER = np.uint64(1_000_003)


class Duplicates:
    """The records that have the same text as an earlier one, and the same value in every one of `columns`.

    Args:
        batches: Every record, with its text and those columns.
        columns: The kept columns.
        scratch: An empty local folder, which must last as long as this object is used.
    """

    def __init__(self, batches: Iterable[RecordBatch], columns: Sequence[str], scratch: Path) -> None:
        self.records = self.count = self.text_bytes = 0
        self._marks = scratch / "marks"
        buckets = [scratch / f"bucket-{number}" for number in range(_BUCKETS)]
        self._scatter(batches, columns, buckets)
        marks = np.memmap(self._marks, bool, "w+", shape=self.records)
        for bucket in buckets:
            hashes, positions = np.fromfile(bucket, np.uint64).reshape(-1, 2).T
            repeats = np.delete(positions, np.unique(hashes, return_index=True)[1])
            marks[repeats] = True
            self.count += len(repeats)
        marks.flush()

    def among(self, batch: RecordBatch) -> np.ndarray:
        """Return whether each record of the batch is a duplicate."""
        first, last = batch.positions[[0, -1]]
        marks = np.fromfile(self._marks, bool, count=last + 1 - first, offset=first)
        return np.asarray(marks[batch.positions - first])

    def _scatter(self, batches: Iterable[RecordBatch], columns: Sequence[str], buckets: list[Path]) -> None:
        """Write each record's hash and position to a bucket, so that equal records meet in the same one."""
        from pandas.util import hash_array  # pandas takes a while to import, and most commands never need it.

        with ExitStack() as stack:
            files = [stack.enter_context(bucket.open("wb")) for bucket in buckets]
            for batch in batches:
                texts = batch.texts()
                hashes = np.zeros(len(batch), np.uint64)
                for values in (texts, *(as_strings(batch.column(name)) for name in columns)):
                    hashes = hashes * _MIXER + hash_array(values.to_numpy(zero_copy_only=False), categorize=False)
                pairs = np.column_stack([hashes, batch.positions.astype(np.uint64)])
                numbers = (hashes % _BUCKETS).astype(np.uint8)
                ends = np.bincount(numbers, minlength=_BUCKETS).cumsum()
                shares = np.split(pairs[numbers.argsort(kind="stable")], ends[:-1])
                for file, share in zip(files, shares, strict=True):
                    file.write(share.tobytes())
                self.records += len(batch)
                self.text_bytes += texts.nbytes

"""Telling the rows that are copies of an earlier record from those that are only alike.

Equal rows are one record where something shows it: an id or a time, a run of rows that come in the same order, or the
same date in two exports that overlap. Everything here is arithmetic on a few bytes a record.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.fingerprints import FINGERPRINT_TYPE

# So many rows, of which so many differ, do not come twice in the same order by chance.
_RUN, _FEWEST_DIFFERENT = 12, 6
_FEWEST_IN_A_SHORT_FILE = 3
# Two large files share the odd row by chance. They overlap if they share this much of the smaller one.
_LEAST_OVERLAP = 0.002
_BUCKETS, _RUNS_AT_ONCE = 16, 100_000
_MIXER = 1_000_003


class Fingerprints(NamedTuple):
    """The fields of each record's `Fingerprint`, and a number for its file, in the input's order."""

    digests: np.ndarray
    is_unique: np.ndarray
    is_dated: np.ndarray
    files: np.ndarray

    @classmethod
    def from_column(cls, column: pa.Array, files: np.ndarray) -> "Fingerprints":
        """Read a column of fingerprints. A missing one has the digest 0."""
        fields = []
        for field in FINGERPRINT_TYPE:
            values = pc.struct_field(column, field.name).fill_null(pa.scalar(0).cast(field.type))
            fields.append(np.asarray(values).copy())
        digests, is_unique, is_dated = fields
        return cls(digests, is_unique, is_dated, files)

    @classmethod
    def from_digests(cls, digests: np.ndarray, files: np.ndarray) -> "Fingerprints":
        """Return fingerprints of rows that have neither an id nor a date."""
        never = np.zeros(len(digests), bool)
        return cls(digests, never, never, files)

    @classmethod
    def joined(cls, pieces: Sequence["Fingerprints"]) -> "Fingerprints":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


class FileNumbers:
    """Numbers each `source` as it is first met."""

    def __init__(self) -> None:
        self.by_name: dict[str, int] = {}

    def __call__(self, sources: pa.Array) -> np.ndarray:
        encoded = sources.dictionary_encode()
        numbers = [self.by_name.setdefault(name, len(self.by_name)) for name in encoded.dictionary.to_pylist()]
        return np.asarray(np.array(numbers, np.int32)[encoded.indices.to_numpy()])


def find_copies(rows: Fingerprints) -> np.ndarray:
    """Return whether each row is a copy of an earlier one."""
    positions = _positions(rows.digests)
    originals = first_equal(rows.digests)
    is_repeated = originals < positions
    if not is_repeated.any():
        return is_repeated
    is_copy = is_repeated & (rows.is_unique | rows.is_unique[originals])

    originals[~is_copy] = _originals_by_runs(rows)[~is_copy]
    in_a_run = originals < positions
    original_files = rows.files[originals]
    in_same_file = original_files == rows.files
    # Within one file, a run needs a date too. Between files, dated rows are matched below, in whatever order they are.
    is_copy |= in_a_run & in_same_file & rows.is_dated
    is_copy |= in_a_run & ~in_same_file & ~rows.is_dated

    # Where exports overlap, the third "Good" of a day in one is the third "Good" of that day in the other.
    families = _overlapping_files(rows.files, original_files)
    rest = rows.is_dated & ~is_copy
    digests, files = rows.digests[rest], rows.files[rest]
    occurrences = occurrence(combined(digests, files))
    is_copy[rest] = repeats(combined(digests, families[files], occurrences))
    return np.asarray(is_copy)


def first_equal(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, the position of the first that equals it."""
    found = _positions(keys)
    for bucket in _buckets(keys):
        _, firsts, inverse = np.unique(keys[bucket], return_index=True, return_inverse=True)
        found[bucket] = bucket[firsts[inverse]]
    return found


def repeats(keys: np.ndarray) -> np.ndarray:
    """Return whether each key equals an earlier one."""
    return np.asarray(first_equal(keys) < _positions(keys))


def occurrence(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, how many equal ones come before it."""
    found = _positions(keys)
    for bucket in _buckets(keys):
        in_order = bucket[np.argsort(keys[bucket], kind="stable")]
        sorted_keys = keys[in_order]
        found[in_order] = np.arange(len(bucket)) - np.searchsorted(sorted_keys, sorted_keys)
    return found


def combined(digests: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return one digest of several."""
    found = digests.copy()
    for other in others:
        found *= _MIXER
        found += other
    return found


def _positions(keys: np.ndarray) -> np.ndarray:
    return np.arange(len(keys), dtype=np.int32)


def _buckets(keys: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the keys' positions in shares, with equal keys together. Sorting a share takes little memory."""
    numbers = keys.astype(np.uint8) % _BUCKETS
    for number in range(_BUCKETS):
        yield np.flatnonzero(numbers == number)


def _originals_by_runs(rows: Fingerprints) -> np.ndarray:
    """Return each row's position in an earlier run of equal rows, or else its own."""
    digests, files = rows.digests, rows.files
    originals = _positions(digests)
    if len(digests) > _RUN:
        runs = np.lib.stride_tricks.sliding_window_view(digests, _RUN)
        earlier = first_equal(combined(*runs.T))
        in_one_file = files[: len(runs)] == files[_RUN - 1 :]
        repeated = np.flatnonzero(in_one_file & (earlier < _positions(earlier)))
        for first in range(0, len(repeated), _RUNS_AT_ONCE):
            starts = repeated[first : first + _RUNS_AT_ONCE]
            different = 1 + np.count_nonzero(np.diff(np.sort(runs[starts])), axis=1)
            starts = starts[different >= _FEWEST_DIFFERENT]
            for offset in range(_RUN):
                originals[starts + offset] = earlier[starts] + offset

    # A whole file is a run too, however short.
    short_files: dict[bytes, int] = {}
    for start, end in pairwise([0, *(1 + np.flatnonzero(np.diff(files))), len(files)]):
        if end - start < _RUN and len(set(digests[start:end])) >= _FEWEST_IN_A_SHORT_FILE:
            original = short_files.setdefault(digests[start:end].tobytes(), start)
            originals[start:end] = np.arange(original, original + end - start)
    return originals


def _overlapping_files(files: np.ndarray, original_files: np.ndarray) -> np.ndarray:
    """Return a number for each file, which those that overlap share."""
    from scipy.sparse import coo_array  # SciPy takes a while to import, and most commands never need it.
    from scipy.sparse.csgraph import connected_components

    sizes = np.bincount(files)
    crosses = files != original_files
    pairs = files[crosses], original_files[crosses]
    shared = coo_array((np.ones(len(pairs[0]), np.int32), pairs), shape=(len(sizes), len(sizes)))
    shared.sum_duplicates()
    shared.data[shared.data < _LEAST_OVERLAP * np.minimum(sizes[shared.row], sizes[shared.col])] = 0
    shared.eliminate_zeros()
    return np.asarray(connected_components(shared, directed=False)[1])

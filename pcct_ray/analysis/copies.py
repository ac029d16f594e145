"""Telling the rows that are copies of an earlier record from those that are only alike.

Equal rows are one record where something shows it: an id or a time, a run of rows that come in the same order, or the
same date in two exports that overlap. Everything here is arithmetic on a few bytes a record.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.record_batches import record_starts
from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.runs.parts import Parts

# So many rows, of which so many differ, do not come twice in the same order by chance.
_RUN_LENGTH = 12
_MIN_DISTINCT_IN_RUN = 6
_MIN_DISTINCT_IN_SHORT_FILE = 3
_MIN_OVERLAP_SHARE = 0.002  # Of the smaller file. Two large files share the odd row by chance.
_MAX_RUNS_AT_ONCE = 100_000
_BUCKET_COUNT = 16
_HASH_MULTIPLIER = 1_000_003


class Fingerprints(NamedTuple):
    """Each record's `Fingerprint` and file, in the input's order.

    Args:
        digests: A hash of its row.
        is_identifiable: Whether only one writer could have given that row, as it has an id, an exact time or a dated
            sentence. A fingerprint stores this as `is_unique`.
        is_dated: Whether it has a date.
        files: A number for its file.
    """

    digests: np.ndarray
    is_identifiable: np.ndarray
    is_dated: np.ndarray
    files: np.ndarray

    @classmethod
    def from_column(cls, column: pa.Array, files: np.ndarray) -> Self:
        """Read a column of fingerprints. A missing one has the digest 0."""
        digests = np.asarray(pc.struct_field(column, "digest").fill_null(0)).copy()
        is_identifiable = np.asarray(pc.struct_field(column, "is_unique").fill_null(False)).copy()
        is_dated = np.asarray(pc.struct_field(column, "is_dated").fill_null(False)).copy()
        return cls(digests, is_identifiable, is_dated, files)

    @classmethod
    def from_digests(cls, digests: np.ndarray, files: np.ndarray) -> Self:
        """Return fingerprints of rows that have neither an id nor a date."""
        all_false = np.zeros(len(digests), bool)
        return cls(digests, all_false, all_false, files)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


def number_files(sources: pa.Array, file_numbers: dict[str, int]) -> np.ndarray:
    """Return each source's number in `file_numbers`, to which a new source is added."""
    encoded = sources.dictionary_encode()
    numbers = [file_numbers.setdefault(name, len(file_numbers)) for name in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(numbers, np.int32)[encoded.indices.to_numpy()])


def copied_rows(parts: Parts) -> np.ndarray:
    """Return whether each row belongs to a copy of an earlier record. No part may end within a record."""
    if FINGERPRINT not in parts.schema().names:
        return np.zeros(parts.count(), bool)
    file_numbers: dict[str, int] = {}
    fingerprints = []
    record_sizes = []
    for table in parts.tables(["source", "row", FINGERPRINT]):
        starts = record_starts(table)
        records = table.take(starts)
        files = number_files(records["source"].combine_chunks(), file_numbers)
        fingerprints.append(Fingerprints.from_column(records[FINGERPRINT], files))
        record_sizes.append(np.diff(starts, append=len(table)))
    return find_copies(Fingerprints.joined(fingerprints)).repeat(np.concatenate(record_sizes))


def find_copies(rows: Fingerprints) -> np.ndarray:
    """Return whether each row is a copy of an earlier one. It must equal that row, and more must show that it is."""
    positions = _positions(rows.digests)
    first_equals = _first_equal(rows.digests)
    is_repeated = first_equals < positions
    if not is_repeated.any():
        return is_repeated

    # 1. Two writers cannot give the same identifiable row.
    is_copy = is_repeated & (rows.is_identifiable | rows.is_identifiable[first_equals])

    # 2. Nor do they give a run of rows in the same order. Within one file, the run needs dates too. Between files,
    # dated rows are left to the next step, which matches them in any order.
    originals = np.where(is_copy, first_equals, _originals_by_runs(rows.digests, rows.files))
    in_a_run = originals < positions
    original_files = rows.files[originals]
    in_same_file = original_files == rows.files
    is_copy |= in_a_run & in_same_file & rows.is_dated
    is_copy |= in_a_run & ~in_same_file & ~rows.is_dated

    # 3. Files that share such rows overlap. The third "Good" of a day in one is then the other's third of that day.
    overlap_groups = _group_overlapping_files(rows.files, original_files)
    is_undecided = rows.is_dated & ~is_copy
    digests = rows.digests[is_undecided]
    files = rows.files[is_undecided]
    occurrences = count_earlier_equals(combine_digests(digests, files))
    is_copy[is_undecided] = is_repeat(combine_digests(digests, overlap_groups[files], occurrences))
    return np.asarray(is_copy)


def is_repeat(keys: np.ndarray) -> np.ndarray:
    """Return whether each key equals an earlier one."""
    return np.asarray(_first_equal(keys) < _positions(keys))


def count_earlier_equals(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, how many equal ones come before it."""
    counts = np.empty(len(keys), np.int32)
    for bucket in _buckets(keys):
        in_order = bucket[np.argsort(keys[bucket], kind="stable")]
        sorted_keys = keys[in_order]
        counts[in_order] = np.arange(len(bucket)) - np.searchsorted(sorted_keys, sorted_keys)
    return counts


def combine_digests(digests: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return one digest for each row of these arrays."""
    combined = digests.copy()
    for other in others:
        combined *= _HASH_MULTIPLIER
        combined += other
    return combined


def _first_equal(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, the position of the first that equals it."""
    positions = np.empty(len(keys), np.int32)
    for bucket in _buckets(keys):
        _, firsts, inverse = np.unique(keys[bucket], return_index=True, return_inverse=True)
        positions[bucket] = bucket[firsts[inverse]]
    return positions


def _positions(keys: np.ndarray) -> np.ndarray:
    return np.arange(len(keys), dtype=np.int32)


def _buckets(keys: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the keys' positions in buckets, with equal keys together. Sorting one bucket takes little memory."""
    numbers = keys.astype(np.uint8) % _BUCKET_COUNT
    for number in range(_BUCKET_COUNT):
        yield np.flatnonzero(numbers == number)


def _originals_by_runs(digests: np.ndarray, files: np.ndarray) -> np.ndarray:
    """Return each row's position in an earlier run of equal rows, or else its own."""
    originals = _positions(digests)
    if len(digests) > _RUN_LENGTH:
        runs = np.lib.stride_tricks.sliding_window_view(digests, _RUN_LENGTH)
        earlier = _first_equal(combine_digests(*runs.T))
        in_one_file = files[: len(runs)] == files[_RUN_LENGTH - 1 :]
        repeated = np.flatnonzero(in_one_file & (earlier < _positions(earlier)))
        for first in range(0, len(repeated), _MAX_RUNS_AT_ONCE):
            starts = repeated[first : first + _MAX_RUNS_AT_ONCE]
            distinct_counts = 1 + np.count_nonzero(np.diff(np.sort(runs[starts])), axis=1)
            starts = starts[distinct_counts >= _MIN_DISTINCT_IN_RUN]
            for offset in range(_RUN_LENGTH):
                originals[starts + offset] = earlier[starts] + offset

    # A whole file is a run too, however short.
    start_by_content: dict[bytes, int] = {}
    file_starts = 1 + np.flatnonzero(np.diff(files))
    for start, end in pairwise([0, *file_starts, len(files)]):
        if end - start < _RUN_LENGTH and len(set(digests[start:end])) >= _MIN_DISTINCT_IN_SHORT_FILE:
            original = start_by_content.setdefault(digests[start:end].tobytes(), start)
            originals[start:end] = np.arange(original, original + end - start)
    return originals


def _group_overlapping_files(files: np.ndarray, original_files: np.ndarray) -> np.ndarray:
    """Return a number for each file, which those that overlap share."""
    from scipy.sparse import coo_array  # SciPy takes a while to import, and most commands never need it.
    from scipy.sparse.csgraph import connected_components

    sizes = np.bincount(files)
    is_shared = files != original_files
    ones = np.ones(is_shared.sum(), np.int32)
    shared = coo_array((ones, (files[is_shared], original_files[is_shared])), shape=(len(sizes), len(sizes)))
    shared.sum_duplicates()
    shared.data[shared.data < _MIN_OVERLAP_SHARE * np.minimum(sizes[shared.row], sizes[shared.col])] = 0
    shared.eliminate_zeros()
    _, groups = connected_components(shared, directed=False)
    return np.asarray(groups)

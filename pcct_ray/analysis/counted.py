"""The records that the findings count: all the labelled ones, less copies and those that a later one replaces.

A copy is a row that is shown to be the same record as an earlier one. A duplicate only has the same text, and the same
value in every kept column, as two people's "Good" may. It is counted unless the user asks otherwise.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.columns.values import as_strings
from pcct_ray.analysis.copies import Fingerprints, combine_digests, find_copies, is_repeat, number_files
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.record_batches import RecordBatch, as_batches, category_indices, record_batches
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE
from pcct_ray.runs.finished import FinishedRun

_LABEL_COLUMNS = ["categories", "sentiments"]
_CACHE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_MAX_ROWS_IN_A_FILE = 1 << 40
_ID_SCHEMA = pa.schema([("id", pa.int64()), ("place", pa.int64())])


@dataclass(frozen=True)
class Duplicates:
    """Which records are left out. Each array has an item for every labelled record.

    Args:
        is_counted: Whether the findings count a record.
        is_duplicate: Whether a record is a duplicate of an earlier one that is no copy.
        text_digests: A digest of a record's text and kept columns.
        count: How many duplicates there are.
        copies: How many copies are left out.
        replaced: How many records are left out for a later one with their id.
        mean_bytes: The mean size of a record's text.
    """

    is_counted: np.ndarray
    is_duplicate: np.ndarray
    text_digests: np.ndarray
    count: int
    copies: int
    replaced: int
    mean_bytes: float


@dataclass(frozen=True)
class CountedRecords:
    """The counted records, as a stream that can be read any number of times.

    Args:
        run: The job.
        options: What the user asks of the findings.
        duplicates: Which records are left out.
        names: The categories, or their parents.
        category_columns: For each of the job's categories, its index in `names`.
        cache: A local folder of batches, which saves opening thousands of parts again for each pass.
    """

    run: FinishedRun
    options: FindingsOptions
    duplicates: Duplicates
    names: list[str]
    category_columns: Mapping[str, int]
    cache: Path

    def __len__(self) -> int:
        return int(self.duplicates.is_counted.sum())

    @property
    def has_every_record(self) -> bool:
        return bool(self.duplicates.is_counted.all())

    def is_independent(self, batch: RecordBatch) -> np.ndarray:
        """Return whether each record is no duplicate that may be an earlier writer's."""
        # Where most records are duplicates, they are stock answers that many people gave, and not one writer's.
        are_stock_answers = 2 * self.duplicates.count > len(self)
        return np.asarray(~self.duplicates.is_duplicate[batch.positions] | are_stock_answers)

    def batches(self, columns: Sequence[str] = ()) -> Iterator[RecordBatch]:
        """Yield the records in the input's order, with their categories and sentiments.

        Args:
            columns: Further columns to read from labels/. Without any, the batches come from the cache, and have the
                columns that the options name.
        """
        if columns:
            batches = record_batches(self.run, [*_LABEL_COLUMNS, *columns])
        else:
            batches = as_batches(_read_cache(self.cache), self.category_columns)
        for batch in batches:
            batch = replace(batch, category_columns=self.category_columns)
            is_counted = self.duplicates.is_counted[batch.positions]
            if is_counted.all():
                yield batch
            elif is_counted.any():
                yield batch.select(is_counted)

    def scan(self) -> Iterator[pa.Table]:
        """Yield a row for each record, with the columns that the options name."""
        for batch in self.batches():
            yield batch.segments.drop_columns(_LABEL_COLUMNS).take(batch.offsets[:-1])

    def rolled_up(self, parents: Mapping[str, str]) -> Self:
        """Return the same records, with each category counted as its parent, or as itself if it has none."""
        indices: dict[str, int] = {}
        category_columns = {}
        for name in self.names:
            category_columns[name] = indices.setdefault(parents.get(name, name), len(indices))
        return replace(self, names=list(indices), category_columns=category_columns)


@contextmanager
def counted_records(run: FinishedRun, options: FindingsOptions) -> Iterator[CountedRecords]:
    """Read a job's labels once, to find the duplicates and to fill a cache that lasts as long as the block."""
    option_columns = {kept_column(name, run.record.kept_columns) for name in options.columns}
    cached_columns = ["source", "row", *_LABEL_COLUMNS, *option_columns]
    indices = category_indices(run)
    with TemporaryDirectory(prefix="pcct-") as cache:
        batches = record_batches(run, [*_LABEL_COLUMNS, *compared_columns(run)])
        duplicates = _find_duplicates(_write_cache(batches, cached_columns, Path(cache)), run, options)
        yield CountedRecords(run, options, duplicates, list(indices), indices, Path(cache))


def compared_columns(run: FinishedRun) -> list[str]:
    """Return the columns of labels/ by which records are compared."""
    columns = ["text"] + [f"input_{name}" for name in run.record.kept_columns]
    if FINGERPRINT in run.parts("labels").schema().names:
        columns.append(FINGERPRINT)
    return columns


def fingerprints_of(batch: RecordBatch) -> pa.Array:
    """Return each record's fingerprint. It is null in a folder of a release that stored none."""
    if FINGERPRINT in batch.segments.column_names:
        return batch.column(FINGERPRINT)
    return pa.nulls(len(batch), FINGERPRINT_TYPE)


def digests_of(columns: Sequence[pa.Array]) -> np.ndarray:
    """Return a digest of each row of these columns."""
    from pandas.util import hash_array  # pandas takes a while to import, and most commands never need it.

    digests = []
    for column in columns:
        values = as_strings(column).to_numpy(zero_copy_only=False)
        digests.append(hash_array(values, categorize=False).view(np.int64))
    return combine_digests(*digests)


def _write_cache(batches: Iterable[RecordBatch], columns: list[str], cache: Path) -> Iterator[RecordBatch]:
    """Yield the batches, and store these columns of each on the way."""
    for number, batch in enumerate(batches):
        table = batch.segments.select(columns).combine_chunks()
        with pa.ipc.new_stream(str(cache / f"{number:09}"), table.schema, options=_CACHE_OPTIONS) as stream:
            stream.write_table(table)
        yield batch


def _read_cache(cache: Path) -> Iterator[pa.Table]:
    for file in sorted(cache.iterdir()):
        yield pa.ipc.open_stream(file.read_bytes()).read_all()


def _find_duplicates(batches: Iterable[RecordBatch], run: FinishedRun, options: FindingsOptions) -> Duplicates:
    """Compare all the records, of which only a few bytes each are held in memory."""
    kept = run.record.kept_columns
    id_column = kept_column(options.id_column.strip(), kept) if options.id_column else None
    file_numbers: dict[str, int] = {}
    fingerprint_pieces = []
    digest_pieces = []
    id_pieces = []
    text_bytes = 0
    for batch in batches:
        files = number_files(batch.column("source"), file_numbers)
        fingerprint_pieces.append(Fingerprints.from_column(fingerprints_of(batch), files))
        texts = batch.texts()
        kept_values = [batch.column(f"input_{name}") for name in kept]
        digest_pieces.append(digests_of([texts, *kept_values]))
        text_bytes += texts.nbytes
        if id_column:
            id_pieces.append(_id_table(batch.column(id_column), files, batch.column("row")))
    text_digests = np.concatenate(digest_pieces)
    fingerprints = Fingerprints.joined(fingerprint_pieces)
    del fingerprint_pieces, digest_pieces

    is_copy, is_replaced, is_duplicate = np.zeros((3, len(text_digests)), bool)
    if options.drop_duplicates is not False:
        is_copy = _is_copy(fingerprints, text_digests)
    if id_column:
        ids = pa.concat_tables(id_pieces)
        has_id = ids["id"].to_numpy() != 0
        is_replaced = has_id & _has_later_id(ids, _ids_of_blank_records(run, id_column, file_numbers))
        is_copy &= ~has_id
    is_counted = ~is_copy & ~is_replaced
    is_duplicate[is_counted] = is_repeat(text_digests[is_counted])
    if options.drop_duplicates:
        is_counted &= ~is_duplicate
    return Duplicates(
        is_counted,
        is_duplicate,
        text_digests,
        count=int(is_duplicate.sum()),
        copies=int(is_copy.sum()),
        replaced=int(is_replaced.sum()),
        mean_bytes=text_bytes / len(text_digests),
    )


def _is_copy(fingerprints: Fingerprints, text_digests: np.ndarray) -> np.ndarray:
    """Return whether each record is a copy. One without a fingerprint is compared by its text and kept columns."""
    is_missing = fingerprints.digests == 0
    fingerprints.digests[is_missing] = text_digests[is_missing]
    is_copy = find_copies(fingerprints)
    if is_missing.any() and not is_missing.all():
        # As one file, the records that have fingerprints are not compared with each other again.
        files = np.where(is_missing, fingerprints.files + 1, 0)
        is_copy |= find_copies(Fingerprints.from_digests(text_digests, files))
    return is_copy


def _id_table(ids: pa.Array, files: np.ndarray, rows: pa.Array) -> pa.Table:
    """Return a digest of each record's `id`, or 0 for an empty one, and a `place` that follows the input's order."""
    texts = pc.replace_substring_regex(as_strings(ids), r"^(\d+)\.0$", r"\1")  # Beside gaps, pandas writes 7 as 7.0.
    digests = np.where(pc.equal(texts, ""), 0, digests_of([texts]))
    places = files.astype(np.int64) * _MAX_ROWS_IN_A_FILE + rows.to_numpy()
    return pa.table([digests, places], schema=_ID_SCHEMA)


def _ids_of_blank_records(run: FinishedRun, id_column: str, file_numbers: dict[str, int]) -> pa.Table:
    """Return the `_id_table` of the records that were rejected as blank, in the files that have a labelled one."""
    rejected = run.parts("rejected")
    if id_column not in rejected.schema().names:
        return _ID_SCHEMA.empty_table()
    is_wanted = (pc.field("reason") == "blank") & pc.field("source").isin(list(file_numbers))
    pieces = [_ID_SCHEMA.empty_table()]
    for table in rejected.tables(["source", "row", "reason", id_column]):
        blanks = table.filter(is_wanted)
        if len(blanks):
            files = number_files(blanks["source"].combine_chunks(), file_numbers)
            pieces.append(_id_table(blanks[id_column], files, blanks["row"]))
    return pa.concat_tables(pieces)


def _has_later_id(labelled: pa.Table, blanks: pa.Table) -> np.ndarray:
    """Return whether a later record has each labelled one's id. It may be blank, as a deleted review is."""
    has_later_labelled = is_repeat(labelled["id"].to_numpy()[::-1])[::-1]
    last_blanks = blanks.group_by("id").aggregate([("place", "max")])
    blank_places = last_blanks["place_max"].take(pc.index_in(labelled["id"], last_blanks["id"])).fill_null(-1)
    return np.asarray(has_later_labelled | (blank_places.to_numpy() > labelled["place"].to_numpy()))

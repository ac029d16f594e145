"""Which of a job's records the findings leave out, and which they count although an earlier one is just like them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.copies import FileNumbers, Fingerprints, combined, find_copies, repeats
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.records import RecordBatch, record_starts
from pcct_ray.analysis.values import as_strings
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

_ROWS_A_FILE = 1 << 40


class Duplicates:
    """Reads every record once, and keeps a few bytes of each.

    A copy is a row that is shown to be the same record as an earlier one. A duplicate only has the same text, and the
    same value in every kept column, as two people's "Good" may.

    Args:
        batches: Every record, with the `compared_columns`.
        run: The job.
        options: They name any column of ids, and say whether duplicates are dropped.

    Attributes:
        is_counted: By position, whether the findings count a record.
        is_duplicate: By position, whether a record is a duplicate of an earlier one that is no copy.
        text_digests: By position, a digest of a record's text and kept columns.
        copies: How many copies are left out.
        replaced: How many records are left out for a later one with their id.
        count: How many duplicates there are.
        mean_bytes: The mean size of a record's text.
    """

    def __init__(self, batches: Iterable[RecordBatch], run: FinishedRun, options: FindingsOptions) -> None:
        kept = run.record.kept_columns
        id_column = kept_column(options.id_column.strip(), kept) if options.id_column else None
        file_numbers = FileNumbers()
        fingerprints, text_digests, ids, places = [], [], [], []
        text_bytes = 0
        for batch in batches:
            files = file_numbers(batch.column("source"))
            fingerprints.append(Fingerprints.from_column(fingerprints_of(batch), files))
            texts = batch.texts()
            text_digests.append(digests_of([texts, *(batch.column(f"input_{name}") for name in kept)]))
            text_bytes += texts.nbytes
            if id_column:
                ids.append(_id_digests(batch.column(id_column)))
                places.append(_places(files, batch.column("row")))
        self.text_digests = np.concatenate(text_digests)
        rows = Fingerprints.joined(fingerprints)
        del fingerprints, text_digests
        self.mean_bytes = text_bytes / len(self.text_digests)

        is_copy = np.zeros(len(self.text_digests), bool)
        is_replaced = is_copy.copy()
        if options.drop_duplicates is not False:
            is_copy = _copies(rows, self.text_digests)
        if id_column:
            all_ids = np.concatenate(ids)
            blanks = _blank_records(run.parts("rejected"), id_column, file_numbers)
            is_replaced = _replaced(all_ids, np.concatenate(places), blanks)
            is_copy &= all_ids == 0
        self.is_counted = ~is_copy & ~is_replaced
        self.is_duplicate = np.zeros_like(is_copy)
        self.is_duplicate[self.is_counted] = repeats(self.text_digests[self.is_counted])
        if options.drop_duplicates:
            self.is_counted &= ~self.is_duplicate
        self.copies = int(is_copy.sum())
        self.replaced = int(is_replaced.sum())
        self.count = int(self.is_duplicate.sum())

    def among(self, batch: RecordBatch) -> np.ndarray:
        """Return whether each record of the batch is a duplicate."""
        return np.asarray(self.is_duplicate[batch.positions])


def copied_rows(parts: Parts) -> np.ndarray:
    """Return whether each row belongs to a copy of an earlier record. No part may end within a record."""
    if FINGERPRINT not in parts.schema().names:
        return np.zeros(parts.count(), bool)
    file_numbers = FileNumbers()
    fingerprints, sizes = [], []
    for table in parts.tables(["source", "row", FINGERPRINT]):
        starts = record_starts(table)
        firsts = table.take(starts)
        files = file_numbers(firsts["source"].combine_chunks())
        fingerprints.append(Fingerprints.from_column(firsts[FINGERPRINT], files))
        sizes.append(np.diff(starts, append=len(table)))
    return find_copies(Fingerprints.joined(fingerprints)).repeat(np.concatenate(sizes))


def compared_columns(run: FinishedRun) -> list[str]:
    """Return the columns of labels/ by which records are compared."""
    wanted = ["text", FINGERPRINT, *(f"input_{name}" for name in run.record.kept_columns)]
    present = run.parts("labels").schema().names
    return [name for name in wanted if name in present]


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
    return combined(*digests)


def _copies(rows: Fingerprints, text_digests: np.ndarray) -> np.ndarray:
    """A record without a fingerprint is compared with all the others by its text and kept columns."""
    is_missing = rows.digests == 0
    rows.digests[is_missing] = text_digests[is_missing]
    is_copy = find_copies(rows)
    if is_missing.any() and not is_missing.all():
        # As one file, the records that have fingerprints are not compared with each other again.
        files = np.where(is_missing, rows.files + 1, 0)
        is_copy |= find_copies(Fingerprints.from_digests(text_digests, files))
    return is_copy


def _id_digests(ids: pa.Array) -> np.ndarray:
    """Return a digest of each id, and 0 for an empty one. pandas writes 7 as 7.0 in a column that has gaps."""
    texts = pc.replace_substring_regex(as_strings(ids), r"^(\d+)\.0$", r"\1")
    return np.where(pc.equal(texts, ""), 0, digests_of([texts]))


def _places(files: np.ndarray, rows: pa.Array) -> np.ndarray:
    """Return numbers that follow the input's order, for labelled and rejected records alike."""
    return np.asarray(files.astype(np.int64) * _ROWS_A_FILE + rows.to_numpy())


def _blank_records(rejected: Parts, id_column: str, file_numbers: FileNumbers) -> pa.Table:
    """Return the `id` and `place` of each blank record, in the files that have a labelled one."""
    found = [pa.schema([("id", pa.int64()), ("place", pa.int64())]).empty_table()]
    if id_column not in rejected.schema().names:
        return found[0]
    is_wanted = (pc.field("reason") == "blank") & pc.field("source").isin(list(file_numbers.by_name))
    for table in rejected.tables(["source", "row", "reason", id_column]):
        blanks = table.filter(is_wanted)
        if len(blanks):
            places = _places(file_numbers(blanks["source"].combine_chunks()), blanks["row"])
            found.append(pa.table({"id": _id_digests(blanks[id_column]), "place": places}))
    return pa.concat_tables(found)


def _replaced(ids: np.ndarray, places: np.ndarray, blanks: pa.Table) -> np.ndarray:
    """Return whether a later record has each one's id. That may be a blank one, as when a review has been deleted."""
    is_replaced = repeats(ids[::-1])[::-1]
    last_blanks = blanks.group_by("id").aggregate([("place", "max")])
    blank_places = last_blanks["place_max"].take(pc.index_in(ids, last_blanks["id"])).fill_null(-1)
    is_replaced |= blank_places.to_numpy() > places
    return np.asarray(is_replaced & (ids != 0))

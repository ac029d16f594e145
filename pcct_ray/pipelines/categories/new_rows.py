"""Finding the new rows of a file that an earlier job read under the same name, and that has changed since.

It may be the same export with more rows, at its end or anywhere else, or the next export, which may overlap the last.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.copies import Fingerprints, combine_digests, count_earlier_equals, find_copies
from pcct_ray.analysis.counted import compared_columns, digests_of, fingerprints_of
from pcct_ray.analysis.record_batches import record_batches
from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE
from pcct_ray.corpus.records import Corpus, Table, record_table
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.finished import FinishedRun

_VERSION = re.compile(r"@(\d+)$")
_ROWS_PER_BATCH = 10_000
# A file that still has this share of its earlier rows has grown. The others were edited or deleted.
_MIN_SHARE_STILL_THERE = 0.9
_MIN_UNIQUE_ROWS = 3


class NewRows(NamedTuple):
    """What an append has to read.

    Args:
        corpus: The tables that have a new row, renamed as in "a.csv@2" if their row numbers are already in use.
        known: By a changed table's name, whether the folder already holds each of its rows.
    """

    corpus: Corpus
    known: dict[str, np.ndarray]


class _Rows(NamedTuple):
    """Records of one file. `text_digests` are of the text and the kept columns."""

    numbers: np.ndarray
    text_digests: np.ndarray
    fingerprints: Fingerprints


def find_new_rows(corpus: Corpus, earlier: FinishedRun, *, has_ids: bool) -> NewRows:
    """Compare each table whose name the earlier job has with the rows that the folder holds of it.

    Args:
        corpus: The files whose bytes are new.
        earlier: The job that they are added to.
        has_ids: Whether a kept column is known to identify the records.
    """
    if not corpus.tables:
        return NewRows(corpus, {})
    changed = {table.source.name for table in corpus.tables} & stored_sources(earlier)
    stored = _stored_rows(earlier, changed) if changed else {}
    tables = []
    known = {}
    for table in corpus.tables:
        name = table.source.name
        if name not in changed:
            tables.append(table)
            continue
        version = max(stored[name])
        latest = stored[name][version]
        old = _joined(list(stored[name].values()))
        new = _read_rows(table, corpus.kept)
        if not old.fingerprints.digests.all():  # A digest of 0 means that no fingerprint was stored.
            latest, old, new = map(_by_text, (latest, old, new))
        if not has_ids and _is_in_doubt(old, new):
            raise PcctError(
                f"{quoted([name])} has the texts that {earlier.folder} holds of it, but another column differs in "
                "every row. If they are new records, give the file another name. If not, name their --id-column, "
                "or label everything again with --overwrite."
            )

        is_known = _known_rows(old, new)
        if _continues(new, latest):
            is_known[latest.numbers] = True
        else:
            version += 1
        if version > 1:
            name = f"{name}@{version}"
        if not is_known.all():
            tables.append(replace(table, source=replace(table.source, name=name)))
            known[name] = is_known
    return NewRows(replace(corpus, tables=tables), known)


def stored_sources(run: FinishedRun) -> set[str]:
    """Return every `source` in a job's labels and rejected records."""
    names: set[str] = set()
    for parts in map(run.parts, ("labels", "rejected")):
        for table in parts.tables(["source"]):
            names.update(table["source"].unique().to_pylist())
    return names


def _known_rows(old: _Rows, new: _Rows) -> np.ndarray:
    """Return which of the file's rows are among the folder's."""
    old_digests = old.fingerprints.digests
    new_digests = new.fingerprints.digests
    is_known = _matched(new_digests, old_digests)
    if _has_grown(old.text_digests, new.text_digests):
        # A row still counts as known if only a column that is not kept has changed, such as its count of votes.
        unmatched = old.text_digests[~_matched(old_digests, new_digests)]
        is_known[~is_known] = _matched(new.text_digests[~is_known], unmatched)
    elif not _has_grown(old_digests, new_digests):
        # This is a separate export, where another writer may give an equal row, so `find_copies` must agree.
        files = np.repeat([0, 1], [len(old_digests), len(new_digests)])
        both = Fingerprints.joined([old.fingerprints, new.fingerprints])._replace(files=files)
        is_known &= find_copies(both)[len(old_digests) :]
    return is_known


def _matched(digests: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether each digest has a match among the others, each of which can be matched only once."""
    return np.isin(
        combine_digests(digests, count_earlier_equals(digests)), combine_digests(others, count_earlier_equals(others))
    )


def _continues(new: _Rows, latest: _Rows) -> bool:
    """Return whether the rows of the latest version are all where they were, so that their keys still hold."""
    if latest.numbers.max() >= len(new.numbers):
        return False
    return np.array_equal(new.fingerprints.digests[latest.numbers], latest.fingerprints.digests)


def _is_in_doubt(old: _Rows, new: _Rows) -> bool:
    """Return whether the file has the earlier texts, but none of the earlier rows."""
    shares_a_row = np.isin(old.fingerprints.digests, new.fingerprints.digests).any()
    return not shares_a_row and _has_grown(old.text_digests, new.text_digests)


def _has_grown(old: np.ndarray, new: np.ndarray) -> bool:
    """Return whether the new rows include the old. Only rows that occur once count, as stock answers recur anyway."""
    rare = _occurring_once(old)
    if len(rare) < _MIN_UNIQUE_ROWS:
        return False
    return bool(
        np.isin(rare, new).mean() >= _MIN_SHARE_STILL_THERE and np.isin(rare, _occurring_once(new)).mean() > 0.5
    )


def _occurring_once(digests: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(digests, return_counts=True)
    return np.asarray(distinct[counts == 1])


def _by_text(rows: _Rows) -> _Rows:
    """Let the text and the kept columns stand in for the fingerprints, where a release stored none."""
    return rows._replace(fingerprints=Fingerprints.from_digests(rows.text_digests, rows.fingerprints.files))


def _stored_rows(run: FinishedRun, names: set[str]) -> dict[str, dict[int, _Rows]]:
    """Return the folder's records of these sources, by name and by version, in the order of their rows."""
    pieces: dict[str, dict[int, list[_Rows]]] = {name: {} for name in names}
    for records in _stored_records(run):
        for source in records["source"].unique().to_pylist():
            name, version = _name_and_version(source, names)
            if name in names:
                of_source = records.filter(pc.equal(records["source"], source))
                pieces[name].setdefault(version, []).append(_digest_rows(of_source))
    stored: dict[str, dict[int, _Rows]] = {}
    for name, versions in pieces.items():
        stored[name] = {version: _in_order(_joined(rows)) for version, rows in sorted(versions.items())}
    return stored


def _name_and_version(source: str, file_names: set[str]) -> tuple[str, int]:
    """Split a source such as "reviews.csv@2", unless that is the very name of one of these files."""
    suffix = _VERSION.search(source)
    if suffix and source not in file_names:
        return source[: suffix.start()], int(suffix[1])
    return source, 1


def _stored_records(run: FinishedRun) -> Iterator[pa.Table]:
    """Yield tables that have a row a record, as `record_table` gives them."""
    kept = [f"input_{name}" for name in run.record.kept_columns]
    for batch in record_batches(run, compared_columns(run)):
        columns = {name: batch.column(name) for name in ("source", "row", *kept)}
        yield pa.table(columns | {"text": batch.texts(), FINGERPRINT: fingerprints_of(batch)})
    for table in run.parts("rejected").tables():
        if FINGERPRINT not in table.column_names:
            table = table.append_column(FINGERPRINT, pa.nulls(len(table), FINGERPRINT_TYPE))
        yield table.append_column("text", pa.nulls(len(table), pa.string()))


def _read_rows(table: Table, kept: pa.Schema) -> _Rows:
    records = table.records(kept, fingerprints=True)
    pieces = []
    while chunk := list(islice(records, _ROWS_PER_BATCH)):
        pieces.append(_digest_rows(record_table(chunk, kept)))
    return _joined(pieces)


def _digest_rows(records: pa.Table) -> _Rows:
    """Return what identifies each record.

    Spaces do not count, since segments have lost those between them. Nor do a rejected record's kept columns, which
    an early folder lacks.
    """
    # A stored text is read as a cell would be today, since that may have changed between releases.
    texts = pa.array(map(as_text, records["text"].to_pylist()), pa.string())
    texts = pc.replace_substring_regex(texts, r"[\s\p{Z}]+", "")
    kept = [records[name] for name in records.column_names if name.startswith("input_")]
    # Every rejected record, which has no text, gets the same digest, 1.
    text_digests = np.where(texts.is_null(), 1, digests_of([texts, *kept]))
    fingerprints = Fingerprints.from_column(records[FINGERPRINT], np.zeros(len(records), np.int32))
    if "reason" in records.column_names:  # A row that could not be parsed has no fingerprint in any release.
        is_unreadable = pc.starts_with(records["reason"], "unreadable").fill_null(False)
        fingerprints.digests[np.asarray(is_unreadable)] = 1
    return _Rows(records["row"].to_numpy(), text_digests, fingerprints)


def _joined(pieces: list[_Rows]) -> _Rows:
    numbers, text_digests, fingerprints = zip(*pieces, strict=True)
    return _Rows(np.concatenate(numbers), np.concatenate(text_digests), Fingerprints.joined(fingerprints))


def _in_order(rows: _Rows) -> _Rows:
    order = np.argsort(rows.numbers)
    fingerprints = Fingerprints(*(field[order] for field in rows.fingerprints))
    return _Rows(rows.numbers[order], rows.text_digests[order], fingerprints)

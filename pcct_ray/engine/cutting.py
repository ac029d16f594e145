"""Cutting a corpus into parts of records, with a task for each group of small files or range of a large one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.files.sources import CannotCut
from pcct_ray.corpus.readers.byte_ranges import RANGE_BYTES, align_to_rows, cut_into_ranges
from pcct_ray.corpus.records import Corpus, Record, Table, record_table
from pcct_ray.engine.tasks import run_tasks
from pcct_ray.runs.parts import Parts, part_name, write_part
from pcct_ray.runs.retries import retried
from pcct_ray.runs.storage import Location

_CHARACTERS_A_RECORD = 16
_BYTES_A_TASK, _FILES_A_TASK = 4 << 20, 200


@dataclass(frozen=True)
class RecordParts(Parts):
    """Parts of records, with the `reason` of each one that is rejected.

    A range numbers its rows from zero, since it cannot know how many come before it. Reading a part corrects that.
    """

    first_rows: dict[str, int]

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        table = super().read(name, columns)
        if "row" not in table.column_names:
            return table
        return table.set_column(table.column_names.index("row"), "row", pc.add(table["row"], self.first_rows[name]))


@dataclass(frozen=True)
class Cut:
    """What one part holds."""

    name: str
    records: int
    rejections: Counter[str]
    first_row: int = 0


@dataclass(frozen=True)
class _Group:
    """What one task reads."""

    number: int
    tables: list[Table]


def cut_corpus(
    corpus: Corpus, characters: int, folder: Location, first_group: int, range_bytes: int = RANGE_BYTES
) -> list[Cut]:
    """Write parts of about so many `characters`, whose numbers start at `first_group`, and return them in order."""
    cut = partial(_cut, corpus.kept, characters, folder)
    runs = list(_numbered(_runs(corpus.tables, range_bytes), first_group))
    groups = [group for run in runs for group in run]
    found = dict(zip((group.number for group in groups), run_tasks(cut, groups), strict=True))

    miscut = [run for run in runs if any(found[group.number] is None for group in run)]
    for group in (group for run in miscut for group in run):
        _remove_parts(folder, group.number)
        found[group.number] = []
    again = [_Group(run[0].number, [_whole(run[0].tables[0])]) for run in miscut]
    found.update(zip((group.number for group in again), run_tasks(cut, again), strict=True))

    parts = []
    for run in runs:
        first_row = 0
        for group in run:
            parts += [replace(part, first_row=first_row) for part in found[group.number]]
            first_row += sum(part.records for part in found[group.number])
    return parts


def _runs(tables: list[Table], range_bytes: int) -> Iterator[list[list[Table]]]:
    """Yield, for each large file, its ranges, and in between, each group of small files that share a task."""
    sharing = Counter(table.source.location.path for table in tables)  # Sheets and members share their file's size.
    small: list[Table] = []
    size = 0
    for table in tables:
        pieces = cut_into_ranges(table.source, range_bytes)
        if len(pieces) == 1:
            small.append(table)
            size += table.source.location.info.size // sharing[table.source.location.path]
        if small and (len(pieces) > 1 or size >= _BYTES_A_TASK or len(small) == _FILES_A_TASK):
            yield [small]
            small, size = [], 0
        if len(pieces) > 1:
            yield [[replace(table, source=piece)] for piece in pieces]
    if small:
        yield [small]


def _numbered(runs: Iterator[list[list[Table]]], first: int) -> Iterator[list[_Group]]:
    for run in runs:
        yield [_Group(number, tables) for number, tables in enumerate(run, first)]
        first += len(run)


def _whole(table: Table) -> Table:
    return replace(table, source=replace(table.source, byte_range=None))


def _remove_parts(folder: Location, group: int) -> None:
    number = 0
    while (part := folder / part_name(group, number)).exists():
        part.remove()
        number += 1


@retried
def _cut(kept: pa.Schema, characters: int, folder: Location, group: _Group) -> list[Cut] | None:
    """Return None for a range that turns out not to end between two rows."""
    parts: list[Cut] = []
    tables = (replace(table, source=align_to_rows(table.source)) for table in group.tables)
    try:
        read = (record for table in tables for record in table.records(kept, fingerprints=True))
        for chunk in _chunks(read, characters):
            name, records = part_name(group.number, len(parts)), record_table(chunk, kept)
            write_part(folder / name, records)
            parts.append(Cut(name, len(records), Counter(records["reason"].drop_null().to_pylist())))
    except CannotCut:
        return None
    return parts


def _chunks(records: Iterator[Record], characters: int) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += _CHARACTERS_A_RECORD + len(record.text or "")
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk

"""The stage that reads a job's input into parts of records, and the one that splits those into segments or pairs.

Both leave the records that give no row in work/rejected, each with its reason.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray import engine
from pcct_ray.corpus.files.sources import CannotCut
from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.corpus.readers.byte_ranges import RANGE_BYTES, align_to_rows, cut_into_ranges
from pcct_ray.corpus.records import REJECTED, Corpus, Record, Table, record_table
from pcct_ray.corpus.text.languages import ENGLISH, count_languages
from pcct_ray.errors import quoted
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.parts import EMPTY_PART, Parts, part_name, write_part
from pcct_ray.runs.storage import Location, retried

Splitter = Callable[[pa.Table], tuple[pa.Table, dict[str, int]]]
"""Turns records into rows, with a `reason` in place of a record that gives none. It may return counts of its own."""

_EXPECTED_REASONS = ("blank", "no pair")
_MAX_PARTS_SAMPLED_FOR_LANGUAGE = 20
_OVERHEAD_CHARACTERS_PER_RECORD = 16
_MAX_BYTES_PER_TASK = 4 << 20
_MAX_FILES_PER_TASK = 200


@dataclass(frozen=True)
class RecordParts(Parts):
    """Parts of records, with the `reason` of each one that is rejected.

    A piece of a large file numbers its rows from zero, since it cannot know how many come before it. Reading a part
    adds its `first_row`.
    """

    first_rows: dict[str, int]

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        table = super().read(name, columns)
        if "row" not in table.column_names:
            return table
        rows = pc.add(table["row"], self.first_rows[name])
        return table.set_column(table.column_names.index("row"), "row", rows)


class PartSummary(NamedTuple):
    name: str
    records: int
    rejections: dict[str, int]
    first_row: int = 0


@dataclass(frozen=True)
class Records:
    """The input, as it lies in work/records."""

    folder: Location
    summaries: list[PartSummary]
    languages: Counter[str]
    """How many of a sample of the records are `english`, and how many `foreign`."""

    @property
    def parts(self) -> RecordParts:
        first_rows = {summary.name: summary.first_row for summary in self.summaries}
        return RecordParts(self.folder, list(first_rows), first_rows)

    @property
    def count(self) -> int:
        return sum(summary.records for summary in self.summaries)


class Rows(NamedTuple):
    """The segments or pairs that the records gave."""

    parts: Parts
    counts: Counter[str]
    """The number of `rows`, and the splitter's own counts. Streamed rows are not counted."""
    rejections: dict[str, int]


def characters_per_part(*, large_model: bool) -> int:
    """Return how much text is some seconds of work, since a part is what a failure can cost."""
    if engine.Hardware.current().gpus:
        return 1_000_000 if large_model else 4_000_000
    return 24_000 if large_model else 192_000


def read_records(job: Job, *, large_model: bool, first_group: int = 0) -> Records:
    """Store the job's input as parts, unless an interrupted run already has.

    Args:
        job: The job.
        large_model: Whether a large model will read the parts, so that they should be small.
        first_group: The number at which the parts' names start, so that they can follow those of an earlier job.
    """
    corpus = job.corpus
    if job.config.copy_inputs:
        corpus = _copied_into(job.work / "input", corpus)
    corpus.announce(job.progress)
    inputs = [table.source.location for table in corpus.tables]
    engine.check_shared(job.folder.location, inputs + job.model_folders())

    folder = job.work / "records"
    done_file = job.work / "records.json"
    if not done_file.exists():
        _make_empty(folder)
        summaries = write_record_parts(corpus, characters_per_part(large_model=large_model), folder, first_group)
        languages = _count_languages(Records(folder, summaries, Counter()).parts)
        done_file.write_json({"parts": summaries, "languages": languages})
    done = done_file.read_json()
    return Records(folder, [PartSummary(*part) for part in done["parts"]], Counter(done["languages"]))


def split_records(records: Records, make_splitter: Callable[[], Splitter], work: Location) -> Rows:
    """Store the records' rows in place of the records, unless an interrupted run already has.

    Args:
        records: What to split.
        make_splitter: Is called only if there is work left, and so may make its own pass over the records.
        work: The job's working folder.
    """
    done_file = work / "rows.json"
    if not done_file.exists():
        _make_empty(work / "rows")
        _make_empty(work / "rejected")
        parts = records.parts
        results = engine.run_tasks(partial(_split_part, parts, make_splitter(), work), parts.names)
        names = []
        counts: Counter[str] = Counter()
        rejections: Counter[str] = Counter()
        for name, (part_counts, part_rejections) in zip(parts.names, results, strict=True):
            counts += part_counts
            rejections += part_rejections
            if part_counts["rows"]:
                names.append(name)
        if not rejections:
            row_schema = Parts(work / "rows", names).schema()
            _write_empty_rejected(row_schema.append(REJECTED.field("reason")), work)
        done_file.write_json({"parts": names, "counts": counts, "rejections": rejections})
    records.folder.remove()
    done = done_file.read_json()
    return Rows(Parts(work / "rows", done["parts"]), Counter(done["counts"]), done["rejections"])


def stream_records(records: Records, splitter: Splitter, work: Location) -> Rows:
    """Return parts that are split as they are read. That suits a splitter that rejects nothing and is needed once."""
    parts = records.parts
    usable_names = []
    names_with_rejections = []
    rejections: Counter[str] = Counter()
    for summary in records.summaries:
        rejections.update(summary.rejections)
        if summary.rejections:
            names_with_rejections.append(summary.name)
        if summary.records > sum(summary.rejections.values()):
            usable_names.append(summary.name)

    (work / "rejected").make_folder()
    engine.run_tasks(lambda name: _write_rejected(parts.read(name), work, name), names_with_rejections)
    if not rejections:
        _write_empty_rejected(parts.schema(), work)
    usable = _UsableRecordParts(parts.folder, usable_names, parts.first_rows)
    return Rows(_StreamedParts(parts.folder, usable_names, usable, splitter), Counter(), dict(rejections))


def warn_of_rejections(job: Job, rows: Rows) -> None:
    """Warn of the records that were left out for a reason that the user would not expect."""
    unexpected = {reason: count for reason, count in rows.rejections.items() if reason not in _EXPECTED_REASONS}
    if unexpected:
        count = sum(unexpected.values())
        job.progress.warn(f"{count:,} records are left out, as {quoted(unexpected)}. rejected/ lists them.")


def write_record_parts(
    corpus: Corpus, characters: int, folder: Location, first_group: int, range_bytes: int = RANGE_BYTES
) -> list[PartSummary]:
    """Write the corpus as parts, with a task for each batch of small files and for each piece of a large one.

    Args:
        corpus: What to read.
        characters: About how much text goes into a part.
        folder: Where the parts go.
        first_group: The number of the first task, with which its parts' names start.
        range_bytes: The size of a large file's pieces.
    """
    read = partial(_read_task, corpus.kept, characters, folder)
    sequences = _plan_tasks(corpus.tables, range_bytes, first_group)
    tasks = [task for sequence in sequences for task in sequence]
    results = dict(zip(tasks, engine.run_tasks(read, tasks), strict=True))

    # A file that was cut in the middle of a row is read again, whole.
    retries = []
    for sequence in sequences:
        if any(results[task] is None for task in sequence):
            for task in sequence:
                _remove_parts(folder, task.number)
            table = sequence[0].tables[0]
            sequence[:] = [_Task(sequence[0].number, [replace(table, source=replace(table.source, byte_range=None))])]
            retries += sequence
    results.update(zip(retries, engine.run_tasks(read, retries), strict=True))

    summaries = []
    for sequence in sequences:
        first_row = 0
        for task in sequence:
            for summary in results[task]:
                summaries.append(summary._replace(first_row=first_row))
            first_row += sum(summary.records for summary in results[task])
    return summaries


@dataclass(frozen=True, eq=False)
class _Task:
    number: int
    tables: list[Table]


def _plan_tasks(tables: list[Table], range_bytes: int, first_number: int) -> list[list[_Task]]:
    """Return sequences of tasks in the input's order: one for some small files, or one for each piece of a file."""
    sequences: list[list[_Task]] = []
    number = first_number
    for batches in _batch_tables(tables, range_bytes):
        sequences.append([_Task(number + offset, batch) for offset, batch in enumerate(batches)])
        number += len(batches)
    return sequences


def _batch_tables(tables: list[Table], range_bytes: int) -> Iterator[list[list[Table]]]:
    """Yield the tables of each task in a sequence: one batch of small files, or a batch for each piece of a file."""
    tables_per_file = Counter(table.source.location.path for table in tables)  # Sheets share their file's size.
    small_tables: list[Table] = []
    small_bytes = 0
    for table in tables:
        pieces = cut_into_ranges(table.source, range_bytes)
        is_large = len(pieces) > 1
        if not is_large:
            file = table.source.location
            small_tables.append(table)
            small_bytes += file.info.size // tables_per_file[file.path]
        is_full = small_bytes >= _MAX_BYTES_PER_TASK or len(small_tables) == _MAX_FILES_PER_TASK
        if small_tables and (is_full or is_large):
            yield [small_tables]
            small_tables = []
            small_bytes = 0
        if is_large:
            yield [[replace(table, source=piece)] for piece in pieces]
    if small_tables:
        yield [small_tables]


@retried
def _read_task(kept: pa.Schema, characters: int, folder: Location, task: _Task) -> list[PartSummary] | None:
    """Write a task's records as parts. Return None for a piece of a file that does not end between two rows."""
    summaries: list[PartSummary] = []
    try:
        for chunk in _record_chunks(task.tables, kept, characters):
            name = part_name(task.number, len(summaries))
            records = record_table(chunk, kept)
            write_part(folder / name, records)
            summaries.append(PartSummary(name, len(records), Counter(records["reason"].drop_null().to_pylist())))
    except CannotCut:
        return None
    return summaries


def _record_chunks(tables: list[Table], kept: pa.Schema, characters: int) -> Iterator[list[Record]]:
    """Yield the tables' records in lists of about so many characters, one list for each part."""
    chunk = []
    size = 0
    for table in tables:
        for record in replace(table, source=align_to_rows(table.source)).records(kept, fingerprints=True):
            chunk.append(record)
            size += _OVERHEAD_CHARACTERS_PER_RECORD + len(record.text or "")
            if size >= characters:
                yield chunk
                chunk = []
                size = 0
    if chunk:
        yield chunk


def _remove_parts(folder: Location, task_number: int) -> None:
    number = 0
    while (folder / part_name(task_number, number)).exists():
        (folder / part_name(task_number, number)).remove()
        number += 1


def _copied_into(folder: Location, corpus: Corpus) -> Corpus:
    """Return the corpus as copies in this folder, where the workers can read them."""
    tables = []
    for table in corpus.tables:
        copy = folder / table.source.name
        table.source.location.copy_file(copy)
        tables.append(replace(table, source=replace(table.source, location=copy)))
    return replace(corpus, tables=tables)


def _count_languages(parts: RecordParts) -> Counter[str]:
    def count(name: str) -> Counter[str]:
        return count_languages(parts.read(name, ["text"])["text"].to_pylist())

    stride = math.ceil(len(parts.names) / _MAX_PARTS_SAMPLED_FOR_LANGUAGE)
    languages = sum(engine.run_tasks(count, parts.names[::stride]), Counter[str]())
    return Counter(english=languages[ENGLISH], foreign=languages.total() - languages[ENGLISH])


def _split_part(parts: RecordParts, splitter: Splitter, work: Location, name: str) -> tuple[Counter[str], Counter[str]]:
    """Write one part's rows and its rejected records, and return the counts of each."""
    table, counts = splitter(parts.read(name))
    rows = table.filter(table["reason"].is_null())
    if len(rows):
        write_part(work / "rows" / name, rows.drop_columns("reason"))
    return Counter({"rows": len(rows), **counts}), _write_rejected(table, work, name)


def _write_rejected(table: pa.Table, work: Location, name: str) -> Counter[str]:
    """Write the table's rejected records, and return how many have each reason."""
    rejected = table.filter(table["reason"].is_valid())
    if len(rejected):
        write_part(work / "rejected" / name, _rejected_columns(rejected))
    return Counter(rejected["reason"].to_pylist())


def _write_empty_rejected(schema: pa.Schema, work: Location) -> None:
    write_part(work / "rejected" / EMPTY_PART, _rejected_columns(schema.empty_table()))


def _rejected_columns(table: pa.Table) -> pa.Table:
    """Select what rejected/ holds. The kept columns stay, as a rating counts whether or not it has a text."""
    kept = [name for name in table.column_names if name.startswith("input_")]
    return table.select([*REJECTED.names, *kept, FINGERPRINT])


def _make_empty(folder: Location) -> None:
    folder.remove()
    folder.make_folder()


@dataclass(frozen=True)
class _UsableRecordParts(RecordParts):
    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if columns:
            columns = [*columns, "reason"]
        records = super().read(name, columns)
        return records.filter(records["reason"].is_null()).drop_columns("reason")


@dataclass(frozen=True)
class _StreamedParts(Parts):
    records: _UsableRecordParts
    splitter: Splitter

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        rows, _ = self.splitter(self.records.read(name))
        return rows.select(columns) if columns else rows

    def stored(self) -> Parts:
        return self.records

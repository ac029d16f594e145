"""Reading a corpus into parts of segments or pairs, and setting aside the records that give none."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.corpus.records import REJECTED, Corpus
from pcct_ray.corpus.text.languages import ENGLISH, count_languages
from pcct_ray.engine.cutting import Cut, RecordParts, cut_corpus
from pcct_ray.engine.tasks import run_tasks
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.storage import Location

Split = Callable[[pa.Table], tuple[pa.Table, dict[str, int]]]
"""From records to rows, with a `reason` in place of a record that gives none, and to any counts of its own."""

_PARTS_SAMPLED_FOR_LANGUAGE = 20


@dataclass(frozen=True)
class Survey:
    """For a split that must know something of the whole corpus first."""

    look: Callable[[pa.Table], Any]
    """What one part of the records shows. It must be small."""
    conclude: Callable[[list[Any]], Split]


@dataclass(frozen=True)
class Streamed:
    """For a split that rejects no record and is needed only once. It then runs as the parts are read."""

    split: Split


@dataclass(frozen=True)
class UsableRecords(RecordParts):
    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        records = super().read(name, columns and [*columns, "reason"])
        return records.filter(records["reason"].is_null()).drop_columns("reason")


@dataclass(frozen=True)
class StreamedParts(Parts):
    records: UsableRecords
    split: Split

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        rows, _ = self.split(self.records.read(name))
        return rows.select(columns) if columns else rows

    def stored(self) -> Parts:
        return self.records


@dataclass(frozen=True)
class CorpusParts:
    parts: Parts
    counts: Counter[str]
    """`records`, `english` and `foreign`. Unless the split is streamed, also `rows` and its own."""
    rejections: dict[str, int]


def read_corpus(
    corpus: Corpus, split: Split | Survey | Streamed, characters: int, work: Location, first_group: int = 0
) -> CorpusParts:
    """Leave parts of about `characters` in `work`, and the rejected records in `work`/rejected.

    The parts' numbers start at `first_group`, so that they can follow those of an earlier job.
    """
    summary = work / "read.json"
    if not summary.exists():
        for name in ("records", "rows", "rejected"):
            (work / name).remove()
            (work / name).make_folder()
        cuts = cut_corpus(corpus, characters, work / "records", first_group)
        first_rows = {cut.name: cut.first_row for cut in cuts}
        records = RecordParts(work / "records", list(first_rows), first_rows)
        found = _sift(records, cuts, work) if isinstance(split, Streamed) else _split_all(records, split, work)
        counts = found.counts + _languages(records) + Counter(records=sum(cut.records for cut in cuts))
        if not found.rejections:
            no_rows = found.parts.schema().empty_table()
            write_part(work / "rejected" / "empty.parquet", _rejected_columns(no_rows))
        filled = {name: first_rows[name] for name in found.parts.names}
        summary.write_json({"parts": filled, "counts": counts, "rejections": found.rejections})

    saved = summary.read_json()
    names = list(saved["parts"])
    if isinstance(split, Streamed):
        usable = UsableRecords(work / "records", names, saved["parts"])
        parts: Parts = StreamedParts(usable.folder, names, usable, split.split)
    else:
        (work / "records").remove()
        parts = Parts(work / "rows", names)
    return CorpusParts(parts, Counter(saved["counts"]), saved["rejections"])


def _sift(records: RecordParts, cuts: list[Cut], work: Location) -> CorpusParts:
    run_tasks(lambda name: _set_aside(records.read(name), work, name), [cut.name for cut in cuts if cut.rejections])
    filled = [cut.name for cut in cuts if cut.records > cut.rejections.total()]
    return CorpusParts(Parts(records.folder, filled), Counter(), sum((cut.rejections for cut in cuts), Counter[str]()))


def _split_all(records: RecordParts, split: Split | Survey, work: Location) -> CorpusParts:
    if isinstance(split, Survey):
        look = split.look
        split = split.conclude(run_tasks(lambda name: look(records.read(name)), records.names))
    results = run_tasks(partial(_split, records, split, work), records.names)
    counts, rejections = (sum(column, Counter[str]()) for column in zip(*results, strict=True))
    filled = [name for name, (found, _) in zip(records.names, results, strict=True) if found["rows"]]
    return CorpusParts(Parts(work / "rows", filled), counts, rejections)


def _split(records: RecordParts, split: Split, work: Location, name: str) -> tuple[Counter[str], Counter[str]]:
    table, own = split(records.read(name))
    rows = table.filter(table["reason"].is_null())
    if len(rows):
        write_part(work / "rows" / name, rows.drop_columns("reason"))
    return Counter({"rows": len(rows), **own}), _set_aside(table, work, name)


def _set_aside(table: pa.Table, work: Location, name: str) -> Counter[str]:
    rejected = table.filter(table["reason"].is_valid())
    if len(rejected):
        write_part(work / "rejected" / name, _rejected_columns(rejected))
    return Counter(rejected["reason"].to_pylist())


def _languages(records: RecordParts) -> Counter[str]:
    def count(name: str) -> Counter[str]:
        return count_languages(records.read(name, ["text"])["text"].to_pylist())

    sampled = records.names[:: -(-len(records.names) // _PARTS_SAMPLED_FOR_LANGUAGE)]
    found = sum(run_tasks(count, sampled), Counter[str]())
    return Counter(english=found[ENGLISH], foreign=found.total() - found[ENGLISH])


def _rejected_columns(table: pa.Table) -> pa.Table:
    """A rejected record keeps its kept columns, as a rating counts whether or not there is a text beside it."""
    if "reason" not in table.column_names:
        table = table.append_column(REJECTED.field("reason"), pa.array([], pa.string()))
    kept = [name for name in table.column_names if name.startswith("input_")]
    return table.select([*REJECTED.names, *kept, FINGERPRINT])

"""Reading a corpus into parts.

A file can only be read from its start, so a first task cuts it into parts and does nothing else. Splitting those into
sentences or pairs is then a task a part, and one huge file spreads as widely as many small ones.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.language import ENGLISH, count_languages
from pcct_ray.corpus.records import REJECTED, Corpus, Record, Table, record_table
from pcct_ray.engine.pools import run_tasks
from pcct_ray.runs.parts import Parts, part_name, read_part, write_part
from pcct_ray.runs.storage import Location

Split = Callable[[pa.Table], tuple[pa.Table, dict[str, int]]]
"""From records to rows, with a `reason` in place of a record that gives none, and to any counts of its own."""


@dataclass(frozen=True)
class Survey:
    """For a split that must know something of the whole corpus first."""

    look: Callable[[pa.Table], Any]
    """What one part of the records shows. It must be small."""
    conclude: Callable[[list[Any]], Split]


_CHARACTERS_A_RECORD = 16
_BYTES_A_TASK, _FILES_A_TASK = 4 << 20, 200
_PARTS_SAMPLED_FOR_LANGUAGE = 20


@dataclass(frozen=True)
class CorpusParts:
    parts: Parts
    counts: Counter[str]
    """`records`, `rows`, `english`, `foreign`, and the split's own."""
    rejections: dict[str, int]


def read_corpus(
    corpus: Corpus, split: Split | Survey, characters: int, work: Location, first_group: int = 0
) -> CorpusParts:
    """Leave parts of about `characters` in `work`/rows, and the rejected records in `work`/rejected.

    The parts' numbers start at `first_group`, so that they can follow those of an earlier job.
    """
    summary = work / "read.json"
    if not summary.exists():
        for name in ("records", "rows", "rejected"):
            (work / name).remove()
            (work / name).make_folder()
        cut = partial(_cut, corpus.kept, characters, work / "records")
        names = [
            name for found in run_tasks(cut, list(enumerate(_groups(corpus.tables), first_group))) for name in found
        ]
        if isinstance(split, Survey):
            split = split.conclude(run_tasks(partial(_look, split.look, work), names))
        sampled = set(names[:: -(-len(names) // _PARTS_SAMPLED_FOR_LANGUAGE)])
        results = run_tasks(partial(_split, split, work), [(name, name in sampled) for name in names])
        counts, rejections = (sum(column, Counter[str]()) for column in zip(*results, strict=True))
        filled = [name for name, (found, _) in zip(names, results, strict=True) if found["rows"]]
        if not rejections:
            no_rows = read_part(work / "rows" / filled[0]).schema.append(REJECTED.field("reason")).empty_table()
            write_part(work / "rejected" / "empty.parquet", _rejected_columns(no_rows))
        summary.write_json({"parts": filled, "counts": counts, "rejections": rejections})
    (work / "records").remove()
    saved = summary.read_json()
    return CorpusParts(Parts(work / "rows", saved["parts"]), Counter(saved["counts"]), saved["rejections"])


def _groups(tables: list[Table]) -> Iterator[list[Table]]:
    """Small files share a task, and so share parts. The sheets or members of one file share its size."""
    sharing = Counter(table.source.location.path for table in tables)
    group, size = [], 0
    for table in tables:
        group.append(table)
        size += table.source.location.info.size // sharing[table.source.location.path]
        if size >= _BYTES_A_TASK or len(group) == _FILES_A_TASK:
            yield group
            group, size = [], 0
    if group:
        yield group


def _cut(kept: pa.Schema, characters: int, folder: Location, group: tuple[int, list[Table]]) -> list[str]:
    names: list[str] = []
    for chunk in _chunks((record for table in group[1] for record in table.records(kept)), characters):
        names.append(part_name(group[0], len(names)))
        write_part(folder / names[-1], record_table(chunk, kept))
    return names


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


def _look(look: Callable[[pa.Table], Any], work: Location, name: str) -> Any:
    return look(read_part(work / "records" / name))


def _split(split: Split, work: Location, part: tuple[str, bool]) -> tuple[Counter[str], Counter[str]]:
    name, sampled = part
    records = read_part(work / "records" / name)
    table, own = split(records)
    rows, rejected = table.filter(table["reason"].is_null()), table.filter(table["reason"].is_valid())
    if len(rows):
        write_part(work / "rows" / name, rows.drop_columns("reason"))
    if len(rejected):
        write_part(work / "rejected" / name, _rejected_columns(rejected))
    counts: dict[str, Any] = {"records": len(records), "rows": len(rows), **own}
    languages = count_languages(records["text"].to_pylist() if sampled else [])
    counts |= {"english": languages[ENGLISH], "foreign": languages.total() - languages[ENGLISH]}
    return Counter(counts), Counter(rejected["reason"].to_pylist())


def _rejected_columns(table: pa.Table) -> pa.Table:
    """A rejected record keeps its kept columns, as a rating counts whether or not there is a text beside it."""
    return table.select([*REJECTED.names, *(name for name in table.column_names if name.startswith("input_"))])

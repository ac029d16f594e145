"""Records: the text and the kept columns of each row of each source."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.columns import (
    column_names,
    find_column,
    guess_text_column,
    is_doubtful,
    named_like_text,
    require_column,
)
from pcct_ray.corpus.formats import Unreadable, find_sources, parquet_schema, read_rows
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.storage import Location

MAX_CHARACTERS = 1_000_000
PROBE_ROWS = 500
_MOST_WARNINGS = 5
REJECTED = pa.schema([("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])


@dataclass(frozen=True)
class Record:
    source: str
    row: int
    text: str | None
    kept: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None

    @property
    def rejection(self) -> str | None:
        """Why this record gives no segment, if it gives none."""
        if self.fault:
            return f"unreadable: {self.fault}"
        if self.text is None or not self.text.strip():
            return "blank"
        return f"over {MAX_CHARACTERS:,} characters" if len(self.text) > MAX_CHARACTERS else None


@dataclass(frozen=True)
class Table:
    """A source whose columns have been settled."""

    source: Source
    columns: list[str]
    text_column: str

    def records(self, kept: pa.Schema | None = None) -> Iterator[Record]:
        for position, row in enumerate(read_rows(self.source)):
            if isinstance(row, Unreadable):
                yield Record(self.source.name, position, None, fault=row.why)
            else:
                yield to_record(self.source.name, position, row, self.text_column, kept)


@dataclass(frozen=True)
class Corpus:
    tables: list[Table]
    kept: pa.Schema
    """The kept columns, under the names that they have in the input."""
    warnings: list[str]


def open_corpus(
    inputs: Sequence[str],
    text_column: str | None = None,
    keep: Sequence[str] = (),
    output: Location | None = None,
    besides: Sequence[str] = (),
) -> Corpus:
    """Look at the top of every source, so that a wrong path or column stops the job before it starts.

    The columns named in `besides` are never guessed to be the text.
    """
    tables, warnings = [], []
    for _, sources in groupby(find_sources(inputs, output), lambda source: source.location.path):
        heads = {source.name: (source, rows) for source in sources if (rows := _head(source))}
        if skipped := _side_sheets({name: rows for name, (_, rows) in heads.items()}, text_column, besides):
            warnings.append(f"{quoted(skipped)} lacks the text column of the other sheets, and is not read.")
        for source, rows in (head for name, head in heads.items() if name not in skipped):
            tables.append(Table(source, column_names(rows), column := _text_column(source, rows, text_column, besides)))
            if text_column is None and is_doubtful(rows, column) and len(warnings) < _MOST_WARNINGS:
                warnings.append(
                    f"In {source.name}, {quoted([column])} is taken for the text, but it holds only a word or two. "
                    "Check that the file has the text, and name it with --text-column."
                )
    if not tables:
        raise PcctError(f"There are no records in {', '.join(inputs)}. A table needs a header and at least one row.")
    kept = {field.name: field for field in (_kept_field(name, tables) for name in keep)}
    return Corpus(tables, pa.schema(kept.values()), warnings)


def to_record(source: str, position: int, row: dict[str, Any], text_column: str, kept: pa.Schema | None) -> Record:
    value = cell(row, text_column)
    if isinstance(value, list | dict):
        return Record(source, position, None, fault="the text is a list or an object")
    values = {
        column.name: as_text(cell(row, column.name)) if column.type == pa.string() else cell(row, column.name)
        for column in kept or ()
    }
    return Record(source, position, as_text(value), values)


def record_table(records: Sequence[Record], kept: pa.Schema) -> pa.Table:
    """A row a record: `source`, `row`, `text`, each kept column as `input_NAME`, and the `reason` if it is rejected."""
    reasons = [record.rejection for record in records]
    texts = [None if reason else record.text for record, reason in zip(records, reasons, strict=True)]
    return pa.table(
        {
            "source": pa.array([record.source for record in records], pa.string()),
            "row": pa.array([record.row for record in records], pa.int64()),
            "text": pa.array(texts, pa.string()),
            **{
                f"input_{column.name}": pa.array([record.kept.get(column.name) for record in records], column.type)
                for column in kept
            },
            "reason": pa.array(reasons, pa.string()),
        }
    )


def cell(row: dict[str, Any], column: str) -> Any:
    found = column if column in row else find_column(column, list(row))
    return None if found is None else row[found]


def as_text(value: Any) -> str | None:
    if value is None or value != value:  # NaN is how pandas writes a missing value.
        return None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict | bool) else str(value)
    # JSON can hold half of an emoji, which neither Arrow nor a tokenizer accepts.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _head(source: Source) -> list[dict[str, Any]]:
    head = list(islice(read_rows(source), PROBE_ROWS))
    rows = [row for row in head if isinstance(row, dict) and row]
    if head and not rows:
        why = head[0].why if isinstance(head[0], Unreadable) else "no fields"
        raise PcctError(f"No record at the top of {source.name} can be read ({why}). Check its format and ending.")
    return rows


def _side_sheets(sheets: dict[str, list[dict[str, Any]]], wanted: str | None, besides: Sequence[str]) -> list[str]:
    """The sheets of a workbook that hold notes or totals: those without the text column of its largest."""
    if len(sheets) < 2:
        return []
    largest = max(sheets, key=lambda name: sum(len(str(value)) for row in sheets[name] for value in row.values()))
    column = wanted or guess_text_column(sheets[largest], largest, besides)
    lacking = [
        name
        for name, rows in sheets.items()
        if not find_column(column, column_names(rows)) and (wanted or not any(map(named_like_text, column_names(rows))))
    ]
    return lacking if len(lacking) < len(sheets) else []


def _text_column(source: Source, rows: list[dict[str, Any]], wanted: str | None, besides: Sequence[str]) -> str:
    if source.format == "text":
        return "text"
    if wanted is None:
        return guess_text_column(rows, source.name, besides)
    return require_column(wanted, column_names(rows), source.name, "choose one with --text-column")


def _kept_field(wanted: str, tables: list[Table]) -> pa.Field:
    """A column keeps its type where every source is Parquet and they agree on it. Otherwise it is text."""
    names = [require_column(wanted, table.columns, table.source.name, "correct --keep") for table in tables]
    types = {
        parquet_schema(table.source).field(name).type if table.source.format == "parquet" else pa.string()
        for table, name in zip(tables, names, strict=True)
    }
    return pa.field(wanted, types.pop() if len(types) == 1 else pa.string())

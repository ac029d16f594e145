"""Records: the text and the kept columns of each row of each source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.cells import as_text as as_text
from pcct_ray.corpus.cells import joined_text
from pcct_ray.corpus.columns import (
    cell,
    column_names,
    match_column,
    match_text_columns,
    require_column,
    require_text_columns,
)
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE, Fingerprint, Fingerprinter
from pcct_ray.corpus.formats import find_sources, parquet_file, read_rows
from pcct_ray.corpus.guessing import guess_text_column
from pcct_ray.corpus.listing import Listing
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.sources import PROBE_ROWS, Source, Unreadable
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.retries import retried
from pcct_ray.runs.storage import Location

Head = list[dict[str, Any]]
"""The first rows of a table."""

MAX_CHARACTERS = 1_000_000
REJECTED = pa.schema([("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])


@dataclass(slots=True)
class Record:
    source: str
    row: int
    text: str | None
    kept: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    fingerprint: Fingerprint | None = None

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
    text_columns: list[str]
    fingerprinter: Fingerprinter

    def records(self, kept: pa.Schema | None = None, *, fingerprints: bool = False) -> Iterator[Record]:
        """Yield every row as a record, with the columns that `kept` names, in its types."""
        fields = []
        for wanted in kept or ():
            fields.append((wanted.name, match_column(wanted.name, self.columns), wanted.type == pa.string()))
        partitions = self.source.partitions
        for position, row in enumerate(read_rows(self.source)):
            fault = None
            if isinstance(row, Unreadable):
                fault, row = row.why, {}
            row = partitions | row if partitions else row
            fingerprint = self.fingerprinter(row) if fingerprints and not fault else None
            values = {}
            for name, column, is_text in fields:
                value = cell(row, column or name)
                values[name] = as_text(value) if is_text else value
            texts = [cell(row, column) for column in self.text_columns]
            if not {list, dict}.isdisjoint(map(type, texts)):
                fault = "the text is a list or an object"
            yield Record(self.source.name, position, None if fault else joined_text(texts), values, fault, fingerprint)


@dataclass(frozen=True)
class Corpus:
    tables: list[Table]
    kept: pa.Schema
    """The kept columns, under the names that the user gave."""
    warnings: list[str]

    @property
    def text_columns(self) -> list[str]:
        """Each distinct choice of text column among the tables, as --text-column would name it."""
        return list(dict.fromkeys(",".join(table.text_columns) for table in self.tables))

    def announce(self, progress: Progress) -> None:
        """Say which column holds the text, and give the warnings."""
        sources: dict[str, list[str]] = {}
        for table in self.tables:
            noun = "columns" if len(table.text_columns) > 1 else "column"
            what = "each line" if table.source.format == "text" else f"the {noun} {quoted(table.text_columns)}"
            sources.setdefault(what, []).append(table.source.name)
        for what, names in sources.items():
            progress.tell(f"The text is {what} of {quoted(names, 3)}.")
        for warning in self.warnings:
            progress.warn(warning)


@retried
def open_corpus(
    inputs: Sequence[str],
    text_column: str | None = None,
    keep: Sequence[str] = (),
    output: Location | None = None,
    besides: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Corpus:
    """Return the corpus, having read the top of every source so that a wrong column stops a job before it starts.

    Args:
        inputs: Files, folders, globs or URIs.
        text_column: A name or a dotted path, or several joined by commas. It is guessed if there is none.
        keep: The columns to carry into the results.
        output: The job's own folder, which is never its input.
        besides: Columns that are never guessed to be the text.
        options: The encoding and the header's place, where the user gave them.
    """
    listing = find_sources(inputs, output, options, text_column, keep)
    tables = []
    doubts: dict[str, str] = {}
    for source, rows in _heads(listing, text_column, besides):
        columns = list(dict.fromkeys([*column_names(rows), *source.partitions]))
        if source.format == "text":
            text_columns = ["text"]
        elif text_column is not None:
            text_columns = require_text_columns(text_column, columns, source.name)
        else:
            column, doubt = guess_text_column(rows, source.name, besides)
            text_columns = [column]
            if doubt:
                doubts.setdefault(column, doubt)
        tables.append(Table(source, columns, text_columns, Fingerprinter.for_table(rows, text_columns)))
    if not tables:
        advice = "Check --header-row." if options and options.header_row else "A table needs a header and a row."
        raise PcctError(f"There are no records in {', '.join(inputs)}. {advice}")
    kept = {name: _kept_type(name, tables) for name in keep}
    return Corpus(tables, pa.schema(kept), [*listing.warnings(), *doubts.values()])


def record_table(records: Sequence[Record], kept: pa.Schema) -> pa.Table:
    """Return a table of `source`, `row`, `text`, each kept column as `input_NAME`, and any `reason` for rejection."""
    reasons = [record.rejection for record in records]
    texts = [None if reason else record.text for record, reason in zip(records, reasons, strict=True)]
    columns = {
        "source": pa.array([record.source for record in records], pa.string()),
        "row": pa.array([record.row for record in records], pa.int64()),
        "text": pa.array(texts, pa.string()),
    }
    for column in kept:
        columns[f"input_{column.name}"] = pa.array([record.kept.get(column.name) for record in records], column.type)
    columns[FINGERPRINT] = pa.array([record.fingerprint for record in records], FINGERPRINT_TYPE)
    return pa.table(columns | {"reason": pa.array(reasons, pa.string())})


def _heads(listing: Listing, text_column: str | None, besides: Sequence[str]) -> Iterator[tuple[Source, Head]]:
    """Yield each source that holds records, with its first rows. The others are noted in the `listing`."""
    has_tables = any(source.format != "text" for source in listing.sources)
    needs_table = has_tables and text_column is not None and text_column.lower() != "text"
    for _, group in groupby(listing.sources, lambda source: (source.location.path, source.member)):
        [source, *others] = group
        if source.sheet:
            yield from _sheet_heads([source, *others], listing, besides).items()
        elif needs_table and source.format == "text" and (source.member or source.location.path not in listing.named):
            reason = f'plain text has no column "{text_column}", and is read only if you name it as an input'
            listing.skip(source.name, reason)
        elif rows := _head(source):
            yield source, rows
        else:
            listing.skip(source.name, "there are no records in it")


def _head(source: Source) -> Head:
    head = list(islice(read_rows(source), PROBE_ROWS))
    rows = [row for row in head if isinstance(row, dict) and row]
    if head and not rows:
        why = head[0].why if isinstance(head[0], Unreadable) else "no fields"
        raise PcctError(f"No record at the top of {source.name} can be read ({why}). Check its format and ending.")
    return rows


def _sheet_heads(sheets: list[Source], listing: Listing, besides: Sequence[str]) -> dict[Source, Head]:
    """Return the first rows of a workbook's sheets, without those that hold only a cover, notes or totals."""
    heads: dict[Source, Head] = {}
    errors: dict[Source, PcctError] = {}
    for sheet in sheets:
        try:
            if rows := _head(sheet):
                heads[sheet] = rows
        except PcctError as error:
            errors[sheet] = error
    for sheet, fault in errors.items():
        all_rows = _head(replace(sheet, options=ReadOptions(no_header=True)))
        if 2 * _size(all_rows) >= max(map(_size, heads.values()), default=0):
            raise fault
        listing.skip(sheet.name, "a sheet needs a header, as the others have")
    if len(heads) < 2:
        return heads
    largest = max(heads, key=lambda sheet: _size(heads[sheet]))
    wanted = largest.text_column
    column = wanted or guess_text_column(heads[largest], largest.name, besides)[0]
    with_text = {}
    for sheet, rows in heads.items():
        names = column_names(rows)
        if match_text_columns(column, names) or (not wanted and Role.TEXT in map(role_of, names)):
            with_text[sheet] = rows
        else:
            listing.skip(sheet.name, "a sheet needs the text column of the others")
    return with_text or heads


def _size(rows: Head) -> int:
    return sum(len(str(list(row.values()))) for row in rows)


def _kept_type(wanted: str, tables: list[Table]) -> pa.DataType:
    """Return a column's type where every source is Parquet and they agree on it. Otherwise it is text."""
    types = set()
    for table in tables:
        name = require_column(wanted, table.columns, table.source.name, "correct --keep, or the flag that names it")
        fields = list(parquet_file(table.source).schema_arrow) if table.source.format == "parquet" else []
        for outer in fields:  # The list grows by the dotted paths within each struct.
            if pa.types.is_struct(outer.type):
                fields += outer.flatten()
        types.add(next((field.type for field in fields if field.name == name), pa.string()))
    return types.pop() if len(types) == 1 else pa.string()

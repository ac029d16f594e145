"""Opening a corpus, and reading its records: the text and the kept columns of each row of each source."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.cells import Row, as_text, column_names, get_cell, joined_text, match_column, require_column
from pcct_ray.corpus.files.listing import Listing
from pcct_ray.corpus.files.sources import PROBE_ROWS, ReadOptions, Source, UnreadableRow
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE, Fingerprint, Fingerprinter
from pcct_ray.corpus.readers.formats import find_sources, open_parquet, read_rows
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.text_column import guess_text_column, match_text_columns, require_text_columns
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location, retried

MAX_CHARACTERS = 1_000_000
REJECTED = pa.schema([("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])


@dataclass(slots=True)
class Record:
    source: str
    row: int
    text: str | None
    kept: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    fingerprint: Fingerprint | None = None

    @property
    def rejection(self) -> str | None:
        """The reason why this record is rejected, or None if it is usable."""
        if self.error:
            return f"unreadable: {self.error}"
        if self.text is None or not self.text.strip():
            return "blank"
        if len(self.text) > MAX_CHARACTERS:
            return f"over {MAX_CHARACTERS:,} characters"
        return None


@dataclass(frozen=True)
class Table:
    """A source whose columns are known, and whose text columns have been chosen."""

    source: Source
    columns: list[str]
    text_columns: list[str]
    fingerprinter: Fingerprinter

    def records(self, kept: pa.Schema | None = None, *, fingerprints: bool = False) -> Iterator[Record]:
        """Yield every row as a record.

        Args:
            kept: The columns that the records carry besides their text, with the type of each.
            fingerprints: Whether the records get fingerprints, which takes a pass over every cell.
        """
        kept_columns = []
        for kept_field in kept or ():
            column = match_column(kept_field.name, self.columns) or kept_field.name
            kept_columns.append((kept_field.name, column, kept_field.type == pa.string()))
        partitions = self.source.partitions
        for position, row in enumerate(read_rows(self.source)):
            record = Record(self.source.name, position, None)
            if isinstance(row, UnreadableRow):
                record.error = row.reason
                row = {}
            if partitions:
                row = partitions | row
            if fingerprints and not record.error:
                record.fingerprint = self.fingerprinter(row)
            for name, column, is_text in kept_columns:
                value = get_cell(row, column)
                record.kept[name] = as_text(value) if is_text else value
            texts = []
            for column in self.text_columns:
                texts.append(get_cell(row, column))
                if isinstance(texts[-1], (list, dict)):
                    record.error = "the text is a list or an object"
            if not record.error:
                record.text = joined_text(texts)
            yield record


@dataclass(frozen=True)
class Corpus:
    tables: list[Table]
    kept: pa.Schema
    """The kept columns, under the names that the user gave."""
    warnings: list[str]

    @property
    def text_columns(self) -> list[str]:
        """Each distinct choice of text column among the tables, as --text-column would name it."""
        choices = [",".join(table.text_columns) for table in self.tables]
        return list(dict.fromkeys(choices))

    def announce(self, progress: Progress) -> None:
        """Say which column holds the text, and give the warnings."""
        sources_by_choice = defaultdict(list)
        for table in self.tables:
            if table.source.format == "text":
                choice = "each line"
            elif len(table.text_columns) == 1:
                choice = f"the column {quoted(table.text_columns)}"
            else:
                choice = f"the columns {quoted(table.text_columns)}"
            sources_by_choice[choice].append(table.source.name)
        for choice, names in sources_by_choice.items():
            progress.tell(f"The text is {choice} of {quoted(names, 3)}.")
        for warning in self.warnings:
            progress.warn(warning)


@retried
def open_corpus(
    inputs: Sequence[str],
    text_column: str | None = None,
    keep: Sequence[str] = (),
    output: Location | None = None,
    not_text: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Corpus:
    """Return the corpus, having read the top of every source so that a wrong column stops a job before it starts.

    Args:
        inputs: Files, folders, globs or URIs.
        text_column: A name or a dotted path, or several joined by commas. It is guessed if there is none.
        keep: The columns to carry into the results.
        output: The job's own folder, which is never its input.
        not_text: Columns that are never guessed to be the text.
        options: The encoding and the header's place, where the user gave them.
    """
    listing = find_sources(inputs, output, options, text_column, keep)
    tables = []
    warnings_by_column: dict[str, str] = {}
    for source, head in _read_heads(listing, text_column, not_text):
        columns = column_names([*head, source.partitions])
        if source.format == "text":
            text_columns = ["text"]
        elif text_column is not None:
            text_columns = require_text_columns(text_column, columns, source.name)
        else:
            guess = guess_text_column(head, source.name, not_text)
            text_columns = [guess.column]
            if guess.warning:
                warnings_by_column.setdefault(guess.column, guess.warning)
        tables.append(Table(source, columns, text_columns, Fingerprinter.for_table(head, text_columns)))
    if not tables:
        advice = "Check --header-row." if options and options.header_row else "A table needs a header and a row."
        raise PcctError(f"There are no records in {', '.join(inputs)}. {advice}")
    kept_types = {name: _kept_type(name, tables) for name in keep}
    return Corpus(tables, pa.schema(kept_types), [*listing.warnings(), *warnings_by_column.values()])


def record_table(records: Sequence[Record], kept: pa.Schema) -> pa.Table:
    """Return `source`, `row`, `text`, each kept column as `input_NAME`, `fingerprint` and a rejection's `reason`."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for record in records:
        reason = record.rejection
        columns["source"].append(record.source)
        columns["row"].append(record.row)
        columns["text"].append(None if reason else record.text)
        columns[FINGERPRINT].append(record.fingerprint)
        columns["reason"].append(reason)
    types = {"source": pa.string(), "row": pa.int64(), "text": pa.string()}
    for name, kept_type in zip(kept.names, kept.types, strict=True):
        types[f"input_{name}"] = kept_type
        columns[f"input_{name}"] = [record.kept.get(name) for record in records]
    types |= {FINGERPRINT: FINGERPRINT_TYPE, "reason": pa.string()}
    return pa.table(columns, pa.schema(types))


def _read_heads(
    listing: Listing, text_column: str | None, not_text: Sequence[str]
) -> Iterator[tuple[Source, list[Row]]]:
    """Yield each source that holds records, with its first rows. Add a warning to `listing` for each one skipped."""
    has_tables = any(source.format != "text" for source in listing.sources)
    needs_table = has_tables and text_column is not None and text_column.lower() != "text"
    for _, sources_of_file in groupby(listing.sources, lambda source: (source.location.path, source.member)):
        source, *other_sheets = sources_of_file
        is_named = not source.member and source.location.path in listing.named_paths
        if source.sheet:
            heads = _read_sheet_heads([source, *other_sheets], listing)
            yield from _sheets_with_text(heads, listing, not_text).items()
        elif needs_table and source.format == "text" and not is_named:
            reason = f'plain text has no column "{text_column}", and is read only if you name it as an input'
            listing.skip(source.name, reason)
        elif head := _read_head(source):
            yield source, head
        else:
            listing.skip(source.name, "there are no records in it")


def _read_head(source: Source) -> list[Row]:
    """Return those of the first rows that can be read."""
    rows = list(islice(read_rows(source), PROBE_ROWS))
    head = [row for row in rows if isinstance(row, dict) and row]
    if rows and not head:
        reason = rows[0].reason if isinstance(rows[0], UnreadableRow) else "no fields"
        raise PcctError(f"No record at the top of {source.name} can be read ({reason}). Check its format and ending.")
    return head


def _read_sheet_heads(sheets: list[Source], listing: Listing) -> dict[Source, list[Row]]:
    """Return the first rows of each filled sheet. A small one without a header, such as a cover, is skipped."""
    heads = {}
    errors = {}
    for sheet in sheets:
        try:
            if head := _read_head(sheet):
                heads[sheet] = head
        except PcctError as error:
            errors[sheet] = error
    for sheet in errors:
        rows = _read_head(replace(sheet, options=ReadOptions(no_header=True)))
        if 2 * _count_characters(rows) >= max(map(_count_characters, heads.values()), default=0):
            raise errors[sheet]
        listing.skip(sheet.name, "a sheet needs a header, as the others have")
    return heads


def _sheets_with_text(
    heads: dict[Source, list[Row]], listing: Listing, not_text: Sequence[str]
) -> dict[Source, list[Row]]:
    """Return the sheets that have the largest sheet's text column, or a text column of their own, or else all."""
    if len(heads) < 2:
        return heads
    largest = max(heads, key=lambda sheet: _count_characters(heads[sheet]))
    text_column = largest.text_column or guess_text_column(heads[largest], largest.name, not_text).column
    with_text = {}
    for sheet, head in heads.items():
        names = column_names(head)
        if match_text_columns(text_column, names) or (not sheet.text_column and Role.TEXT in map(role_of, names)):
            with_text[sheet] = head
        else:
            listing.skip(sheet.name, "a sheet needs the text column of the others")
    return with_text or heads


def _count_characters(rows: list[Row]) -> int:
    count = 0
    for row in rows:
        count += len(str(list(row.values())))
    return count


def _kept_type(name: str, tables: list[Table]) -> pa.DataType:
    """Return a column's type where every source is Parquet and they agree on it. Otherwise it is text."""
    types = set()
    for table in tables:
        column = require_column(name, table.columns, table.source.name, "correct --keep, or the flag that names it")
        types.add(_stored_type(table.source, column))
    return types.pop() if len(types) == 1 else pa.string()


def _stored_type(source: Source, column: str) -> pa.DataType:
    """Return the type of a Parquet column, which may be nested. A column of any other format is text."""
    if source.format == "parquet":
        fields = deque(open_parquet(source).schema_arrow)
        while fields:
            stored_field = fields.popleft()
            if stored_field.name == column:
                return stored_field.type
            if pa.types.is_struct(stored_field.type):
                fields.extend(stored_field.flatten())  # This names the inner fields by their dotted paths.
    return pa.string()

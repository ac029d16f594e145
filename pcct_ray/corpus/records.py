"""Records: the text and the kept columns of each row of each source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.cells import as_text as as_text
from pcct_ray.corpus.cells import joined_text
from pcct_ray.corpus.columns import cell, column_names, match_column, require_text_columns
from pcct_ray.corpus.decoding import encoding_warnings
from pcct_ray.corpus.fingerprints import FINGERPRINT, FINGERPRINT_TYPE, Fingerprint, Fingerprinter
from pcct_ray.corpus.formats import find_sources, read_rows
from pcct_ray.corpus.guessing import guess_text_column
from pcct_ray.corpus.heads import read_heads
from pcct_ray.corpus.kept import kept_field, kept_values
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.rows import Unreadable
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.retries import retried
from pcct_ray.runs.storage import Location

MAX_CHARACTERS = 1_000_000
_MOST_DOUBTS = 5
_MOST_CHOICES_TOLD = 20
REJECTED = pa.schema([("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])


@dataclass(frozen=True)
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

    @property
    def text_column(self) -> str:
        """The text's columns, as --text-column would name them."""
        return ",".join(self.text_columns)

    def records(self, kept: pa.Schema | None = None, *, fingerprints: bool = False) -> Iterator[Record]:
        """Read every row, with the columns that `kept` names, in its types."""
        fields = [(match_column(field.name, self.columns) or field.name, field) for field in kept or ()]
        partitions = self.source.partitions
        for position, row in enumerate(read_rows(self.source)):
            if isinstance(row, Unreadable):
                yield Record(self.source.name, position, None, kept_values(partitions, fields), row.why)
                continue
            cells = partitions | row if partitions else row
            values = kept_values(cells, fields)
            fingerprint = self.fingerprinter(cells) if fingerprints else None
            texts = [cell(row, column) for column in self.text_columns]
            if any(isinstance(text, list | dict) for text in texts):
                yield Record(self.source.name, position, None, values, "the text is a list or an object", fingerprint)
            else:
                yield Record(self.source.name, position, joined_text(texts), values, fingerprint=fingerprint)


@dataclass(frozen=True)
class Corpus:
    tables: list[Table]
    kept: pa.Schema
    """The kept columns, under the names that the user gave."""
    warnings: list[str]

    @property
    def text_columns(self) -> list[str]:
        """Each distinct choice of text column among the tables."""
        return list(dict.fromkeys(table.text_column for table in self.tables))

    def announce(self, progress: Progress) -> None:
        """Say which column holds the text, and give the warnings."""
        sources: dict[str, list[str]] = {}
        for table in self.tables:
            noun = "columns" if len(table.text_columns) > 1 else "column"
            what = "each line" if table.source.format == "text" else f"the {noun} {quoted(table.text_columns)}"
            sources.setdefault(what, []).append(table.source.name)
        for what, names in list(sources.items())[:_MOST_CHOICES_TOLD]:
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
    """Look at the top of every source, so that a wrong path or column stops the job before it starts.

    Args:
        inputs: Files, folders, globs or URIs.
        text_column: A name or a dotted path, or several joined by commas. It is guessed if there is none.
        keep: The columns to carry into the results.
        output: The job's own folder, which is never its input.
        besides: Columns that are never guessed to be the text.
        options: The encoding and the header's place, where the user gave them.
    """
    options = options or ReadOptions()
    listing = find_sources(inputs, output, options, text_column, keep)
    tables: list[Table] = []
    doubts: dict[str, str] = {}
    for source, rows in read_heads(listing, text_column, besides):
        columns = list(dict.fromkeys([*column_names(rows), *source.partitions]))
        if source.format == "text":
            text_columns = ["text"]
        elif text_column is not None:
            text_columns = require_text_columns(text_column, columns, source.name)
        else:
            guess = guess_text_column(rows, source.name, besides)
            text_columns = [guess.column]
            if guess.warning:
                doubts.setdefault(guess.column, guess.warning)
        tables.append(Table(source, columns, text_columns, Fingerprinter.for_table(rows, text_columns)))
    if not tables:
        advice = "Check --header-row." if options.header_row else "A table needs a header and at least one row."
        raise PcctError(f"There are no records in {', '.join(inputs)}. {advice}")
    kept = {name: kept_field(name, {table.source: table.columns for table in tables}) for name in keep}
    warnings = [*listing.warnings(), *list(doubts.values())[:_MOST_DOUBTS]]
    if not options.encoding:
        warnings += encoding_warnings(table.source for table in tables)
    return Corpus(tables, pa.schema(kept.values()), warnings)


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
            FINGERPRINT: pa.array([record.fingerprint for record in records], FINGERPRINT_TYPE),
            "reason": pa.array(reasons, pa.string()),
        }
    )

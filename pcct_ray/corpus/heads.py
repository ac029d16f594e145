"""The first rows of each table that will be read, without the notes and cover pages that lie beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

from pcct_ray.corpus.columns import column_names, match_text_columns
from pcct_ray.corpus.formats import read_rows
from pcct_ray.corpus.guessing import guess_text_column
from pcct_ray.corpus.listing import Listing
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.rows import PROBE_ROWS, Unreadable
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted

Head = list[dict[str, Any]]


def read_heads(listing: Listing, text_column: str | None, besides: Sequence[str]) -> Iterator[tuple[Source, Head]]:
    """Each source that holds records, with its first rows. The others are noted in the `listing`."""
    for _, sources in groupby(_without_notes(listing, text_column), _file_of):
        yield from _heads(list(sources), listing, besides).items()


def _file_of(source: Source) -> tuple[str, str | None]:
    return source.location.path, source.member


def _without_notes(listing: Listing, text_column: str | None) -> list[Source]:
    """Leave out the plain text files that lie in a folder of tables, if the user has named a column."""
    if text_column is None or text_column.lower() == "text" or all(s.format == "text" for s in listing.sources):
        return listing.sources
    sources = []
    for source in listing.sources:
        if source.format == "text" and not listing.was_named(source):
            reason = f"plain text has no column {quoted([text_column])}, and is read only if you name it as an input"
            listing.skip(source.name, reason)
        else:
            sources.append(source)
    return sources


def _heads(sources: list[Source], listing: Listing, besides: Sequence[str]) -> dict[Source, Head]:
    """The first rows of each table of one file, without those that are empty or hold only notes."""
    heads: dict[Source, Head] = {}
    errors: dict[Source, PcctError] = {}
    for source in sources:
        try:
            rows = _head(source)
        except PcctError as error:
            errors[source] = error
            continue
        if rows:
            heads[source] = rows
        else:
            listing.skip(source.name, "there are no records in it")
    for source, fault in errors.items():
        # A small sheet without a header, beside a table that has one, is a cover page.
        if not heads or _size(_head(_without_header(source))) >= max(map(_size, heads.values())) / 2:
            raise fault
        listing.skip(source.name, "a sheet needs a header, as the others have")
    for source in _side_sheets(heads, besides):
        listing.skip(source.name, "a sheet needs the text column of the others")
        del heads[source]
    return heads


def _head(source: Source) -> Head:
    head = list(islice(read_rows(source), PROBE_ROWS))
    rows = [row for row in head if isinstance(row, dict) and row]
    if head and not rows:
        why = head[0].why if isinstance(head[0], Unreadable) else "no fields"
        raise PcctError(f"No record at the top of {source.name} can be read ({why}). Check its format and ending.")
    return rows


def _without_header(source: Source) -> Source:
    return replace(source, options=ReadOptions(no_header=True))


def _size(rows: Head) -> int:
    return sum(len(str(list(row.values()))) for row in rows)


def _side_sheets(sheets: dict[Source, Head], besides: Sequence[str]) -> list[Source]:
    """The sheets of a workbook that hold notes or totals: those without the text column of its largest."""
    if len(sheets) < 2:
        return []
    largest = max(sheets, key=lambda source: _size(sheets[source]))
    wanted = largest.text_column
    column = wanted or guess_text_column(sheets[largest], largest.name, besides).column
    lacking = []
    for source, rows in sheets.items():
        columns = column_names(rows)
        has_its_own = not wanted and any(role_of(name) is Role.TEXT for name in columns)
        if not has_its_own and not match_text_columns(column, columns):
            lacking.append(source)
    return lacking if len(lacking) < len(sheets) else []

"""Finding a column by its name, and a cell by its column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pcct_ray.errors import PcctError, quoted

MAX_DEPTH = 12
HEADER_JOINT = " - "
"""Stands between the two parts of a name that comes from two header rows."""


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    """Return the column of that name, in any letter case."""
    if wanted in columns:
        return wanted
    return next((column for column in columns if _folded(column) == _folded(wanted)), None)


def match_column(wanted: str, columns: Sequence[str]) -> str | None:
    """Return the column of that name, or else the only one whose path ends in it or that has it as one header."""
    found = find_column(wanted, columns)
    if found is not None:
        return found
    start = _folded(wanted) + HEADER_JOINT
    ends = ("." + _folded(wanted), HEADER_JOINT + _folded(wanted))
    matches = [column for column in columns if _folded(column).startswith(start) or _folded(column).endswith(ends)]
    return matches[0] if len(matches) == 1 else None


def require_column(wanted: str, columns: Sequence[str], source: str, remedy: str) -> str:
    found = match_column(wanted, columns)
    if found is None:
        raise PcctError(f"{source} has no column {quoted([wanted])}. Its columns are {quoted(columns)}; {remedy}.")
    return found


def text_names(wanted: str, columns: Sequence[str]) -> list[str]:
    """Return the names in a --text-column. Commas separate them, except within the name of one of the `columns`."""
    parts = wanted.split(",")
    names = []
    while parts:
        lengths = range(len(parts), 1, -1)
        length = next((length for length in lengths if match_column(",".join(parts[:length]), columns)), 1)
        names.append(",".join(parts[:length]))
        del parts[:length]
    return [name for name in names if name.strip()] or [wanted]


def match_text_columns(wanted: str | None, columns: Sequence[str]) -> list[str]:
    """Return the columns that a --text-column names, or none unless all of them are there."""
    if not wanted:
        return []
    found = [match_column(name, columns) for name in text_names(wanted, columns)]
    return [] if None in found else [name for name in found if name is not None]


def require_text_columns(wanted: str, columns: Sequence[str], source: str) -> list[str]:
    remedy = "choose one with --text-column"
    return [require_column(name, columns, source, remedy) for name in text_names(wanted, columns)]


def column_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the rows' columns in order. A nested object gives its own name and the dotted path of each field."""
    names: dict[str, None] = {}
    for row in rows:
        names.update((name, None) for name, _ in walk(row))
    return list(names)


def walk(row: Mapping[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each field of a row and of the objects within it, with its dotted path."""
    for name, value in row.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from walk(value, f"{prefix}{name}.", depth + 1)


def cell(row: Mapping[str, Any], column: str) -> Any:
    """Return the value under a name or a dotted path, or None. A field with exactly that name wins."""
    if column in row:
        return row[column]
    for name, value in row.items():
        if isinstance(value, dict) and column.startswith(f"{name}."):
            found = cell(value, column[len(name) + 1 :])
            if found is not None:
                return found
    name_in_other_case = find_column(column, list(row))
    return None if name_in_other_case is None else row[name_in_other_case]


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()

"""Finding the records in JSON: at its top, or in a list under a key."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from pcct_ray.corpus.columns import MAX_DEPTH, cell, match_text_columns, walk
from pcct_ray.corpus.guessing import Column, narrowed, profile_columns
from pcct_ray.corpus.json_values import Object, read_values, with_tables_as_lists
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.sources import PROBE_ROWS, Row, Source, Unreadable
from pcct_ray.errors import PcctError, quoted

Path = tuple[str, ...]
Levels = dict[Path, list[Object]]
"""The first few objects under each path that leads to a list of them. The empty path is the top of the file."""


def json_rows(source: Source) -> Iterator[Row]:
    """The records of a JSON file. Those under a key get the fields around them that the user asked for."""
    values = read_values(source)
    head = list(islice(values, PROBE_ROWS))
    is_document = len(head) == 1 and isinstance(head[0], dict)
    if is_document:
        head = [with_tables_as_lists(head[0], source.text_column)]
        if isinstance(head[0], list):
            head, is_document = head[0], False
    objects = [value for value in head[:PROBE_ROWS] if isinstance(value, dict)]
    paths = _record_paths(objects, source, is_document and ".json." in f"{source.file_name.lower()}.")
    asked_for = [name.strip() for name in (*(source.text_column or "").split(","), *source.keep) if name.strip()]
    for value in chain(head, values):
        if not paths or not isinstance(value, dict) or all(cell(value, path[0]) is None for path in paths):
            yield _row(value)
            continue
        for path in paths:
            yield from _rows_under(value, path, asked_for, ".".join(path))


def _row(value: Any) -> Row:
    if isinstance(value, dict | Unreadable):
        return value
    return {"text": value} if isinstance(value, str) else Unreadable("not a JSON object")


def _rows_under(value: Object, path: Path, asked_for: list[str], prefix: str) -> Iterator[Row]:
    """The records at the end of a path, whose steps are the dotted names of lists."""
    found = cell(value, path[0])
    # A feed that was converted from XML gives a lone entry without a list around it.
    items = found if isinstance(found, list) else [] if found is None else [found]
    for item in items:
        is_inner = len(path) > 1 and isinstance(item, dict)
        for row in _rows_under(item, path[1:], asked_for, prefix) if is_inner else [_row(item)]:
            yield _with_outer_fields(row, value, asked_for, prefix) if isinstance(row, dict) else row


def _with_outer_fields(row: Object, outer: Object, asked_for: list[str], prefix: str) -> Object:
    """Add what was asked for by its whole path, or belongs to the object that holds the record."""
    added = {}
    for name in asked_for:
        if name.lower().startswith(f"{prefix.lower()}."):
            own = name[len(prefix) + 1 :]
            if own in row or cell(row, own) is not None:
                added[name] = cell(row, own)
        elif name not in row and cell(row, name) is None and cell(outer, name) is not None:
            added[name] = cell(outer, name)
    return row | added


def _record_paths(objects: list[Object], source: Source, is_document: bool) -> list[Path]:
    """The paths to the lists that hold the records, or none if the objects are the records themselves."""
    levels: Levels = {}
    _collect_levels(objects, (), levels)
    if len(levels) == 1:
        return []
    paths = _levels_with(source.text_column, levels, is_document) if source.text_column else []
    return list(filter(None, paths or [_level_with_text(levels, source.name, is_document)]))


def _collect_levels(objects: list[Object], path: Path, levels: Levels) -> None:
    levels[path] = objects
    lists: dict[str, list[Object]] = {}
    for name, value in chain.from_iterable(map(walk, objects)):
        if isinstance(value, list):
            found = lists.setdefault(name, [])
            found += [item for item in value[: PROBE_ROWS - len(found)] if isinstance(item, dict)]
    for name, found in lists.items():
        if found and len(path) < MAX_DEPTH:
            _collect_levels(found, (*path, name), levels)


def _levels_with(wanted: str, levels: Levels, is_document: bool) -> list[Path]:
    """The outermost levels where the named columns hold something other than a list."""
    paths = []
    for path, objects in levels.items():
        names = [column.name for column in profile_columns(objects) if column.texts or column.empty]
        whole_paths = [".".join([*path, name]) for name in names]
        lowered = {name.lower() for name in names + whole_paths}
        if match_text_columns(wanted, names) or all(part.strip().lower() in lowered for part in wanted.split(",")):
            paths.append(path)
    paths = narrowed(paths, lambda path: not _holds_replies(path))
    if is_document and any(path and not _holds_replies(path) for path in paths):
        paths = [path for path in paths if path]  # The `message` of an API's page is not its one record.
    return _outermost(paths)


def _level_with_text(levels: Levels, source: str, is_document: bool) -> Path:
    """Go down from the top for as long as the text is further in."""
    texts: dict[Path, Column] = {}
    for path, objects in levels.items():
        if columns := [column for column in profile_columns(objects) if column.may_be_text]:
            texts[path] = max(columns, key=lambda column: (column.is_named_text, column.total_words))
    path = ()
    while True:
        below = [other for other in texts if other != path and other[: len(path)] == path]
        is_page = is_document and not path
        inner = [other for other in below if _outweighs(other, texts[other], texts.get(path), is_page=is_page)]
        if not inner:
            return path
        inner = narrowed(inner, lambda other: _is_named(other, texts[other]))
        inner = _outermost(narrowed(inner, _names_reviews))
        if len(inner) > 1:
            names = [".".join([*other, texts[other].name]) for other in inner]
            raise PcctError(f"In {source}, each of {quoted(names)} could be the text. Choose one with --text-column.")
        [path] = inner


def _outermost(paths: list[Path]) -> list[Path]:
    return [path for path in paths if len(path) == min(map(len, paths))]


def _outweighs(path: Path, inner: Column, outer: Column | None, *, is_page: bool) -> bool:
    """Whether the text in a list is the one that is meant, rather than that of the objects that hold the list."""
    if outer is None:
        return True
    if _holds_replies(path):
        return False
    if _names_reviews(path):
        return True
    if is_page:
        return inner.total_words > outer.total_words or (inner.is_named_text and not outer.is_named_text)
    # Every page of an API repeats the same status message.
    return inner.is_named_text and not inner.repeats and outer.repeats


def _is_named(path: Path, text: Column) -> bool:
    return not _holds_replies(path) and (text.is_named_text or role_of(path[-1]) is Role.TEXT)


def _names_reviews(path: Path) -> bool:
    return "review" in path[-1].lower() and role_of(path[-1].rpartition(".")[2]) is not Role.PERSON


def _holds_replies(path: Path) -> bool:
    return bool(path) and role_of(path[-1]) is Role.REPLY and "repl" in path[-1].lower()

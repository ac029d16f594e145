"""The records of a JSON or JSON Lines file: at its top, or in a list under a key."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pyjson5

from pcct_ray.corpus.cells import count_words
from pcct_ray.corpus.columns import MAX_DEPTH, cell, column_names, match_text_columns, walk
from pcct_ray.corpus.decoding import read_lines
from pcct_ray.corpus.guessing import Column, narrowed, profile_columns
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.sources import PROBE_ROWS, Row, Source, Unreadable
from pcct_ray.errors import PcctError, quoted

Object = dict[str, Any]
Path = tuple[str, ...]
"""The dotted names of the lists that lead to some objects. The empty path is the top of the file."""

_DECODER = json.JSONDecoder(strict=False)
_TRAILING_COMMA = re.compile(r",(?=\s*(?:\},?\s*)?$)")
_VALUE_START = re.compile(r"[^\s,]")
_JSON_IN_STRING = re.compile(r'"[\[{](?:[\[{ ]|\\[nrt])*+\\')
_MAX_NESTING = 200


def json_rows(source: Source) -> Iterator[Row]:
    """Yield the records. Those under a key get the fields around them that the user asked for."""
    values = map(_line_value, _filled_lines(source)) if is_json_lines(source) else _document_values(source)
    head = list(islice(values, PROBE_ROWS))
    if len(head) == 1:
        head = _as_list(_with_tables_as_lists(head[0], source.text_column))
    paths = _record_paths([value for value in head[:PROBE_ROWS] if isinstance(value, dict)], source)
    asked_for = [name.strip() for name in (*(source.text_column or "").split(","), *source.keep) if name.strip()]
    for value in chain(head, values):
        if not paths or not isinstance(value, dict) or all(cell(value, path[0]) is None for path in paths):
            yield _row(value)
            continue
        for path in paths:
            yield from _rows_under(value, path, asked_for, ".".join(path).lower() + ".")


def is_json_lines(source: Source) -> bool:
    """Return whether each line is a value of its own, as against a part of a document."""
    first, *others = list(islice(_filled_lines(source), 2)) or [""]
    if first.strip() == "{" or first.lstrip().startswith("["):
        return False
    if re.search(r"\.(jsonl|ndjson)\b", source.file_name.lower()):  # Its first line may be a broken one.
        return True
    return bool(others) and not isinstance(_line_value(first), Unreadable)


def _filled_lines(source: Source) -> Iterator[str]:
    return (line for line in read_lines(source) if line.strip() and not line.lstrip().startswith(("#", "//")))


def _line_value(line: str) -> Any:
    try:
        value = _DECODER.decode(_TRAILING_COMMA.sub("", line))
    except (ValueError, RecursionError):
        return Unreadable("not valid JSON")
    return _with_strings_parsed(value) if _JSON_IN_STRING.search(line) else value


def _document_values(source: Source) -> Iterator[Any]:
    """Yield the items of an array, or else one value or a run of pretty-printed ones."""
    text = "".join(_filled_lines(source))
    has_json_in_strings = _JSON_IN_STRING.search(text)
    end = 0
    while start := _VALUE_START.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except RecursionError:
            raise PcctError(f"{source.name} is nested too deeply to read. Check that it is the right file.") from None
        except ValueError as error:
            try:  # JSON5 allows trailing commas and comments.
                value, end = pyjson5.decode(text[start.start() :], maxdepth=_MAX_NESTING), len(text)
            except (pyjson5.Json5Exception, ValueError):
                message = f"{source.name} is not valid JSON ({error}). Mend it, or save it as JSON Lines."
                raise PcctError(message) from None
        yield from _as_list(_with_strings_parsed(value) if has_json_in_strings else value)


def _with_strings_parsed(value: Any, depth: int = 0) -> Any:
    """Replace each string that holds a JSON object or list by what it holds, as logs and message queues need."""
    if isinstance(value, str) and value.startswith(("{", "[")) and '"' in value:
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {name: _with_strings_parsed(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_with_strings_parsed(item, depth + 1) for item in value]
    return value


def _with_tables_as_lists(value: Any, wanted: str | None, depth: int = 0) -> Any:
    """Rewrite the tables in a document, whatever their layout, as lists of objects."""
    if not isinstance(value, dict) or not value or depth > MAX_DEPTH:
        return value
    if (table := _as_table(value, wanted)) is not None:
        return table
    rewritten = {}
    for name, item in value.items():
        is_texts = isinstance(item, list) and all(isinstance(text, str) for text in item)
        if is_texts and _names_text([name], wanted):
            item = [{name if name == wanted else "text": text} for text in item]
        rewritten[name] = _with_tables_as_lists(item, wanted, depth + 1)
    return rewritten


def _as_table(value: Object, wanted: str | None) -> list[Any] | None:
    """Return the rows of an object that is a table in one of pandas' layouts, or keyed by its records' identifiers."""
    items = list(value.values())
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    are_columns = all(isinstance(item, list) for item in items) and len(set(map(len, items))) == 1
    if are_columns and not any(isinstance(entry, dict | list) for entry in chain(*items)):
        return [dict(zip(value, row, strict=True)) for row in zip(*items, strict=True)]
    if all(map(str.isdigit, value)) and all(isinstance(item, str | None) for item in items):
        return [{"index": key, "text": text} for key, text in value.items()]
    if not all(isinstance(item, dict) and item for item in items):
        return None
    if all(item.keys() == items[0].keys() for item in items) and _keys_are_columns(value, wanted):
        return [{"index": key} | {name: column[key] for name, column in value.items()} for key in items[0]]
    is_keyed = len(items) > 1 or any(map(str.isdigit, "".join(value)))
    if is_keyed and set(items[0]).intersection(*items) and not _names_text(list(filter(str.isalpha, value)), None):
        return [{"index": key} | item for key, item in value.items()]
    return None


def _keys_are_columns(table: dict[str, Object], wanted: str | None) -> bool:
    """Return whether an object of objects is `{column: {row: value}}`, rather than `{row: {column: value}}`."""
    first = next(iter(table.values()))
    if all(map(str.isdigit, first)):
        return True
    if len(first) == 1 or all(map(str.isdigit, table)) or _names_text(column_names([first]), wanted):
        return False
    if _names_text(list(table), wanted):
        return True
    if len(table) == 1:  # One key over nothing but texts is a column. Over anything else, it only wraps it.
        return all(isinstance(text, str) and count_words(text) > 2 for text in first.values())
    return len(first) > len(table)


def _names_text(names: list[str], wanted: str | None) -> bool:
    has_text = any(role_of(name) is Role.TEXT and not re.search(r"\d", name) for name in names)
    return has_text or bool(match_text_columns(wanted, names))


def _record_paths(objects: list[Object], source: Source) -> list[Path]:
    """Return the paths to the lists that hold the records, or none if the objects are the records themselves."""
    levels = dict(_levels(objects))
    if len(levels) == 1:
        return []
    paths = []
    for path, items in levels.items():
        names = [column.name for column in profile_columns(items) if column.texts or column.is_empty]
        dotted = [".".join([*path, name]) for name in names]
        if match_text_columns(source.text_column, names) or match_text_columns(source.text_column, dotted):
            paths.append(path)
    paths = narrowed(paths, lambda path: not _holds_replies(path))
    if len(objects) == 1:
        paths = narrowed(paths, bool)  # The `message` of an API's page is not its one record.
    return list(filter(None, _outermost(paths) or _paths_to_text(levels, source.name)))


def _paths_to_text(levels: dict[Path, list[Object]], source: str) -> list[Path]:
    """Return the path to a list of reviews, or else to the outermost text that is more than a wrapper's."""
    texts: dict[Path, Column] = {}
    for path, items in levels.items():
        if columns := [column for column in profile_columns(items) if column.may_be_text]:
            texts[path] = max(columns, key=lambda column: (column.is_named_text, column.total_words))
    paths = narrowed(list(texts), lambda path: not _holds_replies(path))
    named_lists = [path for path in paths if path and role_of(path[-1]) is Role.TEXT]
    paths = [path for path in named_lists if "review" in path[-1].lower()] or paths
    if () in paths:
        paths = [path for path in paths if _is_wrapped(texts[path], texts[()], len(levels[()]))]
    paths = _outermost(narrowed(paths, lambda path: texts[path].is_named_text or path in named_lists))
    if len(paths) > 1:
        names = [".".join([*path, texts[path].name]) for path in paths]
        raise PcctError(f"In {source}, each of {quoted(names)} could be the text. Choose one with --text-column.")
    return paths


def _levels(objects: list[Object], path: Path = ()) -> Iterator[tuple[Path, list[Object]]]:
    """Yield the objects, and then the first objects of each list within them, with its path."""
    yield path, objects
    lists: dict[str, list[Object]] = {}
    for name, value in chain.from_iterable(map(walk, objects)):
        if isinstance(value, list):
            items = lists.setdefault(name, [])
            items += [item for item in value[: PROBE_ROWS - len(items)] if isinstance(item, dict)]
    for name, items in lists.items():
        if items and len(path) < MAX_DEPTH:
            yield from _levels(items, (*path, name))


def _is_wrapped(inner: Column, top: Column, top_count: int) -> bool:
    """Return whether the text at the top is only a document's title, or the message on every page of an API."""
    if top_count == 1:
        return inner.total_words > top.total_words or (inner.is_named_text and not top.is_named_text)
    return top.repeats and inner.is_named_text and not inner.repeats


def _outermost(paths: list[Path]) -> list[Path]:
    return [path for path in paths if len(path) == min(map(len, paths))]


def _holds_replies(path: Path) -> bool:
    return bool(path) and "repl" in path[-1].lower()


def _rows_under(outer: Object, path: Path, asked_for: list[str], prefix: str) -> Iterator[Row]:
    """Yield the records at the end of a path, with the fields that were asked for by that `prefix` or lie outside."""
    for item in _as_list(cell(outer, path[0])):
        is_inner = len(path) > 1 and isinstance(item, dict)
        for row in _rows_under(item, path[1:], asked_for, prefix) if is_inner else [_row(item)]:
            yield _with_fields(row, outer, asked_for, prefix) if isinstance(row, dict) else row


def _with_fields(row: Object, outer: Object, asked_for: list[str], prefix: str) -> Object:
    added = {}
    for name in asked_for:
        if name not in row and cell(row, name) is None:
            value = cell(row, name[len(prefix) :]) if name.lower().startswith(prefix) else cell(outer, name)
            if value is not None:
                added[name] = value
    return row | added


def _as_list(value: Any) -> list[Any]:
    """Return a list as it is, and a lone value in one, as a feed that was converted from XML needs."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _row(value: Any) -> Row:
    if isinstance(value, dict | Unreadable):
        return value
    return {"text": value} if isinstance(value, str) else Unreadable("not a JSON object")

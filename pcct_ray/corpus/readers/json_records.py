"""Finding the records of a JSON or JSON Lines file: at its top, or in a list under a key."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import UnionType
from typing import Any

import pyjson5

from pcct_ray.corpus.cells import MAX_DEPTH, Row, column_names, count_words, get_cell, walk
from pcct_ray.corpus.files.sources import PROBE_ROWS, Source, UnreadableRow, read_lines
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.text_column import ColumnProfile, match_text_columns, prefer, profile_columns
from pcct_ray.errors import PcctError, quoted

ListPath = tuple[str, ...]
"""The dotted names of the lists that lead to some objects."""

_TOP: ListPath = ()
_DECODER = json.JSONDecoder(strict=False)
_TRAILING_COMMA = re.compile(r",(?=\s*(?:\},?\s*)?$)")
_VALUE_START = re.compile(r"[^\s,]")
_JSON_IN_STRING = re.compile(r'"[\[{](?:[\[{ ]|\\[nrt])*+\\')
_MAX_JSON5_DEPTH = 200


def json_rows(source: Source) -> Iterator[Row | UnreadableRow]:
    """Yield the records. A nested record also gets the requested fields of the objects that enclose it."""
    values = map(_parse_line, _content_lines(source)) if is_json_lines(source) else _parse_document(source)
    head = list(islice(values, PROBE_ROWS))
    if len(head) == 1:
        head = as_list(_tables_to_lists(head[0], source.text_column))
    paths = _record_paths(_objects(head[:PROBE_ROWS]), source)
    wanted_fields = []
    for name in [*(source.text_column or "").split(","), *source.keep]:
        if name.strip():
            wanted_fields.append(name.strip())
    for value in chain(head, values):
        if paths and isinstance(value, dict) and any(get_cell(value, path[0]) is not None for path in paths):
            for path in paths:
                yield from _rows_under(value, path, wanted_fields, ".".join(path).lower() + ".")
        else:
            yield _as_row(value)


def is_json_lines(source: Source) -> bool:
    """Return whether each line is a value of its own, as against a part of a document."""
    lines = _content_lines(source)
    first_line = next(lines, "")
    if first_line.strip() == "{" or first_line.lstrip().startswith("["):
        return False
    if re.search(r"\.(jsonl|ndjson)\b", source.file_name.lower()):  # Its first line may be a broken one.
        return True
    has_second_line = next(lines, None) is not None
    return has_second_line and not isinstance(_parse_line(first_line), UnreadableRow)


def as_list(value: Any) -> list[Any]:
    """Return the value as a list. JSON that was converted from XML has a lone value in place of a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def all_are(values: Iterable[Any], kind: type | UnionType) -> bool:
    return all(isinstance(value, kind) for value in values)


def _content_lines(source: Source) -> Iterator[str]:
    for line in read_lines(source):
        content = line.lstrip()
        if content and not content.startswith(("#", "//")):
            yield line


def _parse_line(line: str) -> Any:
    try:
        value = _DECODER.decode(_TRAILING_COMMA.sub("", line))
    except (ValueError, RecursionError):
        return UnreadableRow("not valid JSON")
    return _parse_strings(value) if _JSON_IN_STRING.search(line) else value


def _parse_document(source: Source) -> Iterator[Any]:
    """Yield the items of an array, or else one value or a run of pretty-printed ones."""
    text = "".join(_content_lines(source))
    has_json_in_strings = _JSON_IN_STRING.search(text)
    end = 0
    while match := _VALUE_START.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, match.start())
        except RecursionError:
            raise PcctError(f"{source.name} is nested too deeply to read. Check that it is the right file.") from None
        except ValueError as error:
            try:  # JSON5 allows trailing commas and comments, but no second value and no line break in a string.
                value = pyjson5.decode(text[match.start() :], maxdepth=_MAX_JSON5_DEPTH)
            except (pyjson5.Json5Exception, ValueError):
                message = f"{source.name} is not valid JSON ({error}). Mend it, or save it as JSON Lines."
                raise PcctError(message) from None
            end = len(text)
        if has_json_in_strings:
            value = _parse_strings(value)
        yield from as_list(value)


def _parse_strings(value: Any, depth: int = 0) -> Any:
    """Parse each string that itself holds a JSON object or list, as is common in logs and message queues."""
    if isinstance(value, str) and value.startswith(("{", "[")) and '"' in value:
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {name: _parse_strings(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_parse_strings(item, depth + 1) for item in value]
    return value


def _tables_to_lists(value: Any, text_column: str | None, depth: int = 0) -> Any:
    """Rewrite the tables in a document, whatever their layout, as lists of objects."""
    if not isinstance(value, dict) or not value or depth > MAX_DEPTH:
        return value
    rows = _table_rows(value, text_column)
    if rows is not None:
        return rows
    rewritten = {}
    for name, item in value.items():
        if isinstance(item, list) and all_are(item, str) and _has_text_name([name], text_column):
            column = name if name == text_column else "text"
            item = [{column: text} for text in item]
        rewritten[name] = _tables_to_lists(item, text_column, depth + 1)
    return rewritten


def _table_rows(table: Row, text_column: str | None) -> list[Row] | None:
    """Return the rows of an object that is a table in one of pandas' layouts, or keyed by its records' identifiers."""
    values = list(table.values())
    names = table.get("columns")
    data = table.get("data")
    if isinstance(names, list) and isinstance(data, list) and all_are(data, list):
        return _named_rows(list(map(str, names)), data)
    are_equal_lists = all_are(values, list) and len(set(map(len, values))) == 1
    if are_equal_lists and all_are(chain(*values), str | int | float | None):
        return _named_rows(list(table), zip(*values, strict=True))
    if all(map(str.isdigit, table)) and all_are(values, str | None):
        return _named_rows(["index", "text"], table.items())
    if not all_are(values, dict) or not all(values):
        return None
    if all(value.keys() == values[0].keys() for value in values) and _keys_are_columns(table, text_column):
        rows: dict[str, Row] = defaultdict(dict)
        for name, column in table.items():
            for key, value in column.items():
                rows[key][name] = value
        return _indexed_rows(rows)
    keys_may_be_ids = len(table) > 1 or any(map(str.isdigit, "".join(table)))
    shared_fields = set(values[0]).intersection(*values)
    word_keys = list(filter(str.isalpha, table))
    if keys_may_be_ids and shared_fields and not _has_text_name(word_keys, None):
        return _indexed_rows(table)
    return None


def _named_rows(names: list[str], rows: Iterable[Iterable[Any]]) -> list[Row]:
    return [dict(zip(names, row, strict=False)) for row in rows]


def _indexed_rows(rows: dict[str, Row]) -> list[Row]:
    return [{"index": key, **row} for key, row in rows.items()]


def _keys_are_columns(table: dict[str, Row], text_column: str | None) -> bool:
    """Return whether an object of objects is `{column: {row: value}}`, rather than `{row: {column: value}}`."""
    first = next(iter(table.values()))
    if all(map(str.isdigit, first)):
        return True
    if len(first) == 1 or all(map(str.isdigit, table)) or _has_text_name(column_names([first]), text_column):
        return False
    if _has_text_name(list(table), text_column):
        return True
    if len(table) == 1:  # A single key is a column if all its values are texts, and otherwise a wrapper.
        return all_are(first.values(), str) and min(map(count_words, first.values())) > 2
    return len(first) > len(table)


def _has_text_name(names: list[str], text_column: str | None) -> bool:
    for name in names:
        if role_of(name) is Role.TEXT and not re.search(r"\d", name):
            return True
    return bool(match_text_columns(text_column, names))


def _record_paths(objects: list[Row], source: Source) -> list[ListPath]:
    """Return the paths to the lists that hold the records, or none if the objects are the records themselves."""
    samples = _sample_lists(objects, _TOP)
    if len(samples) == 1:
        return []
    paths = []
    for path, items in samples.items():
        names = []
        dotted_names = []
        for column in profile_columns(items):
            if column.texts or column.is_empty:
                names.append(column.name)
                dotted_names.append(".".join([*path, column.name]))
        if match_text_columns(source.text_column, names) or match_text_columns(source.text_column, dotted_names):
            paths.append(path)
    paths = prefer(paths, _is_not_replies)
    if len(objects) == 1:  # A lone object, such as an API's response, wraps the records even if it has a `message`.
        paths = prefer(paths, lambda path: path != _TOP)
    paths = _outermost(paths) or _guess_record_paths(samples, source.name)
    return [] if paths == [_TOP] else paths


def _sample_lists(objects: list[Row], path: ListPath) -> dict[ListPath, list[Row]]:
    """Return the objects under their own path, and the first objects of each list within them under its path."""
    lists: dict[str, list[Row]] = defaultdict(list)
    for outer in objects:
        for name, value in walk(outer):
            if isinstance(value, list):
                room = PROBE_ROWS - len(lists[name])
                lists[name] += _objects(value[:room])
    samples = {path: objects}
    for name, items in lists.items():
        if items and len(path) < MAX_DEPTH:
            samples |= _sample_lists(items, (*path, name))
    return samples


def _guess_record_paths(samples: dict[ListPath, list[Row]], source: str) -> list[ListPath]:
    """Return the path to a list named like reviews, or else to the outermost objects with a text of their own."""
    texts: dict[ListPath, ColumnProfile] = {}
    for path, items in samples.items():
        columns = [column for column in profile_columns(items) if column.may_be_text]
        if columns:
            texts[path] = max(columns, key=lambda column: (column.is_named_text, column.total_words))
    paths = prefer(list(texts), _is_not_replies)
    paths = prefer(paths, lambda path: _is_named_like_text(path) and "review" in path[-1].lower())
    if _TOP in paths:
        paths = [path for path in paths if _is_wrapper(texts[_TOP], len(samples[_TOP]), texts[path])]
    paths = prefer(paths, lambda path: texts[path].is_named_text or _is_named_like_text(path))
    paths = _outermost(paths)
    if len(paths) > 1:
        names = [".".join([*path, texts[path].name]) for path in paths]
        raise PcctError(f"In {source}, each of {quoted(names)} could be the text. Choose one with --text-column.")
    return paths


def _is_wrapper(top: ColumnProfile, top_count: int, inner: ColumnProfile) -> bool:
    """Return whether the text at the top is only a document's title, or the message on every page of an API."""
    if top_count == 1:
        return inner.total_words > top.total_words or (inner.is_named_text and not top.is_named_text)
    return top.is_repetitive and inner.is_named_text and not inner.is_repetitive


def _is_not_replies(path: ListPath) -> bool:
    return path == _TOP or "repl" not in path[-1].lower()


def _is_named_like_text(path: ListPath) -> bool:
    return path != _TOP and role_of(path[-1]) is Role.TEXT


def _outermost(paths: list[ListPath]) -> list[ListPath]:
    depth = min(map(len, paths), default=0)
    return [path for path in paths if len(path) == depth]


def _rows_under(outer: Row, path: ListPath, wanted_fields: list[str], prefix: str) -> Iterator[Row | UnreadableRow]:
    """Yield the records at the end of a path, with the wanted fields that they lack.

    A wanted name that starts with `prefix` is looked up in the record, and any other in the enclosing objects.
    """
    for item in as_list(get_cell(outer, path[0])):
        rows: Iterable[Row | UnreadableRow] = [_as_row(item)]
        if len(path) > 1 and isinstance(item, dict):
            rows = _rows_under(item, path[1:], wanted_fields, prefix)
        for row in rows:
            if isinstance(row, dict):
                row = row | _missing_fields(row, outer, wanted_fields, prefix)
            yield row


def _missing_fields(row: Row, outer: Row, wanted_fields: list[str], prefix: str) -> Row:
    """Return the wanted fields that a record lacks, as `_rows_under` describes."""
    fields = {}
    for name in wanted_fields:
        if name in row or get_cell(row, name) is not None:
            continue
        value = get_cell(row, name[len(prefix) :]) if name.lower().startswith(prefix) else get_cell(outer, name)
        if value is not None:
            fields[name] = value
    return fields


def _as_row(value: Any) -> Row | UnreadableRow:
    if isinstance(value, dict | UnreadableRow):
        return value
    return {"text": value} if isinstance(value, str) else UnreadableRow("not a JSON object")


def _objects(values: list[Any]) -> list[Row]:
    return [value for value in values if isinstance(value, dict)]

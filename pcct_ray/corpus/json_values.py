"""The values in a JSON or JSON Lines file, with its tables as lists of objects however they were laid out."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pyjson5

from pcct_ray.corpus.cells import count_words
from pcct_ray.corpus.columns import MAX_DEPTH, column_names, match_text_columns
from pcct_ray.corpus.decoding import read_lines
from pcct_ray.corpus.roles import Role, role_of
from pcct_ray.corpus.sources import Source, Unreadable
from pcct_ray.errors import PcctError

Object = dict[str, Any]

_DECODER = json.JSONDecoder(strict=False)
_TRAILING_COMMA = re.compile(r",(?=\s*(?:\},?\s*)?$)")
_JSON_IN_STRING = re.compile(r'"[\[{](?:[\[{ ]|\\[nrt])*+\\')
_MAX_NESTING = 200


def read_values(source: Source) -> Iterator[Any]:
    """Each line of JSON Lines as it is read, or else the items of an array or the objects of a document."""
    values: Iterator[Any]
    if is_json_lines(source):
        values = map(_line_value, _filled_lines(source))
    else:
        values = _documents("".join(_filled_lines(source)).strip(), source)
    for value in values:
        yield from value if isinstance(value, list) else [value]


def is_json_lines(source: Source) -> bool:
    """Whether the first line is one of JSON Lines, whole or broken, as against the start of a value that goes on."""
    first, *others = list(islice(_filled_lines(source), 3)) or [""]
    first = first.strip()
    if first.startswith("[") or first == "{":
        return False
    if not first.startswith("{") or (others and isinstance(_line_value(first), dict)):
        return True
    are_objects = [isinstance(_line_value(line), dict) for line in others]
    if first.endswith("["):
        return are_objects == [True, True] and not others[0].rstrip().endswith(",")
    return any(are_objects)


def _filled_lines(source: Source) -> Iterator[str]:
    return (line for line in read_lines(source) if line.strip() and not line.lstrip().startswith(("```", "#", "//")))


def _line_value(line: str) -> Any:
    try:
        value = _DECODER.decode(_TRAILING_COMMA.sub("", line))
    except (ValueError, RecursionError):
        return Unreadable("not valid JSON")
    if isinstance(value, list):
        return Unreadable("not a JSON object")
    return _with_strings_parsed(value) if _JSON_IN_STRING.search(line) else value


def _documents(text: str, source: Source) -> Iterator[Any]:
    """One value, or a run of pretty-printed ones."""
    has_json_in_strings = _JSON_IN_STRING.search(text)
    position = 0
    while position < len(text):
        try:
            value, position = _DECODER.raw_decode(text, position)
        except RecursionError:
            raise PcctError(f"{source.name} is nested too deeply to read. Check that it is the right file.") from None
        except ValueError as error:
            try:  # JSON5 allows trailing commas and comments.
                value, position = pyjson5.decode(text[position:], maxdepth=_MAX_NESTING), len(text)
            except (pyjson5.Json5Exception, ValueError):
                message = f"{source.name} is not valid JSON ({error}). Mend it, or save it as JSON Lines."
                raise PcctError(message) from None
        yield _with_strings_parsed(value) if has_json_in_strings else value
        while position < len(text) and (text[position].isspace() or text[position] == ","):
            position += 1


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


def with_tables_as_lists(value: Any, wanted: str | None, depth: int = 0) -> Any:
    """Rewrite the tables in a document, whatever their layout, as lists of objects."""
    if not isinstance(value, dict) or depth > MAX_DEPTH:
        return value
    table = _as_table(value, wanted)
    if table is not None:
        return table
    rewritten = {name: with_tables_as_lists(item, wanted, depth + 1) for name, item in value.items()}
    for name, item in value.items():
        is_texts = isinstance(item, list) and all(isinstance(text, str) for text in item)
        if is_texts and (role_of(name) is Role.TEXT or name == wanted):
            rewritten[name] = [{name if name == wanted else "text": text} for text in item]
    return rewritten


def _as_table(value: Object, wanted: str | None) -> list[Any] | None:
    """The rows of an object that is a table in one of pandas' layouts, or keyed by its records' identifiers."""
    items = list(value.values())
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    if not items:
        return None
    are_columns = all(isinstance(item, list) for item in items) and len(set(map(len, items))) == 1
    if are_columns and not any(isinstance(cell, dict | list) for item in items for cell in item):
        return [dict(zip(value, row, strict=True)) for row in zip(*items, strict=True)]
    if all(map(str.isdigit, value)) and all(isinstance(item, str | None) for item in items):
        return [{"index": key, "text": text} for key, text in value.items()]
    if not all(isinstance(item, dict) and item for item in items):
        return None
    if all(item.keys() == items[0].keys() for item in items) and _keys_are_columns(value, wanted):
        return [{"index": key} | {name: column[key] for name, column in value.items()} for key in items[0]]
    is_keyed = len(items) > 1 or any(map(str.isdigit, "".join(value)))
    shared = set(items[0]).intersection(*items)
    if is_keyed and shared and not any(role_of(key) is Role.TEXT and key.isalpha() for key in value):
        return [{"index": key} | item for key, item in value.items()]
    return None


def _keys_are_columns(table: dict[str, Object], wanted: str | None) -> bool:
    """Whether an object of objects is `{column: {row: value}}`, rather than `{row: {column: value}}`."""
    outer, inner = list(table), list(next(iter(table.values())))
    if all(map(str.isdigit, inner)):
        return True
    if all(map(str.isdigit, outer)) or _names_text(column_names(islice(table.values(), 1)), wanted):
        return False
    if len(outer) == 1:  # One key over nothing but texts is a column, under an index of names or dates.
        are_texts = all(isinstance(text, str) and count_words(text) > 2 for text in table[outer[0]].values())
        return len(inner) > 1 and (are_texts or _names_text(outer, wanted))
    return len(inner) > 1 and (len(inner) > len(outer) or _names_text(outer, wanted))


def _names_text(names: list[str], wanted: str | None) -> bool:
    if wanted and match_text_columns(wanted, names):
        return True
    return any(role_of(name) is Role.TEXT and not any(map(str.isdigit, name)) for name in names)

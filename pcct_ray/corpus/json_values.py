"""The values in a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyjson5

from pcct_ray.corpus.decoding import read_lines
from pcct_ray.corpus.rows import Unreadable
from pcct_ray.corpus.sources import Source
from pcct_ray.corpus.unpacking import too_large, unpacked_limit
from pcct_ray.errors import PcctError

_TRAILING_COMMA = re.compile(r",(?=\s*(?:\},?\s*)?$)")
_MAX_NESTING = 200


def read_values(source: Source) -> Iterator[Any]:
    """Each line of JSON Lines as it is read, or else the items of an array or the objects of a document."""
    lines = _filled_lines(source)
    head = list(islice(lines, 3))
    if not _opens_document(head):
        yield from map(_line_value, chain(head, lines))
        return
    for value in _documents(_joined(chain(head, lines), source), source):
        yield from value if isinstance(value, list) else [value]


def is_json_lines(source: Source) -> bool:
    return not _opens_document(list(islice(_filled_lines(source), 3)))


def _filled_lines(source: Source) -> Iterator[str]:
    return (line for line in read_lines(source) if line.strip() and not line.lstrip().startswith(("```", "#", "//")))


def _opens_document(head: list[str]) -> bool:
    """Whether the first line starts a value that goes on, as against being a line of JSON Lines, whole or broken."""
    first = "".join(head[:1]).strip()
    if first.startswith("[") or first == "{":
        return True
    if not first.startswith("{") or (len(head) > 1 and isinstance(_line_value(first), dict)):
        return False
    are_objects = [isinstance(_line_value(line), dict) for line in head[1:]]
    if first.endswith("["):
        return len(head) < 3 or not all(are_objects) or head[1].rstrip().endswith(",")
    return not any(are_objects)


def _line_value(line: str) -> Any:
    try:
        return json.loads(_TRAILING_COMMA.sub("", line), strict=False)
    except (ValueError, RecursionError):
        return Unreadable("not valid JSON")


def _joined(lines: Iterable[str], source: Source) -> str:
    room = unpacked_limit(source)
    kept = []
    for line in lines:
        kept.append(line)
        room -= len(line)
        if room < 0:
            raise too_large(source)
    return "".join(kept).strip()


def _documents(text: str, source: Source) -> Iterator[Any]:
    """One value, or a run of pretty-printed ones."""
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while position < len(text):
        if text[position].isspace() or text[position] == ",":
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise PcctError(f"{source.name} is nested too deeply to read. Check that it is the right file.") from None
        except ValueError as error:
            value, position = _typed_by_hand(text[position:], source, error), len(text)
        yield value


def _typed_by_hand(text: str, source: Source, error: ValueError) -> Any:
    """Parse as JSON5, which allows trailing commas and comments."""
    try:
        return pyjson5.decode(text, maxdepth=_MAX_NESTING)
    except (pyjson5.Json5Exception, ValueError):
        raise PcctError(f"{source.name} is not valid JSON ({error}). Mend it, or save it as JSON Lines.") from None

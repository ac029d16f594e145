"""Short lists of names, each with a remark: categories with descriptions, or entities with synonyms."""

import json
import re
from collections.abc import Collection
from typing import Any

from pcct_ray.corpus.decoding import read_small_text
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.formats import find_sources, sheet_cells
from pcct_ray.errors import PcctError

_BULLET = re.compile(r"^\s*[-*\u2022]\s+")


def read_list(name: str, what: str, headers: Collection[str]) -> list[tuple[str, str]]:
    """Lines of `name: remark`, JSON, or a table with the names first. A first row named in `headers` is its header."""
    if name.lower().endswith((".xlsx", ".xls", ".ods")):
        return _from_cells(list(sheet_cells(find_sources([name])[0])), headers)
    text = read_small_text(name, what)
    if text.lstrip().startswith(("{", '["', "[\n")) or name.lower().endswith(".json"):
        return _from_json(text, name)
    if name.lower().endswith((".csv", ".tsv")) and ":" not in re.split(r"[,;\t\n]", text.lstrip(), maxsplit=1)[0]:
        return _from_cells(list(split_rows(text.splitlines(keepends=True))[1]), headers)
    return [_from_line(line) for line in text.splitlines() if line.strip()]


def _from_line(line: str) -> tuple[str, str]:
    name, _, remark = _BULLET.sub("", line).replace("\t", ":", ":" not in line).partition(":")
    return name.strip(), remark.strip()


def _from_cells(rows: list[list[str]], headers: Collection[str]) -> list[tuple[str, str]]:
    rows = [filled for row in rows if (filled := [cell.strip() for cell in row if cell.strip()])]
    start = next((number + 1 for number, row in enumerate(rows[:5]) if row[0].casefold() in headers), 0)
    return [_from_line(", ".join(row)) if ":" in row[0] else (row[0], ", ".join(row[1:])) for row in rows[start:]]


def _from_json(text: str, name: str) -> list[tuple[str, str]]:
    try:
        content: Any = json.loads(text)
    except ValueError as error:
        raise PcctError(f"{name} is not valid JSON ({error}). Mend it, or write one name a line.") from None
    if isinstance(content, list) and all(isinstance(item, str) for item in content):
        return [(item, "") for item in content]
    if isinstance(content, dict) and all(isinstance(value, str | None) for value in content.values()):
        return [(key, value or "") for key, value in content.items()]
    raise PcctError(f"{name} must hold a list of names, or an object with a few words for each name.")

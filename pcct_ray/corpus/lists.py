"""Short lists of names, each with a remark: categories with descriptions, or entities with synonyms."""

import json
import re
from collections.abc import Collection
from typing import Any

from pcct_ray.corpus.categories import Category, nested_categories
from pcct_ray.corpus.cells import count_filled
from pcct_ray.corpus.decoding import read_small_text
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.formats import find_sources
from pcct_ray.corpus.list_headers import column_order, is_header, is_header_line, split_header
from pcct_ray.corpus.sources import format_of
from pcct_ray.corpus.unpacking import reading
from pcct_ray.corpus.workbooks import sheet_cells
from pcct_ray.errors import PcctError

Entry = tuple[str, str]

_CATEGORY_HEADERS = ("categories", "category", "name", "names")
_LIST_MARK = re.compile(
    r"\s*(?:[-*+\u2013\u2014]\s+(?:\[[ xX]\]\s+)?|[•◦▪●‣·]\s*"  # A bullet, perhaps with a check box.
    r"|\d{1,4}(?:\.\d{1,3})*[.)](?!\d)\s*|\(\w{1,3}\)\s+|[a-z][.)]\s+|[A-Z]\)\s+|\d{1,4}\s+-\s+|\d{1,4}[:\t]\s*(?=\D))"
)
_COMMENT_LINE = re.compile(r"\s*(?:#(?!\d)|//|```|<!--|[-=*_|: ]{3,}$)")
_HASHTAG = re.compile(r"\s*#\w+\s*(?:[:,;\t]|$)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)\s.*")
_DASH = re.compile(r"\s(?:-{1,2}|\u2013|=)\s|\u2014")
_WRAPPED = re.compile(r"(\*\*|__|[`\"'])(.+)\1")


def read_categories(name: str, fewest: int = 2) -> list[Category]:
    return nested_categories(read_list(name, "categories file", _CATEGORY_HEADERS), fewest)


def read_list(name: str, what: str, headers: Collection[str], *, hashtags: bool = False) -> list[Entry]:
    """Read lines of `name: remark`, JSON, or a table.

    Args:
        name: The file.
        what: What to call it in a message.
        headers: Words that, alone in the first row, are a header and not a name.
        hashtags: Whether a line such as `#word` is a name, rather than a comment.
    """
    if is_workbook(name):
        sheet = find_sources([name]).sources[0]
        with reading(sheet):
            return _from_cells(list(sheet_cells(sheet)), headers)
    text = read_small_text(name, what)
    if re.match(r'\s*(?:\{|\[\s*["\n{\[])', text) or name.lower().endswith(".json"):
        return _from_json(parse_json(text, name, "Mend it, or write one name a line."), name, headers)
    lines = [line for line in text.splitlines(keepends=True) if not _is_comment(line, hashtags)]
    filled = [line.strip() for line in lines if line.strip()]
    if filled and all(line.startswith("|") for line in filled):
        return _from_cells([line.strip("|").split("|") for line in filled], headers)
    rows = list(split_rows(lines)[1])
    is_table = name.lower().endswith((".csv", ".tsv")) and ":" not in re.split(r"[,;\t\n]", "\n".join(filled))[0]
    if is_table or (rows and len(rows[0]) > 1 and is_header(rows[0], (), rows[1:])):
        return _from_cells(rows, headers)
    return _from_lines(filled, headers)


def is_workbook(name: str) -> bool:
    return format_of(name) == "workbook"


def parse_json(text: str, name: str, remedy: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise PcctError(f"{name} is nested too deeply to be a list of names. {remedy}") from None
    except ValueError as error:
        raise PcctError(f"{name} is not valid JSON ({error}). {remedy}") from None


def _is_comment(line: str, hashtags: bool) -> bool:
    heads_numbers = line.startswith(("#,", "#;", "#\t"))
    return bool(_COMMENT_LINE.match(line)) and not heads_numbers and not (hashtags and _HASHTAG.match(line))


def _from_lines(lines: list[str], headers: Collection[str]) -> list[Entry]:
    entries = [_from_line(line, at_dash=True) for line in lines]
    # "Food - quality" and "Food - price" are two names, and not one name twice.
    if len({name.casefold() for name, _ in entries}) < len(entries):
        entries = [_from_line(line, at_dash=False) for line in lines]
    if not entries:
        return []
    is_heading = lines[0].endswith(":") and [bool(_LIST_MARK.match(line)) for line in lines[:2]] == [False, True]
    return entries[1:] if is_heading or is_header_line(*entries[0], headers) else entries


def _from_line(line: str, *, at_dash: bool) -> Entry:
    mark = _LIST_MARK.match(line)
    line = _TRAILING_COMMENT.sub("", line[mark.end() :] if mark else line).replace(":**", "**:")
    name, colon, remark = line.replace("\t", ":", ":" not in line).partition(":")
    if at_dash and not colon:
        name, remark = [*_DASH.split(line, maxsplit=1), ""][:2]
    return _bare(name), remark.strip()


def _bare(name: str) -> str:
    """A name without the quotes, the emphasis or the comma that a list gave it."""
    name = name.strip().rstrip(",;").strip()
    wrapped = _WRAPPED.fullmatch(name)
    return wrapped[2].strip() if wrapped else name


def _from_cells(rows: list[list[str]], headers: Collection[str]) -> list[Entry]:
    rows = [[cell.strip() for cell in row] for row in rows if count_filled(row)]
    header, rows = split_header(rows, headers)
    if all(count_filled(row) == 1 for row in rows):
        return _from_lines(["".join(row) for row in rows], ())
    order = column_order(header, rows)
    entries = []
    for row in rows:
        cells = [row[column] for column in order if column < len(row) and row[column]]
        if cells and ":" in cells[0]:
            entries.append(_from_line(", ".join(cells), at_dash=False))
        elif cells:
            name, _ = _from_line(cells[0], at_dash=False)
            entries.append((name, ", ".join(cells[1:])))
    return entries


def _from_json(content: Any, name: str, headers: Collection[str]) -> list[Entry]:
    if isinstance(content, dict) and len(content) == 1 and isinstance(next(iter(content.values())), list | dict):
        [content] = content.values()
    if isinstance(content, list) and all(isinstance(item, str) for item in content):
        return [(item, "") for item in content]
    if isinstance(content, dict) and all(isinstance(value, str | None) for value in content.values()):
        return [(key, value or "") for key, value in content.items()]
    if isinstance(content, list) and all(isinstance(item, dict) for item in content):
        keys = list({key: None for item in content for key in item})
        rows = [[_json_cell(item.get(key)) for key in keys] for item in content]
        if is_header(keys, headers, rows):
            return _from_cells([keys, *rows], headers)
    raise PcctError(f"{name} must hold a list of names, or an object with a few words for each name.")


def _json_cell(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(str(item) for item in items if isinstance(item, str | int))

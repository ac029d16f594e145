"""Reading short lists of names, each with a remark: categories with descriptions, or entities with synonyms."""

import json
import re
from collections.abc import Collection
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from pcct_ray.corpus.cells import count_filled
from pcct_ray.corpus.files.sources import explain_read_errors, format_of, read_small_text
from pcct_ray.corpus.labels.categories import Category, parse_hierarchy
from pcct_ray.corpus.readers.delimited import split_rows
from pcct_ray.corpus.readers.formats import find_sources, sheet_cells
from pcct_ray.corpus.readers.headers import MAX_TITLE_ROWS, Cells
from pcct_ray.corpus.readers.json_records import all_are, as_list
from pcct_ray.corpus.roles import has_word, name_words
from pcct_ray.corpus.text.cleaning import vocabulary
from pcct_ray.errors import PcctError

_CATEGORY_HEADERS = ("categories", "category", "name", "names")
_JSON_START = re.compile(r'\s*(?:\{|\[\s*["\n{\[])')
_LIST_MARKER = re.compile(
    r"^(?:[-*+\u2013\u2014]\s+(?:\[[ xX]\]\s+)?|[•◦▪●‣·]\s*"  # A bullet, perhaps with a check box.
    r"|\d{1,4}(?:\.\d{1,3})*[.)](?!\d)\s*|\(\w{1,3}\)\s+|[a-z][.)]\s+|[A-Z]\)\s+|\d{1,4}\s+-\s+|\d{1,4}[:\t]\s*(?=\D))"
)
_COMMENT_LINE = re.compile(r"\s*(?:#(?![\d,;\t])|//|```|<!--|[-=*_|: ]{3,}$)")
_HASHTAG = re.compile(r"\s*#\w+\s*(?:[:,;\t]|$)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)\s.*")
_COLON = re.compile(r":|\t(?!.*:)")
_COLON_OR_DASH = re.compile(r":|(?:\t|\s(?:--?|\u2013|=)\s|\u2014)(?!.*:)")
_QUOTED_OR_BOLD = re.compile(r"^(\*\*|__|[`\"'])(.+)\1$")
# A word of the `_HEADERS` sets marks a header row anywhere, and one of `_NAME_COLUMNS` does so only in a table.
# The further words of the `_WORDS` sets may be real entries, so they need other evidence.
_NAME_HEADERS = vocabulary("category categories topic topics aspect aspects themes labels entity entities")
_NAME_COLUMNS = vocabulary("theme label tag intent")
_NAME_WORDS = _NAME_HEADERS | _NAME_COLUMNS | vocabulary("name brand product company item class issue")
_REMARK_HEADERS = vocabulary("description desc definition meaning keyword alias aliases synonym known aka")
_REMARK_WORDS = _REMARK_HEADERS | vocabulary("explanation detail note comment example variant spelling nickname")
_NUMBER_HEADER = re.compile(r"(?i:#|no\.?|nr\.?|number|index|(?:.*[\W_])?id)|.*[a-z]I[dD]")
_ROW_NUMBER = re.compile(r"\d*[.)]?")
_MAX_HEADER_WORDS = 3


class Entry(NamedTuple):
    name: str
    remark: str


def read_categories(name: str, min_count: int = 2) -> list[Category]:
    """Return the categories in a file."""
    return parse_hierarchy(read_list(name, "categories file", _CATEGORY_HEADERS), min_count)


def read_list(name: str, kind: str, headers: Collection[str], *, hashtags: bool = False) -> list[Entry]:
    """Return each name with its remark, from lines of `name: remark`, JSON, or a table.

    Args:
        name: The file.
        kind: What messages call it.
        headers: Words that, in the first cell, are a header and not a name.
        hashtags: Whether a line such as `#word` is a name, rather than a comment.
    """
    if is_workbook(name):
        sheet = find_sources([name]).sources[0]
        with explain_read_errors(sheet):
            return _from_table(list(sheet_cells(sheet)), headers)
    text = read_small_text(name, kind)
    if _JSON_START.match(text) or name.lower().endswith(".json"):
        return _from_json(parse_json(text, name, "Mend it, or write one name a line."), name, headers)
    lines = []
    for line in text.splitlines(keepends=True):
        is_comment = _COMMENT_LINE.match(line) and not (hashtags and _HASHTAG.match(line))
        if line.strip() and not is_comment:
            lines.append(line)
    stripped_lines = list(map(str.strip, lines))
    markdown_rows = []
    for line in stripped_lines:
        if line.startswith("|"):
            markdown_rows.append(line.strip("|").split("|"))
    if len(markdown_rows) == len(lines):
        return _from_table(markdown_rows, headers)
    _, rows = split_rows(lines)
    first_row = next(rows, None)
    if first_row is None:  # The file only names its separator.
        return _from_lines([])
    is_table = name.lower().endswith((".csv", ".tsv")) and ":" not in first_row[0]
    if is_table or (len(first_row) > 1 and _is_header(first_row, _NAME_COLUMNS)):
        return _from_table([first_row, *rows], headers)
    if _has_heading(stripped_lines) or _is_header(stripped_lines[:1], headers):
        return _from_lines(stripped_lines[1:])
    return _from_lines(stripped_lines)


def is_workbook(name: str) -> bool:
    return format_of(name) == "workbook"


def parse_json(text: str, name: str, remedy: str) -> Any:
    """Return the value in the text of the file `name`, or raise an error that ends in the `remedy`."""
    try:
        return json.loads(text)
    except RecursionError:
        raise PcctError(f"{name} is nested too deeply to be a list of names. {remedy}") from None
    except ValueError as error:
        raise PcctError(f"{name} is not valid JSON ({error}). {remedy}") from None


def _has_heading(lines: list[str]) -> bool:
    """Return whether the first line only introduces a list with bullets or numbers."""
    if len(lines) < 2 or _LIST_MARKER.match(lines[0]):
        return False
    return lines[0].endswith(":") and bool(_LIST_MARKER.match(lines[1]))


def _from_lines(lines: list[str]) -> list[Entry]:
    entries = [_parse_line(line, _COLON_OR_DASH) for line in lines]
    distinct_names = {entry.name.casefold() for entry in entries}
    if len(distinct_names) == len(entries):
        return entries
    # "Food - quality" and "Food - price" are two names, and not one name twice.
    return [_parse_line(line, _COLON) for line in lines]


def _parse_line(line: str, separator: re.Pattern[str]) -> Entry:
    line = _LIST_MARKER.sub("", line)
    line = _TRAILING_COMMENT.sub("", line).replace(":**", "**:")
    name, *remark = separator.split(line, maxsplit=1)
    name = _QUOTED_OR_BOLD.sub(r"\2", name.strip().rstrip(",; "))
    return Entry(name.strip(), "".join(remark).strip())


def _from_table(table: list[Cells], headers: Collection[str]) -> list[Entry]:
    rows = []
    for row in table:
        if count_filled(row):
            rows.append(list(map(str.strip, row)))
    header, rows = _split_header(rows, headers)
    if set(map(count_filled, rows)) <= {1}:
        return _from_lines(list(map("".join, rows)))
    entries = []
    for cells in zip(*_name_and_remark_columns(header, rows), strict=True):
        if any(cells):
            first, *others = filter(None, cells)
            name, remark = _parse_line(first, _COLON)
            entries.append(Entry(name, ", ".join(filter(None, [remark, *others]))))
    return entries


def _split_header(rows: list[Cells], headers: Collection[str]) -> tuple[Cells, list[Cells]]:
    """Return the header, which is empty if there is none, and the rows below it."""
    for position, row in enumerate(rows[:-1][:MAX_TITLE_ROWS]):
        below = rows[position + 1 :]
        is_header = _is_header(row, {*headers, *_NAME_COLUMNS}) or _is_only_capitalised_row(row, below)
        if is_header and all(_is_title(title, row) for title in rows[:position]):
            return row, below
    return [], rows


def _is_header(row: Cells, headers: Collection[str]) -> bool:
    """Return whether a row names a table's columns. It always does if its first cell is among the `headers`."""
    if ":" in "".join(row) or not count_filled(row):
        return False
    first, *others = filter(None, map(str.strip, row))
    if first.casefold().replace("_", " ").removesuffix(" name") in {*headers, *_NAME_HEADERS}:
        return True
    if _NUMBER_HEADER.fullmatch(first):
        return bool(others)
    if _header_has(first, _REMARK_HEADERS):
        return any(_header_has(cell, _NAME_WORDS) for cell in others)
    remark_words = _REMARK_WORDS if _header_has(first, _NAME_WORDS) else _REMARK_HEADERS
    return any(_header_has(cell, remark_words) or cell.casefold() in ("name", "id") for cell in others)


def _is_only_capitalised_row(row: Cells, below: list[Cells]) -> bool:
    """Return whether the row begins with a word such as "Product", and no row below it begins with a capital."""
    for other_row in below:
        if "".join(other_row)[0].isupper():
            return False
    return _header_has(row[0], _NAME_WORDS) and row[0][0].isupper()


def _is_title(row: Cells, header: Cells) -> bool:
    """Return whether a row above the header is a title: it has fewer cells, or is one cell of several words."""
    return count_filled(row) < count_filled(header) or (count_filled(row) == 1 and " " in "".join(row))


def _name_and_remark_columns(header: Cells, rows: list[Cells]) -> list[Cells]:
    """Return the cells of the names' column and then of the remarks', without those that only number the rows."""
    names: Cells | None = None
    remarks: list[Cells] = []
    others = []
    for position, (title, *cells) in enumerate(zip_longest(header, *rows, fillvalue="")):
        numbers_rows = position == 0 and all(map(_ROW_NUMBER.fullmatch, cells))
        if _NUMBER_HEADER.fullmatch(title) or (numbers_rows and not _header_has(title, {"name"})):
            continue
        if _header_has(title, _REMARK_WORDS) or (remarks and not title):
            remarks.append(cells)
        elif _header_has(title, {"name"}) or (names is None and _header_has(title, _NAME_WORDS)):
            names = cells
        else:
            others.append(cells)
    if names is None:
        return others + remarks
    return [names, *(remarks or others)]


def _header_has(cell: str, known_words: Collection[str]) -> bool:
    """Return whether a cell is short, and has one of the words in the singular or the plural."""
    words = name_words(cell)
    return len(words) <= _MAX_HEADER_WORDS and has_word(words, known_words)


def _from_json(content: Any, name: str, headers: Collection[str]) -> list[Entry]:
    if isinstance(content, dict) and len(content) == 1:
        [only_value] = content.values()
        if isinstance(only_value, list | dict):
            content = only_value
    if isinstance(content, dict) and all_are(content.values(), str | None):
        return [Entry(key, value or "") for key, value in content.items()]
    if isinstance(content, list) and all_are(content, str):
        return [Entry(item, "") for item in content]
    if isinstance(content, list) and all_are(content, dict):
        keys = list(dict.fromkeys(chain(*content)))
        if _is_header(keys, {*headers, *_NAME_COLUMNS}):
            rows = [keys]
            for item in content:
                rows.append([_json_cell(item.get(key)) for key in keys])
            return _from_table(rows, headers)
    raise PcctError(f"{name} must hold a list of names, or an object with a few words for each name.")


def _json_cell(value: Any) -> str:
    texts = []
    for item in as_list(value):
        if isinstance(item, str | int):
            texts.append(str(item))
    return ", ".join(texts)

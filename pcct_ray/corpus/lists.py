"""Short lists of names, each with a remark: categories with descriptions, or entities with synonyms."""

import json
import re
from collections.abc import Collection
from itertools import chain, zip_longest
from typing import Any

from pcct_ray.corpus.categories import Category, nested_categories
from pcct_ray.corpus.cells import count_filled, vocabulary
from pcct_ray.corpus.decoding import read_small_text, reading
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.formats import find_sources
from pcct_ray.corpus.roles import has_word, name_words
from pcct_ray.corpus.sources import format_of
from pcct_ray.corpus.workbooks import sheet_cells
from pcct_ray.errors import PcctError

Entry = tuple[str, str]

_CATEGORY_HEADERS = ("categories", "category", "name", "names")
_LIST_MARK = re.compile(
    r"^(?:[-*+\u2013\u2014]\s+(?:\[[ xX]\]\s+)?|[•◦▪●‣·]\s*"  # A bullet, perhaps with a check box.
    r"|\d{1,4}(?:\.\d{1,3})*[.)](?!\d)\s*|\(\w{1,3}\)\s+|[a-z][.)]\s+|[A-Z]\)\s+|\d{1,4}\s+-\s+|\d{1,4}[:\t]\s*(?=\D))"
)
_COMMENT_LINE = re.compile(r"\s*(?:#(?![\d,;\t])|//|```|<!--|[-=*_|: ]{3,}$)")
_HASHTAG = re.compile(r"\s*#\w+\s*(?:[:,;\t]|$)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)\s.*")
_COLON = re.compile(r":|\t(?!.*:)")
_COLON_OR_DASH = re.compile(r":|(?:\t|\s(?:--?|\u2013|=)\s|\u2014)(?!.*:)")
_WRAPPED = re.compile(r"^(\*\*|__|[`\"'])(.+)\1$")
# The `_HEADERS` make a row a header, and the `_COLUMNS` do so in a table. The other `_WORDS` may be real entries.
_NAME_HEADERS = vocabulary("category categories topic topics aspect aspects themes labels entity entities")
_NAME_COLUMNS = vocabulary("theme label tag intent")
_NAME_WORDS = _NAME_HEADERS | _NAME_COLUMNS | vocabulary("name brand product company item class issue")
_REMARK_HEADERS = vocabulary("description desc definition meaning keyword alias aliases synonym known aka")
_REMARK_WORDS = _REMARK_HEADERS | vocabulary("explanation detail note comment example variant spelling nickname")
_NUMBER_TITLE = re.compile(r"(?i:#|no\.?|nr\.?|number|index|(?:.*[\W_])?id)|.*[a-z]I[dD]")
_MOST_TITLE_ROWS = 5


def read_categories(name: str, fewest: int = 2) -> list[Category]:
    """Return the categories in a file, of which there must be at least the `fewest`."""
    return nested_categories(read_list(name, "categories file", _CATEGORY_HEADERS), fewest)


def read_list(name: str, what: str, headers: Collection[str], *, hashtags: bool = False) -> list[Entry]:
    """Return each name with its remark, from lines of `name: remark`, JSON, or a table.

    Args:
        name: The file.
        what: What to call it in a message.
        headers: Words that, in the first cell, are a header and not a name.
        hashtags: Whether a line such as `#word` is a name, rather than a comment.
    """
    if is_workbook(name):
        sheet = find_sources([name]).sources[0]
        with reading(sheet):
            return _from_table(list(sheet_cells(sheet)), headers)
    text = read_small_text(name, what)
    if re.match(r'\s*(?:\{|\[\s*["\n{\[])', text) or name.lower().endswith(".json"):
        return _from_json(parse_json(text, name, "Mend it, or write one name a line."), name, headers)
    lines = []
    for line in text.splitlines(keepends=True):
        if line.strip() and (not _COMMENT_LINE.match(line) or (hashtags and _HASHTAG.match(line))):
            lines.append(line)
    if all(line.lstrip().startswith("|") for line in lines):
        return _from_table([line.strip().strip("|").split("|") for line in lines], headers)
    rows = list(split_rows(lines)[1])
    is_table = name.lower().endswith((".csv", ".tsv")) and ":" not in rows[0][0]
    if is_table or (len(rows[0]) > 1 and _is_header(rows[0], _NAME_COLUMNS)):
        return _from_table(rows, headers)
    lines = [line.strip() for line in lines]
    is_heading = lines[0].endswith(":") and [bool(_LIST_MARK.match(line)) for line in lines[:2]] == [False, True]
    return _from_lines(lines[1:] if is_heading or _is_header(lines[:1], headers) else lines)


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


def _from_lines(lines: list[str]) -> list[Entry]:
    entries = [_from_line(line, _COLON_OR_DASH) for line in lines]
    # "Food - quality" and "Food - price" are two names, and not one name twice.
    if len({name.casefold() for name, _ in entries}) < len(entries):
        return [_from_line(line, _COLON) for line in lines]
    return entries


def _from_line(line: str, separator: re.Pattern[str]) -> Entry:
    line = _TRAILING_COMMENT.sub("", _LIST_MARK.sub("", line)).replace(":**", "**:")
    name, *remark = separator.split(line, maxsplit=1)
    name = _WRAPPED.sub(r"\2", name.strip().rstrip(",; "))
    return name.strip(), "".join(remark).strip()


def _from_table(rows: list[list[str]], headers: Collection[str]) -> list[Entry]:
    rows = [list(map(str.strip, row)) for row in rows if count_filled(row)]
    header: list[str] = []
    for position, row in enumerate(rows[:-1][:_MOST_TITLE_ROWS]):
        below = rows[position + 1 :]
        is_header = _is_header(row, {*headers, *_NAME_COLUMNS}) or _stands_out(row, below)
        if is_header and all(_is_title(title, row) for title in rows[:position]):
            header, rows = row, below
            break
    if all(count_filled(row) == 1 for row in rows):
        return _from_lines(["".join(row) for row in rows])
    entries = []
    for cells in zip(*_name_and_remark_columns(header, rows), strict=True):
        if filled := list(filter(None, cells)):
            name, remark = _from_line(filled[0], _COLON)
            entries.append((name, ", ".join(filter(None, [remark, *filled[1:]]))))
    return entries


def _is_title(row: list[str], header: list[str]) -> bool:
    """Return whether a row above a header is a title. Above a header of one cell, a single word is rather a name."""
    return count_filled(row) < count_filled(header) or (count_filled(row) == 1 and " " in "".join(row))


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Return whether the row begins with a word such as "Product", and is the only one with a capital."""
    has_capital = ["".join(cells)[0].isupper() for cells in [row, *below]]
    return _has_word(row[0], _NAME_WORDS) and has_capital[0] and not any(has_capital[1:])


def _is_header(row: list[str], headers: Collection[str]) -> bool:
    """Return whether a row has the titles of a table's columns. A first cell among the `headers` settles it."""
    first, *others = [cell.strip() for cell in row if cell.strip()] or [""]
    if ":" in "".join(row):
        return False
    if first.casefold().replace("_", " ").removesuffix(" name") in {*headers, *_NAME_HEADERS}:
        return True
    if _NUMBER_TITLE.fullmatch(first):
        return bool(others)
    if _has_word(first, _REMARK_HEADERS):
        return any(_has_word(cell, _NAME_WORDS) for cell in others)
    remarks = _REMARK_WORDS if _has_word(first, _NAME_WORDS) else _REMARK_HEADERS
    return any(_has_word(cell, remarks) or cell.casefold() in ("name", "id") for cell in others)


def _name_and_remark_columns(header: list[str], rows: list[list[str]]) -> list[list[str]]:
    """Return the cells of the names' column and then of the remarks', without those that only number the rows."""
    names: list[list[str]] = []
    remarks: list[list[str]] = []
    others = []
    for position, (title, *cells) in enumerate(zip_longest(header, *rows, fillvalue="")):
        counts = position == 0 and all(re.fullmatch(r"\d*[.)]?", cell) for cell in cells)
        if _NUMBER_TITLE.fullmatch(title) or (counts and not _has_word(title, {"name"})):
            continue
        if _has_word(title, _REMARK_WORDS) or (remarks and not title):
            remarks.append(cells)
        elif _has_word(title, {"name"} if names else _NAME_WORDS):
            names = [cells]
        else:
            others.append(cells)
    if not names:
        return others + remarks
    return names + (remarks or others)


def _has_word(title: str, known: Collection[str]) -> bool:
    """Return whether a short title has one of the words, in the singular or the plural."""
    words = name_words(title)
    return len(words) <= 3 and has_word(words, known)


def _from_json(content: Any, name: str, headers: Collection[str]) -> list[Entry]:
    if isinstance(content, dict) and len(content) == 1 and isinstance(next(iter(content.values())), list | dict):
        [content] = content.values()
    if isinstance(content, list) and all(isinstance(item, str) for item in content):
        return [(item, "") for item in content]
    if isinstance(content, dict) and all(isinstance(value, str | None) for value in content.values()):
        return [(key, value or "") for key, value in content.items()]
    if isinstance(content, list) and all(isinstance(item, dict) for item in content):
        keys = list(dict.fromkeys(chain(*content)))
        if _is_header(keys, {*headers, *_NAME_COLUMNS}):
            rows = [[_json_cell(item.get(key)) for key in keys] for item in content]
            return _from_table([keys, *rows], headers)
    raise PcctError(f"{name} must hold a list of names, or an object with a few words for each name.")


def _json_cell(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(str(item) for item in items if isinstance(item, str | int))

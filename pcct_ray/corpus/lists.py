"""Short lists of names, each with a remark: categories with descriptions, or entities with synonyms."""

import json
import re
from collections.abc import Collection
from typing import Any

from pcct_ray.corpus.categories import Category, nested_categories
from pcct_ray.corpus.cells import count_filled, vocabulary
from pcct_ray.corpus.decoding import read_small_text
from pcct_ray.corpus.delimited import split_rows
from pcct_ray.corpus.formats import find_sources
from pcct_ray.corpus.roles import has_word, name_words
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
# Of each pair, the first has the titles that settle a header. The second adds those that may also be real entries.
_ONLY_NAME_TITLES = vocabulary("category categories topic topics aspect aspects themes labels entity entities")
_THINGS = vocabulary("name brand product company item code class issue")
_NAME_TITLES = _ONLY_NAME_TITLES | _THINGS | vocabulary("theme label tag intent")
_ONLY_REMARK_TITLES = vocabulary("description desc definition meaning keyword alias aliases synonym known aka")
_REMARK_TITLES = _ONLY_REMARK_TITLES | vocabulary("explanation detail note comment example variant spelling nickname")
_NUMBER_TITLE = re.compile(r"(?i:#|no\.?|nr\.?|number|index|(?:.*[\W_])?id)|.*[a-z]I[dD]")
_MOST_TITLE_ROWS = 5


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
    if is_table or (rows and len(rows[0]) > 1 and _is_header(rows[0], (), rows[1:])):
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
    name, remark = entries[0]
    if remark:
        is_header = _has_word(name, _NAME_TITLES) and " " not in remark and _has_word(remark, _ONLY_REMARK_TITLES)
    else:  # Few plain lists have a header, so `brand` alone is a name.
        is_header = bool(headers) and name.casefold() in {*headers, *_ONLY_NAME_TITLES} - _THINGS
    return entries[1:] if is_heading or is_header else entries


def _from_line(line: str, *, at_dash: bool) -> Entry:
    mark = _LIST_MARK.match(line)
    line = _TRAILING_COMMENT.sub("", line[mark.end() :] if mark else line).replace(":**", "**:")
    name, colon, remark = line.replace("\t", ":", ":" not in line).partition(":")
    if at_dash and not colon:
        name, remark = [*_DASH.split(line, maxsplit=1), ""][:2]
    name = name.strip().rstrip(",;").strip()
    wrapped = _WRAPPED.fullmatch(name)
    return wrapped[2].strip() if wrapped else name, remark.strip()


def _from_cells(rows: list[list[str]], headers: Collection[str]) -> list[Entry]:
    rows = [[cell.strip() for cell in row] for row in rows if count_filled(row)]
    header: list[str] = []
    for position, row in enumerate(rows[:-1][:_MOST_TITLE_ROWS]):
        if all(_is_title(title, row) for title in rows[:position]) and _is_header(row, headers, rows[position + 1 :]):
            header, rows = row, rows[position + 1 :]
            break
    if all(count_filled(row) == 1 for row in rows):
        return _from_lines(["".join(row) for row in rows], ())
    order = _column_order(header, rows)
    entries = []
    for row in rows:
        cells = [row[column] for column in order if column < len(row) and row[column]]
        if cells and ":" in cells[0]:
            entries.append(_from_line(", ".join(cells), at_dash=False))
        elif cells:
            name, _ = _from_line(cells[0], at_dash=False)
            entries.append((name, ", ".join(cells[1:])))
    return entries


def _is_header(row: list[str], headers: Collection[str], below: list[list[str]]) -> bool:
    """Whether a row of a table has the titles of its columns. A first cell among the `headers` settles it."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or any(":" in cell for cell in cells):
        return False
    if cells[0].casefold() in {*headers, *_ONLY_NAME_TITLES}:
        return True
    first, *others = cells
    stands_out = first[0].isupper() and not any("".join(other)[:1].isupper() for other in below)
    has_other_title = any(_has_word(cell, _REMARK_TITLES) or _NUMBER_TITLE.fullmatch(cell) for cell in others)
    if _has_word(first, _NAME_TITLES) and (stands_out or has_other_title or has_word(name_words(first)[1:], {"name"})):
        return True
    if not others:
        return False
    if _NUMBER_TITLE.fullmatch(first) or first.casefold() in _NAME_TITLES - _THINGS or others[0].casefold() == "name":
        return True
    return _has_word(others[0], _ONLY_REMARK_TITLES) or (
        _has_word(first, _ONLY_REMARK_TITLES) and _has_word(others[0], _NAME_TITLES)
    )


def _column_order(header: list[str], rows: list[list[str]]) -> list[int]:
    """The positions of the names' column and then of the remarks', without those that only number the rows."""
    titles = [*header, *[""] * max(map(len, rows))]
    columns = list(range(max(map(len, rows))))
    columns = [column for column in columns if not _numbers_rows(titles[column], column, rows)] or columns
    titled = [column for column in columns if not _has_word(titles[column], _REMARK_TITLES)]
    named = [column for column in titled if _has_word(titles[column], _NAME_TITLES - {"code"})]
    if not named:
        return columns
    first = next((column for column in named if "name" in name_words(titles[column])), named[0])
    others = [column for column in columns if column != first and titles[column].casefold() != "code"]
    remarks = [column for column in others if column not in titled or not titles[column]]
    return [first, *(remarks if set(others) - set(titled) else others)]


def _is_title(row: list[str], header: list[str]) -> bool:
    """Whether a row above a header is a title. Above a header of one cell, a single word is rather a name."""
    return count_filled(row) < count_filled(header) or (count_filled(row) == 1 and len("".join(row).split()) > 1)


def _numbers_rows(title: str, column: int, rows: list[list[str]]) -> bool:
    """Whether a column identifies the rows. Numbers beside a name are its synonyms, as "737" is."""
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    counts = column == 0 and not _has_word(title, {"name"}) and all(re.fullmatch(r"\d+[.)]?", cell) for cell in cells)
    return counts or bool(_NUMBER_TITLE.fullmatch(title))


def _has_word(title: str, known: Collection[str]) -> bool:
    """Whether a short title has one of the words, in the singular or the plural."""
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
        keys = list({key: None for item in content for key in item})
        rows = [[_json_cell(item.get(key)) for key in keys] for item in content]
        if _is_header(keys, headers, rows):
            return _from_cells([keys, *rows], headers)
    raise PcctError(f"{name} must hold a list of names, or an object with a few words for each name.")


def _json_cell(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(str(item) for item in items if isinstance(item, str | int))

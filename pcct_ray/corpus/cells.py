"""The cells of a row: finding one by its column's name, and telling what it holds."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pcct_ray.corpus.text.cleaning import COLUMN_BREAK, UNSPACED_LETTER, UNSPACED_LETTERS_PER_WORD, fix_mojibake
from pcct_ray.errors import PcctError, quoted

Row = dict[str, Any]
"""Cells by their column's name. In JSON and Parquet, a cell can itself be an object or a list."""

MAX_DEPTH = 12
HEADER_JOINER = " - "
"""Stands between the two parts of a name that comes from two header rows."""

_MAX_VALUE_LENGTH = 200
_MAX_COUNTED_LENGTH = 2000
_MIN_SENTENCE_WORDS = 3
_VALUE = re.compile(
    r"""
    [-+$€£(]?\d[\d\s.,:/%+\-TZ)]*(?:\s?(?:[ap]m|UTC))?   # A number, a date or a time.
    | \d{1,2}[-\ ][a-z]{3}[-\ ]\d{2,4}
    | (?=.{0,50}$) (?=.*\b(?:19|20)\d\d\b) .*?\b\d\d?(?:st|nd|rd|th)?\b.*(?<![.!?])  # A date with words in it.
    | \w+://\S+
    | [^\s@]+@[^\s@]+\.\w+
    | true | false
    | (?!q)(?=(?:\D*\d){3})[a-z\d_-]+                    # An identifier, unlike "V12" or a question such as "Q101".
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"""
    [\[<(]? (?: na | n/a | n\.a\.? | nan | null | none | nil | undefined ) [\]>)]?   # R, pandas, SQL and JavaScript.
    | [\[<(] \ ? (?: deleted | removed | blank | empty ) (?: \ by\ \w+ )? \ ? [\]>)]
    | \# (?: n/a | name\? | (?: value | ref | null | num | div/0 | error )! )          # A spreadsheet's errors.
    | ```[a-z]*                                                                      # Markdown's fence around a table.
    | \\N | -99+ | \. | [-\u2013\u2014]*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_URL = re.compile(r"\b\w{1,10}://\S+")
_WORD = re.compile(r"[^\W\d_]\S*")

_FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"'*\s*[\t\r{_FORMULA_SIGNS}]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?")
# A spreadsheet that splits at ";" or a tab does not see our quotes, so a cell starts there and at every line break.
_CELL_START = r"(?<=[;\t\r\n])"
_BEFORE_FORMULA = rf"(?=(?:['\"]|[^\S\t\r\n])*[{_FORMULA_SIGNS}])"
_INNER_FORMULA = re.compile(_CELL_START + _BEFORE_FORMULA)
_ESCAPED_INNER_FORMULA = re.compile(f"{_CELL_START}'{_BEFORE_FORMULA}")


def walk(row: Mapping[str, Any], prefix: str = "", max_depth: int = MAX_DEPTH) -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and the value of each field of a row, and of the objects within it."""
    for name, value in row.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict) and max_depth > 0:
            yield from walk(value, f"{prefix}{name}.", max_depth - 1)


def column_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the rows' columns in order. A nested object gives its own name and the dotted path of each field."""
    fields: Row = {}
    for row in rows:
        fields.update(walk(row))
    return list(fields)


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """Return the column of that name, in any letter case."""
    if name in columns:
        return name
    for column in columns:
        if _fold(column) == _fold(name):
            return column
    return None


def match_column(name: str, columns: Sequence[str]) -> str | None:
    """Return the column of that name, or else the only one that has it as its last path part or as a header part."""
    exact_match = find_column(name, columns)
    if exact_match is not None:
        return exact_match
    prefix = _fold(name) + HEADER_JOINER
    suffixes = ("." + _fold(name), HEADER_JOINER + _fold(name))
    matches = [column for column in columns if _fold(column).startswith(prefix) or _fold(column).endswith(suffixes)]
    return matches[0] if len(matches) == 1 else None


def require_column(name: str, columns: Sequence[str], source: str, remedy: str) -> str:
    """Return the column that matches the name, or raise an error about the `source` that ends in the `remedy`."""
    column = match_column(name, columns)
    if column is None:
        raise PcctError(f"{source} has no column {quoted([name])}. Its columns are {quoted(columns)}; {remedy}.")
    return column


def get_cell(row: Mapping[str, Any], column: str) -> Any:
    """Return the value under a name or a dotted path, or None. A field with exactly that name wins."""
    if column in row:
        return row[column]
    for name, value in row.items():
        if isinstance(value, dict) and column.startswith(f"{name}."):
            inner_value = get_cell(value, column.removeprefix(f"{name}."))
            if inner_value is not None:
                return inner_value
    name_in_other_case = find_column(column, list(row))
    return None if name_in_other_case is None else row[name_in_other_case]


def as_text(value: Any) -> str | None:
    """Return any value as text without mojibake, or None if it is missing."""
    if isinstance(value, str):
        return fix_mojibake(value)
    if value is None or value != value:  # NaN is how pandas writes a missing value.
        return None
    if isinstance(value, bytes):
        return fix_mojibake(value.decode(errors="replace"))
    if isinstance(value, list | dict | bool):
        return fix_mojibake(json.dumps(value, ensure_ascii=False, default=str))
    return str(value)


def joined_text(values: list[Any]) -> str | None:
    """Return a record's text cells as one text, without those that are blank, or None if they are all null."""
    texts = []
    are_all_null = True
    for value in values:
        text = as_text(value)
        if text is not None:
            are_all_null = False
            if not is_blank(text):
                texts.append(text)
    return None if are_all_null else COLUMN_BREAK.join(texts)


def is_blank(cell: str) -> bool:
    """Return whether a cell is only spaces, or a placeholder that a program writes for a missing text, such as `NA`."""
    return _PLACEHOLDER.fullmatch(cell.strip()) is not None


def is_value(cell: str) -> bool:
    """Return whether a cell is a number, a date, an address or an identifier, as records have and headers do not."""
    return len(cell) <= _MAX_VALUE_LENGTH and _VALUE.fullmatch(cell.strip()) is not None


def is_sentence(cell: str) -> bool:
    """Return whether a cell is a statement. Questions and short phrases such as "Ref. no." may be column names."""
    return cell.rstrip(" \"')").endswith((".", "!", "。", "\uff01")) and count_words(cell) >= _MIN_SENTENCE_WORDS


def count_words(cell: str) -> float:
    """Return how many words a cell has, without its URLs. Scripts without spaces count by characters."""
    text = cell[:_MAX_COUNTED_LENGTH]
    if "://" in text:
        text = _URL.sub("", text)
    unspaced_letters = 0
    if not text.isascii():
        text, unspaced_letters = UNSPACED_LETTER.subn(" ", text)
    return len(_WORD.findall(text)) + unspaced_letters / UNSPACED_LETTERS_PER_WORD


def count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def escape_formulas(cell: str) -> str:
    """Put an apostrophe wherever a spreadsheet could see a formula, whichever separator it opens a CSV file with."""
    cell = _INNER_FORMULA.sub("'", cell)
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def unescape_formulas(cell: str) -> str:
    """Remove the apostrophes that `escape_formulas` added."""
    if _FORMULA.match(cell):
        cell = cell.removeprefix("'")
    return _ESCAPED_INNER_FORMULA.sub("", cell)


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()

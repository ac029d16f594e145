"""What a cell holds: a value such as a number or a date, a name, or prose."""

import json
import re
from itertools import filterfalse
from typing import Any

from pcct_ray.corpus.text import COLUMN_BREAK, UNSPACED_LETTER, mended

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
_LONGEST_VALUE = 200
_URL = re.compile(r"\b\w{1,10}://\S+")
_WORD = re.compile(r"[^\W\d_]\S*")
_CHARACTERS_A_WORD = 2
_LONGEST_COUNTED = 2000


def vocabulary(words: str) -> frozenset[str]:
    """Return a set of words, written with spaces between them."""
    return frozenset(words.split())


def as_text(value: Any) -> str | None:
    """Return any value as text, mended if it is garbled, or None if it is missing."""
    if isinstance(value, str):
        return mended(value)
    if value is None or value != value:  # NaN is how pandas writes a missing value.
        return None
    if isinstance(value, bytes):
        return mended(value.decode(errors="replace"))
    if isinstance(value, list | dict | bool):
        return mended(json.dumps(value, ensure_ascii=False, default=str))
    return str(value)


def is_blank(text: str) -> bool:
    """Return whether a text is only spaces, or a placeholder that a program writes for a missing one, such as `NA`."""
    return _PLACEHOLDER.fullmatch(text.strip()) is not None


def joined_text(values: list[Any]) -> str | None:
    """Return a record's text cells as one text, without those that are blank, or None if they are all null."""
    texts = [text for text in map(as_text, values) if text is not None]
    return COLUMN_BREAK.join(filterfalse(is_blank, texts)) if texts else None


def is_value(cell: str) -> bool:
    """Return whether a cell is a number, a date, an address or an identifier, as records have and headers do not."""
    return len(cell) <= _LONGEST_VALUE and _VALUE.fullmatch(cell.strip()) is not None


def count_words(text: str) -> float:
    """Return how many words a text has, without its URLs. Scripts without spaces count by characters."""
    text = text[:_LONGEST_COUNTED]
    if "://" in text:
        text = _URL.sub("", text)
    unspaced = 0
    if not text.isascii():
        text, unspaced = UNSPACED_LETTER.subn(" ", text)
    return len(_WORD.findall(text)) + unspaced / _CHARACTERS_A_WORD


def is_sentence(cell: str) -> bool:
    """Return whether a cell ends as a statement does. A question may be a column's name, and so may "Ref. no."."""
    return cell.rstrip(" \"')").endswith((".", "!", "。", "\uff01")) and count_words(cell) >= 3


def count_filled(cells: list[str]) -> int:
    return len([cell for cell in cells if cell.strip()])

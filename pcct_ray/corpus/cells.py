"""What a cell holds: a value such as a number or a date, a name, or prose."""

import json
import re
from typing import Any

import regex

_VALUE = re.compile(
    r"""
    [-+$€£(]?\d[\d\s.,:/%+\-TZ)]*(?:\s?(?:[ap]m|UTC))?   # A number, a date or a time.
    | \d{1,2}[-\ ][a-z]{3}[-\ ]\d{2,4}
    | \w+://\S+
    | [^\s@]+@[^\s@]+\.\w+
    | true | false
    | (?!q)(?=(?:\D*\d){3})[a-z\d_-]+                    # An identifier, unlike "V12" or a question such as "Q101".
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_VALUE = 200
_URL = re.compile(r"\b\w{1,10}://\S+")
_WORD = re.compile(r"[^\W\d_]\S*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_CHARACTERS_A_WORD = 2
_LONGEST_COUNTED = 2000


def vocabulary(words: str) -> frozenset[str]:
    """A set of words, written with spaces between them."""
    return frozenset(words.split())


def as_text(value: Any) -> str | None:
    """Any value as text, or None if it is missing."""
    if value is None or value != value:  # NaN is how pandas writes a missing value.
        return None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict | bool) else str(value)
    # JSON can hold half of an emoji, which neither Arrow nor a tokenizer accepts.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def joined_text(values: list[Any]) -> str | None:
    """One value as text, or those of several that are filled, with a line break between them."""
    texts = [as_text(value) for value in values]
    return texts[0] if len(texts) == 1 else "\n".join(text for text in texts if text and text.strip())


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date, an address or an identifier, as records have and headers do not."""
    return len(cell) <= _LONGEST_VALUE and _VALUE.fullmatch(cell.strip()) is not None


def count_words(text: str) -> float:
    """The words of a text, without its URLs. Scripts that have no spaces are counted by their characters."""
    text = text[:_LONGEST_COUNTED]
    if "://" in text:
        text = _URL.sub("", text)
    unspaced = 0
    if not text.isascii():
        text, unspaced = _UNSPACED.subn(" ", text)
    return len(_WORD.findall(text)) + unspaced / _CHARACTERS_A_WORD


def is_sentence(cell: str) -> bool:
    """Whether a cell ends as a statement does. A question may well be the name of a column, and so may "Ref. no."."""
    return cell.rstrip(" \"')").endswith((".", "!", "。", "\uff01")) and count_words(cell) >= 3


def count_filled(cells: list[str]) -> int:
    return len([cell for cell in cells if cell.strip()])

"""Fingerprinting a row of the input, so that a second copy of it can be known without keeping all its columns."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pyarrow as pa

FINGERPRINT = "fingerprint"
FINGERPRINT_TYPE = pa.struct([("digest", pa.int64()), ("is_unique", pa.bool_()), ("is_dated", pa.bool_())])

# What pandas and R call the row numbers that they add. Each export numbers its rows afresh.
_ROW_NUMBER = re.compile(r"|column_1|Unnamed: 0(\.\d+)?|__index_level_0__|\.\.\.1")
_ID_NAME = re.compile(r"(?i:(?<![a-z])(id|[ug]uid|key|url|link|e-?mail|author|reviewer|user.?name)$)|[a-z]I[dD]$")
_DATE_NAME = re.compile(r"date|datum|fecha|time|created|\b(day|data)\b|日期|日付|дата", re.IGNORECASE)
_DATE = re.compile(
    r"""
    (?<!\d) (\d\d? | \d{4}) [-/.] (\d\d? | [^\W\d]{3,4}) [-/.] (\d\d? | \d{4}) (?!\d)  # 2018-07-31 or 31-Jul-18
    | (?<!\d) (19|20)\d\d ([\s年년] | -\d\d$) | [\s/] (19|20)\d\d \b                  # A year within a date.
    """,
    re.VERBOSE,
)
_DATE_AS_NUMBER = re.compile(r"\d{5}")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?")
_CODE = re.compile(r"(?!-?\d+[.,]\d+$)\S*[\d@]\S*")
_LONGEST_DATE = 60
_NEARLY_ALL = 0.95
# Where even a few records share a minute, two people may have written "Good" in one.
_ALL_BUT_A_FEW = 0.99
# Among fewer rows, ratings or prices could all differ by chance.
_FEWEST_CODES = 50
_SENTENCE_WORDS, _SENTENCE_BYTES = 6, 60

Cells = dict[str, str]


class Fingerprint(NamedTuple):
    """What is known of a row's identity.

    Args:
        digest: A hash of every column.
        is_unique: Whether no other writer could have given an equal row, because it has an id, an exact time, or a
            whole sentence with a date.
        is_dated: Whether it has a date.
    """

    digest: int
    is_unique: bool
    is_dated: bool


@dataclass(frozen=True)
class Fingerprinter:
    """Gives each row of one table its fingerprint.

    Args:
        row_numbers: The columns that only number the rows, and so are no part of a record.
        ids: The columns in which each record has a value of its own.
        dates: The columns of dates.
        own_words: The text's columns, unless the same sentences recur in different records, as stock answers do.
    """

    row_numbers: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    own_words: tuple[str, ...] = ()

    @classmethod
    def for_table(cls, head: Sequence[Mapping[str, Any]], text_columns: Sequence[str]) -> Self:
        """Find what identifies a table's records, from its first rows."""
        rows = [dict(_filled_cells(row)) for row in head]
        row_numbers = _row_number_columns(rows)
        distinct: dict[int, Cells] = {}
        for row in rows:
            for name in row_numbers:
                row.pop(name, None)
            distinct[_digest(row)] = row

        columns: dict[str, list[str]] = {}
        for row in distinct.values():
            for name, value in row.items():
                columns.setdefault(name, []).append(value)
        ids, dates = [], []
        for name, values in columns.items():
            if name in text_columns:
                continue
            if _holds_ids(name, values):
                ids.append(name)
            if _holds_dates(name, values):
                dates.append(name)

        texts = [_text(row, text_columns) for row in distinct.values()]
        own_words = text_columns if _nearly_all_differ(list(filter(_is_sentence, texts))) else ()
        return cls(row_numbers, tuple(ids), tuple(dates), tuple(own_words))

    def __call__(self, row: Mapping[str, Any]) -> Fingerprint:
        cells = dict(_filled_cells(row))
        for name in self.row_numbers:
            cells.pop(name, None)
        has_id = not cells.keys().isdisjoint(self.ids)
        is_dated = not cells.keys().isdisjoint(self.dates)
        is_unique = has_id or (is_dated and _is_sentence(_text(cells, self.own_words)))
        return Fingerprint(_digest(cells), is_unique, is_dated)


def _filled_cells(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each filled cell by its dotted path, as text that is the same whichever format the row was saved in."""
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _filled_cells(value, f"{prefix}{name}.")
        elif value is not None and value == value:  # NaN is how pandas writes a missing value.
            text = str(value).strip().removesuffix(".0").removesuffix(" 00:00:00")
            if text:
                yield f"{prefix}{name}", text


def _digest(cells: Cells) -> int:
    """The columns' order makes no difference, and neither does a column that is empty."""
    content = "\0".join(sorted(map("\0".join, cells.items()))).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def _row_number_columns(rows: Sequence[Cells]) -> tuple[str, ...]:
    if not rows or "column_2" in rows[0]:  # With no header, the first column may well be an id.
        return ()
    found = []
    for name in filter(_ROW_NUMBER.fullmatch, rows[0]):
        if all(row.get(name, "").isdigit() for row in rows):
            found.append(name)
    return tuple(found)


def _holds_ids(name: str, values: Sequence[str]) -> bool:
    """A product's id or the time of the export is shared by many records, and so identifies none."""
    if not _nearly_all_differ(values):
        return False
    if _ID_NAME.search(name):
        return True
    if max(map(len, values)) <= _LONGEST_DATE:
        times = {found[0] for found in map(_TIME.search, values) if found}
        if len(times) > min(2, len(values) / 2):  # Where all are at midnight, they are dates.
            return _nearly_all_differ(values, _ALL_BUT_A_FEW)
        if all(map(_DATE.search, values)):
            return False
    are_long = min(map(len, values)) > len("20180731")
    return (are_long or len(values) >= _FEWEST_CODES) and all(map(_CODE.fullmatch, values))


def _holds_dates(name: str, values: Sequence[str]) -> bool:
    if max(map(len, values)) > _LONGEST_DATE:
        return False
    pattern = _DATE_AS_NUMBER if _DATE_NAME.search(name) and values[0].isdigit() else _DATE
    return len(list(filter(pattern.search, values))) > len(values) / 2


def _nearly_all_differ(values: Sequence[str], share: float = _NEARLY_ALL) -> bool:
    return len(set(values)) >= share * len(values)


def _text(cells: Cells, columns: Sequence[str]) -> str:
    return " ".join([cells.get(name, "") for name in columns])


def _is_sentence(text: str) -> bool:
    """Scripts without spaces are measured by their bytes."""
    return len(text.encode(errors="replace")) >= _SENTENCE_BYTES or len(text.split()) >= _SENTENCE_WORDS

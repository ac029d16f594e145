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

    row_numbers: Sequence[str]
    ids: Sequence[str]
    dates: Sequence[str]
    own_words: Sequence[str]

    @classmethod
    def for_table(cls, head: Sequence[Mapping[str, Any]], text_columns: Sequence[str]) -> Self:
        """Return the fingerprinter that the table's first rows call for."""
        rows = [dict(_filled_cells(row)) for row in head]
        row_numbers = []
        if rows and "column_2" not in rows[0]:  # With no header, the first column may well be an id.
            for name in filter(_ROW_NUMBER.fullmatch, rows[0]):
                if all(row.get(name, "").isdigit() for row in rows):
                    row_numbers.append(name)
        distinct = {_digest(row, row_numbers): row for row in rows}
        columns: dict[str, list[str]] = {}
        for row in distinct.values():
            for name in row.keys() - {*row_numbers, *text_columns}:
                columns.setdefault(name, []).append(row[name])
        ids = [name for name in sorted(columns) if _holds_ids(name, columns[name])]
        dates = [name for name in sorted(columns) if _holds_dates(name, columns[name])]
        sentences = [_sentence(row, text_columns) for row in distinct.values()]
        own_words = text_columns if _nearly_all_differ(list(filter(None, sentences))) else ()
        return cls(row_numbers, ids, dates, own_words)

    def __call__(self, row: Mapping[str, Any]) -> Fingerprint:
        cells = dict(_filled_cells(row))
        has_id = not cells.keys().isdisjoint(self.ids)
        is_dated = not cells.keys().isdisjoint(self.dates)
        is_unique = has_id or (is_dated and _sentence(cells, self.own_words) is not None)
        return Fingerprint(_digest(cells, self.row_numbers), is_unique, is_dated)


def _filled_cells(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each filled cell by its dotted path, as text that is the same whichever format the row was saved in."""
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _filled_cells(value, f"{prefix}{name}.")
        elif value is not None and value == value:  # NaN is how pandas writes a missing value.
            text = str(value).strip().removesuffix(".0").removesuffix(" 00:00:00")
            if text:
                yield f"{prefix}{name}", text


def _digest(cells: Cells, ignored: Sequence[str]) -> int:
    """Return a hash of the cells, whatever their order."""
    pairs = sorted([f"{name}\0{value}" for name, value in cells.items() if name not in ignored])
    content = "\0".join(pairs).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def _holds_ids(name: str, values: Sequence[str]) -> bool:
    """Return whether each record has a code or a time of its own, unlike a product's id or the export's time."""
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


def _sentence(cells: Cells, columns: Sequence[str]) -> str | None:
    """Return the record's text if it is as long as a sentence. Scripts without spaces are measured by their bytes."""
    text = " ".join([cells.get(name, "") for name in columns])
    is_long = len(text.encode(errors="replace")) >= _SENTENCE_BYTES or len(text.split()) >= _SENTENCE_WORDS
    return text if is_long else None

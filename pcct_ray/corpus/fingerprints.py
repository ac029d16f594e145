"""Fingerprinting a row of the input, so that a second copy of it can be known without keeping all its columns.

Output folders store these fingerprints, so a row must get the same one in every release.
"""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pyarrow as pa

from pcct_ray.corpus.cells import walk

FINGERPRINT = "fingerprint"
FINGERPRINT_TYPE = pa.struct([("digest", pa.int64()), ("is_unique", pa.bool_()), ("is_dated", pa.bool_())])

# What pandas and R call the row numbers that they add. Each export numbers its rows afresh.
_INDEX_NAME = re.compile(r"|column_1|Unnamed: 0(\.\d+)?|__index_level_0__|\.\.\.1")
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
_MAX_DATE_LENGTH = 60
_MIN_DISTINCT_SHARE = 0.95
_MIN_DISTINCT_TIMES_SHARE = 0.99  # If even a few records share a time, two writers could give identical rows.
_MIN_ROWS_FOR_SHORT_IDS = 50  # Among fewer rows, ratings or prices could all differ by chance.
_MIN_SENTENCE_WORDS = 6
_MIN_SENTENCE_BYTES = 60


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
        index_columns: The columns that only number the rows, and so are no part of a record.
        id_columns: The columns in which each record has a value of its own.
        date_columns: The columns of dates.
        text_columns: The text's columns, or none if the same sentences recur in different records, as stock answers do.
    """

    index_columns: Sequence[str]
    id_columns: Sequence[str]
    date_columns: Sequence[str]
    text_columns: Sequence[str]

    @classmethod
    def for_table(cls, first_rows: Sequence[Mapping[str, Any]], text_columns: Sequence[str]) -> Self:
        """Return the fingerprinter that the table's first rows call for."""
        rows = [_filled_cells(row) for row in first_rows]
        index_columns = _index_columns(rows)
        distinct_rows = {_digest(row, index_columns): row for row in rows}
        values_by_column = defaultdict(list)
        sentences = []
        for row in distinct_rows.values():
            for name in row.keys() - {*index_columns, *text_columns}:
                values_by_column[name].append(row[name])
            if sentence := _sentence(row, text_columns):
                sentences.append(sentence)
        id_columns = []
        date_columns = []
        for name, values in sorted(values_by_column.items()):
            if _holds_ids(name, values):
                id_columns.append(name)
            if _holds_dates(name, values):
                date_columns.append(name)
        if not _are_distinct(sentences, _MIN_DISTINCT_SHARE):
            text_columns = ()
        return cls(index_columns, id_columns, date_columns, text_columns)

    def __call__(self, row: Mapping[str, Any]) -> Fingerprint:
        cells = _filled_cells(row)
        has_id = not cells.keys().isdisjoint(self.id_columns)
        is_dated = not cells.keys().isdisjoint(self.date_columns)
        is_unique = has_id or (is_dated and _sentence(cells, self.text_columns) is not None)
        return Fingerprint(_digest(cells, self.index_columns), is_unique, is_dated)


def _filled_cells(row: Mapping[str, Any]) -> dict[str, str]:
    """Return each filled cell by its dotted path, as text that is the same whichever format the row was saved in."""
    cells = {}
    for path, value in walk(row, max_depth=sys.maxsize):
        if isinstance(value, dict) or value is None or value != value:  # NaN is how pandas writes a missing value.
            continue
        text = str(value).strip().removesuffix(".0").removesuffix(" 00:00:00")
        if text:
            cells[path] = text
    return cells


def _index_columns(rows: list[dict[str, str]]) -> list[str]:
    """Return the columns of row numbers that pandas or R added when they saved the table."""
    if not rows or "column_2" in rows[0]:  # With no header, the first column may well be an id.
        return []
    names = []
    for name in rows[0]:
        if _INDEX_NAME.fullmatch(name) and all(row.get(name, "").isdigit() for row in rows):
            names.append(name)
    return names


def _digest(cells: dict[str, str], ignored: Sequence[str]) -> int:
    """Return a hash of the cells, whatever their order."""
    pairs = []
    for name, value in cells.items():
        if name not in ignored:
            pairs.append(f"{name}\0{value}")
    content = "\0".join(sorted(pairs)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def _sentence(cells: dict[str, str], columns: Sequence[str]) -> str | None:
    """Return the record's text if it is as long as a sentence. Scripts without spaces are measured by their bytes."""
    text = " ".join([cells.get(name, "") for name in columns])
    if len(text.encode(errors="replace")) >= _MIN_SENTENCE_BYTES or len(text.split()) >= _MIN_SENTENCE_WORDS:
        return text
    return None


def _holds_ids(name: str, values: Sequence[str]) -> bool:
    """Return whether a column identifies each record by a code or an exact time. A product's id does not."""
    if not _are_distinct(values, _MIN_DISTINCT_SHARE):
        return False
    if _ID_NAME.search(name):
        return True
    if max(map(len, values)) <= _MAX_DATE_LENGTH:
        times = set()
        for value in values:
            if time := _TIME.search(value):
                times.add(time[0])
        if len(times) > min(2, len(values) / 2):  # If the time of day hardly varies, the values are only dates.
            return _are_distinct(values, _MIN_DISTINCT_TIMES_SHARE)
        if all(map(_DATE.search, values)):
            return False
    are_long = min(map(len, values)) > len("20180731")
    return (are_long or len(values) >= _MIN_ROWS_FOR_SHORT_IDS) and all(map(_CODE.fullmatch, values))


def _holds_dates(name: str, values: Sequence[str]) -> bool:
    if max(map(len, values)) > _MAX_DATE_LENGTH:
        return False
    pattern = _DATE_AS_NUMBER if _DATE_NAME.search(name) and values[0].isdigit() else _DATE
    dates = [value for value in values if pattern.search(value)]
    return len(dates) > len(values) / 2


def _are_distinct(values: Sequence[str], min_share: float) -> bool:
    return len(set(values)) >= min_share * len(values)

"""Reading dates as people save them. A date is the calendar day as it was written, whatever its time and zone."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from pcct_ray.analysis.options import DATE_ORDERS
from pcct_ray.analysis.values import Legibility, Scan, as_strings, distinct
from pcct_ray.errors import PcctError, quoted

NO_DATE = np.datetime64("NaT", "D")
_EPOCH = np.datetime64("1970-01-01")
_EXCEL_EPOCH = np.datetime64("1899-12-30")
_EXCEL_DAYS = (20_000, 73_000)
_EPOCH_SECONDS = (1e8, 4.1e9)
_YEARS = (np.datetime64("1901-01-01"), np.datetime64("2100-01-01"))
_LONGEST = 80

_NUMBER = r"^\d+(\.\d+)?([eE]\+?\d+)?$"
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?\d{6}|T\d{4}.*|\.0)?$"
_TIME = (
    r"(?:[T_:]|[\s,]+(?:at\s+)?|^)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?i:\s*[ap]\.?m\b\.?)?"
    r"(?:\s*(?:Z|UTC|[A-Z]{1,3}T)\b)?(?:\s*[+-]\d\d(?::?\d\d)?)?(?:\s*\([^)]*\)|\[[^\]]*\])?"
)
_THREE_NUMBERS = re.compile(r"(?<!\d)(\d{1,2})(?:[-/ ]|\. ?)(\d{1,2})(?:[-/ ]|\. ?)(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d{1,2})\D{1,2}(\d{1,2})\D?")
_FORMATS = {"dmy": "%d %m {year}", "mdy": "%m %d {year}", "ymd": "%y %m %d"}


def read_dates(column: pa.Array | pa.ChunkedArray, order: str) -> np.ndarray:
    """Return each value's day, or NaT. `order` is that of the day, month and year in a date such as 01/02/03."""
    return _read_days(_without_times(as_strings(column)), order)


def settle_date_order(scan: Scan, column: str, given: str | None, *, whole: bool = True) -> str:
    """Return the one order of day and month that fits the column, or else stop and ask.

    Args:
        scan: The records.
        column: The column of dates, as labels/ names it.
        given: The order that the user named, if any.
        whole: Whether `scan` has every record. If not, later ones may settle what these leave open.
    """
    name = quoted([column.removeprefix("input_")])
    legibility = Legibility()
    misfits: dict[str, str] = {}
    ambiguous = None
    for table in scan():
        texts = as_strings(table[column])
        days = _without_times(texts)
        readings = [_read_days(days, order) for order in ([given] if given else DATE_ORDERS)]
        legibility.add(texts, np.logical_or.reduce(~np.isnat(readings)))
        if legibility.is_hopeless(whole=False):
            break
        for value in distinct(days)[0] if not given else ():
            fitting = _fitting_orders(value)
            for order in set(DATE_ORDERS) - fitting.keys() if fitting else ():
                misfits.setdefault(order, value)
            if {"dmy", "mdy"} <= fitting.keys() and fitting["dmy"] != fitting["mdy"]:
                ambiguous = ambiguous or value
    if legibility.is_hopeless(whole=whole):
        found = f"values such as {quoted([legibility.example])}" if legibility.unreadable else "nothing"
        raise PcctError(f"The column {name} holds {found}, and not dates. Choose another with --date-column.")
    if given:
        return given
    possible = [order for order in DATE_ORDERS if order not in misfits]
    remedy = "Say which with --date-order dmy (day first) or --date-order mdy (month first)."
    if not possible:
        examples = quoted(dict.fromkeys([misfits["mdy"], misfits["dmy"]]))
        raise PcctError(
            f"In {name}, dates such as {examples} disagree on whether the day or the month comes first. {remedy}"
        )
    if whole and ambiguous and possible[:2] == ["dmy", "mdy"]:
        raise PcctError(f"In {name}, {quoted([ambiguous])} could have the day or the month first. {remedy}")
    return possible[0]


def _read_days(texts: pa.Array, order: str) -> np.ndarray:
    is_number = pc.match_substring_regex(texts, _NUMBER)
    numbers = pc.if_else(is_number, texts, "nan").cast(pa.float64()).to_numpy()
    values, indices = distinct(pc.if_else(is_number, "", texts))
    written = np.array([_parse(value, order) for value in values], "datetime64[D]")[indices]
    days = np.where(np.isnan(numbers), written, _from_numbers(numbers))
    # Programs write the first day of their calendar, or the last, for a date that is missing.
    plausible = (days >= _YEARS[0]) & (days < _YEARS[1]) & (days != _EPOCH)
    return np.where(plausible, days, NO_DATE)


def _without_times(texts: pa.Array) -> pa.Array:
    """A million times of day fall on a few thousand days, and only those need parsing."""
    dashed = pc.replace_substring_regex(texts, _COMPACT, r"\1-\2-\3")
    return pc.utf8_trim(pc.replace_substring_regex(dashed, _TIME, " "), " ,")


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Read Excel's days and Unix's seconds, down to nanoseconds. Their plausible ranges do not overlap."""
    days = np.full(len(numbers), NO_DATE)
    in_excel = (numbers >= _EXCEL_DAYS[0]) & (numbers < _EXCEL_DAYS[1])
    days[in_excel] = _EXCEL_EPOCH + numbers[in_excel].astype("timedelta64[D]")
    for in_a_second in (1, 1e3, 1e6, 1e9):
        seconds = numbers / in_a_second
        fits = (seconds >= _EPOCH_SECONDS[0]) & (seconds < _EPOCH_SECONDS[1])
        days[fits] = _EPOCH + (seconds[fits] // 86_400).astype("timedelta64[D]")
    return days


def _fitting_orders(text: str) -> dict[str, date]:
    """Return the date that three numbers give in each order that fits them. Other texts have no order to settle."""
    match = _THREE_NUMBERS.search(text) if len(text) <= _LONGEST else None
    if not match:
        return {}
    fitting = {}
    for order in DATE_ORDERS:
        day = _parse(text, order)
        # 18/07/31 is more likely a day of 2018 than one of 2031.
        if day and (len(match[3]) == 4 or day.year <= date.today().year + 1):
            fitting[order] = day
    return fitting


@lru_cache(maxsize=1 << 17)
def _parse_short(text: str, order: str) -> date | None:
    with suppress(ValueError, ArithmeticError):
        year_first = _YEAR_FIRST.fullmatch(text)
        if year_first:
            return date(*map(int, year_first.groups()))
        numbers = _THREE_NUMBERS.search(text)
        if numbers:
            layout = _FORMATS[order].format(year="%Y" if len(numbers[3]) == 4 else "%y")
            return datetime.strptime(" ".join(numbers.groups()), layout).date()
        return _parse_freely(text)
    return None


def _parse(text: str, order: str) -> date | None:
    return _parse_short(text, order) if 0 < len(text) <= _LONGEST else None


@lru_cache(maxsize=1 << 16)
def _parse_freely(text: str) -> date | None:
    """dateutil fills in what a text lacks from a default, so two defaults show what it really had."""
    first = parser.parse(text, default=datetime(2000, 1, 1), fuzzy=True, ignoretz=True)
    second = parser.parse(text, default=datetime(2004, 3, 2), fuzzy=True, ignoretz=True)
    has_month = (first.year, first.month) == (second.year, second.month)
    # In "order 120318" or "1 of 2, 3 stars", dateutil would find a date. A real one names its month or its whole year.
    named = str(first.year) in text or parser.parserinfo.MONTHS[first.month - 1][0].lower() in text.lower()
    return first.date() if has_month and named else None

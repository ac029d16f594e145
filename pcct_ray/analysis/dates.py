"""Reading dates strictly: a cell loses its time, its words become numbers, and these must match a format in full."""

import re
from collections import defaultdict
from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from babel.dates import get_month_names

from pcct_ray.analysis.values import Parsed, Scan, as_strings, check_readable, count_cells, folded, name_column, tally
from pcct_ray.corpus.text.cleaning import vocabulary
from pcct_ray.errors import PcctError, quoted

LANGUAGES = vocabulary("""en af ar bg bn ca cs da de de_AT el es es_PE et fi fil fr fr_CA hi hr hu id is it lt lv ms nb
    nl pl pt ro ru sk sl sq sr sr_Latn sv sw ta tr uk ur""")

_TIME = r"([T_]|\b)\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?[+-]\d[\d:]*)?"
_ZONE = r"(GMT|UTC) ?[+-][\d:]+"
# 14.05, 14h05, 14時 and 2pm are times only after a date.
_TIME_AFTER_DATE = r"(?i)(\d\D*)[\sT_-]\d\d?(\.\d\d| ?h ?\d\d|[時时시]| ?[ap]\.?m\b).*"
_COMPACT_DATE = r"^((?:19|20)\d\d)([01]\d)(?:([0-3]\d)(?:[T _]?\d{4}.*)?)?(?:\.0)?$"
_NUMERIC_DATE = re.compile(r"\D*(\d+) ?[-/.年년] ?(\d+) ?[-/.月월] ?(\d+)\D*")
_SHORT_YEAR = regex.compile(r"^(\p{L}+\.?)(?:-| ?')(\d\d)$")  # Excel writes a month as Jul-18.
_TOKEN = regex.compile(r"\d+|[\p{L}\p{M}]+")
_QUARTER = re.compile(r"Q ([1-4])\b|\b([1-4]) (?:[a-z]+ )?Q")

# In the formats, M comes before a month, Q before a quarter's first month, and W1 stands for a week's Monday.
_WORDS = {"mrz": "M 3", "aou": "M 8", "фев": "M 2", "сен": "M 9", "ноя": "M 11", "thang": "M", "thg": "M"}
_WORDS |= dict.fromkeys(vocabulary("q t qtr quarter quartal trimestre kwartaal kvartal квартал 季度 四半期 분기"), "Q")
_WORDS |= dict.fromkeys(vocabulary("w wk week cw kw woche semaine semana settimana"), "W1")
_WORDS |= dict.fromkeys(vocabulary("of de 年 年第 月 년 월"), "")
_DAYS = ["%Y %m %d", "%d M %m %Y", "%d M %m %y", "M %m %d %Y", "M %m %d %y", "%Y M %m %d", "%Y %d M %m"]
_PERIODS = ["%Y %m", "%m %Y", "M %m %Y", "%Y M %m", "Q%m %Y", "%Y Q%m", "Q%m %y", "%y Q%m", "W%u %V %G", "%G W%u %V"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_LONGEST = 100
_YEARS = range(1971, date.today().year + 2)  # Programs write 1970 or 9999 for no date.
_REFUSAL = "and not dates. With --date-column, choose one of days, weeks, months or quarters that have their year."
_REMEDY = "Say which with --date-order dmy (day first), mdy (month first) or ymd."


def read_dates(scan: Scan, column: str, given_order: str | None, *, whole: bool) -> Parsed:
    """Return the day of each text that is a date, or stop if the order of day and month is in doubt."""
    cells = count_cells(scan, column, without_times)
    distinct = set().union(*cells.values())
    fields = _date_fields({text for text in distinct if len(text) <= _LONGEST})
    in_any_order = _parse(fields, _DAYS + _PERIODS, known={})
    orders = [given_order] if given_order else list(_ORDERS)
    by_order = {order: _parse(fields, _ORDERS[order], known=in_any_order) for order in orders}
    readable = set().union(*by_order.values())
    check_readable(cells, readable, column, _REFUSAL, whole=whole)

    shared_orders = _possible_orders(by_order, readable)
    readings = {}
    for source, counts in cells.items():
        texts = readable.intersection(counts)
        orders = shared_orders or _possible_orders(by_order, texts)  # A British and an American file share none.
        if not orders:
            misfits = {min(texts.difference(by_order[order])) for order in ("dmy", "mdy")}
            doubt = f"{quoted(sorted(misfits))}, which disagree on the order of day and month"
            raise PcctError(f"{name_column(column, source)} has {doubt}. {_REMEDY}")
        readings[source] = by_order[orders[0]]
        doubtful = [text for text in texts if readings[source][text] != by_order[orders[-1]][text]]
        if whole and doubtful:  # Until the whole column is read, a later date may settle the order.
            doubt = f"{quoted([min(doubtful)])}, which could be {' or '.join(orders)}"
            raise PcctError(f"{name_column(column, source)} has {doubt}. {_REMEDY}")
    return tally(cells, readings)


def without_times(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the dates as text, less their times and zones. A million times fall on a few thousand days."""
    texts = _numbers_as_dates(as_strings(column))
    encoded = pc.replace_substring_regex(texts, f"(?i){_TIME}|{_ZONE}", " ").dictionary_encode()
    dates = pc.replace_substring_regex(encoded.dictionary, _COMPACT_DATE, r"\1-\2-\3")
    dates = pc.replace_substring_regex(dates, _TIME_AFTER_DATE, r"\1")
    dates = pc.utf8_trim_whitespace(dates).take(encoded.indices)
    return pc.if_else(pc.equal(dates, ""), texts, dates)  # A time alone is unreadable, and not blank.


def _numbers_as_dates(texts: pa.Array) -> pa.Array:
    """Replace Excel's days and Unix's seconds, down to nanoseconds, by ISO dates. Their ranges do not overlap."""
    is_number = pc.match_substring_regex(texts, r"^\d+([.,]\d+)?([eE]\+?\d+)?$")
    numbers = pc.replace_substring(pc.if_else(is_number, texts, "nan"), ",", ".").cast(pa.float64()).to_numpy()
    days = np.where((numbers >= 20_000) & (numbers < 73_000), numbers - 25_569, np.nan)  # Excel starts in 1900.
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = numbers / per_second
        days = np.where((seconds >= 2.2e8) & (seconds < 4.1e9), seconds / 86_400, days)  # From 1977 to 2099.
    dates = pa.array(np.floor(days), from_pandas=True).cast(pa.int32()).cast(pa.date32())
    return pc.coalesce(dates.cast(pa.string()), texts)


def _date_fields(texts: set[str]) -> dict[str, str]:
    """Return each text as the formats have it, such as "3 M 2 2025". Only a whole date or a month may have a label."""
    fields = {}
    phrases = {}
    for text in texts:
        plain = _SHORT_YEAR.sub(r"\1 20\2", folded(text))
        if numbers := _NUMERIC_DATE.fullmatch(plain):
            fields[text] = " ".join(numbers.groups())
        elif re.search(r"\d", plain):  # pandas would read "today" in any format.
            phrases[text] = _TOKEN.findall(plain)
    meanings = _WORDS | _column_months(set().union(*phrases.values()))
    for text, tokens in phrases.items():
        phrase = " ".join(meanings.get(token, token) for token in tokens).strip()
        if "M" in phrase:
            phrase = " ".join(re.findall(r"M|\b\d+", phrase))
            phrase = re.sub(r"^M \d+ (?=\d+ M)", "", phrase)  # In "mar. 3 juin 2025", the first is Tuesday.
        fields[text] = _QUARTER.sub(lambda quarter: f"Q{3 * int(quarter[1] or quarter[2]) - 2}", phrase)
    return fields


def _column_months(tokens: set[str]) -> dict[str, str]:
    """Return the months' names. Where languages differ, as on "listopada", those that know the most tokens decide."""
    if all(map(str.isdigit, tokens)):  # The languages take half a second to load.
        return {}
    known = {language: len(tokens.intersection(_months(language))) for language in LANGUAGES}
    likeliest = [language for language in LANGUAGES if known[language] == max(known.values())]
    return _months(*LANGUAGES) | _months(*likeliest)


@cache
def _months(*languages: str) -> dict[str, str]:
    """Return the month of each name on which the languages agree, from Unicode's CLDR."""
    months = defaultdict(set)
    for language in languages:
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for month, name in get_month_names(width, context, language).items():
                    months[folded(name).rstrip(".॰")].add(month)
    return {name: f"M {min(months[name])}" for name in months if len(months[name]) == 1}


def _parse(fields: dict[str, str], formats: list[str], known: dict[str, date]) -> dict[str, date]:
    """Return the `known` days, and those of the other texts whose fields match a format."""
    from pandas import to_datetime  # pandas takes a while to import, and most commands never need it.

    days = dict(known)
    for date_format in formats:
        unread = [text for text in fields if text not in days]
        parsed = to_datetime([fields[text] for text in unread], format=date_format, errors="coerce", cache=False)
        for text, day in zip(unread, parsed.to_numpy("datetime64[D]").tolist(), strict=True):
            if day and day.year in _YEARS:
                days[text] = day
    return days


def _possible_orders(by_order: dict[str, dict[str, date]], texts: set[str]) -> list[str]:
    """Return the orders that read all the texts. Few put a short year first, so ymd must also give fewer years."""
    orders = [order for order, days in by_order.items() if texts <= days.keys()]
    if "ymd" in orders[1:]:
        years = [{by_order[order][text].year for text in texts} for order in orders]
        if len(years[-1]) >= len(years[0]):
            orders.remove("ymd")
    return orders

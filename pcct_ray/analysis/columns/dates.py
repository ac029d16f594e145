"""Reading a column of dates, and dividing it into periods.

Dates are read strictly: a cell loses its time, its words become numbers, and these must match a format in full.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from babel.dates import get_month_names

from pcct_ray.analysis.columns import values
from pcct_ray.analysis.columns.values import ParsedColumn, Scan
from pcct_ray.corpus.text.cleaning import vocabulary
from pcct_ray.errors import quoted

LANGUAGES = vocabulary("""en af ar bg bn ca cs da de de_AT el es es_PE et fi fil fr fr_CA hi hr hu id is it lt lv ms nb
    nl pl pt ro ru sk sl sq sr sr_Latn sv sw ta tr uk ur""")
NO_DATE = np.datetime64("NaT", "D")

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
_UNAMBIGUOUS_FORMATS = [
    *("%Y %m %d", "%d M %m %Y", "%d M %m %y", "M %m %d %Y", "M %m %d %y", "%Y M %m %d", "%Y %d M %m"),
    *("%Y %m", "%m %Y", "M %m %Y", "%Y M %m", "Q%m %Y", "%Y Q%m", "Q%m %y", "%y Q%m", "W%u %V %G", "%G W%u %V"),
]
_FORMATS_BY_ORDER = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_MAX_DATE_LENGTH = 100
_VALID_YEARS = range(1971, date.today().year + 2)  # Programs write 1970 or 9999 for no date.
_UNIX_EPOCH_IN_EXCEL = 25_569
_REFUSAL = "and not dates. With --date-column, choose one of days, weeks, months or quarters that have their year."
_REMEDY = "Say which with --date-order dmy (day first), mdy (month first) or ymd."

_PERIODS = ("day", "week", "month", "quarter")
_MIN_PERIODS = 3
_MAX_PERIODS = 36
_MIN_RECORDS_PER_PERIOD = 30
_MAX_GRID_STEPS = 200
_MAX_DAYS_IN_A_PERIOD = 92
_A_MONDAY = np.datetime64("2001-01-01")


@dataclass(frozen=True)
class Dates:
    """A column of dates. `starts` has the first day of each period that has a record, as an ISO date.

    `grid_period` and `grid_starts` are the same for the `grid`.
    """

    column: str
    parsed_texts: values.ParsedTexts
    missing: values.Missing
    span: tuple[date, date]
    period: str
    starts: list[str]
    grid_period: str
    grid_starts: list[str]

    @property
    def grid(self) -> "Dates":
        """The same dates in the fine steps on which changes are sought, whatever period is shown."""
        return replace(self, period=self.grid_period, starts=self.grid_starts)

    def days(self, records: pa.Table) -> np.ndarray:
        """Return each record's day, or NaT."""
        texts = _without_times(records.column(self.column))
        return values.values_of(texts, records.column("source"), self.parsed_texts, NO_DATE)

    def codes(self, days: np.ndarray) -> np.ndarray:
        """Return the index of each day's period, or -1."""
        indices = np.searchsorted(np.array(self.starts, "datetime64[D]"), period_starts(days, self.period))
        return np.where(np.isnat(days), -1, indices)

    def first_day(self, index: int) -> date:
        return date.fromisoformat(self.starts[index])

    def last_day(self, index: int) -> date:
        """Return a period's last day, or the column's if that is earlier."""
        start = np.datetime64(self.starts[index])
        days = start + np.arange(_MAX_DAYS_IN_A_PERIOD)
        last: date = days[period_starts(days, self.period) == start][-1].item()
        return min(last, self.span[1])

    def days_of(self, index: int) -> tuple[date, date]:
        return self.first_day(index), self.last_day(index)

    def overlapping(self, first_day: date, last_day: date) -> range:
        """Return the periods that have any of these days."""
        first, last = period_starts(np.array([first_day, last_day], "datetime64[D]"), self.period).astype(str)
        return range(bisect_left(self.starts, first), bisect_right(self.starts, last))

    def name(self, index: int) -> str:
        return period_name(self.starts[index], self.period)

    def phrase(self, index: int) -> str:
        """Return a period's name as it stands in a sentence."""
        return f"the week of {self.name(index)}" if self.period == "week" else self.name(index)


def read_dates(scan: Scan, column: str, order: str | None, period: str | None) -> Dates:
    """Read a whole column of dates. Without an `order` of day and month, or a `period`, the dates decide it."""
    parsed = parse_dates(scan, column, order, whole=True)
    records_by_day: Counter[date] = Counter()
    for counts in parsed.counts.values():
        records_by_day.update(counts)
    if period is None or period == "auto":
        period = choose_period(records_by_day)
    days = np.array(list(records_by_day), "datetime64[D]")
    span = (min(records_by_day), max(records_by_day))
    grid_period = _choose_grid_period(days)
    starts = _distinct_starts(days, period)
    grid_starts = _distinct_starts(days, grid_period)
    return Dates(column, parsed.texts, parsed.missing, span, period, starts, grid_period, grid_starts)


def parse_dates(scan: Scan, column: str, given_order: str | None, *, whole: bool) -> ParsedColumn:
    """Return the day of each text that is a date, or stop if the order of day and month is in doubt."""
    cells = values.count_cells(scan, column, _without_times)
    fields = _date_fields(set().union(*cells.values()))
    unambiguous = _match_formats(fields, _UNAMBIGUOUS_FORMATS, known={})
    orders = [given_order] if given_order else list(_FORMATS_BY_ORDER)
    days_by_order = {order: _match_formats(fields, _FORMATS_BY_ORDER[order], unambiguous) for order in orders}
    readable = set().union(*days_by_order.values())
    values.check_readable(cells, readable, column, _REFUSAL, whole=whole)

    shared_orders = _possible_orders(days_by_order, readable)
    parsed = {}
    for source, counts in cells.items():
        texts = readable.intersection(counts)
        orders = shared_orders or _possible_orders(days_by_order, texts)  # A British and an American file share none.
        if not orders:
            misfits = {min(texts.difference(days_by_order["dmy"])), min(texts.difference(days_by_order["mdy"]))}
            problem = f"has {quoted(sorted(misfits))}, which disagree on the order of day and month"
            raise values.column_error(column, f"{problem}. {_REMEDY}", source)
        parsed[source] = days_by_order[orders[0]]
        ambiguous = [text for text in texts if parsed[source][text] != days_by_order[orders[-1]][text]]
        if whole and ambiguous:  # Until the whole column is read, a later date may decide the order.
            problem = f"has {quoted([min(ambiguous)])}, which could be {' or '.join(orders)}"
            raise values.column_error(column, f"{problem}. {_REMEDY}", source)
    return values.count_values(cells, parsed)


def choose_period(records_by_day: Counter[date]) -> str:
    """Return the period of the trends, of which each is a point of a chart.

    It is the shortest that gives neither too few points nor too many, with enough records behind each. Failing that, it
    is the longest that gives enough points, and failing that, the shortest of all.
    """
    points_by_period = _count_periods(np.array(list(records_by_day), "datetime64[D]"))
    max_points = min(_MAX_PERIODS, records_by_day.total() / _MIN_RECORDS_PER_PERIOD)
    periods = list(points_by_period)
    with_enough_points = [period for period in periods if points_by_period[period] >= _MIN_PERIODS]
    for period in with_enough_points:
        if points_by_period[period] <= max_points:
            return period
    if with_enough_points:
        return with_enough_points[-1]
    return periods[0]


def period_starts(days: np.ndarray, period: str) -> np.ndarray:
    """Return the first day of each day's period. A week starts on Monday, and NaT stays NaT."""
    if period == "day":
        return days
    if period == "week":
        return np.asarray(days - (days - _A_MONDAY).astype(int) % 7)
    months = days.astype("datetime64[M]")
    if period == "quarter":
        months = months - months.astype(int) % 3
    return months.astype("datetime64[D]")


def period_name(start: str, period: str) -> str:
    """Return what a reader calls the period that starts on this ISO date."""
    day = date.fromisoformat(start)
    if period == "quarter":
        return f"Q{(day.month + 2) // 3} {day.year}"
    return f"{day:%b %Y}" if period == "month" else f"{day.day} {day:%b %Y}"


def _choose_grid_period(days: np.ndarray) -> str:
    """Return the shortest period that gives few enough steps to test a change at each."""
    for period, count in _count_periods(days).items():
        if count <= _MAX_GRID_STEPS:
            return period
    return _PERIODS[-1]


def _count_periods(days: np.ndarray) -> dict[str, int]:
    """Return how many periods of each kind have a record, the shortest first, less those finer than the dates."""
    counts = {period: len(_distinct_starts(days, period)) for period in _PERIODS}
    too_fine = set()
    for shorter, longer in pairwise(_PERIODS):
        # Dates that were rounded to the month fall on as many days as months. The shorter period then adds nothing.
        if counts[shorter] == counts[longer] > 1:
            too_fine.add(shorter)
    # Two months in a row, such as December and January, can also lie in as many quarters as months. So few months are
    # therefore taken for quarters only if every date is a quarter's first day.
    are_quarter_starts = (days == period_starts(days, "quarter")).all()
    if counts["month"] < _MIN_PERIODS and not are_quarter_starts:
        too_fine.discard("month")
    return {period: count for period, count in counts.items() if period not in too_fine}


def _distinct_starts(days: np.ndarray, period: str) -> list[str]:
    return list(np.unique(period_starts(days, period)).astype(str).tolist())


def _without_times(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the dates as text, less their times and zones. A million times fall on a few thousand days."""
    texts = _numbers_as_dates(values.as_strings(column))
    encoded = pc.replace_substring_regex(texts, f"(?i){_TIME}|{_ZONE}", " ").dictionary_encode()
    dates = pc.replace_substring_regex(encoded.dictionary, _COMPACT_DATE, r"\1-\2-\3")
    dates = pc.replace_substring_regex(dates, _TIME_AFTER_DATE, r"\1")
    dates = pc.utf8_trim_whitespace(dates).take(encoded.indices)
    return pc.if_else(pc.equal(dates, ""), texts, dates)  # A time alone is unreadable, and not blank.


def _numbers_as_dates(texts: pa.Array) -> pa.Array:
    """Replace Excel's days and Unix's seconds, down to nanoseconds, by ISO dates. Their ranges do not overlap."""
    is_number = pc.match_substring_regex(texts, r"^\d+([.,]\d+)?([eE]\+?\d+)?$")
    numbers = pc.replace_substring(pc.if_else(is_number, texts, "nan"), ",", ".").cast(pa.float64()).to_numpy()
    days = np.where((numbers >= 20_000) & (numbers < 73_000), numbers - _UNIX_EPOCH_IN_EXCEL, np.nan)  # 1954 to 2099.
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = numbers / per_second
        days = np.where((seconds >= 2.2e8) & (seconds < 4.1e9), seconds / 86_400, days)  # 1977 to 2099.
    dates = pa.array(np.floor(days), from_pandas=True).cast(pa.int32()).cast(pa.date32())
    return pc.coalesce(dates.cast(pa.string()), texts)


def _date_fields(texts: set[str]) -> dict[str, str]:
    """Return each text as the formats have it, such as "3 M 2 2025". Only a whole date or a month may have a label."""
    fields = {}
    tokens_by_text = {}
    for text in texts:
        if len(text) > _MAX_DATE_LENGTH:
            continue
        plain = _SHORT_YEAR.sub(r"\1 20\2", values.folded(text))
        if numbers := _NUMERIC_DATE.fullmatch(plain):
            fields[text] = " ".join(numbers.groups())
        elif re.search(r"\d", plain):  # pandas would read "today" in any format.
            tokens_by_text[text] = _TOKEN.findall(plain)
    meanings = _WORDS | _months_of_column(set().union(*tokens_by_text.values()))
    for text, tokens in tokens_by_text.items():
        phrase = " ".join(meanings.get(token, token) for token in tokens).strip()
        if "M" in phrase:
            phrase = " ".join(re.findall(r"M|\b\d+", phrase))
            phrase = re.sub(r"^M \d+ (?=\d+ M)", "", phrase)  # In "mar. 3 juin 2025", the first is Tuesday.
        fields[text] = _QUARTER.sub(lambda quarter: f"Q{3 * int(quarter[1] or quarter[2]) - 2}", phrase)
    return fields


def _months_of_column(tokens: set[str]) -> dict[str, str]:
    """Return the months' names. Where languages differ, as on "listopada", those that know the most tokens decide."""
    if all(map(str.isdigit, tokens)):  # The languages take half a second to load.
        return {}
    languages_by_matches = defaultdict(list)
    for language in LANGUAGES:
        languages_by_matches[len(tokens.intersection(_months(language)))].append(language)
    return _months(*LANGUAGES) | _months(*languages_by_matches[max(languages_by_matches)])


@cache
def _months(*languages: str) -> dict[str, str]:
    """Return the month of each name on which the languages agree, from Unicode's CLDR."""
    months_by_name = defaultdict(set)
    for language, width, context in product(languages, ("wide", "abbreviated"), ("format", "stand-alone")):
        for month, name in get_month_names(width, context, language).items():  # type: ignore[arg-type]
            months_by_name[values.folded(name).rstrip(".॰")].add(month)
    return {name: f"M {min(months)}" for name, months in months_by_name.items() if len(months) == 1}


def _match_formats(fields: dict[str, str], formats: list[str], known: dict[str, date]) -> dict[str, date]:
    """Return the `known` days, and those of the other texts whose fields match a format."""
    from pandas import to_datetime  # pandas takes a while to import, and most commands never need it.

    days = dict(known)
    for date_format in formats:
        unread = {text: field for text, field in fields.items() if text not in days}
        parsed = to_datetime(list(unread.values()), format=date_format, errors="coerce", cache=False)
        for text, day in zip(unread, parsed.to_numpy("datetime64[D]").tolist(), strict=True):
            if day and day.year in _VALID_YEARS:
                days[text] = day
    return days


def _possible_orders(days_by_order: dict[str, dict[str, date]], texts: set[str]) -> list[str]:
    """Return the orders that read all the texts. Few put a short year first, so ymd must also give fewer years."""
    year_counts = {}
    for order, days in days_by_order.items():
        if texts <= days.keys():
            year_counts[order] = len({days[text].year for text in texts})
    orders = list(year_counts)
    if "ymd" in orders[1:] and year_counts["ymd"] >= year_counts[orders[0]]:
        orders.remove("ymd")
    return orders

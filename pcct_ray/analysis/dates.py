"""Reading dates strictly. A date is the calendar day as it was written, whatever its time and zone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.date_words import date_fields
from pcct_ray.analysis.values import Parsed, Scan, as_strings, count_cells, describe_column, tally_readings
from pcct_ray.errors import PcctError, quoted

NO_DATE = np.datetime64("NaT", "D")

_COMPACT = r"^((?:19|20)\d\d)([01]\d)(?:([0-3]\d)(?:[T _]?\d{4}.*)?)?(?:\.0)?$"
_TIME = (
    r"(?i)(?:(?:T|(^|[^\da-z]))\d\d?(?:(?::| ?h ?|[時时시] ?)\d\d?| ?[ap]\.?m\b)"  # 14:05, 14h05 or 2pm
    r"|(\d\D*)[\sT_-]\d\d?\.\d\d|(\d)[\sT_]\d\d-\d\d-\d\d)"  # 14.05 or 14-05-09, which are times only after a date
    r"(?:(?:[:.分분]| min) ?\d\d+(?:,\d+)?)*(?:\.\d)?"  # Seconds
    r"(?: ?[ap]m)?(?: ?[+-]\d\d:?\d*)?|(?:GMT|UTC) ?[+-][\d:]+"  # Zones. Their names are words, which may stay.
)
_DAYS = ["%Y %m %d", "%d M%m %Y", "%d M%m %y", "M%m %d %Y", "M%m %d %y", "%Y M%m %d", "%Y %d M%m"]
_PERIODS = ["%Y %m", "%m %Y", "M%m %Y", "%Y M%m", "Q%m %Y", "%Y Q%m", "Q%m %y", "%y Q%m", "W%u %V %G", "%G W%u %V"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_REFUSAL = "and not dates. With --date-column, choose one of days, weeks, months or quarters that have their year."
_REMEDY = "Say which with --date-order dmy (day first), mdy (month first) or ymd."


def without_times(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the dates as text, less their times. A million times fall on a few thousand days."""
    texts = _numbers_as_dates(as_strings(column))
    # The commonest times all become midnight first, which is quick, so that the rest works on few distinct texts.
    encoded = pc.replace_substring_regex(texts, r"[T ]\d\d?:\d\d[:.\d]*", " 0:00:00").dictionary_encode()
    texts = pc.replace_substring_regex(encoded.dictionary, _COMPACT, r"\1-\2-\3")
    dates = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _TIME, r"\1\2\3 "))
    return pc.if_else(pc.equal(dates, ""), texts, dates).take(encoded.indices)


def read_dates(scan: Scan, column: str, given_order: str | None, *, whole: bool) -> Parsed:
    """Return the day of each text that is a date, or stop if the order of day and month is in doubt.

    Unless `scan` is the `whole` column, later records may settle the order that these leave open.
    """
    cells = count_cells(scan, column, without_times)
    texts = np.array(sorted(set().union(*cells.values())), object)
    fields = np.array(date_fields(texts.tolist()), object)
    unordered = _parse(fields, _DAYS + _PERIODS, np.full(len(texts), NO_DATE))
    days = {order: _parse(fields, layouts, unordered.copy()) for order, layouts in _ORDERS.items()}
    # Files that share no order, such as an American and a British one, each have their own.
    orders = [order for order, misfits in _misfits(days).items() if not misfits.any()] or list(days)
    readings, doubts = {}, {}
    for source, counts in cells.items():
        rows = np.searchsorted(texts, np.array(list(counts), object))
        own_days = {order: days[order][rows] for order in ([given_order] if given_order else orders)}
        order, doubts[source] = _choose_order(own_days, texts[rows], whole=whole)
        readings[source] = {text: day for text, day in zip(counts, own_days[order], strict=True) if not np.isnat(day)}
    parsed = tally_readings(cells, readings, column, _REFUSAL, whole=whole)
    for source, doubt in doubts.items():
        if doubt:
            raise PcctError(f"{describe_column(column, source)} has {doubt}. {_REMEDY}")
    return parsed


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


def _parse(fields: np.ndarray, layouts: list[str], days: np.ndarray) -> np.ndarray:
    """Fill the gaps in `days` with the fields that match a layout in full."""
    from pandas import to_datetime  # pandas takes a while to import, and most commands never need it.

    for layout in layouts:
        gaps = np.isnat(days)
        days[gaps] = to_datetime(fields[gaps], format=layout, errors="coerce").to_numpy("datetime64[D]")
    # Programs write the first day of their calendar, or the last, for a date that is missing.
    is_real = (days >= np.datetime64("1901")) & (days < np.datetime64("2100")) & (days != np.datetime64("1970"))
    return np.where(is_real, days, NO_DATE)


def _misfits(days: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return, for each order, which texts only the others can read. 18/07/31 is a day of 2018, and not one of 2031."""
    fits = {order: days[order] < np.datetime64("today", "Y") + 2 for order in days}
    any_fits = np.any(list(fits.values()), axis=0)
    return {order: any_fits & ~fits[order] for order in days}


def _choose_order(days: dict[str, np.ndarray], texts: np.ndarray, *, whole: bool) -> tuple[str, str]:
    """Return the order that fits best, and any reason to doubt it."""
    misfits = _misfits(days)
    best, *rivals = sorted(days, key=lambda order: misfits[order].sum())
    if misfits[best].any():
        examples = quoted(dict.fromkeys([texts[misfits["mdy"]][0], texts[misfits["dmy"]][0]]))
        return best, f"{examples}, which disagree on the order of day and month"
    years = {order: len(np.unique(days[order].astype("datetime64[Y]"))) for order in days}
    for rival in rivals:
        doubtful = texts[~np.isnat(days[best]) & (days[best] != days[rival])]
        # Few write a short year first, so that order is a rival only where it makes the dates span fewer years.
        if whole and len(doubtful) and not misfits[rival].any() and (rival != "ymd" or years[rival] < years[best]):
            return best, f"{quoted(doubtful[:1])}, which could be {best} or {rival}"
    return best, ""

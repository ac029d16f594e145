"""Days, weeks, months and quarters, and the choice among them."""

from collections import Counter
from datetime import date
from itertools import pairwise

import numpy as np

from pcct_ray.analysis.options import PERIODS

_MOST_PERIODS, _FEWEST_PERIODS = 36, 3
_FEWEST_RECORDS = 30
_A_MONDAY = np.datetime64("2001-01-01")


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


def choose_period(records_by_day: Counter[date]) -> str:
    """Return the shortest period that gives a chart that can be read, with enough records behind each point."""
    days = np.array(list(records_by_day), "datetime64[D]")
    counts = {period: len(np.unique(period_starts(days, period))) for period in PERIODS}
    # Dates that were rounded to the month make as many days as months, and are months.
    rounded = {shorter for shorter, longer in pairwise(PERIODS) if counts[shorter] == counts[longer] > 1}
    if counts["month"] < _FEWEST_PERIODS and (days != period_starts(days, "quarter")).any():
        rounded.discard("month")  # December and January are no sign of quarters.
    candidates = [period for period in PERIODS if period not in rounded]
    most = min(_MOST_PERIODS, records_by_day.total() / _FEWEST_RECORDS)
    for period in candidates:
        if _FEWEST_PERIODS <= counts[period] <= most:
            return period
    several = [period for period in candidates if counts[period] >= _FEWEST_PERIODS]
    return several[-1] if several else candidates[0]


def period_name(start: str, period: str) -> str:
    """Return what a reader calls the period that starts on this ISO date."""
    day = date.fromisoformat(start)
    if period == "quarter":
        return f"Q{(day.month + 2) // 3} {day.year}"
    return f"{day:%b %Y}" if period == "month" else f"{day.day} {day:%b %Y}"


def period_phrase(start: str, period: str) -> str:
    """Return the period's name as it stands in a sentence."""
    return f"the week of {period_name(start, period)}" if period == "week" else period_name(start, period)

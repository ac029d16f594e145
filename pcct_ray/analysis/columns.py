"""The columns of groups, dates and ratings: how each is read, which is decided before anything is counted."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.dates import read_dates, without_times
from pcct_ray.analysis.groups import Groups, find_groups
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.periods import choose_period, period_starts
from pcct_ray.analysis.ratings import read_ratings
from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.scales import Counts, Subset, convert_ratings, find_scales
from pcct_ray.analysis.values import Missing, Readings, Scan, as_strings, look_up

_MOST_GROUPS = 10_000
_MOST_CELLS = 100_000
_CHECKED_FIRST = 10_000
_NO_DATE = np.datetime64("NaT", "D")
_NO_RATING = np.float64("nan")


@dataclass(frozen=True)
class Dates:
    """`values` has the first day of each period that has a record, as an ISO date."""

    column: str
    readings: Readings
    period: str
    values: list[str]
    span: tuple[date, date]
    missing: Missing

    def days(self, batch: RecordBatch | pa.Table) -> np.ndarray:
        return look_up(self.readings, batch.column("source"), without_times(batch.column(self.column)), _NO_DATE)

    def codes(self, days: np.ndarray) -> np.ndarray:
        """Return the index of each day's period, or -1."""
        indices = np.searchsorted(np.array(self.values, "datetime64[D]"), period_starts(days, self.period))
        return np.where(np.isnat(days), -1, indices)


@dataclass(frozen=True)
class Ratings:
    """`scales` has the ratings in subsets that share a scale. All are converted to that of the first."""

    column: str
    readings: Readings
    scales: list[Subset]
    missing: Missing

    def numbers(self, batch: RecordBatch | pa.Table, days: np.ndarray) -> np.ndarray:
        """Return each record's rating, or NaN."""
        sources = batch.column("source")
        numbers = look_up(self.readings, sources, as_strings(batch.column(self.column)), _NO_RATING)
        if len(self.scales) == 1:
            return numbers
        return convert_ratings(self.scales, numbers, sources, days)


@dataclass(frozen=True)
class RecordValues:
    """What the columns say of each record of a batch.

    Args:
        codes: Its row in each table of rates, or -1: the overall table, each column of groups, and any periods.
        days: Its date, or NaT.
        ratings: Its rating, or NaN.
    """

    codes: list[np.ndarray]
    days: np.ndarray
    ratings: np.ndarray


@dataclass(frozen=True)
class Columns:
    groups: list[Groups]
    dates: Dates | None
    ratings: Ratings | None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(part.column for part in (*self.groups, self.dates, self.ratings) if part))

    @property
    def table_sizes(self) -> list[int]:
        """The number of rows in each table of rates, in the order of `RecordValues.codes`."""
        return [1, *(len(part.values) for part in (*self.groups, self.dates) if part)]

    def values(self, batch: RecordBatch | pa.Table) -> RecordValues:
        codes = [np.zeros(len(batch), int), *(groups.codes(batch) for groups in self.groups)]
        days = np.full(len(batch), _NO_DATE)
        ratings = np.full(len(batch), _NO_RATING)
        if self.dates:
            days = self.dates.days(batch)
            codes.append(self.dates.codes(days))
        if self.ratings:
            ratings = self.ratings.numbers(batch, days)
        return RecordValues(codes, days, ratings)


def check_columns(scan: Scan, options: FindingsOptions, kept: list[str], *, whole: bool) -> None:
    """Stop if the dates or the ratings cannot be read. `whole` says that `scan` has every record."""
    if options.date_column:
        read_dates(scan, kept_column(options.date_column, kept), options.date_order, whole=whole)
    if options.rating_column:
        read_ratings(scan, kept_column(options.rating_column, kept), whole=whole)


def read_columns(scan: Scan, options: FindingsOptions, kept: list[str], categories: int = 1) -> Columns:
    """Return how the columns are read, which takes a look at every record. Many `categories` allow fewer groups."""
    # The first records show a wrong column, before all its distinct texts are held in memory.
    check_columns(lambda: (table[:_CHECKED_FIRST] for table in islice(scan(), 1)), options, kept, whole=False)
    most = min(_MOST_GROUPS, _MOST_CELLS // categories)
    grouped = dict.fromkeys(kept_column(name, kept) for name in options.groups)
    dates = ratings = None
    if options.date_column:
        dates = _dates(scan, kept_column(options.date_column, kept), options)
    if options.rating_column:
        ratings = _ratings(scan, kept_column(options.rating_column, kept), dates)
    return Columns([find_groups(scan, column, most) for column in grouped], dates, ratings)


def _dates(scan: Scan, column: str, options: FindingsOptions) -> Dates:
    readings, by_source, missing = read_dates(scan, column, options.date_order, whole=True)
    by_day: Counter[date] = Counter()
    for counts in by_source.values():
        by_day.update(counts)
    period = options.period
    if period is None or period == "auto":
        period = choose_period(by_day)
    starts = np.unique(period_starts(np.array(list(by_day), "datetime64[D]"), period))
    return Dates(column, readings, period, list(map(str, starts)), (min(by_day), max(by_day)), missing)


def _ratings(scan: Scan, column: str, dates: Dates | None) -> Ratings:
    readings, by_source, missing = read_ratings(scan, column, whole=True)

    def count_by_day(sources: list[str]) -> dict[date, Counts]:
        by_day: dict[date, Counts] = defaultdict(Counter)
        if not dates:
            return by_day
        chosen = {source: readings[source] for source in sources}
        for table in scan():
            numbers = look_up(chosen, table["source"], as_strings(table[column]), _NO_RATING)
            for day, number in zip(dates.days(table).tolist(), numbers.round(1).tolist(), strict=True):
                if day and not math.isnan(number):
                    by_day[day][number] += 1
        return by_day

    return Ratings(column, readings, find_scales(by_source, count_by_day), missing)

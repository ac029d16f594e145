"""The columns of groups, dates and ratings: how each is read, which is settled before anything is counted."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.dates import NO_DATE, read_dates, without_times
from pcct_ray.analysis.groups import Groups, find_groups
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.periods import choose_period, period_starts
from pcct_ray.analysis.ratings import read_ratings
from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.scales import Counts, RatingScale, settle_scale
from pcct_ray.analysis.values import Legibility, Readings, Scan, as_strings, look_up

_MOST_GROUPS, _MOST_CELLS = 10_000, 100_000
_CHECKED_FIRST = 10_000
_NO_RATING = np.float64("nan")


@dataclass(frozen=True)
class Dates:
    """`values` has the first day of each period that has a record, as an ISO date."""

    column: str
    readings: Readings
    period: str
    values: list[str]
    span: tuple[date, date]
    legibility: Legibility

    def days(self, batch: RecordBatch | pa.Table) -> np.ndarray:
        return look_up(self.readings, batch.column("source"), without_times(batch.column(self.column)), NO_DATE)

    def codes(self, days: np.ndarray) -> np.ndarray:
        """Return the index of each day's period, or -1."""
        indices = np.searchsorted(np.array(self.values, "datetime64[D]"), period_starts(days, self.period))
        return np.where(np.isnat(days), -1, indices)


@dataclass(frozen=True)
class Ratings:
    column: str
    readings: Readings
    scale: RatingScale
    legibility: Legibility

    def numbers(self, batch: RecordBatch | pa.Table, days: np.ndarray) -> np.ndarray:
        sources = batch.column("source")
        numbers = look_up(self.readings, sources, as_strings(batch.column(self.column)), _NO_RATING)
        return self.scale.convert(numbers, sources, days) if self.scale.change else numbers


@dataclass(frozen=True)
class Facts:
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
        """The number of rows in each table of rates, in the order of `Facts.codes`."""
        return [1, *(len(part.values) for part in (*self.groups, self.dates) if part)]

    def facts(self, batch: RecordBatch | pa.Table) -> Facts:
        codes = [np.zeros(len(batch), int), *(groups.codes(batch) for groups in self.groups)]
        days, ratings = np.full(len(batch), NO_DATE), np.full(len(batch), np.nan)
        if self.dates:
            days = self.dates.days(batch)
            codes.append(self.dates.codes(days))
        if self.ratings:
            ratings = self.ratings.numbers(batch, days)
        return Facts(codes, days, ratings)


def check_columns(scan: Scan, options: FindingsOptions, kept: list[str], *, whole: bool) -> None:
    """Stop if the dates or the ratings cannot be read. `whole` says that `scan` has every record."""
    if options.date_column:
        read_dates(scan, kept_column(options.date_column, kept), options.date_order, whole=whole)
    if options.rating_column:
        read_ratings(scan, kept_column(options.rating_column, kept), whole=whole)


def settle_columns(scan: Scan, options: FindingsOptions, kept: list[str], categories: int = 1) -> Columns:
    """Look through every record's columns, to decide how they are read."""
    # The first records show a wrong column, before all its distinct texts are held in memory.
    check_columns(lambda: (table[:_CHECKED_FIRST] for table in islice(scan(), 1)), options, kept, whole=False)
    most = min(_MOST_GROUPS, _MOST_CELLS // categories)
    grouped = dict.fromkeys(kept_column(name, kept) for name in options.groups)
    dates = _dates(scan, kept_column(options.date_column, kept), options) if options.date_column else None
    ratings = _ratings(scan, kept_column(options.rating_column, kept), dates) if options.rating_column else None
    return Columns([find_groups(scan, column, most) for column in grouped], dates, ratings)


def _dates(scan: Scan, column: str, options: FindingsOptions) -> Dates:
    readings, by_source, legibility = read_dates(scan, column, options.date_order, whole=True)
    by_day: Counter[date] = Counter()
    for counts in by_source.values():
        by_day.update({day.item(): count for day, count in counts.items()})
    period = options.period if options.period not in (None, "auto") else None
    period = period or choose_period(by_day)
    starts = np.unique(period_starts(np.array(list(by_day), "datetime64[D]"), period))
    return Dates(column, readings, period, list(map(str, starts)), (min(by_day), max(by_day)), legibility)


def _ratings(scan: Scan, column: str, dates: Dates | None) -> Ratings:
    readings, by_source, legibility = read_ratings(scan, column, whole=True)

    def count_by_day(sources: list[str]) -> dict[date, Counts]:
        by_day: dict[date, Counts] = defaultdict(Counter)
        if not dates:
            return by_day
        chosen = {source: readings[source] for source in sources}
        for table in scan():
            numbers = look_up(chosen, table["source"], as_strings(table[column]), _NO_RATING)
            for day, number in zip(dates.days(table).tolist(), numbers.tolist(), strict=True):
                if day and not math.isnan(number):
                    by_day[day][number] += 1
        return by_day

    return Ratings(column, readings, settle_scale(by_source, count_by_day), legibility)

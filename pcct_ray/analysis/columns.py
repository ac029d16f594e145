"""The columns of groups, dates and ratings: how each is read, which is settled before anything is counted."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.dates import NO_DATE, read_dates, settle_date_order
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.periods import choose_period, period_starts
from pcct_ray.analysis.ratings import RatingScale, settle_rating_scale, with_scale_change
from pcct_ray.analysis.records import RecordBatch
from pcct_ray.analysis.values import Legibility, Scan, as_strings

_MOST_GROUPS, _MOST_CELLS = 10_000, 100_000


@dataclass(frozen=True)
class Groups:
    """A column's values, the largest group first. Past a bound the smallest are left out, and `is_whole` is false."""

    column: str
    values: list[str]
    is_whole: bool

    @property
    def name(self) -> str:
        return self.column.removeprefix("input_")

    def codes(self, batch: RecordBatch) -> np.ndarray:
        """Return each record's index among the values, or -1."""
        found = pc.index_in(as_strings(batch.column(self.column)), pa.array(self.values, pa.string()))
        return np.asarray(found.fill_null(-1))


@dataclass(frozen=True)
class Dates:
    """`values` has the first day of each period that has a record, as an ISO date."""

    column: str
    order: str
    period: str
    values: list[str]
    span: tuple[date, date]
    legibility: Legibility

    def days(self, batch: RecordBatch) -> np.ndarray:
        return read_dates(batch.column(self.column), self.order)

    def codes(self, days: np.ndarray) -> np.ndarray:
        """Return the index of each day's period, or -1."""
        found = np.searchsorted(np.array(self.values, "datetime64[D]"), period_starts(days, self.period))
        return np.where(np.isnat(days), -1, found)


@dataclass(frozen=True)
class Ratings:
    column: str
    scale: RatingScale
    legibility: Legibility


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

    def facts(self, batch: RecordBatch) -> Facts:
        codes = [np.zeros(len(batch), int), *(groups.codes(batch) for groups in self.groups)]
        days, ratings = np.full(len(batch), NO_DATE), np.full(len(batch), np.nan)
        if self.dates:
            days = self.dates.days(batch)
            codes.append(self.dates.codes(days))
        if self.ratings:
            ratings = self.ratings.scale.read(batch.column(self.ratings.column), days)
        return Facts(codes, days, ratings)


def check_columns(scan: Scan, options: FindingsOptions, kept: list[str], *, whole: bool) -> None:
    """Stop if the dates or the ratings cannot be read. `whole` says that `scan` has every record."""
    if options.date_column:
        settle_date_order(scan, kept_column(options.date_column, kept), options.date_order, whole=whole)
    if options.rating_column:
        settle_rating_scale(scan, kept_column(options.rating_column, kept), whole=whole)


def settle_columns(scan: Scan, options: FindingsOptions, kept: list[str], categories: int) -> Columns:
    """Look through every record's columns, to decide how they are read."""
    most = min(_MOST_GROUPS, _MOST_CELLS // categories)
    grouped = dict.fromkeys(kept_column(name, kept) for name in options.groups)
    dates = _dates(scan, kept_column(options.date_column, kept), options) if options.date_column else None
    ratings = _ratings(scan, kept_column(options.rating_column, kept), dates) if options.rating_column else None
    return Columns([_groups(scan, column, most) for column in grouped], dates, ratings)


def _groups(scan: Scan, column: str, most: int) -> Groups:
    sizes: Counter[str] = Counter()
    for table in scan():
        counted = as_strings(table[column]).value_counts()
        sizes.update(dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True)))
        if len(sizes) > 4 * most:  # So many can only be ids. The largest are kept, and memory stays bounded.
            sizes = Counter(dict(sizes.most_common(2 * most)))
    values = sorted(sizes, key=lambda value: (-sizes[value], value))
    return Groups(column, values[:most], is_whole=len(values) <= most)


def _dates(scan: Scan, column: str, options: FindingsOptions) -> Dates:
    order = settle_date_order(scan, column, options.date_order)
    legibility = Legibility()
    by_day: Counter[date] = Counter()
    for table in scan():
        days = read_dates(table[column], order)
        legibility.add(as_strings(table[column]), ~np.isnat(days))
        found, counts = np.unique(days[~np.isnat(days)], return_counts=True)
        by_day.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
    period = options.period if options.period not in (None, "auto") else None
    period = period or choose_period(by_day)
    starts = np.unique(period_starts(np.array(list(by_day), "datetime64[D]"), period))
    return Dates(column, order, period, list(map(str, starts)), (min(by_day), max(by_day)), legibility)


def _ratings(scan: Scan, column: str, dates: Dates | None) -> Ratings:
    scale = settle_rating_scale(scan, column)
    if dates:
        scale = with_scale_change(scale, scan, column, partial(_days_of, dates))
    legibility = Legibility()
    for table in scan():
        legibility.add(as_strings(table[column]), ~np.isnan(scale.read(table[column])))
    return Ratings(column, scale, legibility)


def _days_of(dates: Dates, table: pa.Table) -> np.ndarray:
    return read_dates(table[dates.column], dates.order)

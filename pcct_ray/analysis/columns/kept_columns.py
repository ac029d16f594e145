"""The columns of groups, dates and ratings together. How each is read is decided before anything is counted."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.columns.dates import NO_DATE, Dates, parse_dates, read_dates
from pcct_ray.analysis.columns.ratings import Ratings, parse_ratings, read_ratings
from pcct_ray.analysis.columns.values import Scan, as_strings, caseless, count_texts
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.record_batches import RecordBatch
from pcct_ray.corpus.text.masking import Mask, masked_cell

_MAX_GROUPS = 10_000
_MAX_TABLE_CELLS = 100_000
_RECORDS_CHECKED_FIRST = 10_000


@dataclass(frozen=True)
class Groups:
    """A column's groups, the largest first. Values that differ only in case, spacing or the kind of dash are one.

    Args:
        column: The column, as labels/ names it.
        values: Each group's commonest spelling.
        shown_values: The same, masked.
        code_by_spelling: The index of each spelling's group.
        is_whole: Whether these are all the groups. Past a bound, the smallest are left out.
    """

    column: str
    values: list[str]
    shown_values: list[str]
    code_by_spelling: dict[str, int]
    is_whole: bool

    @property
    def name(self) -> str:
        return self.column.removeprefix("input_")

    def codes(self, records: RecordBatch | pa.Table) -> np.ndarray:
        """Return each record's index among the values, or -1."""
        spellings = pa.array(list(self.code_by_spelling), pa.string())
        indices = pc.index_in(as_strings(records.column(self.column)), spellings)
        return np.array([*self.code_by_spelling.values(), -1])[indices.fill_null(-1)]


class RecordValues(NamedTuple):
    """What the columns say of each record of a batch.

    Args:
        codes: By table and record, its row or -1. The tables are the overall one, those of groups, and any of periods.
        days: Its date, or NaT.
        ratings: Its rating, or NaN.
    """

    codes: np.ndarray
    days: np.ndarray
    ratings: np.ndarray


@dataclass(frozen=True)
class Columns:
    groups: list[Groups]
    dates: Dates | None
    ratings: Ratings | None

    @property
    def names(self) -> list[str]:
        return [reader.column for reader in (*self.groups, self.dates, self.ratings) if reader]

    @property
    def table_sizes(self) -> list[int]:
        """The number of rows in each table of rates, in the order of `RecordValues.codes`."""
        sizes = [1] + [len(groups.values) for groups in self.groups]
        if self.dates:
            sizes.append(len(self.dates.starts))
        return sizes

    def values(self, records: RecordBatch | pa.Table) -> RecordValues:
        codes = [np.zeros(len(records), int)] + [groups.codes(records) for groups in self.groups]
        days = np.full(len(records), NO_DATE)
        ratings = np.full(len(records), np.nan)
        if self.dates:
            days = self.dates.days(records)
            codes.append(self.dates.codes(days))
        if self.ratings:
            ratings = self.ratings.numbers(records, days)
        return RecordValues(np.array(codes), days, ratings)


def check_columns(scan: Scan, options: FindingsOptions, kept: list[str], *, whole: bool) -> None:
    """Stop if the dates or the ratings cannot be read. `whole` says that `scan` has every record."""
    if options.date_column:
        parse_dates(scan, kept_column(options.date_column, kept), options.date_order, whole=whole)
    if options.rating_column:
        parse_ratings(scan, kept_column(options.rating_column, kept), whole=whole)


def read_columns(scan: Scan, options: FindingsOptions, kept: list[str], category_count: int = 1) -> Columns:
    """Return how the columns are read, which takes a pass over the records for each.

    Args:
        scan: The records.
        options: They name the columns.
        kept: The names of all the kept columns.
        category_count: The more categories there are, the fewer groups are counted.
    """
    # The first records show a wrong column, before all its distinct texts are held in memory.
    check_columns(lambda: [table[:_RECORDS_CHECKED_FIRST] for table in islice(scan(), 1)], options, kept, whole=False)
    dates = ratings = None
    if options.date_column:
        dates = read_dates(scan, kept_column(options.date_column, kept), options.date_order, options.period)
    if options.rating_column:
        ratings = read_ratings(scan, kept_column(options.rating_column, kept), dates)
    max_groups = min(_MAX_GROUPS, _MAX_TABLE_CELLS // category_count)
    group_columns = dict.fromkeys(kept_column(name, kept) for name in options.groups)
    groups = [_read_groups(scan, column, max_groups, options.mask) for column in group_columns]
    return Columns(groups, dates, ratings)


def _read_groups(scan: Scan, column: str, max_groups: int, mask: Mask) -> Groups:
    counts: Counter[str] = Counter()
    for table in scan():
        counts.update(count_texts(as_strings(table[column])))
        if len(counts) > 8 * max_groups:  # So many can only be ids. The largest are kept, and memory stays bounded.
            counts = Counter(dict(counts.most_common(4 * max_groups)))

    commonest_by_key: dict[str, str] = {}
    spellings = defaultdict(list)
    sizes: Counter[str] = Counter()
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        value = commonest_by_key.setdefault(caseless(spelling), spelling)
        spellings[value].append(spelling)
        sizes[value] += counts[spelling]
    values = sorted(sizes, key=lambda value: (-sizes[value], value))[:max_groups]

    code_by_spelling = {}
    shown_values = []
    for code, value in enumerate(values):
        code_by_spelling.update(dict.fromkeys(spellings[value], code))
        shown = masked_cell(column.removeprefix("input_"), value, mask)
        if shown != value:
            shown += f" {code + 1}"  # Two customers are still two groups.
        shown_values.append(shown)
    return Groups(column, values, shown_values, code_by_spelling, is_whole=len(sizes) <= max_groups)

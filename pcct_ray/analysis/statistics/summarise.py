"""All the statistics of a job's records. Each pass over them holds one batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.columns.dates import Dates
from pcct_ray.analysis.columns.kept_columns import Columns, RecordValues, read_columns
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.statistics.changes import Change, find_changes
from pcct_ray.analysis.statistics.checked import true_labels
from pcct_ray.analysis.statistics.drivers import Driver, Regression, regress_ratings
from pcct_ray.analysis.statistics.group_trends import (
    GroupTrends,
    crossed_codes,
    followed_groups,
    group_trends,
    searched_groups,
)
from pcct_ray.analysis.statistics.mean_ratings import MeanRatings, mean_ratings
from pcct_ray.analysis.statistics.mix import Measure, find_mixes
from pcct_ray.analysis.statistics.rates import ALPHA, MIN_RECORDS, Estimate, corrected, wilson
from pcct_ray.analysis.statistics.tallies import RateTable, Tally, rate_table
from pcct_ray.corpus.labels.labelled import Labelled


@dataclass(frozen=True)
class Summary:
    """The statistics. Every table has a column for each of `names`, and a last one for any category.

    Args:
        names: The categories.
        measured: The sentiment that the rates count. It is None, for every mention, if the model gives no sentiment.
        columns: How the groups, dates and ratings were read.
        overall: The counts of all the records, in one row.
        estimate: Their rates.
        groups: A table for each of `columns.groups`.
        trends: A table with a row for each period.
        regression: The effects on the rating.
        ratings: The mean ratings, and any change in them.
        changes: The changes in the rates, overall and within groups, the surest first.
        group_trends: With dates, the trends within each of `columns.groups`.
    """

    names: list[str]
    measured: str | None
    columns: Columns
    overall: Tally
    estimate: Estimate
    groups: list[RateTable]
    trends: RateTable | None
    regression: Regression | None
    ratings: MeanRatings | None
    changes: list[Change]
    group_trends: list[GroupTrends]

    @property
    def has_sentiment(self) -> bool:
        return self.measured is not None

    @property
    def records(self) -> int:
        return int(self.overall.records.sum())

    @property
    def checked_records(self) -> int:
        """How many checked records corrected the rates."""
        return int(self.overall.confusion[0, 0].sum())

    @property
    def drivers(self) -> list[Driver]:
        return self.regression.drivers if self.regression else []

    @property
    def inseparable(self) -> list[int]:
        """The categories whose effects on the rating cannot be told from those of others."""
        return self.regression.inseparable if self.regression else []

    @property
    def could_change(self) -> bool:
        """Whether there are enough dates, and enough dated records, for any change to be found."""
        if self.trends is None or self.columns.dates is None:
            return False
        return len(self.columns.dates.grid.starts) > 1 and self.trends.tally.records.sum() >= 2 * MIN_RECORDS

    @property
    def any_category(self) -> int:
        """The index of the last column."""
        return len(self.names)

    @property
    def period_table(self) -> int:
        """The index of the periods in `RecordValues.codes`."""
        return 1 + len(self.groups)

    def is_contradicted(self, category: int, sentiment: str | None) -> bool:
        """Return whether the ratings of the records with a category and sentiment contradict that sentiment."""
        if self.ratings is None or sentiment is None or (category, sentiment) not in self.ratings.by_label:
            return False
        return self.ratings.norms.contradict(sentiment, self.ratings.by_label[category, sentiment])


@dataclass(frozen=True)
class Hierarchy:
    """The parent of each category that has one, and the parents' summary.

    A category without a parent stands for itself in the summary, so that the effects on the rating allow for it.
    """

    parents: Mapping[str, str]
    summary: Summary

    @property
    def columns(self) -> list[int]:
        """The parents' indices in the summary, the most complained of first."""
        columns = np.flatnonzero(np.isin(self.summary.names, list(self.parents.values()))).tolist()
        return sorted(columns, key=lambda column: -self.summary.estimate.rate[0, column])

    def children(self, parent: str) -> list[str]:
        return [name for name in self.parents if self.parents[name] == parent]


class _Table(NamedTuple):
    """A table to count: its number of `rows`, and a function that gives each record's row, or -1."""

    rows: int
    codes: Callable[[RecordValues], np.ndarray]


def measured_sentiment(records: CountedRecords) -> str | None:
    """Return the sentiment that the rates count, or None if the model gives none."""
    first_part = next(records.run.parts("labels").tables(["sentiments"]))
    return None if first_part["sentiments"].null_count else "negative"


def summarise(records: CountedRecords, gold: Mapping[int, Labelled]) -> Summary:
    """Count the records by category, group and period, and regress their ratings.

    Args:
        records: The job's records.
        gold: A person's labels for a random sample of them, by position. Any correct the rates.
    """
    measured = measured_sentiment(records)
    columns = read_columns(records.scan, records.options, records.run.record.kept_columns, len(records.names))
    count = partial(_count, records, columns, measured, gold)
    plain_tables = _plain_tables(columns)
    counts = count([*plain_tables, *_grid_tables(columns, len(records.names))])
    overall, *tallies = counts[: len(plain_tables)]
    estimate = wilson(overall.events, overall.records)
    if gold:
        estimate = corrected(estimate, overall.confusion)

    # The tables share one chance in twenty of a false flag.
    alpha = ALPHA / max(len(tallies), 1)
    trends = None
    if columns.dates:
        by_period = tallies.pop()
        trends = rate_table(by_period, by_period.total(), overall, alpha)
    group_tables = []
    for tally, groups in zip(tallies, columns.groups, strict=True):
        total = tally.total() if groups.is_whole else overall
        group_tables.append(rate_table(tally, total, overall, alpha))

    changes = []
    trends_by_column = []
    if columns.dates:
        by_step, *by_group = counts[len(plain_tables) :]
        changes = find_changes(by_step, by_group, overall, columns.dates.grid)
    if columns.dates and columns.groups:
        followed = followed_groups(columns.groups, changes, len(columns.dates.starts) * len(records.names))
        for rows, tally in zip(followed, count(_crossed_tables(followed, columns.dates)), strict=True):
            trends_by_column.append(group_trends(rows, tally, overall, ALPHA / len(followed)))

    regression = None
    if columns.ratings and columns.ratings.vary and measured:
        regression = regress_ratings(lambda: _rated_records(records, columns), len(records.names))
    summary = Summary(
        records.names,
        measured,
        columns,
        overall,
        estimate,
        group_tables,
        trends,
        regression,
        ratings=mean_ratings(records, columns, regression.drivers if regression else []),
        changes=changes,
        group_trends=trends_by_column,
    )
    return _with_mixes(summary, records)


def summarise_parents(records: CountedRecords, gold: Mapping[int, Labelled]) -> Hierarchy | None:
    """Return the statistics of the job's parents, if it has any. A record counts once for each of its parents."""
    parents = records.run.record.settings.get("parents")
    if not parents:
        return None
    parent_gold = {}
    for position, row in gold.items():
        categories = [parents.get(name, name) for name in row.categories]
        parent_gold[position] = replace(row, categories=categories)
    return Hierarchy(parents, summarise(records.rolled_up(parents), parent_gold))


def _with_mixes(summary: Summary, records: CountedRecords) -> Summary:
    """Return the summary with a `mix` in each change among all the records."""
    ratings = summary.ratings
    measures = [Measure(change.category, change.span.days) for change in summary.changes if not change.group]
    if ratings and ratings.change:
        measures.append(Measure(None, ratings.change.span.days))
    mixes = find_mixes(records, summary.columns, summary.measured, measures)

    changes = []
    for change in summary.changes:
        mix = None if change.group else mixes.get(Measure(change.category, change.span.days))
        changes.append(replace(change, mix=mix))
    if ratings and ratings.change:
        mix = mixes.get(Measure(None, ratings.change.span.days))
        ratings = replace(ratings, change=ratings.change._replace(mix=mix))
    return replace(summary, ratings=ratings, changes=changes)


def _plain_tables(columns: Columns) -> list[_Table]:
    """Return the tables of `RecordValues.codes`."""

    def codes(index: int, values: RecordValues) -> np.ndarray:
        return np.asarray(values.codes[index])

    return [_Table(rows, partial(codes, index)) for index, rows in enumerate(columns.table_sizes)]


def _grid_tables(columns: Columns, category_count: int) -> list[_Table]:
    """Return the tables in which changes are sought: one of all the records, and one for each column of groups."""
    if not columns.dates:
        return []
    grid = columns.dates.grid
    searched = searched_groups(columns.groups, len(grid.starts) * (category_count + 1))
    return [_Table(len(grid.starts), lambda values: grid.codes(values.days)), *_crossed_tables(searched, grid)]


def _crossed_tables(groups_by_column: list[list[int]], dates: Dates) -> list[_Table]:
    """Return for each column a table that has every period of each of its chosen groups."""
    period_count = len(dates.starts)

    def codes(column: int, values: RecordValues) -> np.ndarray:
        return crossed_codes(values.codes[1 + column], groups_by_column[column], dates.codes(values.days), period_count)

    return [
        _Table(len(groups) * period_count, partial(codes, column)) for column, groups in enumerate(groups_by_column)
    ]


def _count(
    records: CountedRecords,
    columns: Columns,
    measured: str | None,
    gold: Mapping[int, Labelled],
    tables: Sequence[_Table],
) -> list[Tally]:
    """Return the counts of each table, from one pass over the records."""
    tallies = [Tally.zeros(table.rows, len(records.names) + 1) for table in tables]
    columns = replace(columns, ratings=None)
    for batch in records.batches():
        mentions = batch.having(None)
        praise = batch.having("positive")
        events = batch.having(measured)
        is_independent = records.is_independent(batch)
        values = columns.values(batch)
        codes = np.array([table.codes(values) for table in tables])
        is_checked = np.isin(batch.positions, list(gold))
        true_events = true_labels([gold[position] for position in batch.positions[is_checked]], records.names, measured)
        for tally, table_codes in zip(tallies, codes, strict=True):
            tally.add(table_codes, mentions, praise, events, is_independent)
            tally.add_checked(table_codes[is_checked], events[is_checked], true_events)
    return tallies


def _rated_records(records: CountedRecords, columns: Columns) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the complaints, the praise and the ratings of the records that have a rating."""
    columns = replace(columns, groups=[])
    if columns.ratings and len(columns.ratings.scales) == 1:
        columns = replace(columns, dates=None)  # Dates matter to a rating only where they say which scale it is on.
    for batch in records.batches():
        ratings = columns.values(batch).ratings
        is_rated = ~np.isnan(ratings)
        if is_rated.any():
            yield batch.having("negative")[is_rated, :-1], batch.having("positive")[is_rated, :-1], ratings[is_rated]

"""The mean rating: overall, by period, and by complaint or praise. Also its change over time, and what made it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from pcct_ray.analysis.columns.dates import Dates
from pcct_ray.analysis.columns.kept_columns import Columns
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.statistics.changes import CHANGE_ALPHA, Span
from pcct_ray.analysis.statistics.contradictions import Mean, RatingNorms
from pcct_ray.analysis.statistics.drivers import Driver
from pcct_ray.analysis.statistics.mix import Mix
from pcct_ray.analysis.statistics.rates import ALPHA
from pcct_ray.analysis.statistics.windows import RatingSeries, Scanner


class RatingTally(NamedTuple):
    """The rated `records` by row and column, with the `sums` of their ratings and the sums of the `squares`.

    The first column has all of a row's records. Any others have each category's complaints, and then its praise.
    """

    records: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def zeros(cls, rows: int, columns: int) -> Self:
        return cls(np.zeros((rows, columns), int), np.zeros((rows, columns)), np.zeros((rows, columns)))

    def add(self, codes: np.ndarray, ratings: np.ndarray, in_column: np.ndarray) -> None:
        """Count each rated record in the row that `codes` gives it, unless that is -1, and in each of its columns."""
        is_counted = (codes >= 0) & ~np.isnan(ratings)
        records, columns = np.nonzero(in_column & is_counted[:, None])
        cells = (codes[records], columns)
        np.add.at(self.records, cells, 1)
        np.add.at(self.sums, cells, ratings[records])
        np.add.at(self.squares, cells, ratings[records] ** 2)

    def series(self) -> RatingSeries:
        return RatingSeries(self.records[:, 0], self.sums[:, 0], self.squares[:, 0])


class Means(NamedTuple):
    """By row, the rated `records`, their `mean` and its 95% interval. A row with no rated record has NaN."""

    records: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Contribution(NamedTuple):
    """What one category's complaints or praise add to a change in the mean rating.

    Args:
        driver: The category, the sentiment and their effect on a rating.
        inside: The share of the rated records in the change's span that have them.
        outside: That share at all other dates.
    """

    driver: Driver
    inside: float
    outside: float

    @property
    def points(self) -> float:
        return self.driver.effect * (self.inside - self.outside)


class RatingChange(NamedTuple):
    """A mean rating that differs beyond chance between a span of dates and all the other dates."""

    span: Span
    inside: Mean
    outside: Mean
    contributions: list[Contribution]
    """Those that push furthest in the change's direction come first."""
    mix: Mix | None = None
    """How much of the change is due to which groups were reviewed."""

    @property
    def points(self) -> float:
        return self.inside.rating - self.outside.rating

    def points_by_category(self) -> dict[int, float]:
        """Return what each category's complaints and praise add together, the furthest in the change's way first."""
        totals: dict[int, float] = defaultdict(float)
        for contribution in self.contributions:
            totals[contribution.driver.category] += contribution.points
        return dict(sorted(totals.items(), key=lambda total: -total[1] / self.points))


@dataclass(frozen=True)
class MeanRatings:
    """The mean ratings.

    Args:
        overall: That of all the rated records, in one row.
        by_label: By a category's index and `negative` or `positive`, that of the records that have both.
        norms: What the rating of a complaint or of praise is judged against.
        by_period: With dates, a row for each period.
        change: With dates, the strongest change, if it is beyond chance.
    """

    overall: Means
    by_label: dict[tuple[int, str], Mean]
    norms: RatingNorms
    by_period: Means | None = None
    change: RatingChange | None = None


def mean_ratings(records: CountedRecords, columns: Columns, drivers: list[Driver]) -> MeanRatings | None:
    """Return the mean ratings, or None if no record has one. The `drivers` account for any change."""
    if not columns.ratings:
        return None
    dates = columns.dates
    overall, by_period, by_step, independent_by_step = _count(records, replace(columns, groups=[]))
    if not overall.records.any():
        return None
    norms = _norms(overall, *columns.ratings.scales[0].worst_and_best())
    by_label = {}
    for column in np.flatnonzero(overall.records[0, 1:]).tolist():
        is_praise, category = divmod(column, len(records.names))
        mean = _mean(overall.records[:, 1 + column], overall.sums[:, 1 + column])
        by_label[category, "positive" if is_praise else "negative"] = mean
    ratings = MeanRatings(_means(overall, norms), by_label, norms)
    if not dates:
        return ratings
    change = find_rating_change(by_step, independent_by_step, drivers, dates.grid)
    return replace(ratings, by_period=_means(by_period, norms), change=change)


def find_rating_change(
    by_step: RatingTally, independent_by_step: RatingTally, drivers: list[Driver], grid: Dates
) -> RatingChange | None:
    """Return the strongest change in the mean rating, if it is beyond chance.

    Args:
        by_step: A row for each step of the grid, with every column.
        independent_by_step: Its first column, without the duplicates that may be one writer's.
        drivers: The effects on the rating, by which the change is shared among the categories.
        grid: The steps.
    """
    series = independent_by_step.series()
    window = Scanner(series.records).scan(series, by_step.series(), CHANGE_ALPHA)
    if window is None:
        return None
    is_inside = np.isin(np.arange(len(series.records)), window.steps)
    inside = _mean(by_step.records[is_inside, 0], by_step.sums[is_inside, 0])
    outside = _mean(by_step.records[~is_inside, 0], by_step.sums[~is_inside, 0])
    shares_inside = by_step.records[is_inside, 1:].sum(0).reshape(2, -1) / inside.records
    shares_outside = by_step.records[~is_inside, 1:].sum(0).reshape(2, -1) / outside.records
    contributions = []
    for driver in drivers:
        cell = (int(driver.sentiment == "positive"), driver.category)
        contributions.append(Contribution(driver, float(shares_inside[cell]), float(shares_outside[cell])))
    contributions.sort(key=lambda contribution: contribution.points, reverse=not window.is_worse)
    return RatingChange(Span.of(window, grid), inside, outside, contributions)


def _count(records: CountedRecords, columns: Columns) -> list[RatingTally]:
    """Return the tallies: overall, by period, by step, and by step without duplicates. The last three need dates."""
    dates = columns.dates
    column_count = 1 + 2 * len(records.names)
    overall = RatingTally.zeros(1, column_count)
    by_period = RatingTally.zeros(len(dates.starts) if dates else 0, 1)
    step_count = len(dates.grid.starts) if dates else 0
    by_step = RatingTally.zeros(step_count, column_count)
    independent_by_step = RatingTally.zeros(step_count, 1)
    for batch in records.batches():
        values = columns.values(batch)
        everyone = np.ones((len(batch), 1), bool)
        in_column = np.hstack([everyone, batch.having("negative")[:, :-1], batch.having("positive")[:, :-1]])
        overall.add(values.codes[0], values.ratings, in_column)
        if dates:
            steps = dates.grid.codes(values.days)
            by_period.add(values.codes[-1], values.ratings, everyone)
            by_step.add(steps, values.ratings, in_column)
            independent_by_step.add(steps, values.ratings, records.is_independent(batch)[:, None])
    return [overall, by_period, by_step, independent_by_step]


def _norms(overall: RatingTally, worst: float, best: float) -> RatingNorms:
    records = overall.records[0]
    sums = overall.sums[0]
    mean = float(sums[0] / records[0])
    deviation = float(np.sqrt(max(overall.squares[0, 0] / records[0] - mean**2, 0)))
    # One record with the overall mean is added to each side, so that a side with no other has that mean.
    of_complaints, of_praise = (sums[1:].reshape(2, -1).sum(1) + mean) / (records[1:].reshape(2, -1).sum(1) + 1)
    return RatingNorms(worst, best, mean, deviation, float(of_complaints), float(of_praise))


def _mean(records: np.ndarray, sums: np.ndarray) -> Mean:
    return Mean(int(records.sum()), float(sums.sum() / records.sum()))


def _means(tally: RatingTally, norms: RatingNorms) -> Means:
    """Return each row's mean with Student's interval. A few ratings may agree by chance, so no spread is too small."""
    records, sums, squares = tally.series()
    counts = np.where(records > 0, records, np.nan)
    means = sums / counts
    variances = np.maximum(squares / counts - means**2, norms.deviation**2)
    freedom = np.maximum(records - 1, 1)
    margins = stats.t.ppf(1 - ALPHA / 2, freedom) * np.sqrt(variances / freedom)
    lows = np.minimum(np.maximum(means - margins, norms.worst), means)
    highs = np.maximum(np.minimum(means + margins, norms.best), means)
    return Means(records, means, lows, highs)

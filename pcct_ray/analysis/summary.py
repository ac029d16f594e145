"""All the statistics of a job's labels. Each pass over them holds one batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcct_ray.analysis.columns import Columns, read_columns
from pcct_ray.analysis.correction import corrected
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.drivers import Drivers, fit_drivers
from pcct_ray.analysis.gold import CheckedRecords
from pcct_ray.analysis.groups import Groups
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.rates import ALPHA, Estimate, wilson
from pcct_ray.analysis.tallies import Checked, Labels, RateTable, Tally, rate_table
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.masking import Mask, masked_cell, masker
from pcct_ray.errors import PcctError


@dataclass(frozen=True)
class GoldUse:
    given: int
    matched: int
    confusion: np.ndarray
    """By category, the model's label and the true label, the number of checked records."""


@dataclass(frozen=True)
class Summary:
    """Every table has a column for each of `names`, and a last one for any category.

    Args:
        names: The categories.
        has_sentiment: Whether the rates are of complaints. For the paper's model they are of mentions.
        columns: How the groups, dates and ratings were read.
        overall: The counts of all the records, in one row.
        estimate: Their rates.
        groups: A table for each of `columns.groups`.
        trends: A table with a row for each period.
        shifts: Likewise, but a row stands for that period and all later ones.
        drivers: The regression of the ratings.
        group_names: For each of `columns.groups`, its values as they are shown.
        copies: How many rows were left out as copies of an earlier record.
        replaced: How many records were left out for a later one with their id.
        duplicates: How many of the others have the text and the kept columns of an earlier one.
        drops_duplicates: Whether those were left out.
        distrusts_duplicates: Whether each flag was also tested without them.
        gold: The checked records that corrected the rates.
    """

    names: list[str]
    has_sentiment: bool
    columns: Columns
    overall: Tally
    estimate: Estimate
    groups: list[RateTable]
    trends: RateTable | None
    shifts: RateTable | None
    drivers: Drivers | None
    group_names: list[list[str]]
    copies: int
    replaced: int
    duplicates: int
    drops_duplicates: bool
    distrusts_duplicates: bool
    gold: GoldUse | None

    @property
    def records(self) -> int:
        return int(self.overall.sample.records[0, 0])

    @property
    def measured(self) -> str | None:
        """The sentiment that the rates count, or None for every mention."""
        return "negative" if self.has_sentiment else None

    @property
    def any_category(self) -> int:
        """The index of the last column."""
        return len(self.names)


def summarise(records: CountedRecords, options: FindingsOptions, gold: Sequence[Labelled] = ()) -> Summary:
    """Count the records by category, group and period, and regress their ratings."""
    run = records.run
    names, kept, parts = records.names, run.record.kept_columns, run.parts("labels")
    has_sentiment = not next(parts.tables(["sentiments"]))["sentiments"].null_count
    checked = CheckedRecords(gold, names, has_sentiment=has_sentiment) if gold else None
    columns = read_columns(records.scan, options, kept, len(names))
    tallies = [Tally(rows, len(names) + 1) for rows in columns.table_sizes]
    _count(records, columns, tallies, checked, has_sentiment=has_sentiment)
    if checked and not checked.matched:
        raise PcctError(
            f"No gold text is a whole record of {run.folder}. Write a sample to check with pcct export --random N."
        )

    overall = tallies[0]
    confusion = checked.confusion(0, 1) if checked else None
    # Where most records are repeats, they are stock answers that many people gave, and not copies.
    distrusts_duplicates = 0 < 2 * records.duplicates.count <= len(records) and not options.drop_duplicates
    # The tables share one chance in twenty of a false flag. Dates give two: the periods, and the lasting changes.
    alpha = ALPHA / max(len(columns.groups) + 2 * bool(columns.dates), 1)

    def table(index: int, **how: bool) -> RateTable:
        by_row = checked.confusion(index, columns.table_sizes[index]) if checked else None
        known = None if by_row is None or confusion is None else Checked(by_row, confusion)
        return rate_table(tallies[index], overall, known, alpha, distrust_duplicates=distrusts_duplicates, **how)

    regress = columns.ratings and has_sentiment
    return Summary(
        names=names,
        has_sentiment=has_sentiment,
        columns=columns,
        overall=overall,
        estimate=wilson(*overall.sample) if confusion is None else corrected(overall.sample, confusion),
        groups=[table(index, is_whole=groups.is_whole) for index, groups in enumerate(columns.groups, 1)],
        trends=table(-1) if columns.dates else None,
        shifts=table(-1, onwards=True) if columns.dates else None,
        drivers=fit_drivers(partial(_rated, records, columns), len(names)) if regress else None,
        group_names=[_shown_values(groups, masker(options.no_mask)) for groups in columns.groups],
        copies=records.duplicates.copies,
        replaced=records.duplicates.replaced,
        duplicates=records.duplicates.count,
        drops_duplicates=bool(options.drop_duplicates),
        distrusts_duplicates=distrusts_duplicates,
        gold=GoldUse(checked.given, checked.matched, confusion[0]) if checked and confusion is not None else None,
    )


def _shown_values(groups: Groups, mask: Mask) -> list[str]:
    """Masked values are numbered, so that two customers are still two groups."""
    shown = []
    for number, value in enumerate(groups.values, 1):
        name = masked_cell(groups.name, value, mask)
        shown.append(value if name == value else f"{name} {number}")
    return shown


def _count(
    records: CountedRecords,
    columns: Columns,
    tallies: list[Tally],
    checked: CheckedRecords | None,
    *,
    has_sentiment: bool,
) -> None:
    for batch in records.batches([*columns.names, *(["text"] if checked else [])]):
        events = batch.having("negative" if has_sentiment else None)
        labels = Labels(batch.having(None), batch.having("positive"), events, ~records.duplicates.among(batch))
        values = columns.values(batch)
        for tally, codes in zip(tallies, values.codes, strict=True):
            tally.add(codes, labels)
        if checked:
            checked.add(batch, values.codes, events)


def _rated(records: CountedRecords, columns: Columns) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    # Dates matter to a rating only where they say which scale it is on.
    dates = columns.dates if columns.ratings and len(columns.ratings.scales) > 1 else None
    needed = Columns([], dates, columns.ratings)
    for batch in records.batches(needed.names):
        ratings = needed.values(batch).ratings
        rated = ~np.isnan(ratings)
        if rated.any():
            yield batch.having("negative")[rated, :-1], batch.having("positive")[rated, :-1], ratings[rated]

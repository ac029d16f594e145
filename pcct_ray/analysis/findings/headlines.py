"""The few sentences that a report opens with. Each rests on a test or an interval, and none is there to fill space."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.statistics.drivers import Driver
from pcct_ray.analysis.statistics.summarise import Summary

_MIN_FINDINGS = 3
_MAX_FINDINGS = 5
_MIN_RECORDS_FOR_A_RATE = 5
_MIN_SHARE_DUE_TO_MIX = 1 / 3


class Scope(NamedTuple):
    """The records behind a number.

    Args:
        category: A category's index, or one past the last for any category.
        sentiment: The sentiment towards it, or None for any mention.
        records: How many such records there are.
        table: The index of a table of rates, as in `RecordValues.codes`.
        rows: The rows of that table.
    """

    category: int
    sentiment: str | None
    records: int
    table: int = 0
    rows: range = range(1)


class Finding(NamedTuple):
    """A sentence in three parts, of which the middle one is its number."""

    before: str
    figure: str
    after: str
    scope: Scope

    @property
    def sentence(self) -> str:
        return f"{self.before}{self.figure}{self.after}"


class Change(NamedTuple):
    """How a rate moved in the scope's periods: one alone or, if it is `lasting`, one and all that follow."""

    scope: Scope
    lasting: bool
    higher: bool
    rate: float
    rest: float
    surprisal: float


class Wording:
    """How a reader sees a summary's names and ratings. Answers of yes or no are told in percentage points of yes."""

    def __init__(self, summary: Summary) -> None:
        ratings = summary.columns.ratings
        self._summary = summary
        self._is_yes_or_no = ratings is not None and ratings.scales[0].counts.keys() <= {0, 1}
        self.rating_unit = "percentage points" if self._is_yes_or_no else "points"
        self.verb = "complain about" if summary.has_sentiment else "mention"

    def name(self, category: int) -> str:
        if category == self._summary.any_category:
            return "something"
        return shortened(self._summary.names[category], MAX_NAME_LENGTH)

    def points(self, value: float, *, fine: bool = False, signed: bool = False) -> str:
        """Return rating points, with more decimals if they are small or `fine`."""
        decimals = 2 if fine or abs(value) < 0.095 else 1
        if fine and abs(value) < 0.0095:
            decimals = 3
        if self._is_yes_or_no:
            value *= 100
            decimals -= 1
        sign = "+" if signed else ""
        return f"{value:{sign}.{decimals}f}".replace("-", "\u2212")

    def mean_rating(self) -> str:
        assert self._summary.regression
        mean = self.points(self._summary.regression.mean, fine=True)
        return f"{mean}% yes" if self._is_yes_or_no else mean


def percent(share: float) -> str:
    """Return a share with a decimal where it is under 10%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def interval(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def headline_findings(summary: Summary, records: CountedRecords) -> list[Finding]:
    """Return up to five findings: the best of each kind, and then the next best."""
    words = Wording(summary)
    costs = _costs(summary, words)
    rates = _commonest(summary, words)
    groups = _standout_groups(summary, words)
    changes = _changes(summary, words, records)
    findings: list[Finding] = []
    for kind in (costs, rates, groups, changes, groups, changes, _praise(summary, words), costs):
        if len(findings) < _MAX_FINDINGS:
            findings.extend(islice(kind, 1))
    findings.extend(islice(rates, max(_MIN_FINDINGS - len(findings), 0)))
    return findings


def strongest_change(summary: Summary, category: int) -> Change | None:
    """Return the flagged change over time that is least likely to be chance."""
    changes = []
    for table, lasting in ((summary.shifts, True), (summary.trends, False)):
        if table is None:
            continue
        for row in np.flatnonzero(table.comparison.flagged[:, category]).tolist():
            cell = (row, category)
            end = len(table.tally.records) if lasting else row + 1
            scope = Scope(category, summary.measured, table.tally.events[cell], summary.period_table, range(row, end))
            higher = table.comparison.higher[cell]
            surprisal = round(float(table.comparison.surprisal[cell]), 6)
            changes.append(Change(scope, lasting, higher, table.estimate.rate[cell], table.rest.rate[cell], surprisal))
    return max(changes, key=lambda change: (change.surprisal, change.lasting), default=None)


def _costs(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the complaints that lower the rating, the costliest first."""
    costly = [driver for driver in summary.drivers if driver.sentiment == "negative" and driver.effect < 0]
    for driver in costly:
        if not driver.supported:
            continue
        lead = f"Complaints about {words.name(driver.category)} pull the rating down"
        if driver is costly[0] and all(_costs_clearly_more(driver, other) for other in costly[1:]):
            lead += " most"
        yield Finding(
            f"{lead}. A review with one is rated ",
            f"{words.points(-driver.effect)} {words.rating_unit} lower",
            f", other things equal ({words.points(-driver.high)} to {words.points(-driver.low)}), which takes "
            f"{words.points(-driver.total, fine=True)} off the mean of {words.mean_rating()}.",
            Scope(driver.category, "negative", summary.overall.events[0, driver.category]),
        )


def _costs_clearly_more(first: Driver, second: Driver) -> bool:
    first_margin = (first.high - first.effect) * first.total / first.effect
    second_margin = (second.high - second.effect) * second.total / second.effect
    return second.total - first.total > math.hypot(first_margin, second_margin)


def _praise(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the praise that lifts the rating, the most valuable first."""
    for driver in reversed(summary.drivers):
        if driver.supported and driver.sentiment == "positive" and driver.effect > 0:
            yield Finding(
                f"Praise for {words.name(driver.category)} lifts the rating. A review with it is rated ",
                f"{words.points(driver.effect)} {words.rating_unit} higher",
                f", other things equal ({words.points(driver.low)} to {words.points(driver.high)}).",
                Scope(driver.category, "positive", summary.overall.praise[0, driver.category]),
            )


def _commonest(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the categories' rates, the highest first."""
    rates, lows, highs = np.array(summary.estimate)[:, 0, :-1]
    for category in np.argsort(-rates, kind="stable").tolist():
        if summary.overall.independent_events[0, category] < _MIN_RECORDS_FOR_A_RATE or not lows[category]:
            continue
        rate = rates[category]
        claim = f"{words.verb} {words.name(category)}"
        bounds = interval(lows[category], highs[category])
        scope = Scope(category, summary.measured, summary.overall.events[0, category])
        is_clearly_lower = rate - rates > np.hypot(rate - lows[category], highs - rates)
        if len(rates) > 1 and np.delete(is_clearly_lower, category).all():
            yield Finding(f"People {claim} most. ", percent(rate), f" of reviews do ({bounds}).", scope)
        else:
            yield Finding("", percent(rate), f" of reviews {claim} ({bounds}).", scope)


def _standout_groups(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield each group that has a high rate, once. A named category comes before any category, then the surest."""
    candidates = []
    for index, table in enumerate(summary.groups):
        is_high = table.comparison.flagged & table.comparison.higher & (table.estimate.rate > table.rest.rate)
        for row, category in np.argwhere(is_high).tolist():
            priority = (category == summary.any_category, -table.comparison.surprisal[row, category])
            candidates.append((priority, index, row, category))
    seen = set()
    for _, index, row, category in sorted(candidates):
        groups = summary.columns.groups[index]
        table = summary.groups[index]
        if (index, row) in seen or not groups.values[row]:
            continue
        seen.add((index, row))
        value = shortened(groups.shown_values[row], MAX_NAME_LENGTH)
        yield Finding(
            f"The {shortened(groups.name, MAX_NAME_LENGTH)} “{value}” stands out: ",
            percent(table.estimate.rate[row, category]),
            f" of its reviews {words.verb} {words.name(category)}, against "
            f"{percent(table.rest.rate[row, category])} of the others.",
            Scope(category, summary.measured, table.tally.events[row, category], index + 1, range(row, row + 1)),
        )


def _changes(summary: Summary, words: Wording, records: CountedRecords) -> Iterator[Finding]:
    """Yield the changes over time, the surest first. That of any category serves only if no named one has changed."""
    dates = summary.columns.dates
    if not dates:
        return
    changes: list[Change] = []
    for category in range(summary.any_category + 1):
        change = strongest_change(summary, category)
        if change and _is_news(change) and (category < summary.any_category or not changes):
            changes.append(change)
    noun = "Complaints" if summary.has_sentiment else "Mentions"
    preposition = "about" if summary.has_sentiment else "of"
    for change in sorted(changes, key=lambda change: -change.surprisal):
        subject = f"{noun} {preposition} {words.name(change.scope.category)}"
        if change.scope.category == summary.any_category:
            subject = f"{noun} as a whole"
        when = dates.phrase(change.scope.rows.start)
        if change.lasting:
            before = f"{subject} have risen: " if change.higher else f"{subject} have fallen: "
            after = f" of reviews have one from {when} on, against {percent(change.rest)} before."
        else:
            before = f"{subject} peaked on {when}: " if dates.period == "day" else f"{subject} peaked in {when}: "
            after = f" of reviews had one, against {percent(change.rest)} at other times."
        yield Finding(before, percent(change.rate), after + _mix_sentence(change.scope, summary, records), change.scope)


def _is_news(change: Change) -> bool:
    """Return whether a change is worth a sentence. One good period is not, nor one that the correction undoes."""
    if change.higher:
        return change.rate > change.rest
    return change.lasting and change.rate < change.rest


def _mix_sentence(scope: Scope, summary: Summary, records: CountedRecords) -> str:
    """Return a further sentence, if a change in which groups were reviewed explains much of a change over time."""
    if not summary.groups:
        return ""
    columns = replace(summary.columns, ratings=None)
    # The last row takes the records whose group is too small to be counted, as their code is -1.
    tables = [np.zeros((len(groups.values) + 1, 2, 2), int) for groups in columns.groups]
    for batch in records.batches():
        _, *group_codes, periods = columns.values(batch).codes
        is_dated = periods >= 0
        in_scope = np.isin(periods[is_dated], scope.rows).astype(int)
        events = batch.having(scope.sentiment)[is_dated, scope.category].astype(int)
        for table, codes in zip(tables, group_codes, strict=True):
            np.add.at(table, (codes[is_dated], in_scope, events), 1)

    shares = [_share_due_to_mix(table) for table in tables]
    best = int(np.argmax(shares))
    if shares[best] < _MIN_SHARE_DUE_TO_MIX:
        return ""
    amount = "nearly all" if shares[best] >= 0.85 else f"about {round(shares[best], 1):.0%}"
    return f" A different mix of {shortened(columns.groups[best].name, MAX_NAME_LENGTH)} accounts for {amount} of that."


def _share_due_to_mix(counts: np.ndarray) -> float:
    """Return the part of a change that is left if each group keeps its rate of other times (standardisation).

    Args:
        counts: The records by group, by whether they are in the changed periods, and by whether they are events.
    """
    usual_sizes, changed_sizes = counts.sum(2).T
    usual_events, changed_events = counts[..., 1].T
    usual_rate = usual_events.sum() / usual_sizes.sum()
    changed_rate = changed_events.sum() / changed_sizes.sum()
    usual_group_rates = np.where(usual_sizes > 0, usual_events / usual_sizes.clip(1), usual_rate)
    expected_rate = np.average(usual_group_rates, weights=changed_sizes)
    return float((expected_rate - usual_rate) / (changed_rate - usual_rate))

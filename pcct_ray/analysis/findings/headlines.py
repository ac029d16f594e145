"""The few sentences that a report opens with. Each rests on a test or an interval, and none is there to fill space."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pcct_ray.analysis.findings.change_headlines import ChangeHeadlines
from pcct_ray.analysis.findings.wording import Finding, Scope, Wording, interval, listed, percent
from pcct_ray.analysis.statistics.changes import Group
from pcct_ray.analysis.statistics.drivers import Driver
from pcct_ray.analysis.statistics.rates import MIN_EVENTS, MIN_RECORDS
from pcct_ray.analysis.statistics.summarise import Summary
from pcct_ray.analysis.statistics.tallies import Tally

_MIN_FINDINGS = 3
_MAX_FINDINGS = 5
_MAX_NAMES_IN_A_TIE = 3


def headline_findings(summary: Summary) -> list[Finding]:
    """Return up to five findings: what changed, then the best of each other kind, and then the next best."""
    words = Wording(summary)
    changes = ChangeHeadlines(summary)
    of_categories = changes.of_categories()
    within_groups = changes.within_groups()
    costs = _costs(summary, words)
    groups = _standout_groups(summary, words)
    rates = _commonest(summary, words)
    best = (changes.of_rating(), changes.as_a_whole(), of_categories, within_groups, costs, groups, rates)
    next_best = (of_categories, within_groups, groups, _praise(summary, words), costs)
    findings: list[Finding] = []
    for kind in (*best, *next_best):
        if len(findings) < _MAX_FINDINGS:
            findings.extend(islice(kind, 1))
    findings.extend(islice(rates, max(_MIN_FINDINGS - len(findings), 0)))
    return findings


def _costs(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the complaints that lower the rating, the costliest first. Those that tie for first share a finding."""
    costly = [driver for driver in summary.drivers if driver.sentiment == "negative" and driver.effect < 0]
    sure = [driver for driver in costly if _is_sure(driver, summary)]
    if not sure:
        return
    first = sure[0]
    rivals = [driver for driver in costly if driver is not first and not _costs_clearly_more(first, driver)]
    tied = [driver for driver in rivals if driver in sure]
    # The cost of a category that always comes with another is unknown, and may be the highest.
    is_costliest = first is costly[0] and not summary.inseparable
    if not is_costliest or (rivals and not tied):
        yield _cost(first, "pull the rating down", summary, words)
    elif tied:
        yield _tied_costs(first, tied, summary, words)
    else:
        yield _cost(first, "pull the rating down most", summary, words)
    for driver in sure[1:]:
        if driver not in tied or not is_costliest:
            yield _cost(driver, "pull the rating down", summary, words)


def _cost(driver: Driver, claim: str, summary: Summary, words: Wording) -> Finding:
    return Finding(
        f"Complaints about {words.name(driver.category)} {claim}. A review with one is rated ",
        f"{words.points(-driver.effect)} {words.rating_unit} lower",
        f", other things equal ({words.points(-driver.high)} to {words.points(-driver.low)}). The {driver.records:,} "
        f"such reviews take {words.points(-driver.total, fine=True)} off the mean of {words.mean_rating()}.",
        _rated_scope(driver, summary),
    )


def _tied_costs(first: Driver, tied: list[Driver], summary: Summary, words: Wording) -> Finding:
    others = []
    for driver in tied[: _MAX_NAMES_IN_A_TIE - 1]:
        cost = words.points(-driver.total, fine=True)
        others.append(f"{cost} for {words.name(driver.category)} ({driver.records:,} reviews)")
    names = _tied_names([driver.category for driver in (first, *tied)], words)
    return Finding(
        f"Complaints about {names} pull the rating down most, and are tied within chance. "
        f"Those about {words.name(first.category)} take ",
        f"{words.points(-first.total, fine=True)} {words.rating_unit}",
        f" off the mean of {words.mean_rating()} ({first.records:,} reviews), against {listed(others)}.",
        _rated_scope(first, summary),
    )


def _rated_scope(driver: Driver, summary: Summary) -> Scope:
    """Return the records that an effect rests on, which leave out any that have no rating."""
    assert summary.regression
    has_unrated = summary.regression.rated < summary.records
    return Scope(driver.category, driver.sentiment, driver.records, is_rated=has_unrated)


def _tied_names(categories: list[int], words: Wording) -> str:
    names = [words.name(category) for category in categories[:_MAX_NAMES_IN_A_TIE]]
    if len(categories) > len(names):
        names.append(f"{len(categories) - len(names)} more")
    return listed(names)


def _is_sure(driver: Driver, summary: Summary) -> bool:
    return driver.supported and not summary.is_contradicted(driver.category, driver.sentiment)


def _costs_clearly_more(first: Driver, second: Driver) -> bool:
    first_margin = (first.high - first.effect) * first.total / first.effect
    second_margin = (second.high - second.effect) * second.total / second.effect
    return second.total - first.total > math.hypot(first_margin, second_margin)


def _praise(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the praise that lifts the rating, the most valuable first."""
    for driver in reversed(summary.drivers):
        if _is_sure(driver, summary) and driver.sentiment == "positive" and driver.effect > 0:
            yield Finding(
                f"Praise for {words.name(driver.category)} lifts the rating. A review with it is rated ",
                f"{words.points(driver.effect)} {words.rating_unit} higher",
                f", other things equal ({words.points(driver.low)} to {words.points(driver.high)}). "
                f"{driver.records:,} rated reviews have it.",
                _rated_scope(driver, summary),
            )


def _commonest(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield the categories' rates, the highest first. Those that tie for first share a finding."""
    rates, lows, highs = np.array(summary.estimate)[:, 0, :-1]
    ranked = np.argsort(-rates, kind="stable").tolist()
    sure = [category for category in ranked if lows[category] and _can_lead(summary, summary.overall, 0, category)]
    first = ranked[0]
    is_clearly_lower = rates[first] - rates > np.hypot(rates[first] - lows[first], highs - rates)
    leaders = [category for category in ranked if not is_clearly_lower[category]]
    # Where every category ties, or many do, none is the most.
    has_leaders = len(leaders) < len(ranked) and len(leaders) <= _MAX_NAMES_IN_A_TIE and set(leaders) <= set(sure)
    if has_leaders:
        yield _commonest_of_all(leaders, summary, words)
        sure = [category for category in sure if category not in leaders]
    for category in sure:
        claim = f" of reviews {words.verb} {words.name(category)} ({_grounds(category, summary, words)})."
        yield Finding("", percent(rates[category]), claim, _overall_scope(category, summary))


def _commonest_of_all(leaders: list[int], summary: Summary, words: Wording) -> Finding:
    first, *tied = leaders
    rates = summary.estimate.rate[0]
    before = f"People {words.verb} {words.name(first)} most. "
    after = f" of reviews do ({_grounds(first, summary, words)})."
    if tied:
        others = []
        for category in tied:
            count = words.count(summary.overall.events[0, category], summary.records)
            others.append(f"{percent(rates[category])} for {words.name(category)} ({count})")
        before = f"People {words.verb} {_tied_names(leaders, words)} most, and these are tied within chance. "
        claim = f"{words.verb} {words.name(first)}"
        after = f" of reviews {claim} ({_grounds(first, summary, words)}), against {listed(others)}."
    return Finding(before, percent(rates[first]), after, _overall_scope(first, summary))


def _grounds(category: int, summary: Summary, words: Wording) -> str:
    """Return the count behind a category's overall rate, and the rate's interval."""
    count = words.count(summary.overall.events[0, category], summary.records)
    return f"{count}; {interval(summary.estimate.low[0, category], summary.estimate.high[0, category])}"


def _overall_scope(category: int, summary: Summary) -> Scope:
    return Scope(category, summary.measured, summary.overall.events[0, category])


def _can_lead(summary: Summary, tally: Tally, row: int, category: int) -> bool:
    """Return whether a rate rests on more than a handful of records, and agrees with their ratings."""
    has_enough = (
        tally.independent_records[row, 0] >= MIN_RECORDS and tally.independent_events[row, category] >= MIN_EVENTS
    )
    return has_enough and not summary.is_contradicted(category, summary.measured)


def _standout_groups(summary: Summary, words: Wording) -> Iterator[Finding]:
    """Yield each group that has a high rate, once. A named category comes before any category, then the surest."""
    candidates = []
    for column, table in enumerate(summary.groups):
        is_high = table.comparison.flagged & table.comparison.higher & (table.estimate.rate > table.rest.rate)
        for row, category in np.argwhere(is_high).tolist():
            has_enough_others = table.total.records.sum() - table.tally.records[row, 0] >= MIN_RECORDS
            if has_enough_others and _can_lead(summary, table.tally, row, category):
                priority = (category == summary.any_category, -table.comparison.surprisal[row, category])
                candidates.append((priority, Group(column, row), category))
    seen = set()
    for _, group, category in sorted(candidates):
        if group not in seen and summary.columns.groups[group.column].values[group.row]:
            seen.add(group)
            yield _standout_group(group, category, summary, words)


def _standout_group(group: Group, category: int, summary: Summary, words: Wording) -> Finding:
    table = summary.groups[group.column]
    cell = (group.row, category)
    events = table.tally.events[cell]
    records = table.tally.records[group.row, 0]
    other_count = words.count(table.total.events[0, category] - events, table.total.records[0, 0] - records)
    return Finding(
        f"The {words.group(group)} stands out: ",
        percent(table.estimate.rate[cell]),
        f" of its reviews {words.verb} {words.name(category)} ({words.count(events, records)}), against "
        f"{percent(table.rest.rate[cell])} of the others ({other_count}).",
        Scope(category, summary.measured, events, group),
    )

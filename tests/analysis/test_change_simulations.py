"""Seeded simulations of the search for changes: chance and a general rise name no category, and a real change does."""

from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest

from pcct_ray.analysis.columns.dates import Dates
from pcct_ray.analysis.columns.values import Missing
from pcct_ray.analysis.statistics.changes import Group, find_changes
from pcct_ray.analysis.statistics.group_trends import crossed_codes
from pcct_ray.analysis.statistics.mean_ratings import RatingTally, find_rating_change
from pcct_ray.analysis.statistics.tallies import Tally

RECORDS = 6000
DAYS = [date(2024, 1, 1) + timedelta(day) for day in range(60)]
STARTS = [day.isoformat() for day in DAYS]
GRID = Dates("input_day", {}, Missing(0, 0, ""), (DAYS[0], DAYS[-1]), "day", STARTS, "day", STARTS)
RATES = np.array([0.2, 0.1, 0.08, 0.05, 0.02])
ANY = len(RATES)
GROUP_SHARES = [0.35, 0.3, 0.2, 0.1, 0.05]


class Corpus:
    """Records with a day and a group. A test multiplies their `chances` of each complaint, and then draws those."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.days = self.random.integers(len(DAYS), size=RECORDS)
        self.groups = self.random.choice(len(GROUP_SHARES), RECORDS, p=GROUP_SHARES)
        self.is_late = self.days >= 35
        self.chances = np.tile(RATES, (RECORDS, 1))
        self.is_independent = np.ones(RECORDS, bool)

    def changes(self):
        complaints = self.random.random(self.chances.shape) < self.chances
        events = np.column_stack([complaints, complaints.any(1)])
        groups = list(range(len(GROUP_SHARES)))
        by_step = Tally.zeros(len(DAYS), ANY + 1)
        by_step.add(self.days, events, events & False, events, self.is_independent)
        by_group = Tally.zeros(len(DAYS) * len(groups), ANY + 1)
        codes = crossed_codes(self.groups, groups, self.days, len(DAYS))
        by_group.add(codes, events, events & False, events, self.is_independent)
        return find_changes(by_step, [by_group], by_step.total(), GRID)

    def rating_change(self, fall=0.0):
        """Draw skewed stars. `fall` is the share of the late records that get one star whatever they would have had."""
        stars = self.random.choice([1.0, 2, 3, 4, 5], RECORDS, p=[0.08, 0.02, 0.03, 0.1, 0.77])
        stars[self.is_late & (self.random.random(RECORDS) < fall)] = 1
        by_step = RatingTally.zeros(len(DAYS), 3)
        by_step.add(self.days, stars, np.ones((RECORDS, 3), bool))
        return find_rating_change(by_step, by_step, [], GRID)


def corpora(count):
    return map(Corpus, range(count))


def named(changes):
    """Return the changes that may be headlined as one category's, by category and group."""
    return {
        (change.category, change.group): change
        for change in changes
        if change.category != ANY and not change.is_general
    }


def is_general(changes):
    return any(change.category == ANY and change.is_general and not change.group for change in changes)


def test_where_nothing_changes_at_most_one_report_in_twenty_has_a_change():
    false_alarms = 0
    for corpus in corpora(100):
        corpus.chances[corpus.groups == 1] *= 2
        false_alarms += bool(corpus.changes() or corpus.rating_change())
    assert false_alarms <= 5


@pytest.mark.parametrize("factor", [1.15, 1.4, 2])
@pytest.mark.parametrize("are_correlated", [False, True])
def test_a_rise_of_all_categories_is_one_categorys_in_at_most_one_report_in_twenty(factor, are_correlated):
    reports = Counter()
    for corpus in corpora(60):
        if are_correlated:
            # All the complaints come from the unhappy, of whom there are more.
            is_unhappy = corpus.random.random(RECORDS) < np.where(corpus.is_late, 0.25 * factor, 0.25)
            corpus.chances *= 4 * is_unhappy[:, None]
        else:
            corpus.chances[corpus.is_late] *= factor
        changes = corpus.changes()
        reports["named"] += bool(named(changes))
        reports["general"] += is_general(changes)
    assert reports["named"] <= 3
    if factor > 1.15:
        assert reports["general"] >= 57


@pytest.mark.parametrize("general_factor", [1, 1.3])
def test_a_doubling_of_one_category_is_found_and_dated_even_amid_a_general_rise(general_factor):
    found = 0
    for corpus in corpora(30):
        corpus.chances[corpus.is_late] *= general_factor
        corpus.chances[corpus.is_late, 2] *= 2
        changes = named(corpus.changes())
        if list(changes) == [(2, None)]:
            span = changes[2, None].span
            found += span.is_lasting and abs(span.steps.start - 35) <= 4
    assert found >= 27


def test_a_doubling_of_one_category_within_one_large_group_is_found():
    found = 0
    for corpus in corpora(30):
        corpus.chances[corpus.is_late & (corpus.groups == 0), 1] *= 2
        found += (1, Group(0, 0)) in named(corpus.changes())
    assert found >= 27


def test_a_peak_is_found_with_both_its_ends():
    found = 0
    for corpus in corpora(20):
        corpus.chances[(corpus.days >= 20) & (corpus.days < 31), 3] *= 4
        span = named(corpus.changes())[3, None].span
        found += (span.first_day, span.last_day, span.is_lasting) == (DAYS[20], DAYS[30], False)
    assert found >= 15


def test_a_fall_of_the_rating_is_found_and_dated():
    changes = [corpus.rating_change(fall=0.07) for corpus in corpora(30)]
    assert all(change.points < 0 for change in changes)
    assert np.median([change.span.steps.start for change in changes]) == pytest.approx(35, abs=1)


def test_copies_of_one_complaint_make_no_change():
    corpus = Corpus(0)
    corpus.days[:60] = 40
    corpus.chances[:60] = [0, 0, 0, 0, 1]
    assert (4, None) in named(corpus.changes())
    corpus.is_independent[1:60] = False
    assert corpus.changes() == []

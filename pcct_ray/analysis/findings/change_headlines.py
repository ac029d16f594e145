"""The sentences about what changed over time. One movement gets one sentence, at the level at which it happened."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.wording import Finding, Scope, Wording, listed, percent
from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.statistics.changes import Change, Rate, Span
from pcct_ray.analysis.statistics.mean_ratings import RatingChange
from pcct_ray.analysis.statistics.summarise import Summary

_MIN_SHARE_DUE_TO_MIX = 1 / 3
_MIN_SHARE_DUE_TO_CATEGORIES = 0.25
_MIN_SHARE_TO_BE_NAMED = 0.1
_NEARLY_ALL = 0.85
_MAX_NAMED_CATEGORIES = 3


class ChangeHeadlines:
    """Words a summary's changes. Each method yields findings of one kind, the surest first."""

    def __init__(self, summary: Summary, records: CountedRecords) -> None:
        self._summary = summary
        self._records = records
        self._words = Wording(summary)
        self._news = news(summary)

    def of_rating(self) -> Iterator[Finding]:
        ratings = self._summary.ratings
        if ratings is None or ratings.change is None:
            return
        change = ratings.change
        words = self._words
        has_risen = change.points > 0
        verb = "has risen" if has_risen else "has fallen"
        if not change.span.is_lasting:
            verb = "dipped"
        sentiment = "positive" if has_risen else "negative"
        scope = self._scope(self._summary.any_category, change.inside.records, change.span)
        scope = scope._replace(sentiment=sentiment if self._summary.has_sentiment else None, is_rating=True)
        yield Finding(
            f"The mean rating {verb}: it {'is' if change.span.is_lasting else 'was'} ",
            words.rating(change.inside.rating),
            f" {words.when(change.span)} ({change.inside.records:,} reviews), against "
            f"{words.rating(change.outside.rating)} {_other_times(change.span)} ({change.outside.records:,})."
            f"{self._account_sentence(change)}{self._mix_sentence(scope)}",
            scope,
            change,
        )

    def as_a_whole(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group is None and change.category == self._summary.any_category:
                yield self._finding(change)

    def of_categories(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group is None and change.category != self._summary.any_category:
                yield self._finding(change)

    def within_groups(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group:
                yield self._finding(change)

    def _finding(self, change: Change) -> Finding:
        words = self._words
        subject = self._subject(change.category)
        reviews = "reviews"
        scope = self._scope(change.category, change.inside.events, change.span)
        if change.group:
            subject = f"In the {words.group(change.group)}, {subject[0].lower()}{subject[1:]}"
            reviews = "its reviews"
            scope = scope._replace(table=change.group.column + 1, rows=range(change.group.row, change.group.row + 1))
        verb = "have risen" if change.is_higher else "have fallen"
        have = "have"
        if not change.span.is_lasting:
            verb = "peaked"
            have = "had"
        after = (
            f" of {reviews} {have} one {words.when(change.span)} ({self._count(change.inside)}), against "
            f"{percent(change.outside.rate)} {_other_times(change.span)} ({self._count(change.outside)})."
        )
        if change.category == self._summary.any_category:
            after += self._breadth_sentence(change)
        if change.elsewhere:
            inside, outside, _ = change.elsewhere
            after += (
                f" Elsewhere the rates are {percent(inside.rate)} ({self._count(inside)}) "
                f"and {percent(outside.rate)} ({self._count(outside)})."
            )
        else:
            after += self._mix_sentence(scope)
        return Finding(f"{subject} {verb}: ", percent(change.inside.rate), after, scope, change)

    def _subject(self, category: int) -> str:
        has_sentiment = self._summary.has_sentiment
        if category == self._summary.any_category:
            return "Complaints as a whole" if has_sentiment else "Mentions as a whole"
        name = self._words.name(category)
        return f"Complaints about {name}" if has_sentiment else f"Mentions of {name}"

    def _count(self, rate: Rate) -> str:
        return self._words.count(rate.events, rate.records)

    def _scope(self, category: int, records: int, span: Span) -> Scope:
        summary = self._summary
        assert summary.columns.dates
        days = (span.first_day, span.last_day)
        periods = summary.columns.dates.overlapping(*days)
        return Scope(category, summary.measured, records, summary.period_table, periods, days)

    def _breadth_sentence(self, change: Change) -> str:
        """Return a further sentence on how widely the categories share a change in the whole."""
        if not change.is_general:
            return f" The largest part of that is about {self._words.name(change.leader)}."
        noun = "rise" if change.is_higher else "fall"
        category_count = len(self._summary.names)
        if change.categories_moved == category_count:
            return f" The {noun} is general, and shows in every category."
        return f" The {noun} is general, and shows in {change.categories_moved} of the {category_count} categories."

    def _account_sentence(self, change: RatingChange) -> str:
        """Return a further sentence on which categories account for a change in the rating."""
        if not change.contributions:
            return ""
        shares: dict[int, float] = defaultdict(float)
        nameable = set()
        for contribution in change.contributions:
            driver = contribution.driver
            if not self._summary.is_contradicted(driver.category, driver.sentiment):
                shares[driver.category] += contribution.points / change.points
                if driver.supported:
                    nameable.add(driver.category)
        explained = sum(shares.values())
        if explained < _MIN_SHARE_DUE_TO_CATEGORIES:
            return " Complaints and praise account for little of that."
        parts = []
        for category in sorted(shares, key=lambda category: -shares[category]):
            if category in nameable and shares[category] >= _MIN_SHARE_TO_BE_NAMED:
                points = self._words.points(shares[category] * change.points, fine=True, signed=True)
                parts.append(f"{self._words.name(category)} ({points})")
        sentence = f" Complaints and praise account for {_amount(explained)} of that"
        if parts:
            sentence += f", chiefly through {listed(parts[:_MAX_NAMED_CATEGORIES])}"
        return f"{sentence}."

    def _mix_sentence(self, scope: Scope) -> str:
        """Return a further sentence, if a change in which groups were reviewed explains much of a change over time."""
        groups = self._summary.columns.groups
        if not groups:
            return ""
        shares = [_share_due_to_mix(*sums) for sums in self._sums_by_group(scope)]
        best = int(np.argmax(shares))
        if shares[best] < _MIN_SHARE_DUE_TO_MIX:
            return ""
        name = shortened(groups[best].name, MAX_NAME_LENGTH)
        return f" A different mix of {name} accounts for {_amount(shares[best])} of that."

    def _sums_by_group(self, scope: Scope) -> list[np.ndarray]:
        """Return for each column the records and the sum of their outcomes, by group and by being in the days."""
        assert scope.days
        columns = self._summary.columns
        if not scope.is_rating:
            columns = replace(columns, ratings=None)
        # The last row takes the records whose group is too small to be counted, as their code is -1.
        tables = [np.zeros((2, len(groups.values) + 1, 2)) for groups in columns.groups]
        first_day, last_day = np.array(scope.days, "datetime64[D]")
        for batch in self._records.batches():
            values = columns.values(batch)
            outcomes = values.ratings
            if not scope.is_rating:
                outcomes = batch.having(scope.sentiment)[:, scope.category].astype(float)
            is_known = ~np.isnat(values.days) & ~np.isnan(outcomes)
            is_inside = (values.days >= first_day) & (values.days <= last_day)
            for (sizes, sums), codes in zip(tables, values.codes[1:-1], strict=True):
                cells = (codes[is_known], is_inside[is_known].astype(int))
                np.add.at(sizes, cells, 1)
                np.add.at(sums, cells, outcomes[is_known])
        return tables


def news(summary: Summary) -> list[Change]:
    """Return the changes that are worth a sentence, the surest first."""
    told = [change for change in summary.changes if _can_be_told(change, summary)]
    kept = []
    for change in told:
        if not any(_explains(other, change, summary.any_category) for other in told):
            kept.append(change)
    return kept


def _can_be_told(change: Change, summary: Summary) -> bool:
    """Return whether a change is its own, agrees with the ratings, and holds after any correction of its rates."""
    if change.group and not summary.columns.groups[change.group.column].values[change.group.row]:
        return False
    difference = change.inside.rate - change.outside.rate
    if not difference or (difference > 0) != change.is_higher:
        return False
    if change.category == summary.any_category:
        return change.is_general or not summary.is_contradicted(change.leader, summary.measured)
    return not change.is_general and not summary.is_contradicted(change.category, summary.measured)


def _explains(narrow: Change, wide: Change, any_category: int) -> bool:
    """Return whether a change in one category, or in one group, is all there is to a wider one."""
    is_simultaneous = narrow.span.first_day <= wide.span.last_day and wide.span.first_day <= narrow.span.last_day
    if narrow is wide or narrow.is_higher != wide.is_higher or not is_simultaneous:
        return False
    is_led_by_it = wide.category == any_category and not wide.is_general and wide.leader == narrow.category
    if is_led_by_it and narrow.group in (None, wide.group):
        return True
    is_only_there = wide.group is None and narrow.elsewhere is not None and not narrow.elsewhere.has_moved
    return is_only_there and (is_led_by_it or narrow.category == wide.category)


def _other_times(span: Span) -> str:
    return "before" if span.is_lasting else "at other times"


def _amount(share: float) -> str:
    return "nearly all" if share >= _NEARLY_ALL else f"about {round(share, 1):.0%}"


def _share_due_to_mix(sizes: np.ndarray, sums: np.ndarray) -> float:
    """Return the part of a change that is left if each group keeps its mean of other times (standardisation).

    Args:
        sizes: The records by group, and by whether they are in the changed days.
        sums: Likewise, the sum of their ratings or their events.
    """
    usual_mean, changed_mean = sums.sum(0) / sizes.sum(0)
    usual_sizes, changed_sizes = sizes.T
    usual_group_means = np.where(usual_sizes > 0, sums[:, 0] / usual_sizes.clip(1), usual_mean)
    expected_mean = np.average(usual_group_means, weights=changed_sizes)
    return float((expected_mean - usual_mean) / (changed_mean - usual_mean))

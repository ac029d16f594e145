"""The sentences about what changed over time. One movement gets one sentence, at the level at which it happened."""

from collections.abc import Iterator

from pcct_ray.analysis.findings.wording import Finding, Scope, Wording, listed, percent
from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.statistics.changes import Change, Rate, Span
from pcct_ray.analysis.statistics.mean_ratings import RatingChange
from pcct_ray.analysis.statistics.mix import Mix
from pcct_ray.analysis.statistics.summarise import Summary

_MIN_SHARE_DUE_TO_MIX = 1 / 3
_MIN_SHARE_DUE_TO_CATEGORIES = 0.25
_MIN_SHARE_TO_BE_NAMED = 0.1
_NEARLY_ALL = 0.85
_MORE_THAN_ALL = 1.25
_MIN_SHARE_OF_CATEGORIES_IN_GENERAL = 0.7
_MAX_NAMED_CATEGORIES = 3


class ChangeHeadlines:
    """Words a summary's changes. Each generator yields the headlines of one kind, the surest first."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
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
        sentiment = None
        if self._summary.has_sentiment:
            sentiment = "positive" if has_risen else "negative"
        scope = Scope(
            self._summary.any_category,
            sentiment,
            change.inside.records,
            days=change.span.days,
            is_rated=True,
            is_mean=True,
        )
        yield Finding(
            f"The mean rating {verb}: it {'is' if change.span.is_lasting else 'was'} ",
            words.rating(change.inside.rating),
            f" {words.when(change.span)} ({change.inside.records:,} reviews), against "
            f"{words.rating(change.outside.rating)} {_other_times(change.span)} ({change.outside.records:,})."
            f"{self._account_sentence(change)}{self._mix_sentence(change.mix)}",
            scope,
            change,
        )

    def as_a_whole(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group is None and change.category == self._summary.any_category:
                yield self.finding(change)

    def of_categories(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group is None and change.category != self._summary.any_category:
                yield self.finding(change)

    def within_groups(self) -> Iterator[Finding]:
        for change in self._news:
            if change.group:
                yield self.finding(change)

    def finding(self, change: Change) -> Finding:
        """Return the sentence about any change in a rate, whether or not it is worth a headline."""
        words = self._words
        subject = self._subject(change.category)
        reviews = "reviews"
        if change.group:
            subject = f"In the {words.group(change.group)}, {subject[0].lower()}{subject[1:]}"
            reviews = "its reviews"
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
        elif change.is_general:
            after += self._shared_sentence(change)
        if change.elsewhere:
            inside, outside, _ = change.elsewhere
            after += (
                f" Elsewhere the rates are {percent(inside.rate)} ({self._count(inside)}) "
                f"and {percent(outside.rate)} ({self._count(outside)})."
            )
        after += self._mix_sentence(change.mix)
        scope = Scope(change.category, self._summary.measured, change.inside.events, change.group, change.span.days)
        return Finding(f"{subject} {verb}: ", percent(change.inside.rate), after, scope, change)

    def _subject(self, category: int) -> str:
        has_sentiment = self._summary.has_sentiment
        if category == self._summary.any_category:
            return "Complaints as a whole" if has_sentiment else "Mentions as a whole"
        name = self._words.name(category)
        return f"Complaints about {name}" if has_sentiment else f"Mentions of {name}"

    def _count(self, rate: Rate) -> str:
        return self._words.count(rate.events, rate.records)

    def _breadth_sentence(self, change: Change) -> str:
        """Return a further sentence on how widely the categories share a change in the whole."""
        if not self._is_widespread(change):
            if self._summary.is_contradicted(change.leader, self._summary.measured):
                return ""
            return f" The largest part of that is about {self._words.name(change.leader)}."
        noun = "rise" if change.is_higher else "fall"
        category_count = len(self._summary.names)
        if change.categories_moved == category_count:
            return f" The {noun} is general, and shows in every category."
        return f" The {noun} is general, and shows in {change.categories_moved} of the {category_count} categories."

    def _is_widespread(self, whole: Change) -> bool:
        """Return whether a change in the whole holds without its leader, and shows in most categories."""
        share_moved = whole.categories_moved / len(self._summary.names)
        return whole.is_general and share_moved >= _MIN_SHARE_OF_CATEGORIES_IN_GENERAL

    def _shared_sentence(self, change: Change) -> str:
        """Return a further sentence on a category that did not move clearly more than the others."""
        for whole in self._summary.changes:
            is_whole = whole.category == self._summary.any_category and whole.group == change.group
            if is_whole and self._is_widespread(whole) and whole.coincides_with(change):
                return f" That is a part of a general {'rise' if change.is_higher else 'fall'}."
        return " That is not clearly more than the other categories moved."

    def _account_sentence(self, change: RatingChange) -> str:
        """Return a further sentence on which categories account for a change in the rating."""
        if not change.contributions:
            return ""
        believed = []
        nameable = set()
        for contribution in change.contributions:
            driver = contribution.driver
            if not self._summary.is_contradicted(driver.category, driver.sentiment):
                believed.append(contribution)
                if driver.supported:
                    nameable.add(driver.category)
        points_by_category = change._replace(contributions=believed).points_by_category()
        explained = sum(points_by_category.values()) / change.points
        if explained < _MIN_SHARE_DUE_TO_CATEGORIES:
            return " Complaints and praise account for little of that."
        parts: list[str] = []
        named_share = 0.0
        for category, points in points_by_category.items():
            share = points / change.points
            if category in nameable and share >= _MIN_SHARE_TO_BE_NAMED and len(parts) < _MAX_NAMED_CATEGORIES:
                parts.append(f"{self._words.name(category)} ({self._words.points(points, fine=True, signed=True)})")
                named_share += share
        sentence = f" Complaints and praise account for {_amount(explained)} of that"
        if named_share > explained / 2:
            return f"{sentence}, chiefly through {listed(parts)}."
        if parts:
            return f"{sentence}, spread over the categories and led by {listed(parts)}."
        return f"{sentence}."

    def _mix_sentence(self, mix: Mix | None) -> str:
        """Return a further sentence, if a change in which groups were reviewed explains much of a change over time."""
        if mix is None or mix.share < _MIN_SHARE_DUE_TO_MIX:
            return ""
        name = shortened(self._summary.columns.groups[mix.column].name, MAX_NAME_LENGTH)
        return f" A different mix of {name} accounts for {_amount(mix.share)} of that."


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
    if not change.holds:
        return False
    if change.category == summary.any_category:
        return change.is_general or not summary.is_contradicted(change.leader, summary.measured)
    return not change.is_general and not summary.is_contradicted(change.category, summary.measured)


def _explains(narrow: Change, wide: Change, any_category: int) -> bool:
    """Return whether a change in one category, or in one group, is all there is to a wider one."""
    if narrow is wide or not narrow.coincides_with(wide):
        return False
    is_led_by_it = wide.category == any_category and not wide.is_general and wide.leader == narrow.category
    if is_led_by_it and narrow.group in (None, wide.group):
        return True
    is_only_there = wide.group is None and narrow.elsewhere is not None and not narrow.elsewhere.has_moved
    return is_only_there and (is_led_by_it or narrow.category == wide.category)


def _other_times(span: Span) -> str:
    return "before" if span.is_lasting else "at other times"


def _amount(share: float) -> str:
    if share >= _MORE_THAN_ALL:
        return "more than all"
    if share >= _NEARLY_ALL:
        return "nearly all"
    return f"about {round(share, 1):.0%}"

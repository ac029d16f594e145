"""Figures as a reader sees them, and what a reader should know before trusting them."""

from collections.abc import Iterator

from scipy.stats import binomtest

from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.values import Missing
from pcct_ray.errors import quoted

_TOO_UNLIKELY_FOR_RANDOM = 0.001


def percent(share: float) -> str:
    """Return a share with a decimal where it is under 10%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def interval(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def points(summary: Summary, value: float, *, fine: bool = False, signed: bool = False) -> str:
    """Return rating points, which for answers of yes or no are percentage points of yes."""
    decimals = 1 + (fine or abs(value) < 0.095) + (fine and abs(value) < 0.0095)
    if _is_yes_or_no(summary):
        value, decimals = 100 * value, decimals - 1
    text = f"{value:{'+' if signed else ''}.{decimals}f}"
    return text.replace("-", "\u2212")


def mean_rating(summary: Summary) -> str:
    assert summary.drivers
    mean = points(summary, summary.drivers.mean, fine=True)
    return f"{mean}% yes" if _is_yes_or_no(summary) else mean


def rating_unit(summary: Summary) -> str:
    return "percentage points" if _is_yes_or_no(summary) else "points"


def verb(summary: Summary) -> str:
    return "complain about" if summary.has_sentiment else "mention"


def caveats(summary: Summary) -> Iterator[str]:
    """Yield a warning for everything that was left out of the findings, or changed on its way in."""
    dates, ratings = summary.columns.dates, summary.columns.ratings
    if dates:
        yield from _about_missing(dates.missing, "date", "trends")
    if ratings:
        yield from _about_missing(ratings.missing, "rating", "effects on the rating")
        target, *others = ratings.scales
        for subset in others:
            if subset.top != target.top:
                when = f" from {subset.days[0]} to {subset.days[-1]}" if subset.days else ""
                yield (
                    f"The ratings of {quoted(subset.sources, 3)}{when} seem to be on a scale of {subset.top}. "
                    f"They were converted to the scale of {target.top}."
                )
    if ratings and not summary.has_sentiment:
        yield "This model gives no sentiment, so it cannot say what complaints cost. Use the default preset."
    if summary.drivers and summary.drivers.inseparable:
        names = quoted([summary.names[category] for category in summary.drivers.inseparable], 10)
        yield f"The effects of {names} on the rating cannot be told from others that always come with them."
    for groups in summary.columns.groups:
        if not groups.is_whole:
            name = quoted([groups.name])
            yield f"{name} has too many values. Only its {len(groups.values):,} largest groups are counted."
    yield from _about_gold(summary)


def _about_missing(missing: Missing, thing: str, use: str) -> Iterator[str]:
    problems = []
    if missing.unreadable:
        example = quoted([missing.example])
        problems.append(f"{_records_have(missing.unreadable)} an unreadable {thing}, such as {example}")
    if missing.blank:
        problems.append(f"{_records_have(missing.blank)} no {thing}")
    if problems:
        yield f"{', and '.join(problems)}. The {use} leave them out."


def _about_gold(summary: Summary) -> Iterator[str]:
    gold = summary.gold
    if not gold:
        return
    if gold.matched < gold.given:
        lost = gold.given - gold.matched
        yield f"{lost:,} of {gold.given:,} gold texts are not whole records of the job, and were not used."
    labelled = int(gold.confusion[-1, 1].sum())
    usual = summary.overall.sample.shares()[0, -1]
    if binomtest(labelled, gold.matched, usual).pvalue < _TOO_UNLIKELY_FOR_RANDOM:
        yield (
            f"The gold does not look like a random sample: by the model, {percent(labelled / gold.matched)} of it "
            f"{verb(summary)} something, against {percent(usual)} of all the records. The corrected rates may be off. "
            "Draw a sample with pcct export --random N."
        )


def _records_have(count: int) -> str:
    return "1 record has" if count == 1 else f"{count:,} records have"


def _is_yes_or_no(summary: Summary) -> bool:
    ratings = summary.columns.ratings
    return ratings is not None and ratings.scales[0].counts.keys() <= {0, 1}

"""The findings of a job's records, and what a reader should know before trusting them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scipy.stats import binomtest

from pcct_ray.analysis.columns.values import Missing
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.headlines import Finding, Wording, headline_findings, percent
from pcct_ray.analysis.findings.theme_counts import Theme, count_themes
from pcct_ray.analysis.statistics.summarise import Hierarchy, Summary, summarise, summarise_parents
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.errors import quoted

_MIN_P_VALUE_OF_RANDOM_GOLD = 0.001


class Analysis(NamedTuple):
    """What summary/ and the page are made from. The `hierarchy` and the `themes` are None if the job has none."""

    summary: Summary
    hierarchy: Hierarchy | None
    themes: list[Theme] | None
    findings: list[Finding]
    caveats: list[str]


def analyse(records: CountedRecords, gold: Sequence[Labelled] = ()) -> Analysis:
    """Return the findings of these records. Any `gold`, a checked random sample of them, corrects the rates."""
    summary = summarise(records, gold)
    return Analysis(
        summary,
        hierarchy=summarise_parents(records, gold),
        themes=count_themes(records),
        findings=headline_findings(summary, records),
        caveats=[*_column_caveats(summary), *_gold_caveats(summary, len(gold))],
    )


def _column_caveats(summary: Summary) -> Iterator[str]:
    """Yield a warning for everything that was left out of the findings, or changed on its way in."""
    columns = summary.columns
    if columns.dates:
        yield from _missing_caveats(columns.dates.missing, "date", "trends")
    if columns.ratings:
        yield from _missing_caveats(columns.ratings.missing, "rating", "effects on the rating")
        target, *others = columns.ratings.scales
        for scale in others:
            if scale.top != target.top:
                when = f" from {scale.days[0]} to {scale.days[-1]}" if scale.days else ""
                yield (
                    f"The ratings of {quoted(scale.sources, 3)}{when} seem to be on a scale of {scale.top}. "
                    f"They were converted to the scale of {target.top}."
                )
        if not summary.has_sentiment:
            yield "This model gives no sentiment, so it cannot say what complaints cost. Use the default preset."
    if summary.regression and summary.regression.inseparable:
        names = [summary.names[category] for category in summary.regression.inseparable]
        yield f"The effects of {quoted(names, 10)} on the rating cannot be told from others that always come with them."
    for groups in columns.groups:
        if not groups.is_whole:
            name = quoted([groups.name])
            yield f"{name} has too many values. Only its {len(groups.values):,} largest groups are counted."


def _missing_caveats(missing: Missing, kind: str, used_by: str) -> Iterator[str]:
    problems = []
    if missing.unreadable:
        example = quoted([missing.example])
        problems.append(f"{_records_have(missing.unreadable)} an unreadable {kind}, such as {example}")
    if missing.blank:
        problems.append(f"{_records_have(missing.blank)} no {kind}")
    if problems:
        yield f"{', and '.join(problems)}. The {used_by} leave them out."


def _records_have(count: int) -> str:
    return "1 record has" if count == 1 else f"{count:,} records have"


def _gold_caveats(summary: Summary, given: int) -> Iterator[str]:
    if not given:
        return
    checked = summary.checked_records
    if checked < given:
        yield f"{given - checked:,} of {given:,} gold texts are not whole records of the job, and were not used."
    checked_events = int(summary.overall.confusion[0, summary.any_category, 1].sum())
    usual_rate = summary.overall.events[0, summary.any_category] / summary.records
    if binomtest(checked_events, checked, usual_rate).pvalue < _MIN_P_VALUE_OF_RANDOM_GOLD:
        yield (
            f"The gold does not look like a random sample: by the model, {percent(checked_events / checked)} of it "
            f"{Wording(summary).verb} something, against {percent(usual_rate)} of all the records. "
            "The corrected rates may be off. Draw a sample with pcct export --random N."
        )

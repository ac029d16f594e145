"""The findings of a job's records, and what a reader should know before trusting them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pcct_ray.analysis.columns.values import Missing
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.grave_complaints import GraveComplaint, gravest_complaints
from pcct_ray.analysis.findings.headlines import headline_findings
from pcct_ray.analysis.findings.sample_caveats import sample_caveats
from pcct_ray.analysis.findings.theme_counts import Theme, count_themes
from pcct_ray.analysis.findings.wording import Finding, Wording, listed
from pcct_ray.analysis.quotes import quotable
from pcct_ray.analysis.statistics.checked import CheckedSample, checked_sample
from pcct_ray.analysis.statistics.contradictions import Mean
from pcct_ray.analysis.statistics.summarise import Hierarchy, Summary, measured_sentiment, summarise, summarise_parents
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.errors import quoted

_MAX_CONTRADICTIONS_NAMED = 5
_MAX_EXAMPLE_LENGTH = 60


class Analysis(NamedTuple):
    """What summary/ and the page are made from. The first three after `summary` are None if the job has none."""

    summary: Summary
    hierarchy: Hierarchy | None
    themes: list[Theme] | None
    gravest: list[GraveComplaint] | None
    sample: CheckedSample
    findings: list[Finding]
    caveats: list[str]


def analyse(records: CountedRecords, gold: Sequence[Labelled] = (), checks: Sequence[Labelled] = ()) -> Analysis:
    """Return the findings of these records.

    Args:
        records: The job's records.
        gold: A checked random sample of them from a file, which measures the model and corrects its rates.
        checks: Those that were checked on the review page. They do the same, but correct only once they are enough.
    """
    sample = checked_sample(records, gold, checks, has_sentiment=measured_sentiment(records) is not None)
    summary = summarise(records, sample.gold)
    norms = summary.ratings.norms if summary.ratings else None
    themes = count_themes(records, summary.columns, norms)
    return Analysis(
        summary,
        hierarchy=summarise_parents(records, sample.gold),
        themes=themes,
        gravest=gravest_complaints(records),
        sample=sample,
        findings=headline_findings(summary),
        caveats=[
            *_column_caveats(summary, records.options.mask),
            *_contradiction_caveats(summary, themes or []),
            *sample_caveats(sample, summary, records),
        ],
    )


def _column_caveats(summary: Summary, mask: Mask) -> Iterator[str]:
    """Yield a warning for everything that was left out of the findings, or changed on its way in."""
    columns = summary.columns
    if columns.dates:
        yield from _missing_caveats(columns.dates.missing, "date", "trends", mask)
    if columns.ratings:
        yield from _missing_caveats(columns.ratings.missing, "rating", "effects on the rating", mask)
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
        elif not columns.ratings.vary:
            yield "Every rating is the same, so nothing shows what complaints cost."
    if summary.inseparable:
        names = [summary.names[category] for category in summary.inseparable]
        yield f"The effects of {quoted(names, 10)} on the rating cannot be told from others that always come with them."
    for groups in columns.groups:
        if not groups.is_whole:
            name = quoted([groups.name])
            yield f"{name} has too many values. Only its {len(groups.values):,} largest groups are counted."
    for groups, trends in zip(columns.groups, summary.group_trends, strict=False):
        if len(trends.groups) < len(groups.values):
            yield (
                f"The trends within {quoted([groups.name])} cover {len(trends.groups):,} of its {len(groups.values):,} "
                "groups: those with a change, and then the largest. A longer --period leaves room for more."
            )


def _contradiction_caveats(summary: Summary, themes: Sequence[Theme]) -> Iterator[str]:
    """Yield a warning for the categories, and one for the themes, whose ratings contradict their sentiment."""
    if summary.ratings is None:
        return
    words = Wording(summary)
    categories = []
    for (category, sentiment), mean in summary.ratings.by_label.items():
        if summary.is_contradicted(category, sentiment):
            label = "complaints about" if sentiment == "negative" else "praise for"
            categories.append(f"{label} {quoted([summary.names[category]])} ({_rated(mean, words)})")
    theme_names = []
    for theme in themes:
        if theme.mean and theme.is_contradicted:
            label = "the complaint" if theme.sentiment == "negative" else "the praise"
            theme_names.append(f"{label} {quoted([theme.name])} ({_rated(theme.mean, words)})")
    for kind, items in (("categories", categories), ("themes", theme_names)):
        if len(items) > _MAX_CONTRADICTIONS_NAMED:
            items[_MAX_CONTRADICTIONS_NAMED:] = [f"{len(items) - _MAX_CONTRADICTIONS_NAMED} more"]
        if items:
            yield (
                f"Among the {kind}, the ratings contradict {listed(items)}. The mean of all reviews is "
                f"{words.mean_rating()}. These may be mislabelled, so no finding is about them."
            )


def _rated(mean: Mean, words: Wording) -> str:
    return f"{mean.records:,} reviews with a mean of {words.rating(mean.rating)}"


def _missing_caveats(missing: Missing, kind: str, used_by: str, mask: Mask) -> Iterator[str]:
    problems = []
    if missing.unreadable:
        example = quoted([quotable(missing.example, mask, _MAX_EXAMPLE_LENGTH)])
        problems.append(f"{_records_have(missing.unreadable)} an unreadable {kind}, such as {example}")
    if missing.blank:
        problems.append(f"{_records_have(missing.blank)} no {kind}")
    if problems:
        yield f"{', and '.join(problems)}. The {used_by} leave them out."


def _records_have(count: int) -> str:
    return "1 record has" if count == 1 else f"{count:,} records have"

"""The page of a labelling job: its findings, the tables behind them, and the data that its script reads."""

import math
from typing import Any

from pcct_ray.analysis.columns.dates import period_name
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.segment_stats import SegmentStats
from pcct_ray.analysis.findings.wording import Wording, interval, percent
from pcct_ray.analysis.record_batches import SegmentKey, segment_key
from pcct_ray.analysis.statistics.rates import MIN_RECORDS_COMPARED
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.report import rate_tables
from pcct_ray.report.charts import Charts
from pcct_ray.report.label_views import BLANK, Views
from pcct_ray.report.layout import Layout, lay_out
from pcct_ray.report.page import MAX_PAGE_BYTES, Reader, render
from pcct_ray.report.quotes import QuoteMarker, best_quotes
from pcct_ray.report.reviews import Review, ReviewSampler
from pcct_ray.runs.memory import gc_paused

_SENTIMENT_INDICES: dict[str | None, int] = {name: index for index, name in enumerate(SENTIMENTS)}


@gc_paused()
def labels_page(records: CountedRecords, analysis: Analysis, segment_stats: SegmentStats) -> str:
    """Return the page, with every review that it quotes and as many others as fit."""
    summary = analysis.summary
    mask = records.options.mask
    layout = lay_out(summary, analysis.findings)
    views = Views(analysis, mask)
    data = _reader_data(analysis, views)
    charts = None
    captions = []
    if summary.trends:
        charts = Charts(summary, layout, views)
        captions = [chart.finding.scope for chart in charts.in_order() if chart.finding]
        data["trends"] = charts.script_data()

    quoted_segments = _quoted_segments(analysis, layout, segment_stats)
    reviews = list(ReviewSampler(records, analysis, layout, views, quoted_segments, captions).sample(MAX_PAGE_BYTES))
    finding_quotes = list(best_quotes(analysis, reviews))
    opening_records = {quote.origin[:2] for quote in finding_quotes if quote}
    opening_records.update((complaint.source, complaint.row) for complaint in analysis.gravest or [])
    reviews.sort(key=lambda review: ((review.source, review.row) not in opening_records, review.rank))

    return render(
        "labels.html",
        records.run,
        mask,
        Reader("labels.js", data, (_review_data(review, mask) for review in reviews)),
        summary=summary,
        hierarchy=analysis.hierarchy,
        caveats=analysis.caveats,
        sample=analysis.sample,
        findings=list(zip(analysis.findings, finding_quotes, strict=True)),
        has_contradicted_complaints=any(summary.is_contradicted(category, "negative") for category in layout.listed),
        marked=QuoteMarker(reviews, summary.any_category),
        gravest=analysis.gravest,
        opening_reviews={(review.source, review.row): review for review in reviews[: len(opening_records)]},
        charts=charts,
        has_group_trends=summary.could_change and any(len(groups.values) > 1 for groups in summary.columns.groups),
        themes=_themes_by_category(analysis, layout),
        has_estimated_themes=any(theme.is_estimate for theme in analysis.themes or []),
        duplicates=records.duplicates,
        options=records.options,
        segment_stats=segment_stats,
        layout=layout,
        views=views,
        blank=BLANK,
        rate_tables=rate_tables,
        min_records_compared=MIN_RECORDS_COMPARED,
        words=Wording(summary),
        percent=percent,
        interval=interval,
        period_name=period_name,
    )


def _quoted_segments(analysis: Analysis, layout: Layout, segment_stats: SegmentStats) -> list[SegmentKey]:
    """Return the segments that the page links to by their source and row. Their reviews are always on it."""
    keys = [(complaint.source, complaint.row, complaint.segment) for complaint in analysis.gravest or []]
    keys += [segment_key(theme.members[0]) for theme in analysis.themes or []]
    for category in layout.quoted:
        name = analysis.summary.names[category]
        for quote in (*segment_stats.typical(name), *segment_stats.complaints[name].quotes):
            keys.append(quote.origin)
    return keys


def _themes_by_category(analysis: Analysis, layout: Layout) -> dict[str, dict[str, list[Any]]] | None:
    """Return each theme with its index, by category in the page's order, and then by sentiment."""
    if analysis.themes is None:
        return None
    names = [analysis.summary.names[category] for category in layout.listed]
    by_category: dict[str, dict[str, list[Any]]] = {}
    for name in [*names, ""]:
        for index, theme in enumerate(analysis.themes):
            if theme.category == name:
                by_sentiment = by_category.setdefault(name, {"negative": [], "positive": []})
                by_sentiment[theme.sentiment].append((index, theme))
    return by_category


def _reader_data(analysis: Analysis, views: Views) -> dict[str, Any]:
    """Return what labels.js needs to filter and describe the reviews."""
    summary = analysis.summary
    children = []
    if hierarchy := analysis.hierarchy:
        for column, parent in views.parents.items():
            names = hierarchy.children(hierarchy.summary.names[column])
            children.append([parent, [views.categories[summary.names.index(name)] for name in names]])
    themes = []
    for index, theme in enumerate(analysis.themes or []):
        themes.append(
            {
                "name": views.themes[index],
                "category": views.category_of_theme(index),
                "sentiment": theme.sentiment,
                "isEstimate": theme.is_estimate,
            }
        )
    return {
        "records": summary.records,
        "categories": views.categories,
        "noCategory": views.no_category,
        "children": children,
        "sentiments": SENTIMENTS,
        "themes": themes,
        "columns": views.columns,
        "blank": BLANK,
    }


def _review_data(review: Review, mask: Mask) -> list[Any]:
    """Return a review as lists, which take less room than objects. labels.js names the items again."""
    passages = []
    for passage in review.passages:
        items: list[Any] = [passage.segment, passage.text]
        tags = []
        for category, sentiment in passage.merits:
            tags.append([category, _SENTIMENT_INDICES.get(sentiment, -1), *passage.evidence.get(category, ())])
        if tags or passage.sentiment or passage.themes:
            items += [tags, _SENTIMENT_INDICES.get(passage.sentiment, -1), *passage.themes]
        passages.append(items)
    stars = None if math.isnan(review.stars) else round(float(review.stars), 2)
    about = [review.groups, review.day, review.rating, stars, int(review.is_duplicate)]
    return [mask(review.source), review.row, passages, *about]

"""The page of a labelling job: its findings, the tables behind them, and the data that its script reads."""

import base64
import hashlib
import json
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from pcct_ray.analysis.columns.dates import period_name
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.headlines import Wording, interval, percent, strongest_change
from pcct_ray.analysis.findings.segment_stats import SegmentStats
from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.statistics.summarise import Summary
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.report.layout import Layout, lay_out
from pcct_ray.report.page import render
from pcct_ray.report.reviews import Review, ReviewSampler, best_quotes
from pcct_ray.runs.memory import gc_paused

MAX_PAGE_BYTES = 9_500_000
_SENTIMENT_INDICES: dict[str | None, int] = {name: index for index, name in enumerate(SENTIMENTS)}
# With these escaped, JSON cannot end the element that holds it.
_ESCAPES = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026", "\u2028": r"\u2028", "\u2029": r"\u2029"})


@gc_paused()
def labels_page(records: CountedRecords, analysis: Analysis, segment_stats: SegmentStats) -> str:
    """Return the page. The reviews get whatever room the rest of it leaves."""
    summary = analysis.summary
    layout = lay_out(summary, analysis.findings)
    reviews = list(ReviewSampler(records, analysis, layout).sample(MAX_PAGE_BYTES))
    scripts = _scripts(with_charts=summary.trends is not None)
    page = partial(
        render,
        "labels.html",
        records.run.record,
        records.options.mask,
        summary=summary,
        hierarchy=analysis.hierarchy,
        caveats=analysis.caveats,
        findings=list(zip(analysis.findings, best_quotes(analysis, reviews), strict=True)),
        changes={index: strongest_change(summary, index) for index in (summary.any_category, *layout.compared)},
        themes=_themes_by_category(analysis, layout),
        duplicates=records.duplicates,
        options=records.options,
        segment_stats=segment_stats,
        layout=layout,
        scripts=scripts,
        script_hashes=list(map(_policy_hash, scripts)),
        words=Wording(summary),
        percent=percent,
        interval=interval,
        period_name=period_name,
    )
    room = MAX_PAGE_BYTES - len(page(data="").encode())
    return page(data=_script_data(analysis, layout, reviews, room))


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


def _scripts(*, with_charts: bool) -> list[Markup]:
    templates = files("pcct_ray.report") / "templates"
    own = (templates / "reviews.js").read_text("utf-8") + "\n" + (templates / "trends.js").read_text("utf-8")
    scripts = [Markup(own)]
    if with_charts:
        chart_js = files("chartkick") / "django/static/chartkick/Chart.bundle.js"  # Nothing else of chartkick is used.
        scripts.insert(0, Markup(chart_js.read_text("utf-8")))
    return scripts


def _policy_hash(script: str) -> str:
    """Return the hash by which the page's security policy lets a script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _script_data(analysis: Analysis, layout: Layout, reviews: Sequence[Review], max_bytes: int) -> Markup:
    """Return the JSON that the script reads, with as many of the reviews as fit into `max_bytes`."""
    summary = analysis.summary
    children = {}
    if hierarchy := analysis.hierarchy:
        for column in hierarchy.columns:
            names = hierarchy.children(hierarchy.summary.names[column])
            children[f"parent:{column}"] = [str(summary.names.index(name)) for name in names]
    data = {
        "names": [shortened(name, MAX_NAME_LENGTH) for name in summary.names],
        "sentiments": SENTIMENTS,
        "measured": summary.measured,
        "records": summary.records,
        "children": children,
        "trends": _trend_data(summary, layout),
    }
    room = max_bytes - len(_as_json(data).encode())
    fitting = []
    for review in sorted(reviews, key=lambda review: review.rank):
        review_json = _as_json(_review_data(review))
        room -= len(review_json.encode()) + len(",")
        if room < 0:
            break
        fitting.append(review_json)
    return Markup('{"reviews":[' + ",".join(fitting) + "]," + _as_json(data).removeprefix("{"))


def _review_data(review: Review) -> list[Any]:
    """Return a review as lists, which take less room than objects. reviews.js names the items again."""
    passages: list[Any] = []
    for passage in review.passages:
        tags = [[category, _SENTIMENT_INDICES.get(sentiment, -1)] for category, sentiment in passage.merits]
        if tags or passage.sentiment or passage.themes:
            passages.append([passage.text, tags, _SENTIMENT_INDICES.get(passage.sentiment, -1), *passage.themes])
        else:
            passages.append(passage.text)
    return [passages, review.codes, review.groups, review.day, review.rating, int(review.is_duplicate)]


def _trend_data(summary: Summary, layout: Layout) -> dict[str, Any] | None:
    dates = summary.columns.dates
    table = summary.trends
    if not dates or not table:
        return None
    lines = {}
    for category in (summary.any_category, *layout.compared):
        cells = (layout.periods, category)
        line = {name: rates[cells].round(5).tolist() for name, rates in table.estimate._asdict().items()}
        line["events"] = table.tally.events[cells].tolist()
        line["flagged"] = table.comparison.flagged[cells].tolist()
        line["overall"] = float(summary.estimate.rate[0, category])
        lines[category] = line
    return {
        "rows": layout.periods,
        "starts": dates.starts[layout.periods[0] :],
        "labels": list(map(dates.name, layout.periods)),
        "records": table.tally.records[layout.periods, 0].tolist(),
        "lines": lines,
    }


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).translate(_ESCAPES)

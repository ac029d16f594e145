"""What the page's script reads: the reviews and the trend lines, as JSON that cannot end its own element."""

import json
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from pcct_ray.analysis.parents import Hierarchy
from pcct_ray.analysis.periods import period_name
from pcct_ray.analysis.quotes import shortened
from pcct_ray.analysis.summary import Summary
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.report.layout import Layout
from pcct_ray.report.reviews import Review

_LONGEST_NAME = 80
_ESCAPES = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"})


def page_data(
    summary: Summary, layout: Layout, hierarchy: Hierarchy | None, reviews: Sequence[Review], most_bytes: int
) -> Markup:
    """Return the data, with as many of the reviews as fit into `most_bytes`."""
    general = _as_json(
        {
            "names": [shortened(name, _LONGEST_NAME) for name in summary.names],
            "sentiments": SENTIMENTS,
            "measured": summary.measured,
            "records": summary.records,
            "children": _children(summary, hierarchy) if hierarchy else {},
            "trends": _trends(summary, layout),
        }
    )
    room = most_bytes - len(general.encode())
    fitting = []
    for review in sorted(reviews, key=lambda review: review.rank):
        text = _as_json(_review(review))
        room -= len(text.encode()) + 1
        if room < 0:
            break
        fitting.append(text)
    return Markup(f'{{"reviews":[{",".join(fitting)}],{general[1:]}')


def _children(summary: Summary, hierarchy: Hierarchy) -> dict[str, list[str]]:
    """Return the categories that each parent's filter stands for."""
    indices = {name: str(index) for index, name in enumerate(summary.names)}
    parents = {f"parent:{column}": hierarchy.summary.names[column] for column in hierarchy.columns}
    return {key: [indices[name] for name in hierarchy.children(parent)] for key, parent in parents.items()}


def _review(review: Review) -> list[Any]:
    """Lists take less room than objects do. reviews.js names the items again."""
    passages = []
    for passage in review.passages:
        tags = [[category, _sentiment_index(sentiment)] for category, sentiment in passage.tags]
        labelled = [passage.text, tags, _sentiment_index(passage.sentiment), *passage.themes]
        passages.append(labelled if tags or passage.sentiment or passage.themes else passage.text)
    return [passages, review.codes, review.groups, review.day, review.rating, int(review.is_duplicate)]


def _sentiment_index(sentiment: str | None) -> int:
    return SENTIMENTS.index(sentiment) if sentiment in SENTIMENTS else -1


def _trends(summary: Summary, layout: Layout) -> dict[str, Any] | None:
    dates, table, rows = summary.columns.dates, summary.trends, layout.periods
    if not dates or not table:
        return None
    lines = {}
    for category in (summary.any_category, *layout.compared):
        lines[category] = {
            **{name: values[rows, category].round(5).tolist() for name, values in table.estimate._asdict().items()},
            "events": table.tally.sample.events[rows, category].tolist(),
            "flagged": table.comparison.flagged[rows, category].tolist(),
            "overall": float(summary.estimate.rate[0, category]),
        }
    return {
        "rows": rows,
        "starts": [dates.values[row] for row in rows],
        "labels": [period_name(dates.values[row], dates.period) for row in rows],
        "records": table.tally.sample.records[rows, 0].tolist(),
        "lines": lines,
    }


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).translate(_ESCAPES)

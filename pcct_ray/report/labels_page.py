"""The page of a labelling job: its findings, the tables behind them, and the reviews behind those."""

import base64
import hashlib
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from pcct_ray.analysis import wording
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.digest import Digest
from pcct_ray.analysis.findings import Finding, strongest_change
from pcct_ray.analysis.parents import Hierarchy
from pcct_ray.analysis.periods import period_name, period_phrase
from pcct_ray.analysis.summary import Summary
from pcct_ray.analysis.themes import Theme, Themes
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.report.layout import Layout, lay_out
from pcct_ray.report.page import render
from pcct_ray.report.page_data import page_data
from pcct_ray.report.reviews import Review, best_quote, sample_reviews
from pcct_ray.runs.memory import gc_paused

MOST_BYTES = 9_500_000
# The chartkick package ships Chart.js. Nothing else of it is used.
_CHART_JS = ("chartkick", "django/static/chartkick/Chart.bundle.js")
_OWN_SCRIPTS = ("templates/reviews.js", "templates/trends.js")


@gc_paused()
def labels_page(
    records: CountedRecords,
    summary: Summary,
    findings: Sequence[Finding],
    digest: Digest,
    hierarchy: Hierarchy | None,
    themes: Themes | None,
    mask: Mask,
) -> str:
    """Return the page. The reviews get whatever room the rest of it leaves."""
    record = records.run.record
    layout = lay_out(summary, findings)
    reviews = sample_reviews(records, summary, layout, findings, themes or Themes([]), mask, MOST_BYTES)
    scripts = _scripts(with_charts=bool(summary.trends))
    page = partial(
        render,
        "labels.html",
        record,
        mask,
        summary=summary,
        layout=layout,
        digest=digest,
        findings=list(zip(findings, _quotes(summary, findings, reviews), strict=True)),
        caveats=list(wording.caveats(summary)),
        changes={
            category: strongest_change(summary, category) for category in (summary.any_category, *layout.compared)
        },
        keywords=record.keywords,
        agreement=record.agreement,
        themes=_by_category(themes, summary, layout) if themes else None,
        hierarchy=hierarchy,
        parents=hierarchy.columns[: len(layout.listed)] if hierarchy else [],
        scripts=scripts,
        script_hashes=[_hash(script) for script in scripts],
        **_helpers(summary),
    )
    room = MOST_BYTES - len(page(data="").encode())
    return page(data=page_data(summary, layout, hierarchy, reviews, room))


def _by_category(themes: Themes, summary: Summary, layout: Layout) -> dict[str, dict[str, list[tuple[int, Theme]]]]:
    """Return each theme with its index, by category in the page's order, and then by sentiment."""
    names = [*(summary.names[category] for category in layout.listed), ""]
    found: dict[str, dict[str, list[tuple[int, Theme]]]] = {name: {"negative": [], "positive": []} for name in names}
    for index, theme in enumerate(themes.found):
        if theme.category in found:
            found[theme.category][theme.sentiment].append((index, theme))
    return {name: scopes for name, scopes in found.items() if any(scopes.values())}


def _quotes(
    summary: Summary, findings: Sequence[Finding], reviews: Sequence[Review]
) -> list[tuple[str, Review] | None]:
    quotes: list[tuple[str, Review] | None] = []
    for finding in findings:
        taken = [quote[0] for quote in quotes if quote]
        quotes.append(best_quote(finding.scope, reviews, taken, summary.any_category))
    return quotes


def _helpers(summary: Summary) -> dict[str, Any]:
    return {
        "percent": wording.percent,
        "interval": wording.interval,
        "points": partial(wording.points, summary),
        "mean_rating": partial(wording.mean_rating, summary),
        "rating_unit": wording.rating_unit(summary),
        "verb": wording.verb(summary),
        "period_name": period_name,
        "period_phrase": period_phrase,
    }


def _scripts(*, with_charts: bool) -> list[Markup]:
    own = "\n".join(files("pcct_ray.report").joinpath(name).read_text(encoding="utf-8") for name in _OWN_SCRIPTS)
    package, path = _CHART_JS
    library = [files(package).joinpath(path).read_text(encoding="utf-8")] if with_charts else []
    return [Markup(script) for script in (*library, own)]


def _hash(script: str) -> str:
    """The page's policy lets only the scripts with these hashes run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()

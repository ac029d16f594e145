"""Rendering a page, and the page of preferences. A page asks for nothing from outside, and escapes every text."""

from functools import cache
from itertools import chain
from typing import Any

import jinja2

from pcct_ray.analysis.quotes import shortened
from pcct_ray.analysis.standings import Standings
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.record import RunRecord

PAGE = "report.html"
_MAX_RANKED = 100
_MAX_HEAD_TO_HEAD = 10


def write_preferences_report(run: FinishedRun, standings: Standings, mask: Mask) -> None:
    """Write the page of a job of preferences, which shows the most compared entities."""
    ranks = list(chain.from_iterable(standings.ranked))
    most_compared = sorted(ranks, key=lambda rank: -rank.comparisons)
    shown = set(most_compared[:_MAX_RANKED])
    reach = 0.0
    for rank in ranks:
        reach = max(reach, abs(rank.low or 0), abs(rank.high or 0))
    groups = []
    for group in standings.ranked:
        if shown.intersection(group):
            groups.append([rank for rank in group if rank in shown])
    warnings = list(dict.fromkeys([*run.record.warnings, *standings.warnings()]))
    page = render(
        "preferences.html",
        run.record.model_copy(update={"warnings": warnings}),
        mask,
        standings=standings,
        groups=groups,
        unshown=len(ranks) - len(shown),
        reach=reach,
        rivals=[rank.entity for rank in ranks if rank in most_compared[:_MAX_HEAD_TO_HEAD]],
    )
    (run.folder / PAGE).write_text(page)


def render(template: str, record: RunRecord, mask: Mask, **content: Any) -> str:
    """Return a page. Its quotes come masked, and `mask` is for the warnings and the names, which may quote a cell."""
    return _environment().get_template(template).render(record=record, counts=record.counts, mask=mask, **content)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcct_ray.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "width": _width, "shortened": shortened}
    return environment


def _width(part: float, whole: float) -> str:
    return f"{part / (whole or 1):.1%}"

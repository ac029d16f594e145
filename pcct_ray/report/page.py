"""Rendering a page. It asks for nothing from outside, and every text in it is escaped."""

from functools import cache
from typing import Any

import jinja2

from pcct_ray.analysis.quotes import shortened
from pcct_ray.analysis.standings import Standings
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.record import RunRecord

PAGE = "report.html"
# These bound the page's size, whatever the corpus.
_RANKED, _HEAD_TO_HEAD = 100, 10


def write_preferences_report(run: FinishedRun, standings: Standings, mask: Mask) -> None:
    record = run.record
    places = [place for group in standings.ranked for place in group]
    busiest = {place.entity for place in sorted(places, key=lambda place: -place.comparisons)[:_RANKED]}
    groups = [shown for group in standings.ranked if (shown := [place for place in group if place.entity in busiest])]
    table = sorted(places, key=lambda place: -place.comparisons)[:_HEAD_TO_HEAD]
    page = render(
        "preferences.html",
        record.model_copy(update={"warnings": list(dict.fromkeys([*record.warnings, *standings.warnings()]))}),
        mask,
        standings=standings,
        groups=groups,
        unshown=len(places) - len(busiest),
        reach=max((abs(end or 0) for place in places for end in (place.low, place.high)), default=1),
        rivals=[place.entity for place in places if place in table],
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
    environment.filters |= {"number": "{:,}".format, "share": _share, "width": _width, "shortened": shortened}
    return environment


def _share(part: float, whole: float = 1) -> str:
    return "<1%" if 0 < part < whole / 200 else f"{part / (whole or 1):.0%}"


def _width(part: float, whole: float) -> str:
    return f"{part / (whole or 1):.1%}"

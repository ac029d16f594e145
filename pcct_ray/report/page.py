"""Rendering a page with its reader. A page asks for nothing from outside, and escapes every text."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.runs.finished import FinishedRun

PAGE = "report.html"
MAX_PAGE_BYTES = 9_500_000
# With these escaped, JSON cannot end the element that holds it.
_ESCAPES = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026", "\u2028": r"\u2028", "\u2029": r"\u2029"})


class Reader(NamedTuple):
    """What a page's script works with.

    Args:
        subject: The file of templates/scripts/ that says what this page's reviews are, and how they are filtered.
        data: What it reads besides the reviews. With `trends`, the page also draws those.
        reviews: The reviews, the most needed first.
    """

    subject: str
    data: dict[str, Any]
    reviews: Iterable[list[Any]]


def render(template: str, run: FinishedRun, mask: Mask, reader: Reader, **content: Any) -> str:
    """Return a page, whose reviews get whatever room the rest of it leaves.

    Its quotes come masked, and `mask` is for the warnings and the names, which may quote a cell.
    """
    scripts = _scripts(reader)
    page = partial(
        _environment().get_template(template).render,
        record=run.record,
        counts=run.record.counts,
        mask=mask,
        input_name=_input_name(run, mask),
        scripts=scripts,
        script_hashes=list(map(_policy_hash, scripts)),
        **content,
    )
    room = MAX_PAGE_BYTES - len(page(data="").encode())
    return page(data=_script_data(reader, room))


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


def _input_name(run: FinishedRun, mask: Mask) -> str:
    """Return the name of the input's first file, and how many others there are."""
    names: set[str] = set()
    if run.record.inputs:
        names.update(run.record.inputs.files)
    if not names:
        parts = run.parts("labels" if run.command == "label" else "preferences")
        for table in parts.tables(["source"]):
            names.update(table["source"].unique().to_pylist())
    first = shortened(mask(min(names)), MAX_NAME_LENGTH)
    return first if len(names) == 1 else f"{first} and {len(names) - 1:,} more"


def _scripts(reader: Reader) -> list[Markup]:
    names = ["common.js", "search.js", "download.js", "tables.js", reader.subject, "reader.js", "address.js"]
    if not reader.data.get("trends"):
        return [_joined_script(names)]
    chart_js = files("chartkick") / "django/static/chartkick/Chart.bundle.js"  # Nothing else of chartkick is used.
    return [Markup(chart_js.read_text("utf-8")), _joined_script([*names, "trends.js"])]


def _joined_script(names: Sequence[str]) -> Markup:
    folder = files("pcct_ray.report") / "templates/scripts"
    return Markup("\n".join((folder / name).read_text("utf-8") for name in names))


def _policy_hash(script: str) -> str:
    """Return the hash by which the page's security policy lets a script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _script_data(reader: Reader, max_bytes: int) -> Markup:
    """Return the JSON that the script reads, with as many of the reviews as fit into `max_bytes`."""
    room = max_bytes - len(_as_json(reader.data | {"reviews": []}).encode())
    fitting = []
    for review in reader.reviews:
        review_json = _as_json(review)
        size = len(review_json.encode()) + len(",")
        if size <= room:
            fitting.append(review_json)
            room -= size
    return Markup('{"reviews":[' + ",".join(fitting) + "]," + _as_json(reader.data).removeprefix("{"))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).translate(_ESCAPES)

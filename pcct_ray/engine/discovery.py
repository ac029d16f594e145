"""Discovery on Ray: embed a bounded sample, cluster and name it on one actor, and find its themes."""

from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import ray.data

from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.served_names import named_by_server
from pcct_ray.aspects.discovery.stages import Proposer, SampleEmbedder
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import cost_per_text
from pcct_ray.engine.pools import map_table
from pcct_ray.engine.preflight import check_cache
from pcct_ray.engine.pseudo_labelling import draw_pool
from pcct_ray.engine.themes import theme_members
from pcct_ray.errors import PcctError
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress

_SAMPLE, _FEWEST = 4000, 50
_TEXTS_PER_PART = 256
_EMBEDDER_GIB = 2


class Discovery(NamedTuple):
    texts: list[str]
    """The sample."""
    proposals: list[dict[str, Any]]
    """Each has its `category`, `description` and `examples`, and its `rows` of the sample."""
    themes: pa.Table
    """The texts that have a theme."""


def discover(
    dataset: ray.data.Dataset, count: int, request: FitRequest, folder: RunFolder, progress: Progress
) -> Discovery:
    """Propose up to `count` categories that the request's own miss."""
    given, settings, work = request.categories, request.settings, folder.work
    check_cache(settings.cache)
    with progress.stage("embed", f"Embedding a sample (at most {_SAMPLE:,} sentences)"):
        texts = _sample(dataset, settings)
        names = ProductNames.found_in(texts, settings.subject)
        build = partial(SampleEmbedder, names, settings)
        embedded = map_table(pa.table({"text": texts}), work / "embeddings", build, _TEXTS_PER_PART, _EMBEDDER_GIB)
    with progress.stage("discover", "Clustering and naming"):
        groups = map_table(embedded, work / "groups", partial(Proposer, count, given, names, settings), len(texts))
    if request.endpoint:
        with progress.stage("name", "The teacher names the categories"), request.endpoint.accounted(folder):
            named = named_by_server(groups[:-1].to_pylist(), given, request.endpoint)
        groups = pa.concat_tables([pa.Table.from_pylist(named, groups.schema), groups[-1:]])
    proposals = groups[:-1]
    with progress.stage("themes", "Finding themes"):
        # Beside given categories, a text with no proposed one is not a text with none.
        themes = theme_members(_scopes(proposals if given else groups, texts), names, settings, work)
    return Discovery(texts, proposals.to_pylist(), themes)


def _sample(dataset: ray.data.Dataset, settings: Settings) -> list[str]:
    texts = draw_pool(dataset, "text", _SAMPLE, [], settings)
    if len(texts) < _FEWEST:
        found = "only one text, or copies of it" if len(texts) == 1 else f"only {len(texts)} different texts"
        raise PcctError(
            f"The sample has {found}, and discovery needs at least {_FEWEST}. "
            "Give it more, or name the categories yourself with pcct label --categories."
        )
    return texts[: round(_SAMPLE / cost_per_text(texts))]


def _scopes(groups: pa.Table, texts: list[str]) -> pa.Table:
    """Return the sample as `sample_scopes` would: the praise and complaints by category, and complaints with none."""
    rows = pc.list_flatten(groups["rows"])
    sample = pa.table(
        {
            "category": groups["category"].take(pc.list_parent_indices(groups["rows"])).fill_null(""),
            "sentiment": pc.list_flatten(groups["sentiments"]),
            "text": pa.array(texts).take(rows),
            "mixed": pa.repeat(False, len(rows)),
        }
    )
    is_praise = (pc.field("sentiment") == "positive") & (pc.field("category") != "")
    sample = sample.filter((pc.field("sentiment") == "negative") | is_praise)
    return sample.sort_by([("category", "ascending"), ("sentiment", "ascending")])

"""The stage that finds themes, on Ray."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.themes import THEMES
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.scopes import LABEL_COLUMNS, by_scope, sample_scopes
from pcct_ray.aspects.settings import Settings
from pcct_ray.engine.pools import map_table
from pcct_ray.engine.resources import LIGHT_GIB
from pcct_ray.engine.steps import Stage
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_SCOPES_PER_PART = 4


def find_themes(model: Location, settings: Settings, folder: RunFolder, progress: Progress) -> None:
    """Store the themes of a sample of the job's labels, for the findings to count."""
    with progress.stage("themes", "Finding themes"):
        labels = Parts.found_in(folder.work / "labels")
        sample = sample_scopes(partial(labels.tables, LABEL_COLUMNS), settings.seed)
        names = ProductNames.found_in(sample["text"].to_pylist(), settings.subject)
        write_part(folder.work / THEMES, theme_members(sample, names, settings, folder.work, model))
    folder.save(themes={"embedder": settings.embedders[0]})


def theme_members(
    sample: pa.Table, names: ProductNames, settings: Settings, work: Location, model: Location | None = None
) -> pa.Table:
    """Return those of a sample's rows that have a theme, with its name and their `rank` as a quote.

    The sample must be sorted by `category` and `sentiment`.
    """
    found = pa.schema([("theme", pa.list_(pa.string())), ("rank", pa.list_(pa.int32()))]).empty_table()
    if len(sample):
        build = partial(_theme_finder, names, settings, model)
        found = map_table(by_scope(sample), work / "scopes", build, _SCOPES_PER_PART, LIGHT_GIB)
    for name in found.column_names:
        sample = sample.append_column(name, pc.list_flatten(found[name]))
    return sample.filter(sample["theme"].is_valid()).drop_columns("mixed")


def _theme_finder(names: ProductNames, settings: Settings, model: Location | None) -> Stage:
    from pcct_ray.aspects.discovery.stages import theme_finder  # Only workers import the stages, and torch with them.

    return theme_finder(names, settings, model)

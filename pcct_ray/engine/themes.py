"""The stage that finds themes, on Ray."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.copies import occurrence
from pcct_ray.analysis.counted import CountedRecords, counted_records
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.quotes import quotable
from pcct_ray.analysis.themes import THEMES
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.scopes import LABEL_COLUMNS, by_scope, sample_scopes
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.masking import Mask, masker
from pcct_ray.engine.pools import map_table
from pcct_ray.engine.resources import LIGHT_GIB
from pcct_ray.engine.steps import Stage
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_SCOPES_PER_PART, _LONGEST_TEXT = 4, 600
_SEGMENT = pa.schema([("source", pa.string()), ("row", pa.int64()), ("segment", pa.int32()), ("text", pa.string())])


def find_themes(
    model: Location, settings: Settings, options: FindingsOptions, folder: RunFolder, progress: Progress
) -> None:
    """Store the themes of a sample of the job's labels, for the findings to count."""
    with progress.stage("themes", "Finding themes"):
        # Duplicates stay in the sample, because a later report may count them.
        with counted_records(folder.staged(), replace(options, drop_duplicates=None)) as records:
            sample = sample_counted(records, settings.seed, masker(options.no_mask))
        names = ProductNames.found_in(sample["text"].to_pylist(), settings.subject)
        write_part(folder.work / THEMES, theme_members(sample, names, settings, folder.work, model))
    folder.save(themes={"embedder": settings.embedders[0]})


def sample_counted(records: CountedRecords, seed: int, mask: Mask) -> pa.Table:
    """Return `sample_scopes` of the counted records. It is the same however they are ordered or spread over files."""
    is_counted, keys = records.duplicates.is_counted, records.duplicates.text_digests.copy()
    keys[is_counted] += occurrence(keys[is_counted])

    def keyed_by_content() -> Iterator[pa.Table]:
        for batch in records.batches(LABEL_COLUMNS):
            rows = keys[batch.positions].repeat(np.diff(batch.offsets))
            segments = batch.segments.drop_columns(["source", "row"]).append_column("row", pa.array(rows))
            yield segments.append_column("source", pa.repeat("", len(rows)))

    sample = sample_scopes(keyed_by_content, seed)
    drawn_keys = sample["row"].to_numpy()
    drawn = {}
    for batch in records.batches(["text"]):
        chosen = batch.select(np.isin(keys[batch.positions], drawn_keys))
        rows = keys[chosen.positions].repeat(np.diff(chosen.offsets))
        for key, segment in zip(rows.tolist(), chosen.segments.select(_SEGMENT.names).to_pylist(), strict=True):
            drawn[key, segment["segment"]] = segment

    segments = []
    for key, number in zip(drawn_keys.tolist(), sample["segment"].to_pylist(), strict=True):
        segment = drawn[key, number]
        segments.append(segment | {"text": quotable(segment["text"], mask, _LONGEST_TEXT)})
    found = pa.Table.from_pylist(segments, _SEGMENT)
    for name in sample.column_names:
        if name not in _SEGMENT.names:
            found = found.append_column(name, sample[name])
    return found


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

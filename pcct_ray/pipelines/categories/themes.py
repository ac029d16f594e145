"""The stage that finds themes: the recurring reasons within each category's praise and complaints."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray import engine
from pcct_ray.analysis.copies import count_earlier_equals
from pcct_ray.analysis.counted import CountedRecords, counted_records
from pcct_ray.analysis.findings.theme_counts import THEMES
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.quotes import quotable
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.theme_sample import LABEL_COLUMNS, THEMES_BY_STRATUM, by_stratum, stratified_sample
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.masking import Mask, masker
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import ThemesRecord
from pcct_ray.runs.storage import Location

_STRATA_PER_PART = 4
_MAX_TEXT_LENGTH = 600
_SEGMENT = pa.schema([("source", pa.string()), ("row", pa.int64()), ("segment", pa.int32()), ("text", pa.string())])


def check_has_sentiments(model: Manifest) -> None:
    if model.is_paper:
        raise PcctError(
            "Themes need sentiments, which a model of the paper's preset does not give. Leave out --themes."
        )


def check_embedder(settings: Settings, progress: Progress) -> None:
    check_models([(settings.embedders[0], "encoder")], progress)


def find_themes(job: Job, model: Location, settings: Settings, options: FindingsOptions) -> None:
    """Store the themes of a sample of the job's labels, for the findings to count."""
    with job.progress.stage("themes", "Finding themes"):
        # Duplicates stay in the sample, because a later report may count them.
        with counted_records(job.folder.staged_result(), replace(options, drop_duplicates=None)) as records:
            sample = sample_counted(records, settings.seed, masker(options.no_mask))
        product_names = ProductNames.from_texts(sample["text"].to_pylist(), settings.subject)
        write_part(job.work / THEMES, theme_members(sample, product_names, settings, job.work, model))
    job.record.themes = ThemesRecord(embedder=settings.embedders[0])
    job.folder.save()


def sample_counted(records: CountedRecords, seed: int, mask: Mask) -> pa.Table:
    """Return a stratified sample of the counted records, which is the same however they are ordered or stored."""
    is_counted = records.duplicates.is_counted
    # A record's content key is the hash of its text. The nth repeat of a text adds n, so that the keys are distinct.
    content_keys = records.duplicates.text_digests.copy()
    content_keys[is_counted] += count_earlier_equals(content_keys[is_counted])

    def keyed_by_content() -> Iterator[pa.Table]:
        """Yield the labels with the content key as `row` and an empty `source`, as the sample hashes those two."""
        for batch in records.batches(LABEL_COLUMNS):
            keys = content_keys[batch.positions].repeat(np.diff(batch.offsets))
            segments = batch.segments.drop_columns(["source", "row"]).append_column("row", pa.array(keys))
            yield segments.append_column("source", pa.repeat("", len(keys)))

    sample = stratified_sample(keyed_by_content, seed)
    table = _sampled_segments(records, content_keys, sample, mask)
    for name in sample.column_names:
        if name not in _SEGMENT.names:
            table = table.append_column(name, sample[name])
    return table


def theme_members(
    sample: pa.Table, product_names: ProductNames, settings: Settings, work: Location, model: Location | None = None
) -> pa.Table:
    """Return those of a sample's rows that have a theme, with its name and their `rank` as a quote.

    Args:
        sample: Segments, sorted by `category` and `sentiment`.
        product_names: The corpus's names of products, which say nothing of a reason.
        settings: Name the embedder.
        work: Where the stage keeps its results.
        model: The job's model of categories, if it has one.
    """
    themes = THEMES_BY_STRATUM.empty_table()
    if len(sample):
        load = partial(_load_theme_finder, product_names, settings, model)
        themes = engine.map_table(by_stratum(sample), work / "strata", load, _STRATA_PER_PART, engine.LIGHT_GIB)
    for name in themes.column_names:
        sample = sample.append_column(name, pc.list_flatten(themes[name]))
    return sample.filter(sample["theme"].is_valid()).drop_columns("mixed")


def _sampled_segments(records: CountedRecords, content_keys: np.ndarray, sample: pa.Table, mask: Mask) -> pa.Table:
    """Look up the true `source` and `row`, and the quotable text, of a sample whose `row` holds content keys."""
    sampled_keys = sample["row"].to_numpy()
    segment_by_key = {}
    for batch in records.batches(["text"]):
        sampled = batch.select(np.isin(content_keys[batch.positions], sampled_keys))
        keys = content_keys[sampled.positions].repeat(np.diff(sampled.offsets))
        for key, segment in zip(keys.tolist(), sampled.segments.select(_SEGMENT.names).to_pylist(), strict=True):
            segment_by_key[key, segment["segment"]] = segment

    segments = []
    for key, number in zip(sampled_keys.tolist(), sample["segment"].to_pylist(), strict=True):
        segment = segment_by_key[key, number]
        segments.append(segment | {"text": quotable(segment["text"], mask, _MAX_TEXT_LENGTH)})
    return pa.Table.from_pylist(segments, _SEGMENT)


def _load_theme_finder(product_names: ProductNames, settings: Settings, model: Location | None) -> engine.Stage:
    from pcct_ray.aspects.discovery.theme_finder import load_theme_finder  # Only workers import this, and torch.

    return load_theme_finder(product_names, settings, model)

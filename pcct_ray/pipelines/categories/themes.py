"""The stage that finds themes: the recurring reasons within each category's praise and complaints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.analysis.copies import count_earlier_equals
from pcct_ray.analysis.counted import CountedRecords, counted_records
from pcct_ray.analysis.findings.theme_counts import THEMES
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.quotes import quotable
from pcct_ray.aspects.discovery.summaries import SUMMARISER_GIB, Request, Summariser, as_table
from pcct_ray.aspects.discovery.theme_names import MAX_NAMES_WRITTEN, FoundTheme, inherited_names, named_members
from pcct_ray.aspects.discovery.theme_sample import LABEL_COLUMNS, by_stratum, shared_words, stratified_sample
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import Role, check_models
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import read_part, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import ThemesRecord
from pcct_ray.runs.storage import Location

_STRATA_PER_PART = 4
_REQUESTS_PER_PART = 32
_MAX_TEXT_LENGTH = 600
_SEGMENT = pa.schema([("source", pa.string()), ("row", pa.int64()), ("segment", pa.int32()), ("text", pa.string())])


def check_has_sentiments(model: Manifest) -> None:
    if model.is_paper:
        raise PcctError(
            "Themes need sentiments, which a model of the paper's preset does not give. Leave out --themes."
        )


def check_theme_models(settings: Settings, progress: Progress) -> None:
    roles: list[tuple[str, Role]] = [(settings.embedders[0], "encoder")]
    if settings.names_themes:
        roles.append((settings.summariser, "summariser"))
    check_models(roles, progress)


def find_themes(job: Job, settings: Settings, options: FindingsOptions, earlier: FinishedRun | None = None) -> None:
    """Store the themes of a sample of the job's labels. Those that an `earlier` job had keep their names."""
    with job.progress.stage("themes", "Finding themes"):
        # Duplicates stay in the sample, because a later report may count them.
        with counted_records(job.folder.staged_result(), replace(options, drop_duplicates=None)) as records:
            sample = sample_counted(records, settings.seed, options.mask)
        themes = themes_in(sample, settings, job.work)

    earlier_members = []
    if earlier and earlier.record.themes:
        earlier_members = read_part(earlier.folder / THEMES).to_pylist()
    names = list(map(options.mask, inherited_names(themes, earlier_members)))  # That job may not have masked.
    if settings.names_themes:
        names = _with_written_names(names, themes, settings, job)

    schema = pa.schema([*sample.drop_columns("mixed").schema, ("theme", pa.string()), ("rank", pa.int32())])
    write_part(job.work / THEMES, pa.Table.from_pylist(named_members(themes, names), schema))
    job.record.themes = ThemesRecord(embedder=settings.embedders[0])
    if settings.names_themes:
        job.record.themes.summariser = settings.summariser
    job.folder.save()


def write_lines(requests: Sequence[Request], settings: Settings, work: Location) -> list[str]:
    """Return what the local summariser writes for each request."""
    lines = engine.map_table(
        as_table(requests), work, partial(Summariser, settings), _REQUESTS_PER_PART, SUMMARISER_GIB
    )
    return list(lines["line"].to_pylist())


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


def themes_in(sample: pa.Table, settings: Settings, work: Location) -> list[FoundTheme]:
    """Return the themes of a sample that is sorted by `category` and `sentiment`, the largest first."""
    if not len(sample):
        return []
    strata = by_stratum(sample)
    load = partial(_load_theme_finder, shared_words(strata), settings)
    results = engine.map_table(strata, work / "strata", load, _STRATA_PER_PART, engine.LIGHT_GIB)
    segments = sample.to_pylist()
    themes = []
    start = 0
    for texts, own_themes in zip(strata["texts"], results["themes"].to_pylist(), strict=True):
        for theme in own_themes:
            themes.append(FoundTheme([segments[start + row] for row in theme["rows"]], theme["remarks"]))
        start += len(texts)
    return sorted(themes, key=lambda theme: -len(theme.members))


def _with_written_names(names: list[str], themes: list[FoundTheme], settings: Settings, job: Job) -> list[str]:
    """Return the names, with the summariser's in place of those that the largest themes lack."""
    unnamed = [index for index, name in enumerate(names[:MAX_NAMES_WRITTEN]) if not name]
    if not unnamed:
        return names
    with job.progress.stage("name", f"Naming {len(unnamed):,} themes"):
        lines = write_lines([themes[index].request() for index in unnamed], settings, job.work / "names")
    written = dict(zip(unnamed, lines, strict=True))
    return [written.get(index, name) for index, name in enumerate(names)]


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


def _load_theme_finder(words: list[str], settings: Settings) -> engine.Stage:
    from pcct_ray.aspects.discovery.theme_finder import ThemeFinder  # Only workers import this, and torch.

    return ThemeFinder(words, settings)

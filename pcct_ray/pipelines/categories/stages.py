"""The stages that the jobs of categories share: read segments, draw a sample of them, and label them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray import engine
from pcct_ray.aspects.labels import with_output_columns
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import DecisionRule, Settings
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH, RunStage
from pcct_ray.aspects.tokeniser import Tokeniser
from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.text.cleaning import chunk_text, clean_text
from pcct_ray.corpus.text.languages import ENGLISH, language_warning
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.corpus.text.segments import segment_table
from pcct_ray.errors import PcctError, quoted
from pcct_ray.pipelines import reading
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

_ROWS_PER_BATCH = 2048
_MAX_LIGHT_MODEL_BYTES = 150_000_000


def read_segments(
    job: Job, *, large_model: bool, first_group: int = 0, known_rows: Mapping[str, np.ndarray] | None = None
) -> Parts:
    """Read the job's input, and store it as parts of segments.

    Args:
        job: The job.
        large_model: Whether a large model will read the parts, so that they should be small.
        first_group: The number at which the parts' names start.
        known_rows: By `source`, whether each row is to be left out, since the folder holds it already.
    """
    splitter = _segment_splitter(job)
    if known_rows:
        splitter = partial(_split_new_rows, splitter, known_rows)
    with job.progress.stage("read", "Reading" if job.config.no_split else "Reading and splitting"):
        records = reading.read_records(job, large_model=large_model, first_group=first_group)
        segments = reading.split_records(records, lambda: splitter, job.work)
    job.record.counts.segments = segments.counts["rows"]
    _record_reading(job, records, segments, may_be_empty=bool(known_rows))
    return segments.parts


def stream_segments(job: Job, *, large_model: bool, first_group: int = 0) -> Parts:
    """Do as `read_segments` does for a job that only labels. Each part is split on its way to the model."""
    with job.progress.stage("read", "Reading"):
        records = reading.read_records(job, large_model=large_model, first_group=first_group)
        segments = reading.stream_records(records, _segment_splitter(job), job.work)
    job.record.counts.segments = None
    _record_reading(job, records, segments)
    return segments.parts


def texts_of(segments: Parts) -> engine.Dataset:
    return engine.as_dataset(segments, ["text"])


def masked(texts: engine.Dataset, mask: Mask) -> engine.Dataset:
    """Return the texts masked. Do this before a long one is cut into pieces, which could cut a number in two."""

    def mask_block(table: pa.Table) -> pa.Table:
        block = [mask(clean_text(as_text(text) or "")) for text in table["text"].to_pylist()]
        return pa.table({"text": pa.array(block, pa.string())})

    return engine.map_tables(texts, mask_block)


def in_pieces(texts: engine.Dataset, max_characters: int) -> engine.Dataset:
    """Return a Dataset of `text` alone, with each long text in pieces that the models can read whole."""

    def cut_block(table: pa.Table) -> pa.Table:
        block = []
        for text in table["text"].to_pylist():
            block += chunk_text(as_text(text) or "", max_characters)
        return pa.table({"text": pa.array(block, pa.string())})

    return engine.map_tables(texts, cut_block)


def draw_pool(
    texts: engine.Dataset, size: int, examples: Sequence[str], settings: Settings, max_length: int = MAX_TEXT_LENGTH
) -> list[str]:
    """Return an even sample of at most `size` distinct texts, without the `examples` that the user has labelled."""
    size = min(size, settings.sample or size)
    sample = engine.draw_sample(in_pieces(texts, max_length), size, settings.seed)["text"].to_pylist()
    labelled = set(map(clean_text, examples))
    unlabelled = [text for text in sample if text not in labelled]
    return unlabelled or sample


def stage_runner(work: Location) -> RunStage:
    """Return the function by which a teacher runs its stages on Ray, keeping their results in `work`."""

    def run_stage(name: str, table: pa.Table, load: engine.LoadStage, max_rows: int, gib: float) -> pa.Table:
        return engine.map_table(table, work / name, load, max_rows, gib)

    return run_stage


def model_gib(model: Location) -> float:
    """Return the memory that a worker needs to label with a saved model."""
    model_bytes = sum(file.info.size for file in model.files())
    return engine.HEAVY_GIB if model_bytes > _MAX_LIGHT_MODEL_BYTES else engine.LIGHT_GIB


def label_segments(
    job: Job, segments: Parts, model: Location, rule: DecisionRule, precision: str, fast_student: Location | None
) -> None:
    """Label each part of segments into work/labels, which later stages read as the folder's `staged_result`."""
    counts = job.record.counts
    amount = f"{counts.segments:,} segments" if counts.segments else f"{counts.records:,} records"
    with job.progress.stage("label", f"Labelling {amount}"):
        on_cpu = partial(_load_segment_labeller, model, rule.cutoff, precision, fast_student)
        on_gpu = engine.GpuStages(
            tokenise=partial(Tokeniser, model),
            model=partial(_load_window_scorer, model, rule.cutoff, precision, fast_student),
            finish=partial(with_output_columns, Manifest.load(model), rule.cutoff),
        )
        labels, cpu_seconds = engine.map_parts(segments, job.work / "labels", on_cpu, on_gpu, model_gib(model))
    if counts.segments is None:  # Streamed segments are first counted here.
        counts.segments = labels.count()
    counts.labelled = counts.segments
    job.record.label_cpu_seconds = {step: round(seconds, 2) for step, seconds in cpu_seconds.items()}
    job.folder.save()


def label_dataset(
    dataset: engine.Dataset, column: str, model: Location, rule: DecisionRule, precision: str, extras: Sequence[str]
) -> engine.Dataset:
    """Return the Dataset, lazily, with the output columns and these `extras` added."""
    load = partial(_load_labeller, model, column, rule.cutoff, precision, extras)
    return engine.map_dataset(dataset, load, _ROWS_PER_BATCH)


def label_texts(
    texts: Sequence[str | None], model: Location, rule: DecisionRule, precision: str, extras: Sequence[str] = ()
) -> pa.Table:
    """Return the output columns for texts that the driver holds, in their order."""
    padded = texts or [""]  # An empty Dataset would run nothing, and so give no columns.
    table = pa.table({"text": pa.array(padded, pa.string()), "position": range(len(padded))})
    blocks = [table.slice(start, _ROWS_PER_BATCH) for start in range(0, len(table), _ROWS_PER_BATCH)]
    labelled = label_dataset(engine.dataset_of(blocks), "text", model, rule, precision, extras)
    labels = pa.concat_tables(engine.iter_tables(labelled)).sort_by("position")
    return labels.drop_columns(["text", "position"])[: len(texts)]


def _segment_splitter(job: Job) -> reading.Splitter:
    return partial(segment_table, split=not job.config.no_split, language=_language_of(job))


def _language_of(job: Job) -> str:
    return str(job.record.settings.get("language") or ENGLISH)


def _split_new_rows(
    splitter: reading.Splitter, known_rows: Mapping[str, np.ndarray], records: pa.Table
) -> tuple[pa.Table, dict[str, int]]:
    """Split the records that are new, and count the others as `known`."""
    is_known = np.zeros(len(records), bool)
    for source in known_rows.keys() & records["source"].unique().to_pylist():
        is_of_source = np.asarray(pc.equal(records["source"], source))
        row_numbers = records["row"].to_numpy()[is_of_source]
        is_known[is_of_source] = known_rows[source][row_numbers]
    counts = {"known": int(is_known.sum())}
    if is_known.all():
        return records[:0], counts
    segments, _ = splitter(records.filter(~is_known))
    return segments, counts


def _record_reading(job: Job, records: reading.Records, segments: reading.Rows, *, may_be_empty: bool = False) -> None:
    reading.warn_of_rejections(job, segments)
    if not segments.parts.names and not may_be_empty:
        reasons = quoted(segments.rejections)
        raise PcctError(f"None of the {records.count:,} records has usable text ({reasons}). Check --text-column.")
    warning = language_warning(records.languages, "Fit with --language multi.")
    if warning and _language_of(job) == ENGLISH:
        job.progress.warn(warning)
    job.record.counts.records = records.count - segments.counts["known"]
    job.record.counts.rejected = segments.rejections
    job.folder.save()


def _load_labeller(
    model: Location, column: str, threshold: float | None, precision: str, extras: Sequence[str]
) -> engine.Stage:
    from pcct_ray.aspects.scorer import Labeller  # Only workers import the stages, and torch with them.

    return Labeller(model, column, threshold, precision, extras)


def _load_segment_labeller(
    model: Location, threshold: float | None, precision: str, fast_student: Location | None
) -> engine.Stage:
    from pcct_ray.aspects.scorer import SegmentLabeller

    return SegmentLabeller(model, threshold, precision, fast_student)


def _load_window_scorer(
    model: Location, threshold: float | None, precision: str, fast_student: Location | None
) -> engine.Stage:
    from pcct_ray.aspects.scorer import WindowScorer

    return WindowScorer(model, threshold, precision, fast_student)

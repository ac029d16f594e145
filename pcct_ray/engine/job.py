"""The stages of a job: read, fit and label. Each leaves its work where an interrupted run finds it."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray.data

from pcct_ray.aspects.columns import EXTRAS
from pcct_ray.aspects.labels import with_output_columns
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.tokeniser import Tokeniser
from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.languages import ENGLISH, language_warning
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.corpus.text.segments import segment_table
from pcct_ray.engine.budgets import derive_budgets, part_characters
from pcct_ray.engine.datasets import as_dataset, dataset_of, tables
from pcct_ray.engine.pools import GpuStages, map_dataset, map_parts
from pcct_ray.engine.preflight import check_shared
from pcct_ray.engine.reading import CorpusParts, Split, Streamed, StreamedParts, Survey, read_corpus
from pcct_ray.engine.resources import HEAVY_GIB, LIGHT_GIB, Hardware
from pcct_ray.engine.steps import Stage
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.joining import drop_rejected
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_DATASET_BATCH = 2048
_LIGHT_MODEL_BYTES = 150_000_000
_KNOWN = "already in the folder"
_EXPECTED_REASONS = ("blank", "no pair", _KNOWN)


def read(
    corpus: Corpus,
    split: Split | Survey | Streamed,
    models: Sequence[Location],
    folder: RunFolder,
    progress: Progress,
    *,
    heavy: bool,
    first_group: int = 0,
) -> CorpusParts:
    """`heavy` says that a large model will read the parts, so that they should be small."""
    corpus.announce(progress)
    check_shared(folder.location, [*(table.source.location for table in corpus.tables), *models])
    found = read_corpus(corpus, split, part_characters(Hardware.current(), heavy), folder.work, first_group)
    if lost := {reason: count for reason, count in found.rejections.items() if reason not in _EXPECTED_REASONS}:
        progress.warn(f"{sum(lost.values()):,} records are left out, as {quoted(lost)}. rejected/ lists them.")
    return found


def read_segments(
    corpus: Corpus,
    models: Sequence[Location],
    folder: RunFolder,
    progress: Progress,
    *,
    split: bool,
    heavy: bool,
    first_group: int = 0,
    streamed: bool = False,
    known: Mapping[str, np.ndarray] | None = None,
) -> Parts:
    """Read the corpus into parts of segments.

    Args:
        corpus: The input.
        models: The model folders that the workers must be able to see.
        folder: The job's folder, which gets the parts and the counts.
        progress: Where the stage and its warnings go.
        split: Whether records are split into sentences.
        heavy: Whether a large model will read the parts, so that they should be small.
        first_group: The number at which the parts' names start.
        streamed: Whether each part is split on its way to the model, as suits a job that only labels.
        known: By `source`, whether each row is to be left out, since the folder holds it. Not with `streamed`.
    """
    with progress.stage("read", "Reading and splitting" if split and not streamed else "Reading"):
        language = folder.record["settings"].get("language") or ENGLISH
        segment = partial(segment_table, split=split, language=language)
        if known:
            segment = partial(_segment_new_rows, segment, known)
        how = Streamed(segment) if streamed else segment
        found = read(corpus, how, models, folder, progress, heavy=heavy, first_group=first_group)
    rejections = dict(found.rejections)
    records = found.counts["records"] - rejections.pop(_KNOWN, 0)
    if known:
        drop_rejected(folder.work / "rejected", _KNOWN)
    elif not found.parts.names:
        why = quoted(rejections)
        raise PcctError(f"None of the {records:,} records has usable text ({why}). Check --text-column.")
    if language == ENGLISH and (warning := language_warning(found.counts, "Fit with --language multi.")):
        progress.warn(warning)
    segments = {} if streamed else {"segments": found.counts["rows"]}
    folder.note(progress, records=records, **segments, rejected=rejections)
    return found.parts


def _segment_new_rows(
    segment: Split, known: Mapping[str, np.ndarray], records: pa.Table
) -> tuple[pa.Table, dict[str, int]]:
    """Reject the known rows, which keeps them from the model, and split the others."""
    is_known = np.zeros(len(records), bool)
    for source in known.keys() & records["source"].unique().to_pylist():
        of_source = np.asarray(pc.equal(records["source"], source))
        is_known[of_source] = known[source][records["row"].to_numpy()[of_source]]
    for name, value in (("text", None), ("reason", _KNOWN)):
        column = pc.if_else(is_known, pa.scalar(value, pa.string()), records[name])
        records = records.set_column(records.column_names.index(name), name, column)
    return segment(records)


def texts_of(segments: Parts) -> ray.data.Dataset:
    return as_dataset(segments, ["text"])


def masked(dataset: ray.data.Dataset, column: str, mask: Mask) -> ray.data.Dataset:
    """Return the texts masked. That comes before a long one is cut into pieces, which could cut a number in two."""
    return dataset.map_batches(partial(_masked_column, column, mask), batch_format="pyarrow", batch_size=None)


def _masked_column(column: str, mask: Mask, table: pa.Table) -> pa.Table:
    texts = [mask(clean_text(as_text(text) or "")) for text in table[column].to_pylist()]
    return pa.table({column: pa.array(texts, pa.string())})


def settle(request: FitRequest, folder: RunFolder) -> FitRequest:
    """Fix the budgets. They are recorded, so that a job resumed on other hardware does the same work."""
    folder.save(budgets=derive_budgets(request.settings, Hardware.current()) | folder.record["budgets"])
    return request.for_workers(folder.record["budgets"])


def fit(dataset: ray.data.Dataset, column: str, request: FitRequest, folder: RunFolder, progress: Progress) -> Location:
    """Learn a model and return its folder, unless an interrupted run already has."""
    saved = folder.work / "model"
    if folder.has("fit"):
        return saved
    if warning := request.settings.unused_warning():
        progress.warn(warning)
    request = settle(request, folder)
    if request.endpoint:
        dataset = masked(dataset, column, request.endpoint.mask)
    # Imported here, because labelling with a saved model needs no torch on the driver.
    if request.settings.preset == "paper":
        from pcct_ray.engine.fit_paper import fit_paper

        model, counts = fit_paper(dataset, column, request, folder.work, progress)
    else:
        from pcct_ray.engine.fit_student import fit_student

        model, counts = fit_student(dataset, column, request, folder, folder.work, progress)
    model.copy_folder(saved)
    folder.save(agreement=Manifest.load(saved).agreement)
    folder.note(progress, fit=counts)
    return saved


def label(
    segments: Parts, model: Location, threshold: float | None, precision: str, folder: RunFolder, progress: Progress
) -> None:
    """With no threshold, every segment gets exactly one category."""
    counts = folder.record["counts"]
    is_streamed = isinstance(segments, StreamedParts)
    what = f"{counts['records']:,} records" if is_streamed else f"{counts['segments']:,} segments"
    gib = HEAVY_GIB if sum(file.info.size for file in model.files()) > _LIGHT_MODEL_BYTES else LIGHT_GIB
    with progress.stage("label", f"Labelling {what}"):
        build = partial(_labeller, model, "text", threshold, precision, extras=EXTRAS)
        on_gpu = GpuStages(
            partial(Tokeniser, model),
            partial(_window_scorer, model, threshold, precision),
            partial(with_output_columns, Manifest.load(model), threshold),
        )
        labels, cpu_seconds = map_parts(segments, folder.work / "labels", build, on_gpu, gib)
    count = labels.count() if is_streamed else counts["segments"]
    folder.save(label_cpu_seconds={step: round(seconds, 2) for step, seconds in cpu_seconds.items()})
    folder.note(progress, segments=count, labelled=count)


def label_dataset(
    dataset: ray.data.Dataset,
    column: str,
    model: Location,
    threshold: float | None,
    precision: str,
    extras: Sequence[str],
) -> ray.data.Dataset:
    return map_dataset(dataset, partial(_labeller, model, column, threshold, precision, extras), _DATASET_BATCH)


def label_texts(
    texts: list[str | None], model: Location, threshold: float | None, precision: str, extras: Sequence[str]
) -> pa.Table:
    """Return the output columns for texts that the driver holds, in their order."""
    # An empty Dataset would run nothing, and so give no columns.
    table = pa.table({"text": pa.array(texts or [""], pa.string()), "position": range(max(len(texts), 1))})
    blocks = [table.slice(start, _DATASET_BATCH) for start in range(0, len(table), _DATASET_BATCH)]
    labelled = label_dataset(dataset_of(blocks), "text", model, threshold, precision, extras)
    return pa.concat_tables(tables(labelled)).sort_by("position").drop_columns(["text", "position"])[: len(texts)]


def _labeller(
    model: Location, column: str, threshold: float | None, precision: str, extras: Sequence[str] = ()
) -> Stage:
    from pcct_ray.aspects.labeller import Labeller  # Only workers import the stages, and torch with them.

    return Labeller(model, column, threshold, precision, extras)


def _window_scorer(model: Location, threshold: float | None, precision: str) -> Stage:
    from pcct_ray.aspects.labeller import WindowScorer

    return WindowScorer(model, threshold, precision)

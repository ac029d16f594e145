"""The stages of a job: read, fit and label. Each leaves its work where an interrupted run finds it."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import ray.data

from pcct_ray.aspects.columns import EXTRAS
from pcct_ray.aspects.labels import with_output_columns
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.tokeniser import Tokeniser
from pcct_ray.corpus.language import ENGLISH, language_warning
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.segments import segment_table
from pcct_ray.engine.budgets import derive_budgets, part_characters
from pcct_ray.engine.datasets import as_dataset, dataset_of, tables
from pcct_ray.engine.pools import GpuStages, map_dataset, map_parts
from pcct_ray.engine.preflight import check_shared
from pcct_ray.engine.reading import CorpusParts, Split, Streamed, StreamedParts, Survey, read_corpus
from pcct_ray.engine.resources import HEAVY_GIB, LIGHT_GIB, Hardware
from pcct_ray.engine.steps import Stage
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_DATASET_BATCH = 2048
_LIGHT_MODEL_BYTES = 150_000_000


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
    if lost := {reason: count for reason, count in found.rejections.items() if reason not in ("blank", "no pair")}:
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
) -> Parts:
    """A job that only labels the segments has them `streamed`: each part is then split on its way to the model."""
    with progress.stage("read", "Reading and splitting" if split and not streamed else "Reading"):
        language = folder.record["settings"].get("language") or ENGLISH
        segment = partial(segment_table, split=split, language=language)
        how = Streamed(segment) if streamed else segment
        found = read(corpus, how, models, folder, progress, heavy=heavy, first_group=first_group)
    records = found.counts["records"]
    if not found.parts.names:
        why = quoted(found.rejections)
        raise PcctError(f"None of the {records:,} records has usable text ({why}). Check --text-column.")
    if language == ENGLISH and (warning := language_warning(found.counts, "Fit with --language multi.")):
        progress.warn(warning)
    segments = {} if streamed else {"segments": found.counts["rows"]}
    folder.note(progress, records=records, **segments, rejected=found.rejections)
    return found.parts


def texts_of(segments: Parts) -> ray.data.Dataset:
    return as_dataset(segments, ["text"])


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

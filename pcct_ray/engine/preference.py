"""The preference jobs on Ray: training either kind of model, and labelling pairs."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.text.languages import language_warning
from pcct_ray.engine.job import read
from pcct_ray.engine.pools import map_parts
from pcct_ray.engine.preflight import check_cache, check_shared
from pcct_ray.engine.reading import Split, Survey
from pcct_ray.engine.steps import Stage
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import local_models, pretrained_fingerprints
from pcct_ray.preference import name_uses, threads
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pair_files import TrainingSet
from pcct_ray.preference.pairing import PairFinder
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.questions import Answers
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.training import Objective
    from pcct_ray.preference.multisentpref.graph_builder import Place

_TEXTS_A_PART = 64


@dataclass(frozen=True)
class Graphs:
    """A training set whose graphs are in storage, where any worker can load them."""

    parts: Parts
    places: list["Place"]
    labels: list[int]

    def objective(self, manifest: PreferenceManifest, rows: Sequence[int] | None = None) -> "Objective":
        from pcct_ray.preference.multisentpref.gat import GraphClassification
        from pcct_ray.preference.multisentpref.graph_builder import graphs_in

        graphs = [graph for table in self.parts.tables() for graph in graphs_in(table)]
        rows = range(len(self.places)) if rows is None else rows
        return GraphClassification(manifest, graphs, [self.places[r] for r in rows], [self.labels[r] for r in rows])


def read_pairs(
    corpus: Corpus, pairing: Split, models: Sequence[Location], folder: RunFolder, progress: Progress
) -> Parts:
    """Read the corpus into parts of pairs."""
    finder = pairing if isinstance(pairing, PairFinder) else None
    with progress.stage("read", "Reading and finding pairs" if finder else "Reading"):
        found = read(corpus, _by_thread(finder) if finder else pairing, models, folder, progress, heavy=True)
    for doubt in name_uses.warnings(finder.gazetteer, found.counts) if finder else ():
        progress.warn(doubt)
    records, pairs = found.counts["records"], found.counts["rows"]
    if not pairs:
        remedy = "Add the names that writers use to --entities" if finder else "Check --text-column"
        raise PcctError(f"None of the {records:,} records gives a pair ({quoted(found.rejections)}). {remedy}.")
    _warn_if_unnamed(found.counts["unnamed"], pairs, progress)
    if warning := language_warning(found.counts, "Give a multilingual NLI model as --encoder."):
        progress.warn(warning)
    folder.note(progress, records=records, pairs=pairs, rejected=found.rejections)
    return found.parts


def _by_thread(finder: PairFinder) -> Split | Survey:
    """A thread's posts may lie anywhere in the input, so what it discusses is found in a pass of its own."""
    if not finder.thread_column:
        return finder
    entities = set(finder.entities)
    return Survey(
        partial(threads.tally, finder.gazetteer, entities, finder.thread_column),
        lambda tallies: replace(finder, discussed=threads.under_discussion(finder.gazetteer, entities, tallies)),
    )


def warn_about_input(corpus: Corpus, unnamed: int, pairs: int, progress: Progress) -> None:
    """Give the warnings of `read_pairs` for a training set, which the driver reads."""
    corpus.announce(progress)
    _warn_if_unnamed(unnamed, pairs, progress)


def _warn_if_unnamed(unnamed: int, pairs: int, progress: Progress) -> None:
    if unnamed > pairs / 4:
        progress.warn(
            f"{unnamed:,} of {pairs:,} texts name neither of their entities, so no preference can be found in them. "
            "If writers use other names, give those with --synonyms."
        )


def fit(data: TrainingSet, manifest: PreferenceManifest, folder: RunFolder, progress: Progress) -> None:
    """Learn a preference model, and leave it in work/model."""
    from pcct_ray.engine.train_loop import train
    from pcct_ray.preference import cross_encoder

    if folder.has("fit"):
        return
    settings = manifest.settings
    if ignored := settings.ignored():
        progress.warn(f"The {settings.preset} preset does not use {quoted(ignored)}.")
    check_workers_see_files(manifest, folder)
    pairs, labels = data.pairs, data.labels
    build: Callable[[], Objective]
    if settings.preset == "paper":
        build, rows = partial(parse(pairs, labels, manifest, folder.work, progress).objective, manifest), len(pairs)
    else:
        taught = cross_encoder.examples(pairs, labels, manifest)
        build = partial(cross_encoder.FineTuning, manifest, taught)
        rows = cross_encoder.epoch_size([label for _, label in taught])
    schedule = settings.schedule_for(rows)
    with progress.stage("train", f"Training on {len(pairs):,} pairs ({schedule.steps:,} steps)"):
        model, steps = train(build, schedule, settings.workers, folder.work, "preference")
    model.copy_folder(folder.work / "model")
    folder.note(progress, fit={"pairs": len(pairs), "steps": steps})


def check_workers_see_files(manifest: PreferenceManifest, folder: RunFolder) -> None:
    settings = manifest.settings
    check_shared(folder.location, local_models([settings.encoder]))
    check_cache(settings.cache)


def parse(
    pairs: Sequence[Pair], labels: list[int], manifest: PreferenceManifest, work: Location, progress: Progress
) -> Graphs:
    """Build each distinct text's graph, unless this run or another with the same `cache` already has."""
    from pcct_ray.preference.multisentpref.graph_builder import GraphBuilder, distinct_texts

    settings, (texts, places) = manifest.settings, distinct_texts(pairs)
    decided_by = [texts.to_pydict(), manifest.synonyms, settings.encoder, settings.parser, settings.parser_model]
    decided_by += pretrained_fingerprints([settings.encoder])
    key = hashlib.sha256(json.dumps(decided_by).encode()).hexdigest()[:24]
    cache = (Location.parse(settings.cache) if settings.cache else work) / f"graphs-{key}"
    with progress.stage("parse", f"Parsing {len(texts):,} texts with {settings.parser}"):
        build = partial(GraphBuilder, settings.encoder, settings, Gazetteer(manifest.synonyms))
        graphs = map_parts(Parts.of(texts, work / "texts", _TEXTS_A_PART), cache, build).parts
    return Graphs(graphs, places, labels)


def predict(
    pairs: Parts,
    manifest: PreferenceManifest,
    model: Location | None,
    aspects: Location | None,
    answers: Answers,
    folder: RunFolder,
    progress: Progress,
    *,
    in_threads: bool,
) -> None:
    count = folder.record["counts"]["pairs"]
    with progress.stage("label", f"Labelling {count:,} pairs"):
        build = partial(_labeller, manifest, model, aspects, answers, in_threads)
        map_parts(pairs, folder.work / "preferences", build)
    folder.note(progress, labelled=count)


def _labeller(
    manifest: PreferenceManifest, model: Location | None, aspects: Location | None, answers: Answers, in_threads: bool
) -> Stage:
    from pcct_ray.aspects.labeller import Labeller  # Only workers import the stages, and torch with them.
    from pcct_ray.preference.judging import PairLabeller

    categories = Labeller(aspects, "text", THRESHOLD, "auto") if aspects else None
    return PairLabeller(manifest, model, categories, answers, in_threads)

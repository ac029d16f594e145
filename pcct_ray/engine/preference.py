"""The preference jobs on Ray: training either kind of model, and labelling pairs."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pcct_ray.aspects.request import local_models, pretrained_fingerprints
from pcct_ray.engine.pools import Stage, map_parts
from pcct_ray.engine.preflight import check_shared
from pcct_ray.errors import quoted
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pair_files import TrainingSet
from pcct_ray.preference.pairs import Pair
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


def fit(data: TrainingSet, manifest: PreferenceManifest, folder: RunFolder, progress: Progress) -> None:
    from pcct_ray.engine.train_loop import train
    from pcct_ray.preference import cross_encoder

    settings = manifest.settings
    if ignored := settings.ignored():
        progress.warn(f"The {settings.preset} preset does not use {quoted(ignored)}.")
    check_reach(manifest, folder)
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
    model.copy_folder(folder.model)
    folder.note(progress, fit={"pairs": len(pairs), "steps": steps})


def check_reach(manifest: PreferenceManifest, folder: RunFolder) -> None:
    settings = manifest.settings
    folder.work.make_folder()
    check_shared(folder.location, local_models([settings.encoder]))
    if settings.cache:
        Location.parse(settings.cache).make_folder()
        check_shared(Location.parse(settings.cache), [])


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
        return Graphs(map_parts(Parts.of(texts, work / "texts", _TEXTS_A_PART), cache, build), places, labels)


def predict(
    pairs: Parts,
    manifest: PreferenceManifest,
    model: Location | None,
    aspects: Location | None,
    folder: RunFolder,
    progress: Progress,
) -> None:
    count = folder.record["counts"]["pairs"]
    with progress.stage("label", f"Labelling {count:,} pairs"):
        map_parts(pairs, folder.work / "preferences", partial(_labeller, manifest, model, aspects))
    folder.note(progress, labelled=count)


def _labeller(manifest: PreferenceManifest, model: Location | None, aspects: Location | None) -> Stage:
    from pcct_ray.preference.judging import PairLabeller

    return PairLabeller(manifest, model, aspects)

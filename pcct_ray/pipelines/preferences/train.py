"""`pcct prefer train` and `pcct tune preference`: learning from labelled pairs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pcct_ray import engine
from pcct_ray.errors import PcctError
from pcct_ray.models.folders import local_models, pretrained_fingerprints
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.config import LayerSearchConfig, PreferenceConfig
from pcct_ray.pipelines.job import Job
from pcct_ray.pipelines.preferences.inputs import given_synonyms, model_identity, open_pair_files, warn_if_many_unnamed
from pcct_ray.pipelines.trials import SETTINGS_FILE, TRIALS_FILE, save_trials
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.multisentpref.parsers import check_parser
from pcct_ray.preference.pair_files import read_training_set
from pcct_ray.preference.pairs import Pair, decide
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:  # These modules and the others that a stage imports for itself take torch with them.
    from pcct_ray.models.training import Objective
    from pcct_ray.preference.multisentpref.gat import GraphClassification
    from pcct_ray.preference.multisentpref.graph_builder import Place

_TEXTS_PER_PART = 64
_DEFAULT_DEPTHS = range(6, 31, 2)
_HELD_OUT_SHARE = 0.2


class _LabelledPairsJob(Job):
    """A job whose input is labelled pairs, which the driver reads."""

    config: PreferenceConfig

    def __init__(self, config: PreferenceConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        self.manifest = PreferenceManifest(config.settings.for_workers(), given_synonyms(config))
        self.settings = self.manifest.settings
        self.corpus = open_pair_files(config, labelled=True)

    def check(self) -> None:
        self.data = read_training_set(self.corpus, self.manifest)
        if self.settings.is_paper:
            check_parser(self.settings.parser, self.settings.parser_model)
        check_models([(self.settings.encoder, "encoder" if self.settings.is_paper else "nli")], self.progress)

    def identity(self) -> dict[str, Any]:
        return model_identity(self.manifest, [self.settings.encoder], has_teacher=False)

    def model_folders(self) -> list[Location]:
        return local_models([self.settings.encoder])

    def begin(self) -> None:
        """Warn about the input, count its pairs, and check that the workers see the job's files."""
        self.corpus.announce(self.progress)
        warn_if_many_unnamed(self.data.unnamed, len(self.data.pairs), self.progress)
        self.record.counts.pairs = len(self.data.pairs)
        self.folder.save()
        engine.check_shared(self.folder.location, self.model_folders())
        engine.check_cache(self.settings.cache)


class TrainJob(_LabelledPairsJob):
    command = "prefer train"

    def run_stages(self) -> None:
        self.begin()
        self._write_rejected()
        if warning := self.settings.unused_warning():
            self.progress.warn(warning)
        build_objective, rows_per_epoch = self._prepare_objective()
        schedule = self.settings.schedule_for(rows_per_epoch)
        with self.progress.stage("train", f"Training on {len(self.data.pairs):,} pairs ({schedule.steps:,} steps)"):
            model, steps = engine.train(build_objective, schedule, self.settings.workers, self.work, "preference")
        model.copy_folder(self.work / "model")
        self.record.counts.fit = {"pairs": len(self.data.pairs), "steps": steps}

    def outputs(self) -> list[str]:
        return ["rejected", "model"]

    def _write_rejected(self) -> None:
        (self.work / "rejected").make_folder()
        write_part(self.work / "rejected" / "part.parquet", self.data.rejected)
        self.record.counts.records = self.data.records
        self.record.counts.rejected = dict(self.data.rejections)

    def _prepare_objective(self) -> tuple[Callable[[], Objective], int]:
        """Return the function that makes the preset's network with its data, and the rows in one of its epochs."""
        from pcct_ray.preference import cross_encoder

        if self.settings.is_paper:
            graphs = parse_graphs(self.data.pairs, self.data.labels, self.manifest, self.work, self.progress)
            return partial(graphs.objective, self.manifest), len(self.data.pairs)
        examples = cross_encoder.examples(self.data.pairs, self.data.labels, self.manifest)
        labels = [label for _, label in examples]
        return partial(cross_encoder.FineTuning, self.manifest, examples), cross_encoder.epoch_size(labels)


class LayerSearchJob(_LabelledPairsJob):
    command = "tune preference"
    config: LayerSearchConfig

    def run_stages(self) -> None:
        self.begin()
        graphs = parse_graphs(self.data.pairs, self.data.labels, self.manifest, self.work, self.progress)
        trials = search_layers(graphs, self.manifest, self.depths, self.progress)
        best = max(trials, key=lambda trial: trial["macro_f1"])
        # The search may have been shortened, which says nothing of how the model should be trained.
        full_length: dict[str, Any] = {"sample": None, "steps": None, "epochs": self.settings.PAPER["epochs"]}
        save_trials(self, trials, best, replace(self.config.settings, layers=best["layers"], **full_length))

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"depths": self.depths}

    def outputs(self) -> list[str]:
        return [SETTINGS_FILE, TRIALS_FILE]

    @property
    def depths(self) -> list[int]:
        return sorted(set(self.config.depths or _DEFAULT_DEPTHS))


@dataclass(frozen=True)
class StoredGraphs:
    """A training set whose graphs are in storage, where any worker can load them."""

    parts: Parts
    places: list[Place]
    labels: list[int]

    def objective(self, manifest: PreferenceManifest, rows: Sequence[int] | None = None) -> GraphClassification:
        """Return the untrained network with these pairs to learn from, or with all."""
        from pcct_ray.preference.multisentpref.gat import GraphClassification
        from pcct_ray.preference.multisentpref.graph_builder import graphs_in

        graphs = []
        for table in self.parts.tables():
            graphs += graphs_in(table)
        if rows is None:
            rows = range(len(self.places))
        places = [self.places[row] for row in rows]
        labels = [self.labels[row] for row in rows]
        return GraphClassification(manifest, graphs, places, labels)


def parse_graphs(
    pairs: Sequence[Pair], labels: list[int], manifest: PreferenceManifest, work: Location, progress: Progress
) -> StoredGraphs:
    """Build each distinct text's graph, unless this run or another with the same `cache` already has."""
    from pcct_ray.preference.multisentpref.graph_builder import GraphBuilder, distinct_texts

    settings = manifest.settings
    texts, places = distinct_texts(pairs)
    inputs = [texts.to_pydict(), manifest.synonyms, settings.encoder, settings.parser, settings.parser_model]
    inputs += pretrained_fingerprints([settings.encoder])
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]
    cache = Location.parse(settings.cache) if settings.cache else work
    with progress.stage("parse", f"Parsing {len(texts):,} texts with {settings.parser}"):
        load_builder = partial(GraphBuilder, settings.encoder, settings, Gazetteer(manifest.synonyms))
        text_parts = Parts.write(texts, work / "texts", _TEXTS_PER_PART)
        graph_parts = engine.map_parts(text_parts, cache / f"graphs-{key}", load_builder).parts
    return StoredGraphs(graph_parts, places, labels)


def search_layers(
    graphs: StoredGraphs, manifest: PreferenceManifest, depths: Sequence[int], progress: Progress
) -> list[dict[str, Any]]:
    """Return each number of `layers` with its `macro_f1` on held-out texts.

    No trial is stopped early. Deep networks start slowly, so the first epochs say little of the last.
    """
    # One text can give several pairs, so it is texts that are held out.
    text_of_pair = np.array([place.text for place in graphs.places])
    shuffled_texts = np.random.default_rng(manifest.settings.seed).permutation(text_of_pair.max() + 1)
    is_held_out = np.isin(text_of_pair, shuffled_texts[: round(_HELD_OUT_SHARE * len(shuffled_texts))])
    if not is_held_out.any():
        raise PcctError("There are too few texts to hold any out. Label more pairs, or train without a search.")
    with progress.stage("search", f"Running {len(depths)} trials of {manifest.settings.epochs} epochs"):
        trial = partial(_score_depth, graphs, manifest, is_held_out)
        return engine.grid_search(trial, {"layers": depths}, needs_model=True)


def _score_depth(
    graphs: StoredGraphs, manifest: PreferenceManifest, is_held_out: np.ndarray, trial: dict[str, int]
) -> dict[str, float]:
    """Train a network with the trial's number of layers, and score it on the held-out pairs."""
    import torch
    from sklearn.metrics import f1_score

    from pcct_ray.models.training import Training

    settings = replace(manifest.settings, layers=trial["layers"])
    torch.manual_seed(settings.seed)
    objective = graphs.objective(replace(manifest, settings=settings), np.flatnonzero(~is_held_out).tolist())
    for _ in Training(objective, settings.schedule_for(objective.size)).steps():
        pass

    held_out = np.flatnonzero(is_held_out)
    with torch.no_grad():
        logits = objective.network.eval()(objective.graphs, [graphs.places[row] for row in held_out])
    truth = np.array(graphs.labels)[held_out]
    score = f1_score(truth, decide(logits.cpu().numpy()), labels=np.unique(truth), average="macro")
    return {"macro_f1": round(100 * float(score), 1)}

"""`pcct prefer train` and `pcct tune preference`: learning from labelled pairs."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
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
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.multisentpref.parsers import check_parser
from pcct_ray.preference.pairs import Pair, read_training_set
from pcct_ray.preference.settings import PreferenceManifest
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:  # These import torch, so the functions below import them only when they run.
    from pcct_ray.models.training_loop import Objective
    from pcct_ray.preference.multisentpref.gat import StoredGraphs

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
        self.record.counts.rejected = dict(Counter(self.data.rejected["reason"].to_pylist()))

    def _prepare_objective(self) -> tuple[Callable[[], Objective], int]:
        """Return the function that makes the preset's network with its data, and the rows in one of its epochs."""
        from pcct_ray.preference.judges.cross_encoder import FineTuning, epoch_size, training_examples

        if self.settings.is_paper:
            graphs = parse_graphs(self.data.pairs, self.data.labels, self.manifest, self.work, self.progress)
            return partial(graphs.objective, self.manifest), len(self.data.pairs)
        examples = training_examples(self.data.pairs, self.data.labels, self.manifest)
        return partial(FineTuning, self.manifest, examples), epoch_size(examples)


class LayerSearchJob(_LabelledPairsJob):
    command = "tune preference"
    config: LayerSearchConfig

    def run_stages(self) -> None:
        self.begin()
        graphs = parse_graphs(self.data.pairs, self.data.labels, self.manifest, self.work, self.progress)
        trials = search_layers(graphs, self.manifest, self.depths, self.progress)
        best = max(trials, key=lambda trial: trial["macro_f1"])
        # The user may have shortened the search, but the saved settings should train at full length.
        full_length: dict[str, Any] = {"sample": None, "steps": None, "epochs": self.settings.PAPER["epochs"]}
        save_trials(self, trials, best, replace(self.config.settings, layers=best["layers"], **full_length))

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"depths": self.depths}

    def outputs(self) -> list[str]:
        return [SETTINGS_FILE, TRIALS_FILE]

    @property
    def depths(self) -> list[int]:
        return sorted(set(self.config.depths or _DEFAULT_DEPTHS))


def parse_graphs(
    pairs: Sequence[Pair], labels: list[int], manifest: PreferenceManifest, work: Location, progress: Progress
) -> StoredGraphs:
    """Build each distinct text's graph, unless this run or another with the same `cache` already has."""
    from pcct_ray.preference.multisentpref.gat import StoredGraphs
    from pcct_ray.preference.multisentpref.graphs import GraphBuilder, index_pairs

    settings = manifest.settings
    texts, indices = index_pairs(pairs)
    inputs = [texts.to_pydict(), manifest.synonyms, settings.encoder, settings.parser, settings.parser_model]
    inputs += pretrained_fingerprints([settings.encoder])
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]
    cache = Location.parse(settings.cache) if settings.cache else work
    with progress.stage("parse", f"Parsing {len(texts):,} texts with {settings.parser}"):
        load_builder = partial(GraphBuilder, settings.encoder, settings, Gazetteer(manifest.synonyms))
        text_parts = Parts.write(texts, work / "texts", _TEXTS_PER_PART)
        graph_parts = engine.map_parts(text_parts, cache / f"graphs-{key}", load_builder).parts
    return StoredGraphs(graph_parts, indices, labels)


def search_layers(
    graphs: StoredGraphs, manifest: PreferenceManifest, depths: Sequence[int], progress: Progress
) -> list[dict[str, Any]]:
    """Return each number of `layers` with its `macro_f1` on held-out texts.

    No trial is stopped early. Deep networks start slowly, so the first epochs say little of the last.
    """
    from pcct_ray.preference.multisentpref.gat import score_depth

    # One text can give several pairs, so it is texts that are held out.
    text_of_pair = np.array([pair.text for pair in graphs.pairs])
    shuffled_texts = np.random.default_rng(manifest.settings.seed).permutation(text_of_pair.max() + 1)
    is_held_out = np.isin(text_of_pair, shuffled_texts[: round(_HELD_OUT_SHARE * len(shuffled_texts))])
    if not is_held_out.any():
        raise PcctError("There are too few texts to hold any out. Label more pairs, or train without a search.")
    with progress.stage("search", f"Running {len(depths)} trials of {manifest.settings.epochs} epochs"):
        trial = partial(score_depth, graphs.select(~is_held_out), graphs.select(is_held_out), manifest)
        return engine.grid_search(trial, {"layers": depths}, needs_model=True)

"""The search for MultiSentPref's number of layers, on Ray Tune."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from sklearn.metrics import f1_score

from pcct_ray.engine.preference import Graphs
from pcct_ray.engine.resources import Hardware
from pcct_ray.engine.tune import run_search
from pcct_ray.errors import PcctError
from pcct_ray.models.training import Training
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.pairs import decide
from pcct_ray.runs.progress import Progress

_HELD_OUT = 0.2


def search_layers(
    graphs: Graphs, manifest: PreferenceManifest, depths: Sequence[int], progress: Progress
) -> list[dict[str, Any]]:
    """Each depth's macro-F1 on held-out texts, and the epoch at which its trial ended."""
    settings = manifest.settings
    # One text can give several pairs, so it is texts that are held out.
    texts = np.array([place.text for place in graphs.places])
    order = np.random.default_rng(settings.seed).permutation(texts.max() + 1)
    held = np.isin(texts, order[: round(_HELD_OUT * len(order))])
    if not held.any():
        raise PcctError("There are too few texts to hold any out. Label more pairs, or train without a search.")
    trial = tune.with_parameters(_trial, graphs=graphs, manifest=manifest, held=held)
    with progress.stage("search", f"Running {len(depths)} trials of up to {settings.epochs} epochs"):
        results = run_search(
            tune.with_resources(trial, {"GPU": 1} if Hardware.current().gpus else {"CPU": 1}),
            {"layers": list(depths)},
            metric="macro_f1",
            mode="max",
            scheduler=ASHAScheduler(time_attr="epoch", max_t=settings.epochs, grace_period=1, reduction_factor=3),
        )
    found = [result.config | {name: result.metrics[name] for name in ("epoch", "macro_f1")} for result in results]
    return sorted(found, key=lambda row: row["layers"])


def _trial(config: dict[str, int], graphs: Graphs, manifest: PreferenceManifest, held: np.ndarray) -> None:
    settings = replace(manifest.settings, layers=config["layers"])
    torch.manual_seed(settings.seed)
    objective: Any = graphs.objective(replace(manifest, settings=settings), np.flatnonzero(~held).tolist())
    training, rows = Training(objective, settings.schedule_for(objective.size)), np.flatnonzero(held)
    ends = {
        math.ceil(epoch * training.schedule.steps / settings.epochs): epoch for epoch in range(1, settings.epochs + 1)
    }
    for _ in training.steps():
        if training.step in ends:
            with torch.no_grad():
                logits = objective.network.eval()(objective.graphs, [graphs.places[row] for row in rows])
            true = [graphs.labels[row] for row in rows]
            score = 100 * f1_score(true, decide(logits.cpu().numpy()), labels=np.unique(true), average="macro")
            tune.report({"epoch": ends[training.step], "macro_f1": round(float(score), 1)})

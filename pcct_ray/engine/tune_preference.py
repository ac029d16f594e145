"""The search for MultiSentPref's number of layers, on Ray Tune."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ray import tune
from sklearn.metrics import f1_score

from pcct_ray.engine.autoscaling import wait_for_a_gpu
from pcct_ray.engine.devices import claim_device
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
    """Return each depth's macro-F1 on held-out texts.

    No trial is stopped early. Deep networks start slowly, so the first epochs say little of the last.
    """
    settings = manifest.settings
    # One text can give several pairs, so it is texts that are held out.
    texts = np.array([place.text for place in graphs.places])
    order = np.random.default_rng(settings.seed).permutation(texts.max() + 1)
    held = np.isin(texts, order[: round(_HELD_OUT * len(order))])
    if not held.any():
        raise PcctError("There are too few texts to hold any out. Label more pairs, or train without a search.")
    trial = tune.with_parameters(_trial, graphs=graphs, manifest=manifest, held=held)
    with progress.stage("search", f"Running {len(depths)} trials of {settings.epochs} epochs"):
        wait_for_a_gpu()
        resources = {"GPU": 1} if Hardware.current().gpus else {"CPU": 1}
        results = run_search(tune.with_resources(trial, resources), {"layers": list(depths)})
    found = [result.config | {"epoch": settings.epochs, "macro_f1": result.metrics["macro_f1"]} for result in results]
    return sorted(found, key=lambda row: row["layers"])


def _trial(config: dict[str, int], graphs: Graphs, manifest: PreferenceManifest, held: np.ndarray) -> dict[str, float]:
    claim_device()
    settings = replace(manifest.settings, layers=config["layers"])
    torch.manual_seed(settings.seed)
    objective: Any = graphs.objective(replace(manifest, settings=settings), np.flatnonzero(~held).tolist())
    for _ in Training(objective, settings.schedule_for(objective.size)).steps():
        continue
    rows = np.flatnonzero(held)
    with torch.no_grad():
        logits = objective.network.eval()(objective.graphs, [graphs.places[row] for row in rows])
    true = [graphs.labels[row] for row in rows]
    score = f1_score(true, decide(logits.cpu().numpy()), labels=np.unique(true), average="macro")
    return {"macro_f1": round(100 * float(score), 1)}

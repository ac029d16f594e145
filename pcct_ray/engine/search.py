"""Trying every combination of some settings, on Ray Tune."""

import itertools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ray import tune

from pcct_ray.engine.cluster import wait_for_a_gpu
from pcct_ray.engine.resources import Hardware, claim_device

Trial = Callable[[dict[str, Any]], dict[str, float]]
"""Takes one combination of settings, and returns its scores by name."""


def grid_search(trial: Trial, space: Mapping[str, Sequence[Any]], *, needs_model: bool = False) -> list[dict[str, Any]]:
    """Return each combination's settings with its scores, in the order of `itertools.product`.

    Args:
        trial: Scores one combination. It may hold large data, which is sent to each worker once.
        space: The values to try for each setting.
        needs_model: Whether a trial runs a network, and so takes a GPU where there are any.
    """
    trainable = tune.with_parameters(_run_trial, trial=trial, needs_model=needs_model)
    if needs_model and Hardware.current().gpus:
        wait_for_a_gpu()
        trainable = tune.with_resources(trainable, {"GPU": 1})
    hardware = Hardware.current()
    tune_config = tune.TuneConfig(
        reuse_actors=True,
        trial_dirname_creator=lambda run: run.trial_id,
        max_concurrent_trials=hardware.cpus if hardware.is_fixed else None,
    )
    combinations = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]

    # Tune pickles its storage into a file, credentials and all. Trials save nothing, so it gets a local folder.
    with tempfile.TemporaryDirectory(prefix="pcct-search-") as folder:
        results = tune.Tuner(
            trainable,
            param_space={"settings": tune.grid_search(combinations)},
            tune_config=tune_config,
            run_config=tune.RunConfig(name="search", storage_path=folder, verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]
    in_order = sorted(results, key=lambda result: combinations.index(result.config["settings"]))
    return [result.config["settings"] | result.metrics["scores"] for result in in_order]


def _run_trial(config: dict[str, Any], trial: Trial, needs_model: bool) -> dict[str, Any]:
    if needs_model:
        claim_device()
    return {"scores": trial(config["settings"])}

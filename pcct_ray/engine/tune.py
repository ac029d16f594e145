"""The search for N, M, K and the template, on Ray Tune."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ray.data
from ray import tune

from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers.ensemble import EnsembleTeacher
from pcct_ray.aspects.teachers.prompt_search import TrialScorer, search_space
from pcct_ray.corpus.categories import in_learning_order
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.engine.pseudo_labelling import draw_pool, stage_runner
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def search_aspects(
    segments: ray.data.Dataset, request: FitRequest, gold: Sequence[Labelled], work: Location, progress: Progress
) -> list[dict[str, Any]]:
    """Every trial's settings and scores, the user's own settings first."""
    settings, ordered = request.settings, in_learning_order(request.categories)
    space = search_space(settings)
    with progress.stage("teach", f"Scoring a sample once, with {len(space['template'])} templates"):
        teacher = EnsembleTeacher(ordered, replace(settings, top_k=max(space["top_k"])))
        pool = draw_pool(segments, "text", teacher.pool_size, gold, settings)
        signals = teacher.read_signals(pool, gold, space["template"], stage_runner(work)).signals
    scorer = TrialScorer(signals, from_examples(gold, ordered).applies > 0, space["template"], settings.margin)
    trials = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    with progress.stage("search", f"Running {len(trials)} trials"):
        results = run_search(tune.with_parameters(_trial, scorer=scorer), space)
    scores = {tuple(result.config[name] for name in space): result.metrics for result in results}
    wanted = ["agreement", "gold"] if gold else ["agreement"]
    return [trial | {name: scores[tuple(trial.values())][name] for name in wanted} for trial in trials]


def run_search(trial: Any, space: dict[str, list[Any]]) -> tune.ResultGrid:
    """Try every combination in `space`."""
    # Tune pickles its storage into a file, credentials and all. Trials save nothing, so it gets a local folder.
    with tempfile.TemporaryDirectory(prefix="pcct-search-") as folder:
        results = tune.Tuner(
            trial,
            param_space={name: tune.grid_search(values) for name, values in space.items()},
            tune_config=tune.TuneConfig(reuse_actors=True, trial_dirname_creator=lambda run: run.trial_id),
            run_config=tune.RunConfig(name="search", storage_path=folder, verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]
    return results


def _trial(config: dict[str, Any], scorer: TrialScorer) -> dict[str, float]:
    return scorer(config)

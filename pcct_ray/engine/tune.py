"""The search for N, M, K and the template: pseudo-labels on Ray Tune, then the best few trials on Ray Train."""

import itertools
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import ray.data
from ray import tune

from pcct_ray.aspects.pcct.search import TemplateReader, TrialScorer, reliability, search_space
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers.choosers import embeddings_choice
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT
from pcct_ray.aspects.teachers.local import LocalTeacher
from pcct_ray.aspects.teachers.pool import embed_pool
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.engine.fit_paper import fit_paper
from pcct_ray.engine.fit_student import fit_student
from pcct_ray.engine.job import label_texts
from pcct_ray.engine.pseudo_labelling import draw_pool, stage_runner
from pcct_ray.engine.resources import Hardware
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_TEXTS_PER_PART = 256


def search_aspects(
    segments: ray.data.Dataset,
    request: FitRequest,
    fit: Settings,
    gold: Sequence[Labelled],
    work: Location,
    progress: Progress,
) -> tuple[list[dict[str, Any]], TrialScorer]:
    """Return every trial's settings and scores, the user's own settings first, and what they were scored by.

    `request` is for the teacher that reads the sample. The settings `fit` decide how pseudo-labels are made.
    """
    settings, ordered = request.settings, in_learning_order(request.categories)
    space = search_space(settings)
    run = stage_runner(work)
    with progress.stage("teach", f"Scoring a sample once, with {len(space['template'])} templates"):
        assert settings.teacher_budget is not None
        sample = draw_pool(segments, "text", settings.teacher_budget, gold, settings)
        pool = embed_pool(sample, [], ordered, settings, run)
        teacher = LocalTeacher(ordered, pool.wholes, lambda: embeddings_choice, settings, run, progress)
        reference = teacher.ask(pool.texts)
        texts = [clean_text(example.text)[: 2 * LONGEST_TEXT] for example in gold] + sample
        build = partial(TemplateReader, settings.prompt_model, space["template"], max(space["top_k"]))
        words = np.array(run("words", pa.table({"text": texts}), build, _TEXTS_PER_PART)["words"].to_pylist(), object)
    truth = from_examples(gold, ordered).applies > 0
    scorer = TrialScorer(np.array(texts, object), words, reference.applies, truth, ordered, space["template"], fit)
    trials = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    with progress.stage("search", f"Running {len(trials)} trials"):
        results = run_search(tune.with_parameters(_trial, scorer=scorer), space)
    scores = {tuple(result.config[name] for name in space): result.metrics for result in results}
    wanted = ["agreement", "gold"] if gold else ["agreement"]
    return [trial | {name: scores[tuple(trial.values())][name] for name in wanted} for trial in trials], scorer


def train_finalist(
    segments: ray.data.Dataset,
    request: FitRequest,
    scorer: TrialScorer,
    folder: RunFolder,
    name: str,
    progress: Progress,
) -> float:
    """Fit a model on Ray Train, and return its macro-F1 in percent. An interrupted search finds the fit by `name`."""
    work = folder.work / name
    if request.settings.preset == "paper":
        model, _ = fit_paper(segments, "text", request, work, progress, shared=folder.work)
    else:
        model, _ = fit_student(segments, "text", request, folder, work, progress)
    texts, truth = scorer.test_set()
    names = [category.name for category in in_learning_order(request.categories)]
    found = label_texts([*texts], model, None, "auto", [])["category"].to_pylist()
    return reliability(np.array(found, str)[:, None] == names, truth, beta=1)


def run_search(trial: Any, space: dict[str, list[Any]]) -> tune.ResultGrid:
    """Try every combination in `space`."""
    hardware = Hardware.current()
    # Tune pickles its storage into a file, credentials and all. Trials save nothing, so it gets a local folder.
    with tempfile.TemporaryDirectory(prefix="pcct-search-") as folder:
        results = tune.Tuner(
            trial,
            param_space={name: tune.grid_search(values) for name, values in space.items()},
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                trial_dirname_creator=lambda run: run.trial_id,
                max_concurrent_trials=hardware.cpus if hardware.is_fixed else None,
            ),
            run_config=tune.RunConfig(name="search", storage_path=folder, verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]
    return results


def _trial(config: dict[str, Any], scorer: TrialScorer) -> dict[str, float]:
    return scorer(config)

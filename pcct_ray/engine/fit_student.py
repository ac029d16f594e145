"""The default method on Ray: a teacher labels a bounded sample, and a student learns from it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import ray.data

from pcct_ray.aspects.agreement import held_out_rows, unlearned_warning
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.multilingual import reads_other_languages
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.soft_labels import SoftLabels, from_examples
from pcct_ray.aspects.student.distillation import Distillation
from pcct_ray.aspects.student.keywords import keywords
from pcct_ray.aspects.teachers.choice import teacher_for
from pcct_ray.aspects.teachers.interface import Teaching
from pcct_ray.corpus.categories import in_learning_order
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.engine.preflight import check_cache
from pcct_ray.engine.pseudo_labelling import draw_pool, stage_runner
from pcct_ray.engine.train_loop import train
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def fit_student(
    dataset: ray.data.Dataset, column: str, request: FitRequest, folder: RunFolder, work: Location, progress: Progress
) -> tuple[Location, dict[str, Any]]:
    """Return the folder of the trained model, and counts for the run's record."""
    settings = request.settings
    assert settings.teacher_budget is not None
    categories = in_learning_order(request.categories)
    teacher = teacher_for(request)
    check_cache(settings.cache)

    # Where a text was labelled twice, the later row is the correction.
    by_key = {text_key(example.text): example for example in request.examples}
    labelled = [by_key[key] for key in sorted(by_key)]
    shown = labelled[: settings.teacher_budget // 4]
    with progress.stage("teach", f"The teacher reads a sample (at most {settings.teacher_budget:,} sentences)"):
        pool = draw_pool(dataset, column, teacher.pool_size, shown, settings)
        with request.endpoint.accounted(folder) if request.endpoint else nullcontext():
            teaching = teacher.teach(pool, shown, stage_runner(work))
    for warning in teaching.warnings:
        progress.warn(warning)
    examples = from_examples(labelled, categories)
    _borrow_sentiment(examples[: len(shown)], teaching.examples)

    everything = teaching.labels + examples
    manifest = _manifest(request, everything, by_key, teaching.complaints)
    counts = dict(zip(manifest.columns, (everything.applies > 0.5).sum(0).tolist(), strict=True))
    progress.warn_if_empty(counts, len(teaching.labels))

    taught, held_out = _split(teaching)
    trusted = examples + teaching.certain if teaching.certain else examples
    targets = teacher.recipe.augment(taught, trusted, categories, teaching.complaints, settings.seed)
    steps = settings.steps or teacher.recipe.steps(len(targets), teacher.pool_size, settings.batch_size)
    with progress.stage("train", f"Training the student ({steps:,} steps)"):
        build = partial(Distillation, manifest, targets, replace(settings, steps=steps), teacher.recipe, held_out)
        model, steps = train(build, settings.schedule(steps), settings.workers, work, "student")
    if unlearned := unlearned_warning(Manifest.load(model).agreement):
        progress.warn(unlearned)
    return model, {
        "subject": teaching.subject,
        "complaints": list(teaching.complaints),
        "taught": len(teaching.labels),
        "examples": len(examples),
        "pseudo_labels": counts,
        "steps": steps,
    }


def _split(teaching: Teaching) -> tuple[SoftLabels, SoftLabels]:
    """Return the labels to learn from, and those to measure the student by."""
    if teaching.held_out is not None:
        return teaching.labels, teaching.held_out
    held = held_out_rows(teaching.labels)
    return teaching.labels[~held], teaching.labels[held]


def _manifest(
    request: FitRequest, labels: SoftLabels, examples: dict[str, Labelled], complaints: Sequence[str]
) -> Manifest:
    names = [category.name for category in in_learning_order(request.categories)]
    answers = {}
    for key, example in examples.items():
        sentiments = example.sentiments or [""] * len(example.categories)
        answers[key] = dict(zip(example.categories, sentiments, strict=True))
    return Manifest(
        network="student",
        categories=request.categories,
        keywords=dict(zip(names, keywords(labels), strict=True)),
        window=request.settings.window,
        template=request.settings.template,
        examples=answers,
        complaints=list(complaints),
        reads_emoji=True,
        overall_sentiment=True,
        multilingual=reads_other_languages(request.settings),
    )


def _borrow_sentiment(examples: SoftLabels, taught: SoftLabels) -> None:
    """Where the user gave a category without a sentiment, the teacher's stands."""
    missing = (examples.applies > 0) & (examples.sentiment.sum(-1) == 0)
    examples.sentiment[missing] = taught.sentiment[missing]
    unknown = examples.overall.sum(-1) == 0
    examples.overall[unknown] = taught.overall[unknown]

"""The default method: embed a pool of texts, ask a teacher about some of them, and train a student on the answers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pcct_ray import engine
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.soft_labels import ANSWERS, EXAMPLES, SoftLabels, from_examples, save_answers
from pcct_ray.aspects.student.augmentation import training_rows
from pcct_ray.aspects.student.diagnostics import keywords, unlearned_warning
from pcct_ray.aspects.student.distillation import Distillation, training_steps
from pcct_ray.aspects.teachers.person import person_labels, with_feedback
from pcct_ray.aspects.teachers.pool import embed_pool
from pcct_ray.aspects.teachers.teaching import TeacherLabels, make_teacher, pool_size, question_count, teach
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.models.settings import Schedule
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.pipelines.categories.stages import draw_pool, stage_runner
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.storage import Location


def fit_student(
    job: Job, texts: engine.Dataset, request: FitRequest, work: Location
) -> tuple[Location, dict[str, Any]]:
    """Return the folder of the trained model, and counts for the run's record.

    Args:
        job: Has the teacher's server, if there is one.
        texts: The corpus, in the column `text`.
        request: What to learn, with its budgets.
        work: Where the stages keep their results.
    """
    settings = request.settings
    progress = job.progress
    categories = in_learning_order(request.categories)
    names = [category.name for category in categories]
    given = from_examples(_distinct_examples(request), categories)
    examples = person_labels(request.feedback, categories) + given
    size = pool_size(settings)
    run_stage = stage_runner(work)
    engine.check_cache(settings.cache)

    with progress.stage("embed", f"Embedding a sample (at most {size:,} sentences)"):
        sample = draw_pool(texts, size, examples.texts.tolist(), settings)
        pool = embed_pool(sample, examples.texts[:size].tolist(), categories, settings, run_stage)

    questions = question_count(pool, settings, job.endpoint)
    teacher = make_teacher(pool, categories, settings, job.endpoint, questions, run_stage, progress)
    with job.recording_server_usage():
        labels = teach(teacher, pool, examples[:size], questions, settings.seed, progress)
    answered = labels.held_out + labels.answers
    save_answers(work / ANSWERS, names, {settings.teacher: answered, EXAMPLES: given})

    labelled_pool = answered + labels.extended
    texts_per_category = ((labelled_pool + examples).applies > 0.5).sum(0)
    pseudo_labels = dict(zip(names, texts_per_category.tolist(), strict=True))
    progress.warn_of_rare_categories(pseudo_labels, len(labelled_pool))

    build_student, schedule = plan_training(request, labels, examples)
    with progress.stage("train", f"Training the student ({schedule.steps:,} steps)"):
        model, steps = engine.train(build_student, schedule, settings.workers, work, "student")
    manifest = Manifest.load(model)
    if warning := unlearned_warning(manifest.agreement):
        progress.warn(warning)
    return model, {
        "subject": pool.subject,
        "complaints": manifest.complaints,
        "answered": len(answered),
        "taught": len(labelled_pool),
        "examples": len(given),
        "pseudo_labels": pseudo_labels,
        "steps": steps,
    }


def plan_training(
    request: FitRequest, labels: TeacherLabels, examples: SoftLabels
) -> tuple[partial[Distillation], Schedule]:
    """Return the function that makes the untrained student with its data, and its schedule."""
    settings = request.settings
    categories = in_learning_order(request.categories)
    names = [category.name for category in categories]
    complaints = [names[column] for column in np.flatnonzero(labels.complaints)]
    all_labels = labels.held_out + labels.answers + labels.extended + examples
    manifest = Manifest(
        network="student",
        categories=request.categories,
        keywords=dict(zip(names, keywords(all_labels), strict=True)),
        window=settings.window,
        template=settings.template,
        examples=_sentiments_by_key(request.examples),
        complaints=complaints,
        reads_emoji=True,
        overall_sentiment=True,
        discounts_long_records=True,
        multilingual=settings.has_multilingual_student,
    )
    manifest = with_feedback(manifest, request.feedback)
    rows = training_rows(labels.answers, labels.extended, examples, categories, manifest.complaints, settings.seed)
    steps = settings.steps or training_steps(len(rows), pool_size(settings), settings.batch_size)
    build = partial(Distillation, manifest, rows, settings.encoder, labels.held_out, labels.threshold)
    return build, settings.schedule(steps)


def _distinct_examples(request: FitRequest) -> list[Labelled]:
    """Return one example for each text, in a fixed order. Of two for one text, the later wins, as does a review."""
    by_key = {text_key(example.text): example for example in request.examples}
    for answer in request.feedback.answers:
        by_key.pop(answer.key, None)
    return [by_key[key] for key in sorted(by_key)]


def _sentiments_by_key(examples: Sequence[Labelled]) -> dict[str, dict[str, str]]:
    """Return the user's labels as the manifest stores them."""
    labels = {}
    for example in examples:
        sentiments = example.sentiments or [""] * len(example.categories)
        labels[text_key(example.text)] = dict(zip(example.categories, sentiments, strict=True))
    return labels

"""The stages that carry a student's training on from a person's answers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import pyarrow as pa

from pcct_ray import engine
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.student.augmentation import training_rows
from pcct_ray.aspects.student.diagnostics import keywords
from pcct_ray.aspects.student.distillation import Retraining
from pcct_ray.aspects.student.reading import MAX_EMBEDDED_LENGTH, ReadTexts, StudentReader
from pcct_ray.aspects.teachers.correction import Correction, Featuriser
from pcct_ray.aspects.teachers.head import best_threshold
from pcct_ray.aspects.teachers.person import person_labels, with_feedback
from pcct_ray.corpus.labels.answers import Feedback
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.models.settings import Schedule
from pcct_ray.pipelines.categories.stages import draw_pool, stage_runner
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.storage import Location

POOL_SIZE = 2400
_STEPS = 250
_TEXTS_PER_PART = 256
_READER_GIB = 2.5


def retrain_student(
    job: Job, texts: engine.Dataset, model: Location, feedback: Feedback, settings: Settings
) -> Location:
    """Train a saved student further, on a person's answers and on a pool of texts that those correct.

    Args:
        job: Its work/ gets the new model, whose folder is returned.
        texts: The corpus, in the column `text`.
        model: The student so far. It stands for all that its own teacher said.
        feedback: What the person has said.
        settings: Name the embedders.
    """
    manifest = Manifest.load(model)
    answered = person_labels(feedback, in_learning_order(manifest.categories)).texts.tolist()
    with job.progress.stage("embed", f"Embedding a sample (at most {POOL_SIZE:,} sentences)"):
        sample = draw_pool(texts, POOL_SIZE, answered, settings, MAX_EMBEDDED_LENGTH)
        table = pa.table({"text": [*answered, *sample]})
        load_reader = partial(StudentReader, model, settings)
        read = ReadTexts.from_table(stage_runner(job.work)("read", table, load_reader, _TEXTS_PER_PART, _READER_GIB))

    build_student, schedule = plan_retraining(model, feedback, read[: len(answered)], read[len(answered) :], settings)
    description = f"Training the student on {len(feedback.answers):,} answers ({schedule.steps:,} steps)"
    with job.progress.stage("train", description):
        trained, _ = engine.train(build_student, schedule, settings.workers, job.work, "student")
    trained.copy_folder(job.work / "model")
    return job.work / "model"


def plan_retraining(
    model: Location, feedback: Feedback, answered: ReadTexts, pool: ReadTexts, settings: Settings
) -> tuple[partial[Retraining], Schedule]:
    """Return the function that loads the student with its new data, and its schedule.

    Args:
        model: The student so far.
        feedback: What the person has said.
        answered: What the student makes of the texts of `person_labels`.
        pool: What it makes of other texts.
        settings: Give the schedule.
    """
    manifest = with_feedback(Manifest.load(model), feedback)
    categories = in_learning_order(manifest.categories)
    person = person_labels(feedback, categories)
    read = answered + pool
    features = Featuriser(read.text, read.embedding).corpus
    correct = Correction(person, answered.labels, features[: len(answered)])
    extended = correct(pool.labels, features[len(answered) :])

    rows = training_rows(extended[:0], extended, person, categories, manifest.complaints, settings.seed)
    words = dict(zip(manifest.columns, keywords(extended + person), strict=True))
    build = partial(Retraining, replace(manifest, keywords=words), rows, model, best_threshold(extended.applies))
    return build, settings.schedule(settings.steps or _STEPS)

"""The default method on Ray: a teacher labels a bounded sample, and a student learns from it."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import ray.data

from pcct_ray.aspects.agreement import unlearned_warning
from pcct_ray.aspects.answers import ANSWERS, EXAMPLES, save_answers
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.multilingual import reads_other_languages
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.soft_labels import SoftLabels, from_examples
from pcct_ray.aspects.student.augmentation import training_rows
from pcct_ray.aspects.student.distillation import Distillation, training_steps
from pcct_ray.aspects.student.keywords import keywords
from pcct_ray.aspects.teachers.pool import embed_pool
from pcct_ray.aspects.teachers.teaching import affordable, pool_size, teach, teacher_for
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.labels.labelled import Labelled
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
    categories = in_learning_order(request.categories)
    names = [category.name for category in categories]
    size = pool_size(settings)
    run = stage_runner(work)
    check_cache(settings.cache)

    # Where a text was labelled twice, the later row is the correction.
    by_key = {text_key(example.text): example for example in request.examples}
    labelled = [by_key[key] for key in sorted(by_key)]
    examples = from_examples(labelled, categories)

    with progress.stage("embed", f"Embedding a sample (at most {size:,} sentences)"):
        texts = draw_pool(dataset, column, size, labelled, settings)
        pool = embed_pool(texts, examples.texts[:size].tolist(), categories, settings, run)

    questions = affordable(pool, request)
    teacher = teacher_for(pool, request, questions, run, progress)
    with request.endpoint.accounted(folder) if request.endpoint else nullcontext():
        teaching = teach(teacher, pool, examples[:size], questions, settings.seed, progress)
    answered = teaching.held_out + teaching.answers
    save_answers(work / ANSWERS, names, {settings.teacher: answered, EXAMPLES: examples})

    taught = answered + teaching.extended
    everything = taught + examples
    complaints = [names[column] for column in np.flatnonzero(teaching.complaints)]
    manifest = _manifest(request, everything, by_key, complaints)
    counts = dict(zip(names, (everything.applies > 0.5).sum(0).tolist(), strict=True))
    progress.warn_if_empty(counts, len(taught))

    rows = training_rows(teaching.answers, teaching.extended, examples, categories, complaints, settings.seed)
    steps = settings.steps or training_steps(len(rows), size, settings.batch_size)
    with progress.stage("train", f"Training the student ({steps:,} steps)"):
        build = partial(Distillation, manifest, rows, settings.encoder, teaching.held_out, teaching.cut)
        model, steps = train(build, settings.schedule(steps), settings.workers, work, "student")
    if unlearned := unlearned_warning(Manifest.load(model).agreement):
        progress.warn(unlearned)
    return model, {
        "subject": pool.subject,
        "complaints": complaints,
        "answered": len(answered),
        "taught": len(taught),
        "examples": len(examples),
        "pseudo_labels": counts,
        "steps": steps,
    }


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

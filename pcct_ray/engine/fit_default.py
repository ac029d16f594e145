"""The default method on Ray: a teacher labels a bounded sample, and a student learns from it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import ray.data

from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.soft_labels import SoftLabels, augmented, from_examples
from pcct_ray.aspects.student.distillation import Distillation
from pcct_ray.aspects.student.keywords import keywords
from pcct_ray.aspects.teachers.label_model import teach
from pcct_ray.corpus.categories import in_learning_order
from pcct_ray.engine.pseudo_labelling import consult_teacher
from pcct_ray.engine.train_loop import train
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_EPOCHS = 3
_FEWEST_STEPS = 100


def fit_default(
    dataset: ray.data.Dataset, column: str, request: FitRequest, work: Location, progress: Progress
) -> tuple[Location, dict[str, Any]]:
    """Returns the folder of the trained model, and counts for the run's record."""
    settings, ordered = request.settings, in_learning_order(request.categories)
    assert settings.teacher_budget is not None
    # Where a text was labelled twice, the later row is the correction.
    by_key = {text_key(example.text): example for example in request.examples}
    labelled = [by_key[key] for key in sorted(by_key)]
    examples, shown = from_examples(labelled, ordered), min(len(labelled), settings.teacher_budget // 4)
    with progress.stage("teach", f"The teacher reads a sample (at most {settings.teacher_budget:,} sentences)"):
        found = consult_teacher(dataset, column, ordered, labelled[:shown], [settings.template], settings, work)
        known = np.zeros(found.signals.word.shape, bool)
        known[:shown] = examples.applies[:shown] > 0
        taught = teach(found.signals, known, settings)
    _borrow_sentiment(examples[:shown], taught[:shown])
    taught = taught[shown:]
    soft_labels = augmented(taught, examples, ordered, settings.seed)
    rows = min(len(soft_labels), 2 * settings.teacher_budget)
    steps = settings.steps or max(_FEWEST_STEPS, math.ceil(_EPOCHS * rows / settings.batch_size))
    manifest = Manifest(
        network="student",
        categories=request.categories,
        keywords={category.name: words for category, words in zip(ordered, keywords(taught + examples), strict=True)},
        window=settings.window,
        template=settings.template,
        examples={
            key: dict(zip(row.categories, row.sentiments or [""] * len(row.categories), strict=True))
            for key, row in by_key.items()
        },
    )
    counts = dict(zip(manifest.columns, ((taught + examples).applies > 0.5).sum(0).tolist(), strict=True))
    progress.warn_if_empty(counts, len(taught))
    with progress.stage("train", f"Training the student ({steps:,} steps)"):
        build = partial(Distillation, manifest, soft_labels, replace(settings, steps=steps))
        model, steps = train(build, settings.schedule(steps), settings.workers, work, "student")
    return model, {
        "subject": found.subject,
        "taught": len(taught),
        "examples": len(examples),
        "pseudo_labels": counts,
        "steps": steps,
    }


def _borrow_sentiment(examples: SoftLabels, taught: SoftLabels) -> None:
    """Where the user gave a category without a sentiment, the teacher's stands."""
    missing = (examples.applies > 0) & (examples.sentiment.sum(-1) == 0)
    examples.sentiment[missing] = taught.sentiment[missing]

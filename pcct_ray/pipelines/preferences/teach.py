"""Preferences with no labels: a teacher reads a bounded sample of the pairs, and the cross-encoder learns from that."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.pipelines.job import Job
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.cross_encoder import (
    Example,
    FineTuning,
    epoch_size,
    training_examples,
    with_a_preference,
)
from pcct_ray.preference.judges.pair_teachers import (
    LABEL_OF_ANSWER,
    PreferenceTeacher,
    cost_per_question,
    server_prompt,
)
from pcct_ray.preference.pairs import Pair, decide
from pcct_ray.preference.passages import NO_QUESTION, Answers, Question, pairs_as_json, questions_as_json
from pcct_ray.preference.settings import PreferenceManifest
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_MIN_PREFERENCES_TO_LEARN = 20
_QUESTIONS_PER_PART = 32
_TEACHER_GIB = 4.5

Taught = tuple[Answers, Location | None]
"""The answers, and a model for the other pairs if the budget did not pay for them all."""


def ask_local_teacher(job: Job, pairs: Parts, manifest: PreferenceManifest) -> Taught:
    """Ask the teacher on the workers, and train a student if it could not read every pair."""
    settings = manifest.settings
    engine.check_cache(settings.cache)
    hardware = engine.Hardware.current()
    usual_budget = 10_000 if hardware.gpus else min(4000, 500 * hardware.cpus)
    budget = job.fix_budgets({"teacher_budget": settings.teacher_budget or usual_budget})["teacher_budget"]

    with job.progress.stage("teach", f"The teacher reads the pairs (at most {budget:,})"):
        as_texts = partial(questions_as_json, Gazetteer(manifest.synonyms), settings.passage)
        drawn = {}
        # Two extra are drawn: one may be NO_QUESTION, and the other shows whether the budget leaves any unasked.
        for text in _draw_sample(pairs, as_texts, budget + 2, settings.seed):
            if text != NO_QUESTION:
                drawn[text] = Question.from_json(text)
        if not drawn:
            return Answers(), None
        affordable = settings.teacher_budget or round(budget / cost_per_question(drawn.values()))
        sample = pa.table({"text": list(drawn)[:affordable]})
        load_teacher = partial(PreferenceTeacher, settings)
        answered = engine.map_table(sample, job.work / "answers", load_teacher, _QUESTIONS_PER_PART, _TEACHER_GIB)
    probabilities = np.stack(answered["probabilities"].to_numpy())
    answers = Answers(by_question=dict(zip(drawn.values(), probabilities, strict=False)))
    job.record.counts.taught = len(sample)
    job.folder.save()

    if len(drawn) == len(sample):
        return answers, None
    examples = []
    for question, label in zip(answers.by_question, decide(probabilities).tolist(), strict=True):
        examples.append(Example(question.shortened(), label))
    return answers, _train_student(job, examples, manifest)


def ask_server(job: Job, pairs: Parts, manifest: PreferenceManifest, endpoint: Endpoint) -> Taught:
    """Ask the teacher's server, and train a student if it could not read every pair."""
    with job.progress.stage("teach", "The teacher reads a sample of the pairs"), job.recording_server_usage():
        drawn = _draw_sample(pairs, pairs_as_json, endpoint.affordable + 1, manifest.settings.seed)
        sample = [Pair(*json.loads(text)) for text in drawn[: endpoint.affordable]]
        prompts = [server_prompt(pair, manifest.synonyms) for pair in sample]
        endpoint.announce(prompts, len(prompts))
        labels = {}
        for pair, answer in zip(sample, endpoint.ask(prompts), strict=True):
            if answer:
                labels[pair] = LABEL_OF_ANSWER[answer["preferred"]]

    answers = Answers(by_pair=labels)
    if len(drawn) == len(sample):
        return answers, None
    examples = training_examples(list(labels), list(labels.values()), manifest)
    return answers, _train_student(job, examples, manifest)


def _draw_sample(pairs: Parts, as_texts: Callable[[pa.Table], pa.Table], size: int, seed: int) -> list[str]:
    texts = engine.map_tables(engine.as_dataset(pairs, Pair._fields), as_texts)
    return list(engine.draw_sample(texts, size, seed)["text"].to_pylist())


def _train_student(job: Job, examples: list[Example], manifest: PreferenceManifest) -> Location | None:
    """Return a cross-encoder that has learned the teacher's answers, or None if they hold too few preferences."""
    if len(with_a_preference(examples)) < _MIN_PREFERENCES_TO_LEARN:
        job.progress.warn(
            "The teacher found too few preferences to learn from, so the NLI model judges the other pairs untrained. "
            "Raise --teacher-budget."
        )
        return None
    schedule = manifest.settings.schedule_for(epoch_size(examples))
    with job.progress.stage("train", f"Training on the teacher's {len(examples):,} answers ({schedule.steps:,} steps)"):
        build_objective = partial(FineTuning, manifest, examples)
        return engine.train(build_objective, schedule, manifest.settings.workers, job.work, "preference").folder

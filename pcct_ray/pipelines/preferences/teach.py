"""Preferences with no labels: a teacher reads a bounded sample of the pairs, and the cross-encoder learns from that."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.pipelines.job import Job
from pcct_ray.preference import cross_encoder, questions, served
from pcct_ray.preference.instructed import PreferenceTeacher, cost_per_question
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import NONE, Pair, decide
from pcct_ray.preference.questions import Answers, Question
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_MIN_PREFERENCES_TO_LEARN = 20
_QUESTIONS_PER_PART = 32
_TEACHER_GIB = 4.5


class Taught(NamedTuple):
    answers: Answers
    student: Location | None = None
    """A model for the other pairs, if the budget did not pay for them all."""


def ask_local_teacher(job: Job, pairs: Parts, manifest: PreferenceManifest) -> Taught:
    """Ask the instruction-tuned model on the workers, and train a student if it could not read every pair."""
    settings = manifest.settings
    engine.check_cache(settings.cache)
    hardware = engine.Hardware.current()
    usual_budget = 10_000 if hardware.gpus else min(4000, 500 * hardware.cpus)
    budget = job.fix_budgets({"teacher_budget": settings.teacher_budget or usual_budget})["teacher_budget"]

    with job.progress.stage("teach", f"The teacher reads the pairs (at most {budget:,})"):
        as_texts = partial(questions.as_sample_texts, Gazetteer(manifest.synonyms), settings.passage)
        drawn = {}
        # One more shows whether any are left, and another stands for the pairs that pose no question.
        for text in _draw_sample(pairs, as_texts, budget + 2, settings.seed):
            if question := questions.from_sample_text(text):
                drawn[text] = question
        if not drawn:
            return Taught(Answers())
        affordable = settings.teacher_budget or round(budget / cost_per_question(drawn.values()))
        sample = pa.table({"text": list(drawn)[:affordable]})
        load_teacher = partial(PreferenceTeacher, settings)
        answered = engine.map_table(sample, job.work / "answers", load_teacher, _QUESTIONS_PER_PART, _TEACHER_GIB)
    probabilities = np.stack(answered["probabilities"].to_numpy())
    answers = Answers(by_question=dict(zip(drawn.values(), probabilities, strict=False)))
    job.record.counts.taught = len(sample)
    job.folder.save()

    if len(drawn) == len(sample):
        return Taught(answers)
    shortened = map(Question.shortened, answers.by_question)
    examples = list(zip(shortened, decide(probabilities).tolist(), strict=True))
    return Taught(answers, _train_student(job, examples, manifest))


def ask_server(job: Job, pairs: Parts, manifest: PreferenceManifest, endpoint: Endpoint) -> Taught:
    """Ask the teacher's server, and train a student if it could not read every pair."""
    with job.progress.stage("teach", "The teacher reads a sample of the pairs"), job.recording_server_usage():
        drawn = _draw_sample(pairs, served.as_sample_texts, endpoint.affordable + 1, manifest.settings.seed)
        sample = [Pair(*json.loads(text)) for text in drawn[: endpoint.affordable]]
        prompts = [served.prompt_for(pair, manifest.synonyms) for pair in sample]
        endpoint.announce(prompts, len(prompts))
        labels = {}
        for pair, answer in zip(sample, endpoint.ask(prompts), strict=True):
            if answer:
                labels[pair] = served.label_of(answer)

    answers = Answers(by_pair=labels)
    if len(drawn) == len(sample):
        return Taught(answers)
    examples = cross_encoder.examples(list(labels), list(labels.values()), manifest)
    return Taught(answers, _train_student(job, examples, manifest))


def _draw_sample(pairs: Parts, as_texts: Callable[[pa.Table], pa.Table], size: int, seed: int) -> list[str]:
    texts = engine.map_tables(engine.as_dataset(pairs, Pair._fields), as_texts)
    return list(engine.draw_sample(texts, size, seed)["text"].to_pylist())


def _train_student(job: Job, examples: list[tuple[Question, int]], manifest: PreferenceManifest) -> Location | None:
    """Return a cross-encoder that has learned the teacher's answers, or None if they hold too few preferences."""
    labels = [label for _, label in examples]
    if len(labels) - labels.count(NONE) < _MIN_PREFERENCES_TO_LEARN:
        job.progress.warn(
            "The teacher found too few preferences to learn from, so the NLI model judges the other pairs untrained. "
            "Raise --teacher-budget."
        )
        return None
    schedule = manifest.settings.schedule_for(cross_encoder.epoch_size(labels))
    with job.progress.stage("train", f"Training on the teacher's {len(examples):,} answers ({schedule.steps:,} steps)"):
        build_objective = partial(cross_encoder.FineTuning, manifest, examples)
        return engine.train(build_objective, schedule, manifest.settings.workers, job.work, "preference").folder

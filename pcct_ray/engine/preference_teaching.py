"""Preferences with no labels: a teacher reads a bounded sample of the pairs, and the cross-encoder learns from that."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pcct_ray.engine.budgets import pairs_budget
from pcct_ray.engine.datasets import as_dataset
from pcct_ray.engine.pools import map_table
from pcct_ray.engine.preflight import check_cache
from pcct_ray.engine.resources import Hardware
from pcct_ray.engine.sampling import draw_sample
from pcct_ray.engine.train_loop import train
from pcct_ray.preference import cross_encoder, questions, served
from pcct_ray.preference.instructed import PreferenceTeacher, cost_per_question
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import NONE, Pair, decide
from pcct_ray.preference.questions import Answers, Question
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

Taught = tuple[Answers, Location | None]
"""The teacher's answers, and a model for the other pairs if the budget does not pay for them all."""

_FEWEST_PREFERENCES = 20
_QUESTIONS_A_PART, _GIB = 32, 4.5


def teach_locally(pairs: Parts, manifest: PreferenceManifest, folder: RunFolder, progress: Progress) -> Taught:
    settings = manifest.settings
    check_cache(settings.cache)
    derived = {"teacher_budget": settings.teacher_budget or pairs_budget(Hardware.current())}
    folder.save(budgets=folder.record["budgets"] or derived)
    budget = folder.record["budgets"]["teacher_budget"]
    with progress.stage("teach", f"The teacher reads the pairs (at most {budget:,})"):
        as_texts = partial(questions.as_sample_texts, Gazetteer(manifest.synonyms), settings.passage)
        # One more shows whether any are left, and another stands for the pairs that pose no question.
        texts = _drawn(pairs, as_texts, budget + 2, settings.seed)
        drawn = {text: question for text in texts if (question := questions.from_sample_text(text))}
        if not drawn:
            return Answers(), None
        affordable = settings.teacher_budget or round(budget / cost_per_question(drawn.values()))
        sample, build = pa.table({"text": list(drawn)[:affordable]}), partial(PreferenceTeacher, settings)
        answered = map_table(sample, folder.work / "answers", build, _QUESTIONS_A_PART, _GIB)
    probabilities = np.stack(answered["probabilities"].to_numpy())
    answers = Answers(by_question=dict(zip(drawn.values(), probabilities, strict=False)))
    folder.note(progress, taught=len(sample))
    if len(drawn) == len(sample):
        return answers, None
    taught = list(zip(map(Question.shortened, answers.by_question), decide(probabilities).tolist(), strict=True))
    return answers, _student(taught, manifest, folder, progress)


def teach_by_server(
    pairs: Parts, manifest: PreferenceManifest, endpoint: "Endpoint", folder: RunFolder, progress: Progress
) -> Taught:
    with progress.stage("teach", "The teacher reads a sample of the pairs"), endpoint.accounted(folder):
        drawn = _drawn(pairs, served.as_sample_texts, endpoint.affordable + 1, manifest.settings.seed)
        sample = [Pair(*json.loads(text)) for text in drawn[: endpoint.affordable]]
        prompts = [served.prompt_for(pair, manifest.synonyms) for pair in sample]
        endpoint.announce(prompts, len(prompts))
        replies = zip(sample, endpoint.ask(prompts), strict=True)
        labels = {pair: served.label_of(answer) for pair, answer in replies if answer}
    if len(drawn) == len(sample):
        return Answers(by_pair=labels), None
    taught = cross_encoder.examples(list(labels), list(labels.values()), manifest)
    return Answers(by_pair=labels), _student(taught, manifest, folder, progress)


def _drawn(pairs: Parts, as_texts: Callable[[pa.Table], pa.Table], size: int, seed: int) -> list[str]:
    texts = as_dataset(pairs, Pair._fields).map_batches(as_texts, batch_format="pyarrow", batch_size=None)
    return list(draw_sample(texts, size, seed)["text"].to_pylist())


def _student(
    taught: list[tuple[Question, int]], manifest: PreferenceManifest, folder: RunFolder, progress: Progress
) -> Location | None:
    settings, labels = manifest.settings, [label for _, label in taught]
    if len(labels) - labels.count(NONE) < _FEWEST_PREFERENCES:
        progress.warn(
            "The teacher found too few preferences to learn from, so the NLI model judges the other pairs untrained. "
            "Raise --teacher-budget."
        )
        return None
    schedule = settings.schedule_for(cross_encoder.epoch_size(labels))
    with progress.stage("train", f"Training on the teacher's {len(taught):,} answers ({schedule.steps:,} steps)"):
        build = partial(cross_encoder.FineTuning, manifest, taught)
        return train(build, schedule, settings.workers, folder.work, "preference")[0]

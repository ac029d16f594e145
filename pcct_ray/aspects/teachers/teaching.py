"""From a pool of texts to soft labels: ask a teacher in rounds, and extend its answers with the head."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pcct_ray.aspects.pcct.search import seed_rows
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers import head, sampler
from pcct_ray.aspects.teachers.choosers import Chooser, InstructedChooser, PromptChooser, embeddings_choice
from pcct_ray.aspects.teachers.interface import RunStage, Teacher, cost_per_text
from pcct_ray.aspects.teachers.legibility import illegible_warning
from pcct_ray.aspects.teachers.local import LocalTeacher
from pcct_ray.aspects.teachers.pool import PROBE, Pool
from pcct_ray.aspects.teachers.served import ServedTeacher, prompts
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.runs.progress import Progress

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_FEWEST_UNASKED = 2000
_LARGEST_POOL = 24_000
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 1000
_ROUNDS = (0.6, 1.0)
"""The share of the questions that is asked by the end of each round."""
_MOST_SEEDS = 20
_SURE, _MOST_PRAISE = 0.8, 0.15
_POSITIVE = SENTIMENTS.index("positive")


@dataclass(frozen=True)
class Teaching:
    answers: SoftLabels
    """The teacher's own, to learn from."""
    held_out: SoftLabels
    """Its answers about an even sample, from which nothing is learned."""
    extended: SoftLabels
    """The head's labels for the rest of the pool."""
    complaints: np.ndarray
    """Marks the categories whose names are complaints, and so can never be praised."""
    cut: float
    """The probability from which a category should apply."""


def pool_size(settings: Settings) -> int:
    """Return how many of the corpus's texts to choose the questions from."""
    budget = settings.teacher_budget
    assert budget is not None
    usual = budget + max(budget, _FEWEST_UNASKED)
    return max(budget, min(usual, _LARGEST_POOL))


def affordable(pool: Pool, settings: Settings, endpoint: "Endpoint | None") -> int:
    """Return how many texts the budget pays for."""
    assert settings.teacher_budget is not None
    if endpoint:
        return min(len(pool.texts), endpoint.affordable)
    count = round(settings.teacher_budget / cost_per_text(pool.texts.text.tolist()))
    return int(np.clip(count, 1, len(pool.texts)))


def teacher_for(
    pool: Pool,
    categories: list[Category],
    settings: Settings,
    endpoint: "Endpoint | None",
    questions: int,
    run: RunStage,
    progress: Progress,
) -> Teacher:
    """Return the teacher that the settings name. A server's user is told what so many `questions` will cost."""
    if endpoint:
        subject = settings.subject or ""
        endpoint.announce(prompts(pool.texts[:questions], categories, subject), questions)
        return ServedTeacher(categories, subject, endpoint)
    if settings.has_local_teacher and (
        warning := illegible_warning(pool.texts.text[:PROBE].tolist(), categories, settings)
    ):
        progress.warn(warning)
    return LocalTeacher(categories, pool.wholes, _chooser(pool, categories, settings), settings, run, progress)


def _chooser(pool: Pool, categories: list[Category], settings: Settings) -> Callable[[], Chooser]:
    """Return the function that loads the local teacher's chooser on a worker."""
    if settings.has_local_teacher:
        return partial(InstructedChooser, categories, pool.subject, settings)
    if not settings.is_english and settings.prompt_model == Settings.prompt_model:  # That reads only English.
        return lambda: embeddings_choice
    seeds = []
    for rows in seed_rows(pool.texts.text, categories, pool.texts.similarity):
        seeds.append(pool.texts.text[rows[:_MOST_SEEDS]].tolist())
    return partial(PromptChooser, seeds, settings)


def teach(
    teacher: Teacher, pool: Pool, examples: SoftLabels, questions: int, seed: int, progress: Progress
) -> Teaching:
    """Ask the teacher about some of the pool, and label the rest with the head.

    Args:
        teacher: Who is asked.
        pool: The texts to choose from.
        examples: The user's labels for the pool's examples. The head learns from them too.
        questions: How many texts to ask about.
        seed: Decides among equally good questions.
        progress: Is told of each round.
    """
    texts = pool.texts + pool.examples
    row_of = {text: row for row, text in enumerate(pool.texts.text)}
    example_rows = np.arange(len(pool.texts), len(texts))
    held_out = min(_MOST_HELD_OUT, int(_HELD_OUT_SHARE * questions))
    learnable_rows = np.arange(held_out, len(pool.texts))
    sizes = _round_sizes(questions - held_out, len(learnable_rows))

    answers = examples[:0]
    unasked = learnable_rows
    chosen = np.concatenate([np.arange(held_out), sampler.first_round(texts, unasked, sizes[0], seed)])
    for number, next_size in enumerate([*sizes[1:], 0], start=1):
        with progress.stage("teach", f"The teacher reads {len(chosen):,} texts (round {number} of {len(sizes)})"):
            answers += teacher.ask(texts[chosen])
        unasked = np.setdiff1d(unasked, chosen)

        answered_rows = np.array([row_of[text] for text in answers.texts], int)
        is_learned = answered_rows >= held_out
        known_rows = np.concatenate([answered_rows[is_learned], example_rows])
        predicted = head.predict(texts, known_rows, answers[is_learned] + examples)
        chosen = sampler.later_round(texts, unasked, next_size, seed, predicted.applies)

    complaints = complaint_names(answers, pool.sounds_bad)
    answers = without_praised_complaints(answers, complaints)
    extended = without_praised_complaints(predicted[np.setdiff1d(learnable_rows, answered_rows)], complaints)
    cut = head.best_cut(predicted.applies)
    return Teaching(answers[is_learned], answers[~is_learned], head.sharpened(extended), complaints, cut)


def _round_sizes(questions: int, texts: int) -> list[int]:
    """Return how many of the texts to ask about in each round. If all are asked, there is nothing to choose."""
    if questions >= texts:
        return [questions]
    ends = np.unique(np.ceil(questions * np.array([0, *_ROUNDS])))
    return np.diff(ends).astype(int).tolist()


def complaint_names(answers: SoftLabels, sounds_bad: np.ndarray) -> np.ndarray:
    """Mark the names that are complaints. One such as "noise" sounds like it, but is a topic if writers praise it."""
    sure = answers.applies >= _SURE
    praised = (sure * answers.sentiment[..., _POSITIVE]).sum(0)
    return np.asarray(sounds_bad & (praised <= _MOST_PRAISE * sure.sum(0)))


def without_praised_complaints(labels: SoftLabels, complaints: np.ndarray) -> SoftLabels:
    """Return the labels without a complaint where the text is praise: "It came early" is no late delivery."""
    applies = labels.applies * (1 - complaints * labels.sentiment[..., _POSITIVE])
    return replace(labels, applies=applies)

"""From a pool of texts to soft labels: choose what to ask, ask a teacher in rounds, and extend its answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from pcct_ray.aspects.pcct.search import seed_rows
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import POSITIVE, SoftLabels
from pcct_ray.aspects.teachers import head
from pcct_ray.aspects.teachers.choosers import (
    Chooser,
    InstructedChooser,
    PromptChooser,
    embeddings_choice,
    unreadable_warning,
)
from pcct_ray.aspects.teachers.correction import Correction, Featuriser
from pcct_ray.aspects.teachers.interface import EmbeddedTexts, RunStage, Teacher, cost_per_text
from pcct_ray.aspects.teachers.local import LocalTeacher
from pcct_ray.aspects.teachers.pool import PROBE_SIZE, Pool
from pcct_ray.aspects.teachers.served import ServedTeacher, prompts
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.runs.progress import Progress

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_MIN_UNASKED = 2000
_MAX_POOL_SIZE = 24_000
_HELD_OUT_SHARE = 0.1
_MAX_HELD_OUT = 1000
_ROUND_ENDS = (0.6, 1.0)
"""The share of the questions that is asked by the end of each round."""
_NEAR_A_NAME_SHARE = 0.25
"""The share of the first round that goes to the texts nearest to each name."""
_CANDIDATES_PER_QUESTION = 3
_MAX_CLUSTERS = 1000
_MAX_SEED_TEXTS = 20
_MIN_SURE_PROBABILITY = 0.8
_MAX_PRAISE_OF_A_COMPLAINT = 0.15


@dataclass(frozen=True)
class TeacherLabels:
    answers: SoftLabels
    """The teacher's own, to learn from."""
    held_out: SoftLabels
    """Its answers about an even sample, from which nothing is learned."""
    extended: SoftLabels
    """The head's labels for the rest of the pool."""
    complaints: np.ndarray
    """Marks the categories whose names are complaints, and so can never be praised."""
    threshold: float
    """The probability from which a category should apply."""


def pool_size(settings: Settings) -> int:
    """Return how many of the corpus's texts to choose the questions from."""
    budget = settings.teacher_budget
    assert budget is not None
    usual = budget + max(budget, _MIN_UNASKED)
    return max(budget, min(usual, _MAX_POOL_SIZE))


def question_count(pool: Pool, settings: Settings, endpoint: "Endpoint | None") -> int:
    """Return how many of the pool's texts the budget pays for."""
    assert settings.teacher_budget is not None
    if endpoint:
        return min(len(pool.texts), endpoint.affordable)
    count = round(settings.teacher_budget / cost_per_text(pool.texts.text.tolist()))
    return int(np.clip(count, 1, len(pool.texts)))


def make_teacher(
    pool: Pool,
    categories: list[Category],
    settings: Settings,
    endpoint: "Endpoint | None",
    questions: int,
    run_stage: RunStage,
    progress: Progress,
) -> Teacher:
    """Return the server as the teacher if there is one, and otherwise the local models.

    Args:
        pool: The texts that it will be asked about.
        categories: In learning order.
        settings: Name the models.
        endpoint: The server.
        questions: How many texts will be asked about. A server's user is told what that will cost.
        run_stage: Runs a local model on the workers.
        progress: Is warned of a model that will teach badly.
    """
    if endpoint:
        subject = settings.subject or ""
        endpoint.announce(prompts(pool.texts[:questions], categories, subject), questions)
        return ServedTeacher(categories, subject, endpoint)
    if warning := unreadable_warning(pool.texts.text[:PROBE_SIZE].tolist(), categories, settings):
        progress.warn(warning)
    load_chooser = _chooser_loader(pool, categories, settings)
    return LocalTeacher(categories, pool.subject_nouns, load_chooser, settings, run_stage, progress)


def teach(
    teacher: Teacher, pool: Pool, examples: SoftLabels, questions: int, seed: int, progress: Progress
) -> TeacherLabels:
    """Ask the teacher about some of the pool, and label the rest with the head.

    Args:
        teacher: Who is asked.
        pool: The texts to choose from.
        examples: A person's labels for the pool's examples, which correct the teacher's and the head's.
        questions: How many texts to ask about.
        seed: Decides among equally good questions.
        progress: Is told of each round.
    """
    texts = pool.texts + pool.examples
    row_of = {text: row for row, text in enumerate(pool.texts.text)}
    held_out_count = min(_MAX_HELD_OUT, int(_HELD_OUT_SHARE * questions))
    learnable_rows = np.arange(held_out_count, len(pool.texts))
    sizes = _round_sizes(questions - held_out_count, len(learnable_rows))

    answers = examples[:0]
    unasked = learnable_rows
    chosen = np.concatenate([np.arange(held_out_count), first_questions(texts, unasked, sizes[0], seed)])
    for number, next_size in enumerate([*sizes[1:], 0], start=1):
        with progress.stage("teach", f"The teacher reads {len(chosen):,} texts (round {number} of {len(sizes)})"):
            answers += teacher.ask(texts[chosen])
        unasked = np.setdiff1d(unasked, chosen)

        answered_rows = np.array([row_of[text] for text in answers.texts], int)
        is_learned = answered_rows >= held_out_count
        predicted = head.predict(texts, answered_rows[is_learned], answers[is_learned])
        chosen = uncertain_questions(texts, unasked, next_size, seed, predicted.applies)

    complaints = complaint_names(answers, pool.sounds_like_complaint)
    answers = without_praised_complaints(answers, complaints)
    extended_rows = np.setdiff1d(learnable_rows, answered_rows)
    extended = head.sharpened(without_praised_complaints(predicted[extended_rows], complaints))
    threshold = head.best_threshold(predicted.applies)
    if len(examples):
        expected = head.sharpened(without_praised_complaints(predicted[len(pool.texts) :], complaints))
        features = Featuriser(texts.text, texts.embedding).corpus
        correct = Correction(examples, expected, features[len(pool.texts) :])
        answers = correct(answers, features[answered_rows])
        extended = correct(extended, features[extended_rows])
    return TeacherLabels(answers[is_learned], answers[~is_learned], extended, complaints, threshold)


def first_questions(texts: EmbeddedTexts, unasked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` of the `unasked` rows: some near each name, to reach rare categories, and a diverse rest."""
    ranks = np.argsort(np.argsort(-texts.similarity[unasked], axis=0, kind="stable"), axis=0)
    by_best_rank = unasked[np.argsort(ranks.min(1), kind="stable")]
    nearest = by_best_rank[: int(_NEAR_A_NAME_SHARE * count)]
    spread = _diverse_rows(texts, np.setdiff1d(unasked, nearest), count - len(nearest), seed)
    return np.concatenate([nearest, spread])


def uncertain_questions(
    texts: EmbeddedTexts, unasked: np.ndarray, count: int, seed: int, applies: np.ndarray
) -> np.ndarray:
    """Return `count` of the `unasked` rows, where the head's probabilities, `applies`, leave the most doubt.

    A doubt about a rare category counts for more.
    """
    uncertainty = (applies * (1 - applies) / (1 + applies.sum(0)) ** 0.25).sum(1)
    return _diverse_rows(texts, unasked[np.argsort(-uncertainty[unasked], kind="stable")], count, seed)


def complaint_names(answers: SoftLabels, sounds_like_complaint: np.ndarray) -> np.ndarray:
    """Mark the names that sound like complaints, unless writers often praise the category, as they may "noise"."""
    is_sure = answers.applies >= _MIN_SURE_PROBABILITY
    praise = (is_sure * answers.sentiment[..., POSITIVE]).sum(0)
    return np.asarray(sounds_like_complaint & (praise <= _MAX_PRAISE_OF_A_COMPLAINT * is_sure.sum(0)))


def without_praised_complaints(labels: SoftLabels, complaints: np.ndarray) -> SoftLabels:
    """Lower a complaint category's probability where the text is praise: "It came early" is not a late delivery."""
    applies = labels.applies * (1 - complaints * labels.sentiment[..., POSITIVE])
    return replace(labels, applies=applies)


def _chooser_loader(pool: Pool, categories: list[Category], settings: Settings) -> Callable[[], Chooser]:
    """Return the function that loads the local teacher's chooser on a worker."""
    if settings.has_local_teacher:
        return partial(InstructedChooser, categories, pool.subject, settings)
    if not settings.is_english and settings.prompt_model == Settings.prompt_model:  # The default reads only English.
        return lambda: embeddings_choice
    seeds = []
    for rows in seed_rows(pool.texts.text, categories, pool.texts.similarity):
        seeds.append(pool.texts.text[rows[:_MAX_SEED_TEXTS]].tolist())
    return partial(PromptChooser, seeds, settings)


def _round_sizes(questions: int, texts: int) -> list[int]:
    """Return how many of the texts to ask about in each round. If all are asked, there is nothing to choose."""
    if questions >= texts:
        return [questions]
    ends = np.unique(np.ceil(questions * np.array([0, *_ROUND_ENDS])))
    return np.diff(ends).astype(int).tolist()


def _diverse_rows(texts: EmbeddedTexts, ranked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` rows from the top of `ranked` that are unlike each other, one from each cluster of such rows."""
    rows = ranked[: _CANDIDATES_PER_QUESTION * count]
    if not 0 < count < len(rows) or count > _MAX_CLUSTERS:
        return rows[:count]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Some texts embed alike.
        distances = KMeans(count, n_init=1, max_iter=10, random_state=seed).fit_transform(texts.centred_embedding[rows])
    # Each cluster gives its most central row. If two give the same row, the best ranked others fill the gap.
    central_first = dict.fromkeys([*distances.argmin(0), *range(len(rows))])
    return rows[list(central_first)[:count]]

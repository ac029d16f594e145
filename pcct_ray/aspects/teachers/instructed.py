"""The teacher in which an instruction-tuned model reads the texts that matter most, and small models the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from pcct_ray.aspects.multilingual import TEACHER_SAY, can_spell, legible_to_teacher
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.student.recipes import THOROUGH, Recipe
from pcct_ray.aspects.teachers import fusion, label_model, lexicon
from pcct_ray.aspects.teachers.ensemble import SampleSignals, read_signals, slowness
from pcct_ray.aspects.teachers.interface import RunStage, Teaching, cost_per_text
from pcct_ray.aspects.teachers.interview import Answers, Interviewer, Prompting
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import Labelled

_POOL_PER_TEXT_ASKED = 4
_LARGEST_POOL = 24_000
_TEXTS_ASKED_PER_PART = 48
_GIB = 4.5
_LEAST_LEGIBLE = 0.25


@dataclass(frozen=True)
class InstructedTeacher:
    categories: list[Category]
    settings: Settings
    recipe: Recipe = THOROUGH

    @property
    def budget(self) -> int:
        assert self.settings.teacher_budget is not None
        return self.settings.teacher_budget

    @property
    def pool_size(self) -> int:
        return max(self.budget, min(_POOL_PER_TEXT_ASKED * self.budget, _LARGEST_POOL))

    def teach(self, pool: list[str], examples: Sequence[Labelled], run: RunStage, most: int | None = None) -> Teaching:
        cost = cost_per_text(pool)
        affordable = max(1, round(self.pool_size / cost / slowness(self.settings)))
        found = read_signals(self.categories, pool, 1.0, examples, [], self.settings, run, most or affordable)
        signals, first = found.signals, len(examples)

        known = from_examples(examples, self.categories).applies > 0
        legible = np.flatnonzero(legible_to_teacher(signals.text[first:], self.categories, self.settings))
        if len(legible) < _LEAST_LEGIBLE * (len(signals) - first):
            return self._alone(found, known)

        rows, even = worth_asking(signals[first + legible], max(1, round(self.budget / cost)))
        rows = legible[rows]
        subject = found.subject if can_spell(found.subject, self.settings) else ""
        answers = self.interview(signals, first + rows, subject, run)
        complaints = fusion.complaint_names(answers)

        # The user's examples spread to the texts around them, just as the model's answers do.
        given = Answers.of_examples(known, signals.entailment[:first] > -2)
        rows = np.concatenate([np.arange(first), first + rows])
        even = np.concatenate([np.zeros(first, bool), even])
        is_english = not self.settings.has_multilingual_models
        labels = fusion.fuse(signals, given + answers, rows, even, complaints, 1 if is_english else TEACHER_SAY)
        if is_english:  # The lexicon knows only English grammar and verdicts.
            about_subject = replace(self.settings, subject=found.subject)
            labels = lexicon.corrected(labels, signals.embedding, self.categories, complaints, about_subject, run)
        names = [self.categories[column].name for column in np.flatnonzero(complaints)]
        return Teaching(labels[first:], labels[:first], found.subject, names, found.warnings)

    def _alone(self, found: SampleSignals, known: np.ndarray) -> Teaching:
        """Return the small models' own labels. `known` marks the categories of the examples."""
        first = len(known)
        known = np.pad(known, [(0, len(found.signals) - first), (0, 0)])
        labels = label_model.fuse(found.signals, known, self.settings)
        warning = (
            f"{self.settings.teacher} cannot read these texts or names, so the small multilingual models teach alone. "
            "A model that can, given with --teacher or --teacher-url, would teach better."
        )
        return Teaching(labels[first:], labels[:first], found.subject, warnings=[*found.warnings, warning])

    def interview(self, signals: Signals, rows: np.ndarray, subject: str, run: RunStage) -> Answers:
        """Return the large model's answers about these rows."""
        prompting = Prompting(signals.text, fusion.likeness(signals), signals.entailment > 0)[rows]
        build = partial(Interviewer, self.categories, subject, self.settings)
        return Answers.from_table(run("answers", prompting.to_table(), build, _TEXTS_ASKED_PER_PART, _GIB))


def worth_asking(signals: Signals, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to ask the large model about, and mark those of them that were drawn evenly.

    Two fifths are drawn evenly. The rest go to each category in turn, so that a rare one gets as many as a common one.
    Within a category, the texts that the small models are least sure of come first.
    """
    if count >= len(signals):
        return np.arange(len(signals)), np.ones(len(signals), bool)
    even = -(-2 * count // 5)
    best = softmax(label_model.score_without_prompts(signals) / 2, axis=1)[even:]
    applies = expit(label_model.bounded(signals.entailment).max(1) / 2)[even:]
    # This is the doubt about whether a category applies, plus the doubt about which one, if any does.
    doubt = 2 * applies * (1 - applies) + applies * (1 - best.max(1))
    nearest = best.argmax(1)
    turn = np.zeros(len(nearest), int)
    for column in np.unique(nearest):
        members = np.flatnonzero(nearest == column)
        turn[members[np.argsort(-doubt[members], kind="stable")]] = np.arange(len(members))
    sought = even + np.lexsort((-doubt, turn))[: count - even]
    return np.concatenate([np.arange(even), sought]), np.arange(count) < even

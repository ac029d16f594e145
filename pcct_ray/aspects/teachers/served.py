"""The teacher in which a large model behind a server labels some texts, and embeddings extend its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pcct_ray.aspects.agreement import HELD_OUT_SHARE, MOST_HELD_OUT
from pcct_ray.aspects.english import phrases
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels, from_examples
from pcct_ray.aspects.student.recipes import THOROUGH, Recipe
from pcct_ray.aspects.teachers import active_learning, served_prompts
from pcct_ray.aspects.teachers.embedded_texts import EmbeddedTexts, embed_groups
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, RunStage, Teaching
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import SENTIMENTS, Labelled
from pcct_ray.corpus.text import readable

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_SMALLEST_POOL, _POOL_PER_TEXT_ASKED = 2000, 2
_ROUNDS = (0.4, 0.6, 0.8, 1.0)
"""The share of the budget that is spent by the end of each round of questions."""
_SOUNDS_BAD, _MOST_PRAISE = 0.04, 0.05


@dataclass(frozen=True)
class ServedTeacher:
    categories: list[Category]
    settings: Settings
    endpoint: "Endpoint"
    recipe: Recipe = THOROUGH

    @property
    def pool_size(self) -> int:
        return max(_SMALLEST_POOL, _POOL_PER_TEXT_ASKED * self.endpoint.affordable)

    def teach(self, pool: list[str], examples: Sequence[Labelled], run: RunStage, most: int | None = None) -> Teaching:
        given = from_examples(examples, self.categories)
        written = [readable(example.text)[: 2 * LONGEST_TEXT] for example in examples]
        groups = [
            written,
            pool[:most],
            [category.phrase for category in self.categories],
            phrases.COMPLAINT_NAMES,
            phrases.TOPIC_NAMES,
        ]
        shown, texts, names, blame, praise = embed_groups("embeddings", groups, self.categories, self.settings, run)
        sounds_bad = names.embedding @ (blame.embedding.mean(0) - praise.embedding.mean(0)) > _SOUNDS_BAD
        subject = self.settings.subject or ""
        budget = min(self.endpoint.affordable, len(texts))
        self.endpoint.announce(served_prompts.prompts(texts[:budget], self.categories, subject), budget)
        if most:
            _, labels = self._ask(texts, np.arange(budget))
            return Teaching(labels, given, subject, self._complaints(labels, sounds_bad))

        # Any prefix of the pool is an even sample. Nothing is learned from this one.
        held = min(MOST_HELD_OUT, int(HELD_OUT_SHARE * budget))
        _, held_out = self._ask(texts, np.arange(held))
        texts = shown + texts[held:]
        rows, known = self._in_rounds(texts, given, budget - held)
        labels = active_learning.propagated(texts, rows, known)
        answered = known[len(given) :]
        complaints = self._complaints(answered, sounds_bad)
        return Teaching(labels[len(given) :], given, subject, complaints, held_out=held_out, certain=answered)

    def _in_rounds(self, texts: EmbeddedTexts, given: SoftLabels, budget: int) -> tuple[np.ndarray, SoftLabels]:
        """Return the rows whose labels are known, and those labels. The first rows are the user's examples.

        The first round covers the pool. Each later one asks where the answers so far leave the most doubt.
        """
        rows, known = np.arange(len(given)), given
        unasked = np.arange(len(texts)) >= len(given)
        for count in np.diff(np.ceil(budget * np.array([0, *_ROUNDS]))).astype(int):
            is_first = unasked[len(given) :].all() or not len(rows)
            doubt = np.ones(len(texts)) if is_first else active_learning.doubt(texts, rows, known)
            chosen = active_learning.varied(texts, doubt, unasked, count, self.settings.seed)
            unasked[chosen] = False
            answered, labels = self._ask(texts, chosen)
            rows, known = np.concatenate([rows, answered]), known + labels
        return rows, known

    def _ask(self, texts: EmbeddedTexts, rows: np.ndarray) -> tuple[np.ndarray, SoftLabels]:
        """Return those of the rows that got an answer, and their labels."""
        answers = self.endpoint.ask(served_prompts.prompts(texts[rows], self.categories, self.settings.subject or ""))
        rows = rows[np.array([answer is not None for answer in answers], bool)]
        return rows, served_prompts.labels_of(texts.text[rows], list(filter(None, answers)), self.categories)

    def _complaints(self, answered: SoftLabels, sounds_bad: np.ndarray) -> list[str]:
        """A name is a complaint if it sounds like one, and the teacher hardly ever found it praised."""
        praise = answered.sentiment[..., SENTIMENTS.index("positive")].sum(0)
        marked = sounds_bad & (praise <= _MOST_PRAISE * answered.applies.sum(0))
        return [self.categories[column].name for column in np.flatnonzero(marked)]

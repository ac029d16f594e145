"""The stage in which an instruction-tuned model answers questions about each text."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.special import log_softmax, softmax

from pcct_ray.aspects.arrays import ArrayTable
from pcct_ray.aspects.english import questions
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.emoji_words import spelt_out
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.hub import is_encoder_decoder
from pcct_ray.models.instruction import InstructionModel

SUSPECTED_COMPLAINT = 0.33
_SHORTLIST = 8
_CHECKED = 3
_CHOICE_WEIGHT = 0.5
_CONTENDS = 3.0
"""A category after the first is checked if its score is within this much of the first's, or if NLI suggests it."""


@dataclass(frozen=True)
class Prompting(ArrayTable):
    """What the stage is given. Every array has a row for each text."""

    text: np.ndarray
    likeness: np.ndarray
    """By category: how the small models rank it."""
    suggested: np.ndarray
    """By category: whether the NLI model says that it applies."""


@dataclass(frozen=True)
class Answers(ArrayTable):
    """Every array has a row for each text. NaN marks a question that was not asked."""

    choice: np.ndarray
    """By category: the log-probability that it is the one, among the text's shortlist."""
    about: np.ndarray
    """By category: the log-odds that it applies."""
    verdicts: np.ndarray
    """By category, from an encoder-decoder model: the log-probabilities of VERDICTS after its name."""
    sentiment: np.ndarray
    """By category, from a chat model: the probabilities of SENTIMENTS."""
    overall: np.ndarray
    """The same for the whole text. It is asked only where no category's sentiment was."""
    complaint: np.ndarray
    """By category: the probability that its name is a complaint, if it was checked for this text."""

    @classmethod
    def of_examples(cls, known: np.ndarray, suggested: np.ndarray) -> Self:
        """Return the user's labels as answers of full certainty, which also deny the other `suggested` categories."""
        unasked = np.full((*known.shape, 3), np.nan)
        about = np.where(known, np.inf, np.where(suggested, -np.inf, np.nan))
        verdicts = np.full((*known.shape, len(questions.VERDICTS)), np.nan, np.float32)
        return cls(np.where(known, 0.0, np.nan), about, verdicts, unasked, unasked[:, 0], unasked[..., 0])


class Interviewer:
    """Asks which category a text is about, whether the likeliest ones apply, and how the writer feels.

    An encoder-decoder model shows the feeling in how it would go on from its choice, which spares it another reading
    of the text. A chat model is asked.
    """

    def __init__(self, categories: list[Category], subject: str, settings: Settings) -> None:
        self.categories, self.subject = categories, subject
        self.chat = not is_encoder_decoder(settings.teacher)
        self.ask = CachedModel(partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache)

    def __call__(self, table: pa.Table) -> pa.Table:
        given = Prompting.from_table(table)
        texts = list(map(spelt_out, given.text))
        choice, verdicts = self._choice(texts, given.likeness)
        score = np.where(np.isnan(choice), -np.inf, given.likeness + _CHOICE_WEIGHT * choice)
        about = self._about(texts, _worth_checking(score, given.suggested))
        complaint = self._complaint(~np.isnan(about))
        confirmed = about > 0
        sentiment = self._sentiment(texts, confirmed & self.chat, complaint >= SUSPECTED_COMPLAINT)
        overall = self._overall(texts, (confirmed.sum(1) == 0) & self.chat)
        return Answers(choice, about, verdicts, sentiment, overall, complaint).to_table()

    def _choice(self, texts: list[str], likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Only a text's likeliest categories are offered, so the cost does not grow with their number."""
        shortlists = np.sort(np.argsort(-likeness, axis=1, kind="stable")[:, :_SHORTLIST])
        asked = []
        for text, shortlist in zip(texts, shortlists, strict=True):
            offered = [self.categories[column] for column in shortlist]
            asked.append(questions.choice(text, offered, self.subject, chat=self.chat))
        options, sequels = np.split(np.array(self.ask(asked)), [shortlists.shape[1]], axis=1)
        rows = np.arange(len(texts))[:, None]
        choice = np.full(likeness.shape, np.nan)
        choice[rows, shortlists] = log_softmax(options, axis=1)
        verdicts = np.full((*likeness.shape, len(questions.VERDICTS)), np.nan, np.float32)
        if not self.chat:
            verdicts[rows, shortlists] = sequels.reshape(*shortlists.shape, -1)
        return choice, verdicts

    def _about(self, texts: list[str], wanted: np.ndarray) -> np.ndarray:
        asked = [questions.about(texts[row], self.categories[column]) for row, column in np.argwhere(wanted)]
        about = np.full(wanted.shape, np.nan)
        about[wanted] = [yes - no for yes, no in self.ask(asked)]
        return about

    def _complaint(self, checked: np.ndarray) -> np.ndarray:
        complaint = np.full(checked.shape, np.nan)
        for column in np.flatnonzero(checked.any(0)):
            answers = softmax(self.ask(questions.is_complaint(self.categories[column], chat=self.chat)), axis=1)
            complaint[checked[:, column], column] = answers[:, 0].mean()
        return complaint

    def _sentiment(self, texts: list[str], wanted: np.ndarray, suspected: np.ndarray) -> np.ndarray:
        """To ask whether "the late delivery was good" means nothing, so for such a name the whole text is judged."""
        asked = []
        for row, column in np.argwhere(wanted):
            category = None if suspected[row, column] else self.categories[column]
            asked.append(questions.sentiment(texts[row], category))
        sentiment = np.full((*wanted.shape, 3), np.nan)
        sentiment[wanted] = softmax(np.reshape(self.ask(asked), (-1, 3)), axis=1) if asked else 0
        return sentiment

    def _overall(self, texts: list[str], wanted: np.ndarray) -> np.ndarray:
        asked = [questions.sentiment(texts[row], None) for row in np.flatnonzero(wanted)]
        overall = np.full((len(texts), 3), np.nan)
        overall[wanted] = softmax(self.ask(asked), axis=1) if asked else 0
        return overall


def _worth_checking(score: np.ndarray, suggested: np.ndarray) -> np.ndarray:
    places = np.argsort(np.argsort(-score, axis=1, kind="stable"), axis=1)
    contends = (places <= 1) & (score >= score.max(1, keepdims=True) - _CONTENDS)
    return contends | (suggested & (places < _CHECKED))

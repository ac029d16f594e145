"""The teacher that runs on the job's own workers.

Three kinds of model each score a text and a category, and the scores are added. The embedders shortlist for a model
that chooses one category. Both shortlist for an NLI model, which says whether each applies and how the writer feels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit, log_softmax, softmax

from pcct_ray.aspects.arrays import ArrayTable
from pcct_ray.aspects.english.phrases import opinion_hypotheses
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels, mean_sentiment
from pcct_ray.aspects.teachers.choosers import Chooser
from pcct_ray.aspects.teachers.interface import EmbeddedTexts, RunStage
from pcct_ray.aspects.teachers.small_models import CalibratedEntailment
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.emoji_words import spelt_out
from pcct_ray.models.answer_cache import digest
from pcct_ray.runs.progress import Progress

_TEXTS_PER_PART = 16
_GIB = 4.5

# The weights of the four scores, chosen on development files.
_SIMILARITY = 7.5
_CHOICE = 0.4
_ABOUT = 0.15
_OPINION = 0.3
_INTERCEPT = -0.2

_LEAST_CHOICE = -7.0
_UNASKED = -6.0
"""The log-odds of a hypothesis that the NLI model was not asked about."""
_WORTH_AN_OPINION = -1.2
_NEUTRAL = -4.5
"""The log-odds under which neither "bad" nor "good" is taken to be said."""
_READY_COMPLAINT = 4.0
"""The NLI model entails that a writer complains this much more readily than that something is bad."""


@dataclass(frozen=True)
class ModelScores(ArrayTable):
    """Every array has a row for each text. NaN marks a question that was not asked."""

    choice: np.ndarray
    """By category: the log-probability that it is the one."""
    about: np.ndarray
    """By category: the log-odds that the text is about it."""
    opinion: np.ndarray
    """By category: the log-odds of each of `opinion_hypotheses`."""
    overall: np.ndarray
    """The same for the whole text. It is asked only where no category's opinion was."""


class LocalTeacher:
    """Asks the models on the workers, and joins their scores.

    Args:
        categories: In learning order.
        load_chooser: Loads, on a worker, the model that chooses one category for a text.
        settings: Name the NLI model and its hypothesis.
        run: Runs a stage on the workers.
        progress: Is warned of an NLI model that does not work.
    """

    def __init__(
        self,
        categories: list[Category],
        load_chooser: Callable[[], Chooser],
        settings: Settings,
        run: RunStage,
        progress: Progress,
    ) -> None:
        self._build = partial(_Scorer, categories, load_chooser, settings)
        self._nli_model = settings.nli_model
        self._run = run
        self._progress = progress
        self._bias: np.ndarray | None = None

    def ask(self, texts: EmbeddedTexts) -> SoftLabels:
        scores = self.scores(texts)
        if self._bias is None:
            self._bias = choice_bias(scores.choice)
        return joined(texts, scores, self._bias)

    def scores(self, texts: EmbeddedTexts) -> ModelScores:
        """Return what each model says of the texts."""
        questions = texts.to_table().drop_columns("embedding")
        name = f"answers-{digest(texts.text.tolist()).hex()}"
        table = self._run(name, questions, self._build, _TEXTS_PER_PART, _GIB)
        if self._bias is None and not table["nli_works"][0].as_py():
            self._progress.warn(
                f"The NLI model {self._nli_model} cannot tell what plain test sentences are about, so the labels "
                "will be poor. Choose another nli_model."
            )
        return ModelScores.from_table(table)


def choice_bias(choice: np.ndarray) -> np.ndarray:
    """Return how much the chooser favours each name, from a spread of the corpus's texts.

    A name is chosen often both because it is common and because the model likes the word, so half is put down to each.
    """
    return np.asarray(np.log(np.exp(choice).mean(0) + 0.005) / 2)


def joined(texts: EmbeddedTexts, scores: ModelScores, bias: np.ndarray) -> SoftLabels:
    """Return the labels that the models' scores add up to."""
    choice = log_softmax(scores.choice - bias, axis=1)
    opinion = scores.opinion[..., 1:].max(-1)
    logits = _logits(texts.similarity, choice, scores.about, opinion)
    applies = expit(logits)
    sentiment = _sentiment(scores.opinion)
    overall = mean_sentiment(applies, sentiment) + _sentiment(scores.overall)
    return SoftLabels(texts.text, applies, softmax(logits, axis=1), sentiment, overall)


def _logits(similarity: np.ndarray, choice: np.ndarray, about: np.ndarray, opinion: np.ndarray) -> np.ndarray:
    return np.asarray(
        _INTERCEPT
        + _SIMILARITY * similarity
        + _CHOICE * choice.clip(_LEAST_CHOICE)
        + _ABOUT * np.nan_to_num(about, nan=_UNASKED)
        + _OPINION * np.nan_to_num(opinion, nan=_UNASKED)
    )


def _sentiment(opinion: np.ndarray) -> np.ndarray:
    """Return the probabilities of SENTIMENTS, or zeros where no opinion was asked for."""
    bad, complains, good = np.moveaxis(opinion, -1, 0)
    negative = np.maximum(bad, complains - _READY_COMPLAINT)
    logits = np.stack([negative, np.full_like(good, _NEUTRAL), good], axis=-1)
    return np.nan_to_num(softmax(logits, axis=-1))


class _Scorer:
    """The stage that takes `text` and `similarity`, and returns ModelScores with the column `nli_works`."""

    def __init__(self, categories: list[Category], load_chooser: Callable[[], Chooser], settings: Settings) -> None:
        self.categories = categories
        self.settings = settings
        self.choose = load_chooser()
        self.entailment = CalibratedEntailment(settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = list(map(spelt_out, table["text"].to_pylist()))
        similarity = np.array(table["similarity"].to_pylist())
        choice = log_softmax(self.choose(texts, similarity), axis=1)

        # Only the likeliest categories are asked about, so the cost does not grow with their number.
        unknown = np.zeros_like(similarity)
        ranked = np.argsort(-_logits(similarity, choice, unknown, unknown), axis=1, kind="stable")
        about = self._about(texts, ranked[:, : self.settings.candidates])

        may_apply = ~np.isnan(about) & (_logits(similarity, choice, about, about) > _WORTH_AN_OPINION)
        names = [category.phrase for category in self.categories]
        opinion = self._opinion(texts, names, may_apply)
        overall = self._opinion(texts, [None], ~may_apply.any(1, keepdims=True))
        scores = ModelScores(choice, about, opinion, overall[:, 0]).to_table()
        return scores.append_column("nli_works", pa.array([self.entailment.works] * len(texts)))

    def _about(self, texts: list[str], shortlists: np.ndarray) -> np.ndarray:
        """A text need only be about a category's name, or about its description."""
        rows, columns, hypotheses = [], [], []
        for (row, _), column in np.ndenumerate(shortlists):
            category = self.categories[column]
            for topic in filter(None, [category.phrase, category.description.rstrip(".")]):
                rows.append(row)
                columns.append(column)
                hypotheses.append(self.settings.hypothesis.replace("{}", topic))
        about = np.full((len(texts), len(self.categories)), np.nan, np.float32)
        np.fmax.at(about, (rows, columns), self.entailment([texts[row] for row in rows], hypotheses))
        return about

    def _opinion(self, texts: list[str], names: Sequence[str | None], wanted: np.ndarray) -> np.ndarray:
        premises, hypotheses = [], []
        for row, column in np.argwhere(wanted):
            for hypothesis in opinion_hypotheses(names[column]):
                premises.append(texts[row])
                hypotheses.append(hypothesis)
        opinion = np.full((*wanted.shape, 3), np.nan, np.float32)
        opinion[wanted] = self.entailment(premises, hypotheses).reshape(-1, 3)
        return opinion

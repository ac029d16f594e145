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

from pcct_ray.aspects.english.phrases import NLI_PROBES, opinion_hypotheses
from pcct_ray.aspects.settings import COMMERCIAL_NLI, Settings
from pcct_ray.aspects.soft_labels import ArrayTable, SoftLabels, mean_sentiment
from pcct_ray.aspects.teachers.choosers import Chooser
from pcct_ray.aspects.teachers.interface import EmbeddedTexts, RunStage, Stage
from pcct_ray.aspects.teachers.pool import as_models_read
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.models.answer_cache import CachedModel, digest
from pcct_ray.models.encoders import load_pair_model
from pcct_ray.models.settings import LARGE_NLI
from pcct_ray.runs.progress import Progress

_TEXTS_PER_PART = 16
_MODEL_GIB = 4.5

# The weights of the four scores, chosen on development files.
_SIMILARITY_WEIGHT = 7.5
_CHOICE_WEIGHT = 0.4
_ABOUT_WEIGHT = 0.15
_OPINION_WEIGHT = 0.3
_INTERCEPT = -0.2

_MIN_CHOICE_LOGIT = -7.0
_UNASKED_LOGIT = -6.0
"""The log-odds of a hypothesis that the NLI model was not asked about."""
_MIN_LOGIT_TO_ASK = -2.0
_MIN_LOGIT_TO_ASK_OPINION = -1.2
_NEUTRAL_LOGIT = -4.5
"""The fixed logit of the neutral sentiment, which wins where both "bad" and "good" score lower."""
_COMPLAINT_BIAS = 4.0
"""This is subtracted from the log-odds of "complains", which the NLI model affirms more readily than "is bad"."""
_LESSER_COMPLAINT_PENALTY = 2.0
"""A complaint about one category is also entailed, more weakly, of the others that the text names."""

# Other NLI models say yes more readily, so their log-odds are scaled down and lowered. These suit both small models.
_OTHER_NLI_SLOPE = 0.75
_OTHER_NLI_OFFSET = -1.5
_MIN_PROBE_AUC = 0.8


@dataclass(frozen=True)
class NliScores(ArrayTable):
    """Every array has a row for each text. NaN marks a question that was not asked."""

    about: np.ndarray
    """By category: the log-odds that the text is about it."""
    opinion: np.ndarray
    """By category: the log-odds of each of `opinion_hypotheses`."""
    overall: np.ndarray
    """The same for the whole text. It is asked only where no category's opinion was."""


class LocalTeacher:
    """Asks the chooser and then the NLI model on the workers, and adds up their scores.

    Args:
        categories: In learning order.
        subject_nouns: The nouns by which the writers mean all that they review.
        load_chooser: Loads, on a worker, the model that chooses one category for a text.
        settings: Name the NLI model and its hypothesis.
        run_stage: Runs a stage on the workers.
        progress: Is warned of an NLI model that does not work.
    """

    def __init__(
        self,
        categories: list[Category],
        subject_nouns: Sequence[str],
        load_chooser: Callable[[], Chooser],
        settings: Settings,
        run_stage: RunStage,
        progress: Progress,
    ) -> None:
        self._categories = categories
        self._subject_nouns = subject_nouns
        self._load_chooser = load_chooser
        self._settings = settings
        self._run_stage = run_stage
        self._progress = progress
        self._bias: np.ndarray | None = None
        self._nli_works = True

    def ask(self, texts: EmbeddedTexts) -> SoftLabels:
        prior = prior_logits(texts.similarity, self.choice(texts))
        return combine_scores(texts.text, prior, self.nli_scores(texts, prior))

    def choice(self, texts: EmbeddedTexts) -> np.ndarray:
        """Return each category's log-probability of being the text's main one, less the chooser's bias for it."""
        answers = self._ask_workers("choices", texts, texts.similarity, partial(_ChoiceStage, self._load_chooser))
        choice = np.array(answers["choice"].to_pylist())
        if self._bias is None:
            self._bias = choice_bias(choice)
        return np.asarray(log_softmax(choice - self._bias, axis=1))

    def nli_scores(self, texts: EmbeddedTexts, prior: np.ndarray) -> NliScores:
        """Return what the NLI model says of the categories to which `prior` gives a chance."""
        answers = self._ask_workers("entailments", texts, prior, partial(_NliStage, self._categories, self._settings))
        if self._nli_works and not answers["nli_works"][0].as_py():
            self._nli_works = False
            self._progress.warn(
                f"The NLI model {self._settings.nli_model} cannot tell what plain test sentences are about, so the "
                "labels will be poor. Choose another nli_model."
            )
        return NliScores.from_table(answers)

    def _ask_workers(self, kind: str, texts: EmbeddedTexts, scores: np.ndarray, load: Callable[[], Stage]) -> pa.Table:
        """Run a stage on the texts and their scores so far, from which it makes its shortlists."""
        readings = [as_models_read(text, self._subject_nouns) for text in texts.text]
        questions = pa.table({"text": readings, "scores": list(scores)})
        return self._run_stage(f"{kind}-{digest(readings).hex()}", questions, load, _TEXTS_PER_PART, _MODEL_GIB)


def choice_bias(choice: np.ndarray) -> np.ndarray:
    """Return how much the chooser favours each name: the logarithm of its share of a spread of the corpus's texts."""
    return np.asarray(np.log(np.exp(choice).mean(0) + 0.005))


def prior_logits(similarity: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Return the log-odds that each category applies, before the NLI model is asked."""
    return np.asarray(_INTERCEPT + _SIMILARITY_WEIGHT * similarity + _CHOICE_WEIGHT * choice.clip(_MIN_CHOICE_LOGIT))


def combine_scores(texts: np.ndarray, prior: np.ndarray, scores: NliScores) -> SoftLabels:
    """Return the labels that the models' scores add up to."""
    about = np.nan_to_num(scores.about, nan=_UNASKED_LOGIT)
    opinion = np.nan_to_num(scores.opinion[..., 1:].max(-1), nan=_UNASKED_LOGIT)
    logits = prior + _ABOUT_WEIGHT * about + _OPINION_WEIGHT * opinion
    applies = expit(logits)
    sentiment = _sentiment(scores.opinion)
    overall = mean_sentiment(applies, sentiment) + _sentiment(scores.overall[:, None])[:, 0]
    return SoftLabels(texts, applies, softmax(logits, axis=1), sentiment, overall)


def _sentiment(opinion: np.ndarray) -> np.ndarray:
    """Return the probabilities of SENTIMENTS by text and category, or zeros where no opinion was asked for."""
    bad, complains, good = np.moveaxis(opinion, -1, 0)
    shortfall = np.fmax.reduce(complains, axis=1, keepdims=True) - complains
    negative = np.maximum(bad, complains - _COMPLAINT_BIAS - _LESSER_COMPLAINT_PENALTY * shortfall)
    logits = np.stack([negative, np.full_like(good, _NEUTRAL_LOGIT), good], axis=-1)
    return np.nan_to_num(softmax(logits, axis=-1))


class CalibratedEntailment:
    """The log-odds that each premise entails its hypothesis, on the default NLI model's scale."""

    def __init__(self, settings: Settings) -> None:
        name = settings.nli_model
        self.model = CachedModel(partial(load_pair_model, name), name, "entailment-int8", settings.cache)
        self.is_default = name in (LARGE_NLI, COMMERCIAL_NLI)
        self.works = self._passes_probes(settings.hypothesis)

    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        logits = np.array(self.model(list(zip(premises, hypotheses, strict=True))), np.float32).ravel()
        if self.is_default:
            return logits
        return _OTHER_NLI_SLOPE * logits + _OTHER_NLI_OFFSET

    def _passes_probes(self, hypothesis: str) -> bool:
        """Return whether the model can tell what some plain sentences are about."""
        texts, topics = zip(*NLI_PROBES, strict=True)
        hypotheses = [hypothesis.replace("{}", topic) for topic in topics]
        true = self(texts, hypotheses)
        false = self(texts, [*hypotheses[1:], hypotheses[0]])
        return bool((true[:, None] > false).mean() >= _MIN_PROBE_AUC)


class _ChoiceStage:
    """Takes `text` and its similarities as `scores`, and returns log-probabilities as `choice`."""

    def __init__(self, load_chooser: Callable[[], Chooser]) -> None:
        self.choose = load_chooser()

    def __call__(self, table: pa.Table) -> pa.Table:
        logits = self.choose(table["text"].to_pylist(), np.array(table["scores"].to_pylist()))
        return pa.table({"choice": list(log_softmax(logits, axis=1))})


class _NliStage:
    """Takes `text` and its prior logits as `scores`, and returns NliScores with the column `nli_works`."""

    def __init__(self, categories: list[Category], settings: Settings) -> None:
        self.categories = categories
        self.settings = settings
        self.entailment = CalibratedEntailment(settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        prior = np.array(table["scores"].to_pylist())

        # Only the likeliest categories are asked about, so the cost does not grow with their number.
        ranks = np.argsort(np.argsort(-prior, axis=1, kind="stable"), axis=1)
        about = self._about(texts, (ranks < self.settings.candidates) & (prior > _MIN_LOGIT_TO_ASK))

        may_apply = prior + (_ABOUT_WEIGHT + _OPINION_WEIGHT) * about > _MIN_LOGIT_TO_ASK_OPINION
        names = [category.phrase for category in self.categories]
        opinion = self._opinion(texts, names, may_apply)
        overall = self._opinion(texts, [None], ~may_apply.any(1, keepdims=True))
        scores = NliScores(about, opinion, overall[:, 0]).to_table()
        return scores.append_column("nli_works", pa.array([self.entailment.works] * len(texts)))

    def _about(self, texts: list[str], wanted: np.ndarray) -> np.ndarray:
        """Return the log-odds that each `wanted` text is about a category's name, or about its description."""
        rows = []
        columns = []
        hypotheses = []
        for row, column in np.argwhere(wanted):
            category = self.categories[column]
            for topic in filter(None, [category.phrase, category.description.rstrip(".")]):
                rows.append(row)
                columns.append(column)
                hypotheses.append(self.settings.hypothesis.replace("{}", topic))
        about = np.full(wanted.shape, np.nan, np.float32)
        np.fmax.at(about, (rows, columns), self.entailment([texts[row] for row in rows], hypotheses))
        return about

    def _opinion(self, texts: list[str], names: Sequence[str | None], wanted: np.ndarray) -> np.ndarray:
        """Return the log-odds of `opinion_hypotheses` for the `wanted` pairs of a text and a name."""
        premises = []
        hypotheses = []
        for row, column in np.argwhere(wanted):
            for hypothesis in opinion_hypotheses(names[column]):
                premises.append(texts[row])
                hypotheses.append(hypothesis)
        opinion = np.full((*wanted.shape, 3), np.nan, np.float32)
        opinion[wanted] = self.entailment(premises, hypotheses).reshape(-1, 3)
        return opinion

"""The stage in which an instruction-tuned model says which of two things a text prefers."""

import re
from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.instruction import InstructionModel
from pcct_ray.models.instruction import Question as Prompt
from pcct_ray.preference.questions import STAND_INS, Question, from_sample_text
from pcct_ray.preference.settings import PreferenceSettings

_FIRST, _SECOND = STAND_INS
_UNSAID = "the writer does not say"
_NONE_LOGIT = 0.75
"""The model sees a preference a little too readily."""
_USUAL_LENGTH = 250
_OPEN_QUESTION = re.compile(
    r"\W*(?:(?:so|and|but|also),? )?(?:(?:is|are|does|which is|anyone know) (?!not)[^.!]*|"
    r"(?:is|are|was|were|does|do|did|has|have|should|would|will|can|could|which|anyone|anybody) (?!not).*\?\W*)",
    re.IGNORECASE,
)
"""Not "Why pay for X?" or "Isn't X better?", which are opinions."""
_SIGNS = {"is better than": ">", "is worse than": "<"}


class PreferenceTeacher:
    """Takes sample texts, and returns the `probabilities` that the first is preferred, the second is, or neither."""

    def __init__(self, settings: PreferenceSettings) -> None:
        self.ask = CachedModel(partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache)

    def __call__(self, table: pa.Table) -> pa.Table:
        questions = [question.shortened() for text in table["text"].to_pylist() if (question := from_sample_text(text))]
        asked = [[_prompts(text, question.both_named) for text in statements(question)] for question in questions]
        replies = iter(self.ask([prompt for by_passage in asked for prompts in by_passage for prompt in prompts]))
        found = []
        for question, by_passage in zip(questions, asked, strict=True):
            sides = [_sides(question, [next(replies) for _ in prompts]) for prompts in by_passage]
            strongest = np.reshape(sides, (-1, 2)).max(0, initial=-np.inf)
            found.append(softmax([*strongest, _NONE_LOGIT]).astype(np.float32))
        return pa.table({"probabilities": found})


def cost_per_question(questions: Iterable[Question]) -> float:
    """Return how many times as long as a sentence or two these take to read, on average."""
    lengths = [sum(map(len, question.shortened().passages)) for question in questions]
    return max(1.0, float(np.mean(lengths)) / _USUAL_LENGTH)


def statements(question: Question) -> list[str]:
    """Return the passages without their open questions, which the model would answer itself, if a name is left."""
    found = []
    for passage in question.passages:
        sentences = [passage[start:end] for start, end in sentence_spans(passage)]
        found.append(" ".join(sentence for sentence in sentences if not _OPEN_QUESTION.fullmatch(sentence)))
    return [passage for passage in found if _FIRST in passage or _SECOND in passage]


def _prompts(passage: str, both_named: bool) -> list[Prompt]:
    """A choice among three comes first. It misses some comparisons and invents others, so a second opinion follows."""
    quote = f'"{in_words(passage)}"'
    if both_named:
        return [
            _prompt(quote, "Which does the writer think is better?", _FIRST, _SECOND, _UNSAID),
            _prompt(quote, f"Does the writer think that {_FIRST} is better than {_SECOND}?", "yes", "no"),
            _prompt(quote, f"Does the writer think that {_SECOND} is better than {_FIRST}?", "yes", "no"),
        ]
    choice = f"The writer is comparing {_FIRST} with another option. Which does the writer think is better?"
    return [
        _prompt(quote, choice, _FIRST, "the other option", _UNSAID),
        _prompt(quote, f"What is the writer's opinion of {_FIRST}?", "positive", "negative", "neutral"),
    ]


def _prompt(quote: str, question: str, *options: str) -> Prompt:
    return Prompt("\n".join([quote, question, "OPTIONS:", *(f"- {option}" for option in options)]), options)


def _sides(question: Question, replies: list[np.ndarray]) -> np.ndarray:
    """Return the mean log-odds that each side is preferred, against no preference."""
    choice, *others = (reply[:-1] - reply[-1] for reply in replies)
    return np.asarray((choice + (np.concatenate(others) if question.both_named else others[0])) / 2)


def in_words(passage: str) -> str:
    """Spell out emoji, and the signs between two names, which the teacher's tokenizer may not have."""
    names = "|".join(STAND_INS)
    for words, sign in _SIGNS.items():
        passage = re.sub(rf"({names})\s*{sign}+\s*(?=[^\W\d])", rf"\1 {words} ", passage)
    return spell_out_emoji(passage)

"""Asking a teacher which of two things a text prefers: a local instruction-tuned model, or one behind a server."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.endpoint.messages import Prompt, enum_schema, object_schema
from pcct_ray.models.instruction import InstructionModel
from pcct_ray.models.instruction import Question as MultipleChoice
from pcct_ray.preference.pairs import NONE, A, B, Pair
from pcct_ray.preference.passages import FIRST, SECOND, Question, select_passages
from pcct_ray.preference.settings import PreferenceSettings

_NO_PREFERENCE = "the writer does not say"
_NONE_LOGIT = 0.75  # The model sees a preference a little too readily.
_USUAL_QUESTION_LENGTH = 250
# This matches real questions. It leaves out "Why pay for X?" and "Isn't X better?", which are opinions.
_OPEN_QUESTION = re.compile(
    r"\W*(?:(?:so|and|but|also),? )?(?:(?:is|are|does|which is|anyone know) (?!not)[^.!]*|"
    r"(?:is|are|was|were|does|do|did|has|have|should|would|will|can|could|which|anyone|anybody) (?!not).*\?\W*)",
    re.IGNORECASE,
)

LABEL_OF_ANSWER = {"first": A, "second": B, "neither": NONE}
_SERVER_INSTRUCTIONS = """You read one post, and say which of two things its writer prefers or recommends.
A question, a plain fact, a tie, or another person's view is "neither".
Answer with JSON alone: {{"preferred": "first", "second" or "neither"}}

The first thing: {0}
The second thing: {1}"""
_SERVER_SCHEMA = object_schema(preferred=enum_schema(LABEL_OF_ANSWER))
_MAX_SERVER_TEXT_LENGTH = 4000
_MAX_SYNONYMS_SHOWN = 8


class PreferenceTeacher:
    """Gives questions in JSON the `probabilities` that the first is preferred, the second is, or neither is."""

    def __init__(self, settings: PreferenceSettings) -> None:
        self.ask = CachedModel(partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache)

    def __call__(self, table: pa.Table) -> pa.Table:
        row_of_passage = []
        prompts_of_passage = []
        for row, text in enumerate(table["text"].to_pylist()):
            question = Question.from_json(text).shortened()
            for passage in without_open_questions(question.passages):
                row_of_passage.append(row)
                prompts_of_passage.append(_prompts(passage, question.both_named))
        replies = iter(self.ask(list(chain(*prompts_of_passage))))

        logits = np.tile([-np.inf, -np.inf, _NONE_LOGIT], (len(table), 1))
        for row, prompts in zip(row_of_passage, prompts_of_passage, strict=True):
            log_odds = _mean_log_odds(islice(replies, len(prompts)))
            logits[row, :2] = np.maximum(logits[row, :2], log_odds)  # Each side takes its strongest passage.
        return pa.table({"probabilities": list(softmax(logits, axis=1).astype(np.float32))})


def server_prompt(pair: Pair, synonyms: Mapping[str, Sequence[str]]) -> Prompt:
    a_names = [pair.a, *synonyms.get(pair.a, [])[:_MAX_SYNONYMS_SHOWN]]
    b_names = [pair.b, *synonyms.get(pair.b, [])[:_MAX_SYNONYMS_SHOWN]]
    instructions = _SERVER_INSTRUCTIONS.format(", also called ".join(a_names), ", also called ".join(b_names))
    passages = select_passages(pair.text, a_names + b_names, _MAX_SERVER_TEXT_LENGTH)
    return Prompt(instructions, passages[0], _SERVER_SCHEMA)


def cost_per_question(questions: Iterable[Question]) -> float:
    """Return the questions' mean length as a multiple of the usual length, and at least 1."""
    lengths = [len("".join(question.shortened().passages)) for question in questions]
    return max(1.0, float(np.mean(lengths)) / _USUAL_QUESTION_LENGTH)


def without_open_questions(passages: Iterable[str]) -> list[str]:
    """Remove the open questions, which the model would answer itself, and the passages that then name no entity."""
    remaining = []
    for passage in passages:
        sentences = [passage[start:end] for start, end in sentence_spans(passage)]
        statements = " ".join(sentence for sentence in sentences if not _OPEN_QUESTION.fullmatch(sentence))
        if FIRST in statements or SECOND in statements:
            remaining.append(statements)
    return remaining


def spell_out_signs(passage: str) -> str:
    """Spell out emoji, and the signs between two names, which the teacher's tokenizer may not have."""
    for sign, words in ((">", "is better than"), ("<", "is worse than")):
        passage = re.sub(rf"({FIRST}|{SECOND})\s*{sign}+\s*(?=[^\W\d])", rf"\1 {words} ", passage)
    return spell_out_emoji(passage)


def _prompts(passage: str, both_named: bool) -> list[MultipleChoice]:
    """Return a three-way choice, followed by the prompts that check it, since it misses and invents comparisons."""
    quote = f'"{spell_out_signs(passage)}"'
    if both_named:
        return [
            _prompt(quote, "Which does the writer think is better?", FIRST, SECOND, _NO_PREFERENCE),
            _prompt(quote, f"Does the writer think that {FIRST} is better than {SECOND}?", "yes", "no"),
            _prompt(quote, f"Does the writer think that {SECOND} is better than {FIRST}?", "yes", "no"),
        ]
    choice = f"The writer is comparing {FIRST} with another option. Which does the writer think is better?"
    return [
        _prompt(quote, choice, FIRST, "the other option", _NO_PREFERENCE),
        _prompt(quote, f"What is the writer's opinion of {FIRST}?", "positive", "negative", "neutral"),
    ]


def _prompt(quote: str, question: str, *options: str) -> MultipleChoice:
    return MultipleChoice("\n- ".join([f"{quote}\n{question}\nOPTIONS:", *options]), options)


def _mean_log_odds(replies: Iterable[np.ndarray]) -> np.ndarray:
    """Return the log-odds of each side against no preference, which is the last option of every prompt."""
    choice, *second_opinion = [reply[:-1] - reply[-1] for reply in replies]
    return np.asarray((choice + np.concatenate(second_opinion)) / 2)

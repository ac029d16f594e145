"""Asking a teacher which of two things a text prefers: a local model, or one behind a server."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.answer_cache import CachedModel, ModelFunction
from pcct_ray.models.encoders import load_pair_model
from pcct_ray.models.endpoint.messages import Prompt, enum_schema, object_schema
from pcct_ray.models.hub import is_nli_model
from pcct_ray.models.instruction import InstructionModel
from pcct_ray.models.instruction import Question as MultipleChoice
from pcct_ray.preference.pairs import NONE, A, B, Pair
from pcct_ray.preference.passages import FIRST, SECOND, Question, comparing_hypotheses, select_passages
from pcct_ray.preference.settings import PreferenceSettings

_MIN_LEAD = 3.0
"""A side is preferred if its log-odds lead the other's by this much."""
_INSTRUCTION_MODEL_SCALE = 1.33  # Its log-odds lie closer together than an NLI model's.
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
        name = settings.teacher
        self.entails = CachedModel(partial(_load_teacher, name), name, "entailment-int8", settings.cache)

    def __call__(self, table: pa.Table) -> pa.Table:
        row_of_passage = []
        claims = []
        for row, text in enumerate(table["text"].to_pylist()):
            question = Question.from_json(text).shortened()
            for passage in without_open_questions(question.passages):
                row_of_passage.append(row)
                claims += _claims(spell_out_emoji(passage), question.both_named)
        by_passage = np.reshape(self.entails(claims), (-1, 2, 2))

        rows, first_passages = np.unique(np.array(row_of_passage, int), return_index=True)
        first, second = np.maximum.reduceat(by_passage, first_passages).mean(1).T
        leads = np.zeros(len(table))
        leads[rows] = first - second
        logits = np.column_stack([leads, -leads, np.full(len(table), _MIN_LEAD)])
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


def _claims(passage: str, both_named: bool) -> list[tuple[str, str]]:
    """Return a premise and a hypothesis for each side's being better, and then for the writer's taking each side.

    Most posts compare nothing in so many words, but show their side once they are read under their thread's question.
    """
    under_title = f"{FIRST} or {SECOND}? {passage}"
    comparisons = [(passage, hypothesis) for hypothesis in comparing_hypotheses(both_named)]
    stances = [(under_title, f"The writer favours {side}.") for side in (FIRST, SECOND)]
    return comparisons + stances


def _load_teacher(name: str) -> ModelFunction:
    """Return a function from premises and hypotheses to log-odds. An instruction-tuned model is asked yes or no."""
    if is_nli_model(name):
        return load_pair_model(name)
    model = InstructionModel(name)

    def entails(claims: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        questions = []
        for premise, hypothesis in claims:
            prompt = f'"{premise}"\nCan we conclude this from the text? {hypothesis}\nOPTIONS:\n- yes\n- no'
            questions.append(MultipleChoice(prompt, ("yes", "no")))
        return [_INSTRUCTION_MODEL_SCALE * (yes - no) for yes, no in model(questions)]

    return entails

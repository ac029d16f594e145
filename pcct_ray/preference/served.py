"""What a large model behind a server is asked about a pair, and what its answers mean."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from pcct_ray.models.endpoint.prompts import Prompt, one_of, record
from pcct_ray.preference.pairs import MIRRORED, NONE, A, B, Pair, pairs_in
from pcct_ray.preference.passages import passages

_INSTRUCTIONS = """You read one post, and say which of two things its writer prefers or recommends.
A question, a plain fact, a tie, or another person's view is "neither".
Answer with JSON alone: {{"preferred": "first", "second" or "neither"}}

The first thing: {0}
The second thing: {1}"""
_LABELS = {"first": A, "second": B, "neither": NONE}
_SCHEMA = record(preferred=one_of(_LABELS))
_LONGEST_TEXT, _MOST_SYNONYMS = 4000, 8


def in_order(pair: Pair) -> Pair:
    """Return the pair as the teacher sees it. Swapping a and b gives the same question, and so mirrors its answer."""
    return Pair(pair.text, *sorted([pair.a, pair.b]))


def as_sample_texts(table: pa.Table) -> pa.Table:
    """Return each pair as one text, from which a sample can be drawn."""
    return pa.table({"text": pa.array([json.dumps(in_order(pair)) for pair in pairs_in(table)], pa.string())})


def prompt_for(pair: Pair, synonyms: Mapping[str, Sequence[str]]) -> Prompt:
    spellings = [[name, *synonyms.get(name, [])[:_MOST_SYNONYMS]] for name in (pair.a, pair.b)]
    text = passages(pair.text, [*spellings[0], *spellings[1]], _LONGEST_TEXT)[0]
    return Prompt(_INSTRUCTIONS.format(*(", also called ".join(names) for names in spellings)), text, _SCHEMA)


def label_of(answer: Mapping[str, Any]) -> int:
    return _LABELS[answer["preferred"]]


def answer_for(pair: Pair, answers: Mapping[Pair, int]) -> int | None:
    """Return the teacher's label for the pair in its own order, or None if it gave none."""
    label = answers.get(in_order(pair))
    return label if label is None or pair.a <= pair.b else MIRRORED[label]

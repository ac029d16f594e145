"""Putting opinions into words, from the model-written lists in opinions.toml and wordings.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

CONTRASTS = (
    "{} but {}",
    "{}, but {}",
    "{}, {}",
    "{}. {}",
    "{} {}",
    "although {}, {}",
    "{}, however {}",
    "{} though {}",
)
CONJUNCTIONS = ("{} and {}", "{}, {}")

_FRAMES = ("it was {}", "very {}", "they are {}", "so {}", "{}")
_SLOT = re.compile(r"\{([a-z_]+)\}")
_ADJECTIVES = {"good": "positive", "bad": "negative"}
_RARE_ADJECTIVE_SHARE = 0.6
_CAPITAL_SHARE = 0.5
_FULL_STOP_SHARE = 0.6


@cache
def load_table(name: str) -> dict[str, Any]:
    """Return the tables of `opinions` or `wordings`."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def general_opinions(random: np.random.Generator) -> list[tuple[str, str]]:
    """Return sentences from many domains, each with its sentiment."""
    opinions = []
    for sentiment, lines in load_table("opinions")["sentences"].items():
        for sentence in lines.splitlines():
            opinions.append((sentence, sentiment))
    for sentiment, words in load_table("opinions")["words"].items():
        for word in words.split():
            opinions.append((random.choice(_FRAMES).format(word), sentiment))
    return opinions


def compose(term: str, sentiment: str, random: np.random.Generator, kind: str = "sentences") -> str:
    """Return a random wording of an opinion of the term. `kind` is `sentences`, `clauses` or `phrases`."""
    wordings = load_table("wordings")

    def filling(slot: re.Match[str]) -> str:
        if slot[1] == "term":
            return term
        if slot[1] in _ADJECTIVES and random.random() < _RARE_ADJECTIVE_SHARE:
            return _one_of(load_table("opinions")["words"][_ADJECTIVES[slot[1]]].split(), random)
        return _one_of(wordings["slots"][slot[1]], random)

    pattern = _one_of(wordings[kind][sentiment], random)
    return " ".join(_SLOT.sub(filling, pattern).split())


def as_typed(text: str, random: np.random.Generator) -> str:
    """Return the text with or without a capital and a stop, so that their absence does not mark it as composed."""
    if random.random() < _CAPITAL_SHARE:
        text = text[0].upper() + text[1:]
    if text[-1].isalnum() and random.random() < _FULL_STOP_SHARE:
        text += "."
    return text


def _one_of(choices: list[str], random: np.random.Generator) -> str:
    return choices[random.integers(len(choices))]

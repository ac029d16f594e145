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
JOINTS = ("{} and {}", "{}, {}")

_FRAMES = ("it was {}", "very {}", "they are {}", "so {}", "{}")
_SLOT = re.compile(r"\{([a-z_]+)\}")
_ADJECTIVES = {"good": "positive", "bad": "negative"}
_RARE_ADJECTIVE, _CAPITALS, _STOP = 0.6, 0.5, 0.6


@cache
def stored(name: str) -> dict[str, Any]:
    """Return the tables of `opinions` or `wordings`."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def general_opinions(random: np.random.Generator) -> list[tuple[str, str]]:
    """Return sentences from many domains, each with its sentiment."""
    opinions = []
    for sentiment, lines in stored("opinions")["sentences"].items():
        opinions += [(sentence, sentiment) for sentence in lines.splitlines()]
    for sentiment, words in stored("opinions")["words"].items():
        opinions += [(random.choice(_FRAMES).format(word), sentiment) for word in words.split()]
    return opinions


def compose(term: str, sentiment: str, random: np.random.Generator, kind: str = "sentences") -> str:
    """Return this sentiment about the term. `kind` is a table of wordings.toml: `sentences`, `clauses` or `phrases`."""
    wordings = stored("wordings")

    def filling(slot: re.Match[str]) -> str:
        if slot[1] == "term":
            return term
        if slot[1] in _ADJECTIVES and random.random() < _RARE_ADJECTIVE:
            return _one_of(stored("opinions")["words"][_ADJECTIVES[slot[1]]].split(), random)
        return _one_of(wordings["slots"][slot[1]], random)

    return " ".join(_SLOT.sub(filling, _one_of(wordings[kind][sentiment], random)).split())


def as_typed(text: str, random: np.random.Generator) -> str:
    """Return the text with or without a capital and a stop, so that their absence does not mark it as composed."""
    text = text[0].upper() + text[1:] if random.random() < _CAPITALS else text
    return f"{text}." if text[-1].isalnum() and random.random() < _STOP else text


def _one_of(choices: list[str], random: np.random.Generator) -> str:
    return choices[random.integers(len(choices))]

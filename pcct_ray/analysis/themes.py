"""What the segments that fit no category are about: suggestions for names to add."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pcct_ray.corpus.text import readable

_WORD = re.compile(r"[^\W\d_]{3,30}")
# A word between a determiner and a verb, a preposition or a stop is nearly always a noun.
_NOUN = re.compile(
    r"\b(?:the|this|my|our|your|their|an?|no) ([^\W\d_]{3,30})"
    r"(?= ?[.,!?]|$| (?:is|was|are|were|has|had|for|of|in|at|on|to|with|and|but)\b)"
)
_VAGUE = set(
    """best worst same only first second last next other others one lot bit few little most rest least way thing things
    time times day days fact end whole entire try must while couple go good bad reason word""".split()  # noqa: SIM905
)
_THEMES, _EXAMPLES = 8, 2


@dataclass(frozen=True)
class Theme:
    word: str
    share: float
    """Of the segments with no category."""
    examples: list[str]


def find_themes(sample: Sequence[tuple[str, bool]], taken: Sequence[str]) -> list[Theme]:
    """The nouns that are both frequent among the texts with no category and typical of them."""
    texts = [(readable(text), labelled) for text, labelled in sample]
    loose = [text for text, labelled in texts if not labelled]
    nouns = Counter(noun for text, _ in texts for noun in set(_NOUN.findall(text.lower())))
    everywhere = Counter(word for text, _ in texts for word in _words(text))
    inside = Counter(word for text in loose for word in _words(text))
    excluded = _VAGUE | {word + ending for name in taken for word in _words(name) for ending in ("", "s")}
    usual = len(loose) / max(len(texts), 1)
    merit = {
        word: inside[word] ** 0.7 * (inside[word] / (everywhere[word] + 2) - 0.9 * usual)
        for word, count in nouns.items()
        if word not in excluded and inside[word] >= 3 and count >= everywhere[word] / 15
    }
    chosen = sorted((word for word in merit if merit[word] > 0), key=lambda word: (-merit[word], word))[:_THEMES]
    return [
        Theme(word, inside[word] / len(loose), _examples(word, loose))
        for word in sorted(chosen, key=lambda w: -inside[w])
    ]


def _examples(word: str, texts: Sequence[str]) -> list[str]:
    found = dict.fromkeys(text for text in texts if word in text.lower() and word in _words(text))
    return sorted(found, key=lambda text: (word not in _NOUN.findall(text.lower()), abs(len(text) - 70)))[:_EXAMPLES]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))

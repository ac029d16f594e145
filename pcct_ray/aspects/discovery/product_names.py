"""What writers call the thing that they review. It is in every kind of remark, and so it is no category."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pcct_ray.aspects.english import grammar

_WORD = re.compile(r"[^\W\d_]{2,30}")
_INSIDE_A_SENTENCE = re.compile(r"(?<=[a-z,] )[^\W\d_]{2,30}")
_FEWEST_USES = 8
_PROPER_SHARE, _CAPITALISED = 0.01, 0.35
_POINTED_SHARE, _POINTED = 0.002, 0.25


@dataclass(frozen=True)
class ProductNames:
    proper: frozenset[str]
    """Frequent words that are often written with a capital, such as a brand."""
    common: frozenset[str]
    """Nouns that writers point at. They say "this hotel", but "the pool"."""

    @classmethod
    def found_in(cls, texts: Sequence[str], subject: str | None = None) -> Self:
        inside = [word for text in texts for word in _INSIDE_A_SENTENCE.findall(text)]
        uses = Counter(word.lower() for word in inside)
        capitalised = Counter(word.lower() for word in inside if word.istitle())
        fewest = max(_FEWEST_USES, _PROPER_SHARE * len(texts))
        frequent = [word for word, count in uses.items() if count >= fewest]
        proper = {word for word in frequent if capitalised[word] >= _CAPITALISED * uses[word]}

        pairs = [pair for text in texts for pair in grammar.DETERMINED.findall(text.lower())]
        determined = Counter(noun for _, noun in pairs)
        pointed = Counter(noun for determiner, noun in pairs if determiner in ("this", "these"))
        fewest = max(_FEWEST_USES, _POINTED_SHARE * len(texts))
        common = {noun for noun, count in pointed.items() if count >= max(fewest, _POINTED * determined[noun])}
        common -= {"is", "was", "are", "were", "has", "for", "to", "in", "as", "and", "on", "with"}
        return cls(frozenset(proper), frozenset(common | set(_WORD.findall((subject or "").lower()))))

    def masked(self, text: str) -> str:
        """Return the text with "it" for each name, so that texts are not grouped by which name they use."""
        return self._pattern.sub("it", text)

    def spoil(self, phrase: str) -> bool:
        """Return whether the phrase has a proper name in it, or is no more than a common one."""
        words = {word.removesuffix("s") for word in phrase.split()}
        proper, common = ({name.removesuffix("s") for name in names} for names in (self.proper, self.common))
        return bool(words & proper) or words <= common

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        proper, common = ("|".join(sorted(names)) or "(?!)" for names in (self.proper, self.common))
        named = rf"(?:(?:the|this|my|our|an?) )?(?:{proper})s?(?: (?:{proper})s?)*"
        return re.compile(rf"\b(?:{named}|(?:this|these) (?:{common}))\b", re.IGNORECASE)

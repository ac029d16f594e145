"""The categories that a user names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from pcct_ray.corpus.text import UNSPACED
from pcct_ray.errors import PcctError, quoted

MAX_CATEGORIES = 1000
MAX_NAME = 100
MAX_DESCRIPTION = 300
_EDGELESS = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_IN_A_WORD = rf"[\w--{_EDGELESS.pattern}]"
_UNDER = re.compile(r"-?>(?!\s*[=$£€\d])")
"""In "wait > 10 minutes", the sign is part of a name."""


def canonical(name: str) -> str:
    """Return the form that names share if they differ only in case, or in `_` for a space."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").lower().split())


@dataclass(frozen=True)
class Category:
    name: str
    description: str = ""
    parent: str = ""
    """Only the findings use it."""

    @property
    def phrase(self) -> str:
        """The name as the models read it."""
        return canonical(self.name)

    @property
    def stand_in(self) -> str:
        """A text about the category, for when the corpus has none that names it."""
        return f"{self.phrase}: {self.description}" if self.description else self.phrase

    @cached_property
    def pattern(self) -> "regex.Pattern[str]":
        """Finds the name as whole words. A script with no spaces has no edges to look for, and Korean adds endings."""
        words = r"[\s_-]+".join(map(regex.escape, self.phrase.split()))
        before = "" if _EDGELESS.match(self.phrase[0]) else rf"(?<!{_IN_A_WORD})"
        after = "" if _EDGELESS.match(self.phrase[-1]) else rf"(?!{_IN_A_WORD})"
        return regex.compile(f"{before}{words}{after}", regex.IGNORECASE | regex.V1)


def parse_categories(given: str | Iterable[str] | Mapping[str, str | None], fewest: int = 2) -> list[Category]:
    """Return the categories in "a,b", in lines of `name: description`, or in a mapping of name to description."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        lines = given.split(",") if isinstance(given, str) else given
        pairs = [(name, rest) for name, _, rest in (line.partition(":") for line in lines if line.strip())]
    return _checked([Category(name.strip(), (description or "").strip()) for name, description in pairs], fewest)


def nested_categories(pairs: Iterable[tuple[str, str]], fewest: int = 2) -> list[Category]:
    """Return a category for each name and description, where `parent > child` puts a category under a parent.

    Children that share a name, as in "food > quality" and "wine > quality", get their parent's in front of it.
    """
    categories = []
    spelt: dict[str, str] = {}
    for path, description in pairs:
        *above, name = (step.strip() for step in _UNDER.split(path))
        if not all(above):
            raise PcctError(f'The category {quoted([path])} has an empty parent. Write it as "parent > child".')
        parent = " > ".join(above)
        categories.append(Category(name, description.strip(), spelt.setdefault(canonical(parent), parent)))
    uses = Counter(category.phrase for category in categories)
    for index, category in enumerate(categories):
        if category.parent and uses[category.phrase] > 1:
            categories[index] = replace(category, name=f"{category.parent.replace(' > ', ' ')} {category.name}")
    return _checked(categories, fewest)


def parents_of(categories: Iterable[Category]) -> dict[str, str]:
    """Return the parent of each category that has one. A category that is named as a parent lies under itself."""
    categories = list(categories)
    parents = {canonical(category.parent): category.parent for category in categories if category.parent}
    found = {category.name: category.parent or parents.get(category.phrase, "") for category in categories}
    return {name: parent for name, parent in found.items() if parent}


def in_learning_order(categories: Sequence[Category]) -> list[Category]:
    """Return the categories sorted, so that the order in which they were given changes nothing in learning."""
    return sorted(categories, key=lambda category: category.phrase)


def _checked(categories: list[Category], fewest: int) -> list[Category]:
    if len(categories) < fewest:
        raise PcctError(
            "At least two category names are needed: food,service on the command line, one a line in a file."
        )
    if len(categories) > MAX_CATEGORIES:
        raise PcctError(f"{len(categories):,} categories are over the limit of {MAX_CATEGORIES:,}. Merge some.")
    seen: dict[str, str] = {}
    for category in categories:
        name = quoted([category.name])
        if not any(map(str.isalnum, category.name)):
            raise PcctError(f"The category name {name} has no word in it. Name it in words, or remove it.")
        if len(category.name) > MAX_NAME or len(category.description) > MAX_DESCRIPTION:
            raise PcctError(
                f"The category {name} is too long. Keep its name to {MAX_NAME} characters "
                f"and its description to {MAX_DESCRIPTION}."
            )
        if category.phrase in seen:
            raise PcctError(f"The category {name} repeats {quoted([seen[category.phrase]])}. Give each name once.")
        seen[category.phrase] = category.name
    return categories

"""The categories that a user names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from pcct_ray.corpus.text.cleaning import UNSPACED
from pcct_ray.errors import PcctError, quoted

_MAX_CATEGORIES = 1000
_MAX_NAME_LENGTH = 100
MAX_DESCRIPTION_LENGTH = 300
# A script with no spaces has no word boundaries to look for, and Korean adds endings to its words.
_BOUNDLESS_LETTER = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_WORD_LETTER = rf"[\w--{_BOUNDLESS_LETTER.pattern}]"
_PARENT_SEPARATOR = re.compile(r"-?>(?!\s*[=$£€\d])")  # In "wait > 10 minutes", the sign is part of a name.


@dataclass(frozen=True)
class Category:
    name: str
    description: str = ""
    parent: str = ""
    """The category that this one is grouped under in the findings. Learning ignores it."""

    @property
    def phrase(self) -> str:
        """The name as the models read it."""
        return canonical_name(self.name)

    @property
    def definition(self) -> str:
        """The name with its description, which is used as a sample text if no text of the corpus has the name."""
        return f"{self.phrase}: {self.description}" if self.description else self.phrase

    @cached_property
    def pattern(self) -> "regex.Pattern[str]":
        """A pattern that finds the name as whole words."""
        pattern = r"[\s_-]+".join(map(regex.escape, self.phrase.split()))
        if not _BOUNDLESS_LETTER.match(self.phrase[0]):
            pattern = f"(?<!{_WORD_LETTER}){pattern}"
        if not _BOUNDLESS_LETTER.match(self.phrase[-1]):
            pattern = f"{pattern}(?!{_WORD_LETTER})"
        return regex.compile(pattern, regex.IGNORECASE | regex.V1)


def canonical_name(name: str) -> str:
    """Return the form that names share if they differ only in case, or in `_` for a space."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").lower().split())


def parse_categories(given: str | Iterable[str] | Mapping[str, str | None], min_count: int = 2) -> list[Category]:
    """Return the categories in "a,b", in lines of `name: description`, or in a mapping of name to description."""
    if isinstance(given, str):
        given = given.split(",")
    categories = []
    if isinstance(given, Mapping):
        for name, description in given.items():
            categories.append(Category(name.strip(), (description or "").strip()))
    else:
        for line in given:
            name, _, description = line.partition(":")
            if line.strip():
                categories.append(Category(name.strip(), description.strip()))
    _validate(categories, min_count)
    return categories


def parse_hierarchy(entries: Iterable[tuple[str, str]], min_count: int) -> list[Category]:
    """Return a category for each name and description, where `parent > child` puts a category under a parent.

    Children that share a name, as in "food > quality" and "wine > quality", get their parent's in front of it.
    """
    categories = []
    first_spellings: dict[str, str] = {}
    for path, description in entries:
        *ancestors, name = map(str.strip, _PARENT_SEPARATOR.split(path))
        if "" in ancestors:
            raise PcctError(f'The category {quoted([path])} has an empty parent. Write it as "parent > child".')
        parent = " > ".join(ancestors)
        parent = first_spellings.setdefault(canonical_name(parent), parent)
        categories.append(Category(name, description.strip(), parent))
    name_counts = Counter(category.phrase for category in categories)
    for position, category in enumerate(categories):
        if category.parent and name_counts[category.phrase] > 1:
            categories[position] = replace(category, name=f"{category.parent.replace(' > ', ' ')} {category.name}")
    _validate(categories, min_count)
    return categories


def parents_of(categories: Iterable[Category]) -> dict[str, str]:
    """Return each category's parent, if it has one. A category that is the parent of others is its own parent."""
    categories = list(categories)
    spellings = {canonical_name(category.parent): category.parent for category in categories}
    parents = {}
    for category in categories:
        parent = category.parent or spellings.get(category.phrase)
        if parent:
            parents[category.name] = parent
    return parents


def in_learning_order(categories: Sequence[Category]) -> list[Category]:
    """Return the categories sorted, so that the order in which they were given changes nothing in learning."""
    return sorted(categories, key=lambda category: category.phrase)


def _validate(categories: list[Category], min_count: int) -> None:
    if len(categories) < min_count:
        raise PcctError(
            "At least two category names are needed: --categories food,service, or one a line in a --categories-file."
        )
    if len(categories) > _MAX_CATEGORIES:
        raise PcctError(f"{len(categories):,} categories are over the limit of {_MAX_CATEGORIES:,}. Merge some.")
    seen: dict[str, str] = {}
    for category in categories:
        name = quoted([category.name])
        if not any(map(str.isalnum, category.name)):
            raise PcctError(f"The category name {name} has no word in it. Name it in words, or remove it.")
        if len(category.name) > _MAX_NAME_LENGTH or len(category.description) > MAX_DESCRIPTION_LENGTH:
            raise PcctError(
                f"The category {name} is too long. Keep its name to {_MAX_NAME_LENGTH} characters "
                f"and its description to {MAX_DESCRIPTION_LENGTH}."
            )
        if category.phrase in seen:
            raise PcctError(f"The category {name} repeats {quoted([seen[category.phrase]])}. Give each name once.")
        seen[category.phrase] = category.name

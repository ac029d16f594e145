"""The categories that a user names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pcct_ray.errors import PcctError, quoted

MAX_CATEGORIES = 1000
MAX_NAME = 100
MAX_DESCRIPTION = 300


def canonical(name: str) -> str:
    """Names that differ only in case, or in `_` for a space, are the same name."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").lower().split())


@dataclass(frozen=True)
class Category:
    name: str
    description: str = ""

    @property
    def phrase(self) -> str:
        """The name as the models read it."""
        return canonical(self.name)

    @property
    def stand_in(self) -> str:
        """A text about the category, for when the corpus has none that names it."""
        return f"{self.phrase}: {self.description}" if self.description else self.phrase

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds the name as whole words."""
        words = r"[\s_-]+".join(map(re.escape, self.phrase.split()))
        return re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)


def parse_categories(given: str | Iterable[str] | Mapping[str, str | None]) -> list[Category]:
    """From "a,b", from lines of `name` or `name: description`, or from a mapping of name to description."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        lines = given.split(",") if isinstance(given, str) else given
        pairs = [(name, rest) for name, _, rest in (line.partition(":") for line in lines if line.strip())]
    return checked_categories(pairs)


def checked_categories(pairs: Iterable[tuple[str, str | None]]) -> list[Category]:
    """From each name and its description."""
    categories = [Category(name.strip(), (description or "").strip()) for name, description in pairs]
    _check(categories)
    return categories


def in_learning_order(categories: Sequence[Category]) -> list[Category]:
    """Learning sees the categories sorted, so that the order in which they were given changes nothing."""
    return sorted(categories, key=lambda category: category.phrase)


def _check(categories: list[Category]) -> None:
    if len(categories) < 2:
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

"""The JSON that describes a saved model. Reading it needs no torch."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.errors import PcctError
from pcct_ray.models.folders import check_whole, damaged_model_error, find_model, read_description, write_description
from pcct_ray.runs.storage import Location

FORMAT_VERSION = 3
"""Each format only added fields, whose defaults are what the earlier ones meant."""
FAST_STUDENT = "fast_student.safetensors"
"""The file in an output folder that holds a fast student. It reads with its full student's manifest and tokenizer."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    network: str
    """Either prompt or student."""
    categories: list[Category]
    """In the user's order. The network's columns are in learning order."""
    keywords: dict[str, list[str]]
    window: int
    template: str
    examples: dict[str, dict[str, str]] = field(default_factory=dict)
    """The user's own labels, by `text_key`: each category with its sentiment, or with "" where none was given."""
    reviewed: list[str] = field(default_factory=list)
    """The keys of those examples that were answers of a review, and so can be taken back."""
    complaints: list[str] = field(default_factory=list)
    """The categories whose names are complaints, such as "late delivery". Their sentiment is always negative."""
    reads_emoji: bool = False
    """Whether emoji are spelt out as words before the network reads a text."""
    overall_sentiment: bool = False
    """Whether the head also gives the whole text's sentiment."""
    multilingual: bool = False
    """Whether it was fitted for another language than English."""
    discounts_long_records: bool = False
    """Whether a segment's scores are lowered where its record has several."""
    agreement: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By category: how far the student agrees with its teacher, on held-out texts."""

    @property
    def names(self) -> list[str]:
        """The categories' names in the user's order."""
        return [category.name for category in self.categories]

    @property
    def columns(self) -> list[str]:
        """The categories' names in the order of the network's columns."""
        return [category.name for category in in_learning_order(self.categories)]

    @property
    def is_paper(self) -> bool:
        """Whether the paper's preset made the model, which is then large and gives no sentiments."""
        return self.network == "prompt"

    def without_review(self) -> Manifest:
        """Return the manifest without the examples that were answers of a review."""
        reviewed = set(self.reviewed)
        examples = {key: labels for key, labels in self.examples.items() if key not in reviewed}
        return replace(self, examples=examples, reviewed=[])

    def save(self, folder: Path) -> None:
        write_description(folder, FORMAT_VERSION, asdict(self))

    @classmethod
    def load(cls, folder: Location) -> Manifest:
        content = read_description(folder, FORMAT_VERSION)
        if "synonyms" in content:
            raise PcctError(f"{folder} is a preference model. Use it with pcct prefer predict --model.")
        try:
            content["categories"] = [Category(**category) for category in content["categories"]]
            manifest = cls(**content)
        except (KeyError, TypeError):
            raise damaged_model_error(folder) from None
        if not (folder / "head.safetensors").exists():
            raise damaged_model_error(folder)
        return manifest


def text_key(text: str) -> str:
    """Return a hash that recognises a text in any letter case, without storing it."""
    return hashlib.blake2b(clean_text(text).casefold().encode(), digest_size=12).hexdigest()


def saved_model(name: str) -> Location:
    """Find a saved model of categories, and check that it is whole."""
    model = find_model(name)
    Manifest.load(model)
    check_whole(model)
    return model

"""The JSON that describes a saved model. Reading it needs no torch."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pcct_ray.corpus.categories import Category, in_learning_order
from pcct_ray.corpus.text import readable
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

FORMAT_VERSION = 1
FILE = "pcct.json"
COMPLAINTS = b"pcct.complaints"
"""The key, in the metadata of a part of labels/, of each category's sharpest complaints as [row, sharpness]."""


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

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.categories]

    @property
    def columns(self) -> list[str]:
        return [category.name for category in in_learning_order(self.categories)]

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
            raise damaged(folder) from None
        if not (folder / "head.safetensors").exists():
            raise damaged(folder)
        return manifest


def write_description(folder: Path, version: int, content: dict[str, Any]) -> None:
    (folder / FILE).write_text(json.dumps({"format_version": version, **content}, indent=2) + "\n", encoding="utf-8")


def read_description(folder: Location, newest: int) -> dict[str, Any]:
    """The JSON of a saved model of any kind, without its `format_version`."""
    if not (folder / FILE).exists():
        raise PcctError(f"{folder} is not a saved model. Give the model folder that a fit wrote, such as out/model.")
    try:
        content = dict((folder / FILE).read_json())
        newer = (version := content.pop("format_version")) > newest
    except (ValueError, KeyError, TypeError):
        raise damaged(folder) from None
    if newer:
        raise PcctError(f"The model in {folder} has the newer format {version}. Upgrade pcct-ray to open it.")
    if not (folder / "encoder/config.json").exists():
        raise damaged(folder)
    return content


def damaged(folder: Location) -> PcctError:
    return PcctError(f"The model in {folder} is incomplete or damaged. Copy the whole folder again, or fit again.")


def text_key(text: str) -> str:
    """Recognises a text without storing it."""
    return hashlib.blake2b(readable(text).casefold().encode(), digest_size=12).hexdigest()


def find_model(name: str) -> Location:
    """The model folder that `name` is, or that it holds if it is a job's output folder."""
    folder = Location.parse(name)
    return folder / "model" if (folder / "model" / FILE).exists() else folder

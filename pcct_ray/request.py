"""What a job is asked to do, checked before any long work starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pcct_ray.categories import Category
from pcct_ray.corpus.labelled import Labelled, digest
from pcct_ray.encoding.hub import check_model
from pcct_ray.errors import PcctError
from pcct_ray.settings import Settings


@dataclass(frozen=True)
class FitRequest:
    categories: list[Category]
    settings: Settings
    examples: Sequence[Labelled] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.examples and self.settings.preset == "paper":
            raise PcctError("The paper's method takes no examples. Leave out either the examples or the paper preset.")

    def check_models(self) -> None:
        settings = self.settings
        if settings.preset == "paper":
            check_model(settings.encoder, "masked-lm")
            return
        for name in dict.fromkeys([settings.encoder, *settings.embedders]):
            check_model(name, "encoder")
        check_model(settings.prompt_model, "masked-lm")
        check_model(settings.nli_model, "nli")

    def for_workers(self, budgets: dict[str, int]) -> FitRequest:
        """With every budget settled, and model folders named so that they are found from any working folder."""
        settings = self.settings.filled(**budgets)
        settings = replace(
            settings,
            encoder=_anchored(settings.encoder),
            embedders=tuple(map(_anchored, settings.embedders)),
            nli_model=_anchored(settings.nli_model),
            prompt_model=_anchored(settings.prompt_model),
        )
        return replace(self, settings=settings)

    def identity(self) -> dict[str, Any]:
        """All that decides the result. The number of workers does not."""
        return {
            "categories": {category.name: category.description for category in self.categories},
            "examples": digest(self.examples),
            **{name: value for name, value in asdict(self.settings).items() if name != "workers"},
        }


def _anchored(model: str) -> str:
    return str(Path(model).resolve()) if Path(model).is_dir() else model

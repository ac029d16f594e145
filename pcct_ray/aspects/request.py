"""What a fit is asked to do, checked before any long work starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.corpus.categories import Category, parents_of
from pcct_ray.corpus.labelled import Labelled, digest
from pcct_ray.errors import PcctError
from pcct_ray.models.folders import anchored, local_models, pretrained_fingerprints
from pcct_ray.models.hub import check_model
from pcct_ray.runs.storage import Location, absolute

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint


@dataclass(frozen=True)
class FitRequest:
    categories: list[Category]
    settings: Settings
    examples: Sequence[Labelled] = field(default_factory=list)
    endpoint: Endpoint | None = None
    """The server that `teacher_url` names, once it has been checked. It stays in the job's own process."""

    def __post_init__(self) -> None:
        if self.examples and self.settings.preset == "paper":
            raise PcctError("The paper's method takes no examples. Leave out either the examples or the paper preset.")

    def check_models(self) -> None:
        settings = self.settings
        if settings.preset == "paper":
            check_model(settings.encoder, "masked-lm")
            return
        check_model(settings.encoder, "encoder")
        self.check_embedders_and_teacher()
        if not settings.teacher_url:
            check_model(settings.nli_model, "nli")
        if settings.teacher == SMALL:
            check_model(settings.prompt_model, "masked-lm")

    def check_embedders_and_teacher(self) -> None:
        for name in self.settings.embedders:
            check_model(name, "encoder")
        if self.settings.has_local_teacher:
            check_model(self.settings.teacher, "teacher")

    @property
    def models(self) -> list[str]:
        settings = self.settings
        teacher = [settings.teacher] if settings.has_local_teacher else []
        return [settings.encoder, *settings.embedders, settings.nli_model, settings.prompt_model, *teacher]

    def model_folders(self) -> list[Location]:
        return local_models(self.models)

    def for_workers(self, budgets: dict[str, int]) -> FitRequest:
        """With every budget settled, and model folders named so that they are found from any working folder."""
        settings = self.settings.filled(**budgets)
        settings = replace(
            settings,
            encoder=anchored(settings.encoder),
            embedders=tuple(map(anchored, settings.embedders)),
            nli_model=anchored(settings.nli_model),
            prompt_model=anchored(settings.prompt_model),
            teacher=anchored(settings.teacher) if settings.has_local_teacher else settings.teacher,
            cache=absolute(settings.cache) if settings.cache else None,
        )
        return replace(self, settings=settings)

    def identity(self) -> dict[str, Any]:
        """All that decides the result. The number of workers and the cache do not."""
        return {
            "categories": {category.name: category.description for category in self.categories},
            "parents": parents_of(self.categories),
            "examples": digest(self.examples),
            "model_folders": pretrained_fingerprints(self.models),
            **self.settings.identity(),
        }

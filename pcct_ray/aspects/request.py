"""What a fit is asked to do, checked before any long work starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pcct_ray.aspects.answers import ANSWERS
from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.corpus.labels.categories import Category, parents_of
from pcct_ray.corpus.labels.labelled import Labelled, hash_labelled
from pcct_ray.errors import PcctError
from pcct_ray.models.folders import anchored, local_models, pretrained_fingerprints
from pcct_ray.models.hub import Role, check_models
from pcct_ray.runs.progress import Progress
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

    def check_models(self, progress: Progress) -> None:
        settings = self.settings
        if settings.preset == "paper":
            check_models([(settings.encoder, "masked-lm")], progress)
            return
        roles: list[tuple[str, Role]] = [(settings.encoder, "encoder"), *self.embedders_and_teacher]
        if not settings.teacher_url:
            roles.append((settings.nli_model, "nli"))
        if settings.teacher == SMALL:
            roles.append((settings.prompt_model, "masked-lm"))
        check_models(roles, progress)

    @property
    def embedders_and_teacher(self) -> list[tuple[str, Role]]:
        roles: list[tuple[str, Role]] = [(name, "encoder") for name in self.settings.embedders]
        if self.settings.has_local_teacher:
            roles.append((self.settings.teacher, "teacher"))
        return roles

    @property
    def results(self) -> list[str]:
        """The names of what the fit puts into the output folder."""
        return ["model"] if self.settings.preset == "paper" else ["model", ANSWERS]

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
            "examples": hash_labelled(self.examples),
            "model_folders": pretrained_fingerprints(self.models),
            **self.settings.identity(),
        }

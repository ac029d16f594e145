"""Every setting of a preference model, with its default and its valid range."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field
from pydantic.dataclasses import dataclass

from pcct_ray.errors import PcctError
from pcct_ray.models.folders import anchored
from pcct_ray.models.teacher_config import ENDPOINT_ONLY, TeacherConfig
from pcct_ray.models.training_config import Schedule
from pcct_ray.runs.storage import absolute
from pcct_ray.validation import STRICT, Count, Flag, Text, must_be

MOST_LAYERS = 100
TEACHER_SETTINGS = ("teacher", "teacher_budget", *ENDPOINT_ONLY)
_FEWEST_STEPS = 30
_PAPER_ONLY = ("parser", "parser_model", "layers", "width", "heads", "coreference", "positions", "residual", "cache")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreferenceSettings(TeacherConfig):
    """docs/preference.md describes each."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "epochs": 6,
        "batch_size": 64,
        "learning_rate": 3e-4,
    }

    encoder: Text = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    epochs: Count = 2
    batch_size: Count = 16
    passage: Annotated[int, Field(ge=100, le=1500), must_be("a whole number from 100 to 1500")] = 400

    parser: Annotated[Literal["stanza", "spacy"], must_be("stanza or spacy")] = "stanza"
    parser_model: Text | None = None
    layers: Annotated[int, Field(ge=1, le=MOST_LAYERS), must_be(f"a whole number from 1 to {MOST_LAYERS}")] = 20
    width: Count = 300
    heads: Count = 6
    coreference: Flag = True
    positions: Flag = True
    residual: Flag = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise PcctError(f"A width of {self.width} cannot be shared among {self.heads} heads. Use a multiple.")

    def ignored(self) -> list[str]:
        """Return the settings that were changed, but that this preset does not use."""
        unused: tuple[str, ...] = ("passage",) if self.preset == "paper" else _PAPER_ONLY
        unused += TEACHER_SETTINGS
        return [name for name in unused if getattr(self, name) != getattr(PreferenceSettings, name)]

    def for_workers(self) -> Self:
        """Return a copy whose model folders are found from any working folder."""
        return replace(
            self,
            encoder=anchored(self.encoder),
            parser_model=self.parser_model and anchored(self.parser_model),
            teacher=anchored(self.teacher) if self.has_local_teacher else self.teacher,
            cache=absolute(self.cache) if self.cache else None,
        )

    def schedule_for(self, rows: int) -> Schedule:
        return self.schedule(self.steps or max(_FEWEST_STEPS, math.ceil(self.epochs * rows / self.batch_size)))

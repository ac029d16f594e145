"""The settings that every kind of training has."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field
from pydantic.dataclasses import dataclass

from pcct_ray.validation import STRICT, Count, must_be, validated

LearningRate = Annotated[float, Field(ge=1e-9, le=1), must_be("a number from 1e-09 to 1")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int
    refresh_every: int = 50
    cpu_bf16: bool = False


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TrainingConfig:
    PAPER: ClassVar[dict[str, Any]] = {}
    """What the paper's preset changes."""

    preset: Annotated[Literal["default", "paper"], must_be("default or paper")] = "default"
    seed: Annotated[int, Field(ge=0, lt=2**32), must_be("a whole number from 0 to 4294967295")] = 0
    sample: Count | None = None
    steps: Count | None = None
    batch_size: Count = 32
    learning_rate: LearningRate = 1e-4
    workers: Count | None = None

    @classmethod
    def build(cls, given: Mapping[str, Any], also_known: tuple[str, ...] = ()) -> Self:
        """Return the preset's settings, with those given in their place. `also_known` is as for `validated`."""
        preset = cls.PAPER if given.get("preset") == "paper" else {}
        return validated(cls, {**preset, **given}, also_known)

    def filled(self, **budgets: int) -> Self:
        """Return a copy with these values for the settings that the user left open."""
        unset: dict[str, Any] = {name: value for name, value in budgets.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps=steps, batch_size=self.batch_size, learning_rate=self.learning_rate, seed=self.seed)

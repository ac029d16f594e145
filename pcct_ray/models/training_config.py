"""The settings that every kind of fit has, and how any setting is checked."""

import difflib
import math
import typing
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

from pcct_ray.errors import PcctError, quoted

_KINDS: dict[Any, str] = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int
    refresh_every: int = 50


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    PAPER: ClassVar[dict[str, Any]] = {}
    """What the paper's preset changes."""
    RANGES: ClassVar[dict[str, tuple[float, float]]] = {
        **dict.fromkeys(("sample", "steps", "batch_size", "workers"), (1, math.inf)),
        "seed": (0, 2**32 - 1),
        "learning_rate": (1e-9, 1),
    }

    preset: Literal["default", "paper"] = "default"
    seed: int = 0
    sample: int | None = None
    steps: int | None = None
    batch_size: int = 32
    learning_rate: float = 1e-4
    workers: int | None = None

    def __post_init__(self) -> None:
        kinds = typing.get_type_hints(type(self))
        for field in fields(self):
            _check_type(field.name, getattr(self, field.name), kinds[field.name])
        for name, (low, high) in self.RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise PcctError(f"{name} cannot be {value}. It must be {bounds}.")

    @classmethod
    def build(cls, given: dict[str, Any]) -> Self:
        """The preset's settings, with those given in their place."""
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            raise PcctError(
                f'There is no setting "{name}". '
                + (f"Did you mean {close[0]}?" if close else f"Use {quoted(known, 40)}.")
            )
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        return cls(**(cls.PAPER if given.get("preset") == "paper" else {}) | given)

    def filled(self, **budgets: int) -> Self:
        """With these values for the settings that the user left open."""
        unset: dict[str, Any] = {name: value for name, value in budgets.items() if getattr(self, name) is None}
        return replace(self, **unset)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps=steps, batch_size=self.batch_size, learning_rate=self.learning_rate, seed=self.seed)


def _check_type(name: str, value: Any, kind: Any) -> None:
    choices = typing.get_args(kind)
    if typing.get_origin(kind) is Literal:
        valid, wanted = value in choices, f"one of {quoted(choices)}"
    elif typing.get_origin(kind) is tuple:
        valid = isinstance(value, tuple) and bool(value) and all(isinstance(item, str) for item in value)
        wanted = "a list of model names"
    else:
        kinds = choices or (kind,)
        valid, wanted = type(value) in kinds or (kind is float and type(value) is int), _KINDS[kinds[0]]
    if not valid:
        raise PcctError(f"{name} cannot be {value!r}. It must be {wanted}.")

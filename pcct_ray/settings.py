"""Every setting of a fit, with its default and its valid range."""

from __future__ import annotations

import difflib
import math
import typing
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from pcct_ray.errors import PcctError, quoted

MASK = "[MASK]"
THRESHOLD = 0.4


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/reference.md describes each. Those that may be None then follow the hardware or the corpus."""

    preset: Literal["default", "paper"] = "default"
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    seed: int = 0
    sample: int | None = None
    window: int = 64

    template: str = f"The {MASK} category is discussed."
    vocabulary_size: int = 100
    match: float = 60.0
    top_k: int = 50
    margin: float = 10.0

    steps: int | None = None
    batch_size: int = 32
    learning_rate: float = 1e-4
    refresh_every: int = 50
    workers: int | None = None

    teacher_budget: int | None = None
    embedders: tuple[str, ...] = ("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2")
    nli_model: str = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    prompt_model: str = "distilbert/distilbert-base-uncased"
    hypothesis: str = "This example is about {}."
    subject: str | None = None
    candidates: int = 3

    mlm_steps: int | None = None
    instance_constraint: bool = True
    head: Literal["centroids", "linear"] = "centroids"
    pooling: Literal["attention", "mean"] = "attention"
    keywords: Literal["prompt", "plain"] = "prompt"

    def __post_init__(self) -> None:
        for name, kind in typing.get_type_hints(Settings).items():
            _check_type(name, getattr(self, name), kind)
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise PcctError(f"{name} cannot be {value}. It must be {bounds}.")
        if self.template.count(MASK) != 1 or len(self.template) > 200:
            raise PcctError(
                f'The template must be short and hold {MASK} once, as in "The {MASK} category is discussed."'
            )
        if self.hypothesis.count("{}") != 1:
            raise PcctError('The hypothesis must hold {} once, for the name, as in "This example is about {}."')

    @classmethod
    def build(cls, given: dict[str, Any]) -> Settings:
        """The preset's settings, with those given in their place."""
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            raise PcctError(
                f'There is no setting "{name}". '
                + (f"Did you mean {close[0]}?" if close else f"Use {quoted(known, 40)}.")
            )
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        return cls(**(_PAPER if given.get("preset") == "paper" else {}) | given)

    def ignored(self) -> list[str]:
        """Settings that were changed, but that this preset does not use."""
        unused = _TEACHER_ONLY if self.preset == "paper" else _PAPER_ONLY
        return [name for name in unused if getattr(self, name) != getattr(Settings, name)]

    def filled(self, **budgets: int) -> Settings:
        """With these values for the settings that the user left open."""
        unset: dict[str, Any] = {name: value for name, value in budgets.items() if getattr(self, name) is None}
        return replace(self, **unset)


_PAPER: dict[str, Any] = {
    "encoder": "google-bert/bert-base-uncased",
    "window": 512,
    "batch_size": 64,
    "learning_rate": 2e-5,
}
_PAPER_ONLY = ("mlm_steps", "instance_constraint", "head", "pooling", "keywords")
_TEACHER_ONLY = ("teacher_budget", "embedders", "nli_model", "prompt_model", "hypothesis", "subject", "candidates")
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(
        ("sample", "steps", "batch_size", "refresh_every", "workers", "teacher_budget", "candidates"), (1, math.inf)
    ),
    "seed": (0, 2**32 - 1),
    "window": (16, math.inf),
    "vocabulary_size": (1, 2000),
    "top_k": (1, 1000),
    "match": (0, 100),
    "margin": (0, 100),
    "learning_rate": (1e-9, 1),
    "mlm_steps": (0, math.inf),
}
_KINDS: dict[Any, str] = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def check_threshold(threshold: Any) -> None:
    if type(threshold) not in (int, float) or not 0 <= threshold <= 1:
        raise PcctError(f"threshold cannot be {threshold!r}. It must be a number from 0 to 1.")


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

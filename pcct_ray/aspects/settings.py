"""Every setting of a fit, with its default and its valid range."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.training_config import Schedule, TrainingConfig

MASK = "[MASK]"
THRESHOLD = 0.4
PRECISIONS = ("auto", "float32", "bf16", "int8")


@dataclass(frozen=True, kw_only=True)
class Settings(TrainingConfig):
    """docs/reference.md describes each. Those that may be None then follow the hardware or the corpus."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "window": 512,
        "batch_size": 64,
        "learning_rate": 2e-5,
    }
    RANGES = TrainingConfig.RANGES | {
        **dict.fromkeys(("refresh_every", "teacher_budget", "candidates"), (1, math.inf)),
        "window": (16, math.inf),
        "vocabulary_size": (1, 2000),
        "top_k": (1, 1000),
        "match": (0, 100),
        "margin": (0, 100),
        "mlm_steps": (0, math.inf),
    }

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    window: int = 64

    template: str = f"The {MASK} category is discussed."
    vocabulary_size: int = 100
    match: float = 60.0
    top_k: int = 50
    margin: float = 10.0

    refresh_every: int = 50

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
        super().__post_init__()
        if self.template.count(MASK) != 1 or len(self.template) > 200:
            raise PcctError(
                f'The template must be short and hold {MASK} once, as in "The {MASK} category is discussed."'
            )
        if self.hypothesis.count("{}") != 1:
            raise PcctError('The hypothesis must hold {} once, for the name, as in "This example is about {}."')

    def ignored(self) -> list[str]:
        """Settings that were changed, but that this preset does not use."""
        unused = _TEACHER_ONLY if self.preset == "paper" else _PAPER_ONLY
        return [name for name in unused if getattr(self, name) != getattr(Settings, name)]

    def schedule(self, steps: int) -> Schedule:
        return replace(super().schedule(steps), refresh_every=self.refresh_every)


_PAPER_ONLY = ("mlm_steps", "instance_constraint", "head", "pooling", "keywords")
_TEACHER_ONLY = ("teacher_budget", "embedders", "nli_model", "prompt_model", "hypothesis", "subject", "candidates")


def check_threshold(threshold: Any) -> None:
    if type(threshold) not in (int, float) or not 0 <= threshold <= 1:
        raise PcctError(f"threshold cannot be {threshold!r}. It must be a number from 0 to 1.")


def check_precision(precision: Any) -> None:
    if precision not in PRECISIONS:
        raise PcctError(f"precision cannot be {precision!r}. It must be one of {quoted(PRECISIONS)}.")

"""Every setting of a preference model, with its default and its valid range."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

from pcct_ray.aspects.request import anchored
from pcct_ray.errors import PcctError
from pcct_ray.models.training_config import Schedule, TrainingConfig

_FEWEST_STEPS = 30
_PAPER_ONLY = ("parser", "parser_model", "layers", "width", "heads", "coreference", "positions", "residual", "cache")


@dataclass(frozen=True, kw_only=True)
class PreferenceSettings(TrainingConfig):
    """docs/preference.md describes each."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "epochs": 6,
        "batch_size": 64,
        "learning_rate": 3e-4,
    }
    RANGES = TrainingConfig.RANGES | {
        **dict.fromkeys(("epochs", "width", "heads"), (1, math.inf)),
        "layers": (1, 100),
        "passage": (100, 1500),
    }

    encoder: str = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    epochs: int = 2
    batch_size: int = 16
    learning_rate: float = 1e-4
    passage: int = 400

    parser: Literal["stanza", "spacy"] = "stanza"
    parser_model: str | None = None
    layers: int = 20
    width: int = 300
    heads: int = 6
    coreference: bool = True
    positions: bool = True
    residual: bool = True
    cache: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise PcctError(f"A width of {self.width} cannot be shared among {self.heads} heads. Use a multiple.")

    def ignored(self) -> list[str]:
        unused = ("passage",) if self.preset == "paper" else _PAPER_ONLY
        return [name for name in unused if getattr(self, name) != getattr(PreferenceSettings, name)]

    def for_workers(self) -> Self:
        """With model folders named so that they are found from any working folder."""
        return replace(
            self, encoder=anchored(self.encoder), parser_model=self.parser_model and anchored(self.parser_model)
        )

    def schedule_for(self, rows: int) -> Schedule:
        return self.schedule(self.steps or max(_FEWEST_STEPS, math.ceil(self.epochs * rows / self.batch_size)))

"""The settings of a preference model, and the JSON that describes a saved one. Reading that needs no torch."""

import dataclasses
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field
from pydantic.dataclasses import dataclass

from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import absolute_model_name, damaged_model_error, read_description, write_description
from pcct_ray.models.settings import LARGE_NLI, SERVER_SETTINGS, SMALL_NLI, LearningSettings, Schedule
from pcct_ray.runs.storage import Location, absolute
from pcct_ray.validation import STRICT, Boolean, Count, Text, flag, must_be

FORMAT_VERSION = 1
GAT_FILE = "gat.safetensors"
MAX_LAYERS = 100
TEACHER_SETTINGS = ("teacher", "teacher_budget", *SERVER_SETTINGS)
_MIN_STEPS = 30
_PAPER_ONLY = ("parser", "parser_model", "layers", "width", "heads", "coreference", "positions", "residual", "cache")

Layers = Annotated[int, Field(ge=1, le=MAX_LAYERS), must_be(f"a whole number from 1 to {MAX_LAYERS}")]
ParserName = Annotated[Literal["stanza", "spacy"], must_be("stanza or spacy")]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreferenceSettings(LearningSettings):
    """The settings of a preference model, which docs/preference.md describes."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "epochs": 6,
        "batch_size": 64,
        "learning_rate": 3e-4,
    }

    encoder: Text = flag(SMALL_NLI, "the model to start from: a hub name or a folder", "M")
    teacher: Text = flag(LARGE_NLI, "an NLI or instruction-tuned model, or small to do without one", "M")
    epochs: Count = flag(2, "passes over the pairs")
    batch_size: Count = 16
    passage: Annotated[int, Field(ge=100, le=1500), must_be("a whole number from 100 to 1500")] = 400

    parser: ParserName = flag("stanza", "for the paper's preset")
    parser_model: Text | None = None
    layers: Layers = flag(20, "the paper's GAT layers")
    width: Count = 300
    heads: Count = 6
    coreference: Boolean = flag(True, "an ablation of the paper's graphs")
    positions: Boolean = flag(True, "an ablation of the paper's network")
    residual: Boolean = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise PcctError(f"A width of {self.width} cannot be shared among {self.heads} heads. Use a multiple.")

    def unused_warning(self) -> str | None:
        """Name the settings that the user changed, but that training with this preset does not use."""
        unused = ("passage",) if self.is_paper else _PAPER_ONLY
        usual = PreferenceSettings()
        changed = [name for name in (*unused, *TEACHER_SETTINGS) if getattr(self, name) != getattr(usual, name)]
        if not changed:
            return None
        return f"The {self.preset} preset does not use {quoted(changed)}."

    def for_workers(self) -> Self:
        """Return a copy whose model folders and cache are found from any working folder."""
        return replace(
            self,
            encoder=absolute_model_name(self.encoder),
            parser_model=absolute_model_name(self.parser_model) if self.parser_model else None,
            teacher=absolute_model_name(self.teacher) if self.has_local_teacher else self.teacher,
            cache=absolute(self.cache) if self.cache else None,
        )

    def schedule_for(self, rows: int) -> Schedule:
        """Return the schedule for so many training rows in each epoch."""
        epoch_steps = math.ceil(self.epochs * rows / self.batch_size)
        return self.schedule(self.steps or max(_MIN_STEPS, epoch_steps))


@dataclasses.dataclass(frozen=True)
class PreferenceManifest:
    settings: PreferenceSettings
    synonyms: dict[str, list[str]]

    def save(self, folder: Path) -> None:
        settings = asdict(replace(self.settings, cache=None, workers=None))
        for name in TEACHER_SETTINGS:
            del settings[name]
        write_description(folder, FORMAT_VERSION, {"settings": settings, "synonyms": self.synonyms})

    @classmethod
    def load(cls, folder: Location) -> Self:
        content = read_description(folder, FORMAT_VERSION)
        if "categories" in content:
            raise PcctError(f"{folder} is a model of categories. Give it as --aspects, or use it with pcct label.")
        try:
            manifest = cls(PreferenceSettings(**content["settings"]), dict(content["synonyms"]))
        except (KeyError, TypeError, ValueError):
            raise damaged_model_error(folder) from None
        if manifest.settings.is_paper and not (folder / GAT_FILE).exists():
            raise damaged_model_error(folder)
        return manifest

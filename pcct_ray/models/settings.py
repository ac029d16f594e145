"""The settings of a teacher and of training, which models of categories and of preferences share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.errors import PcctError, redacted
from pcct_ray.validation import STRICT, Count, Text, flag, must_be, validated

SMALL_TEACHER = "small"
"""The teacher that is the small models alone."""
DEFAULT_TEACHER = "google/flan-t5-large"
SMALL_NLI = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
LARGE_NLI = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
KEY_VARIABLE = "OPENAI_API_KEY"
SERVER_BUDGET = 2000
SERVER_SETTINGS = ("teacher_url", "teacher_concurrency", "teacher_timeout", "teacher_options")
_SETTINGS_WITHOUT_EFFECT_ON_RESULTS = ("workers", "cache", "teacher_concurrency", "teacher_timeout")
_MIN_REQUESTS = 5


def _base_url(url: str) -> str:
    """Return a server's address without the endpoint's own path, or raise a ValueError if it is no such address."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path, fragment="").geturl()


Url = Annotated[
    str, AfterValidator(_base_url), must_be("an address such as http://localhost:8000/v1, with no password in it")
]
LearningRate = Annotated[float, Field(ge=1e-9, le=1), must_be("a number from 1e-09 to 1")]
Preset = Annotated[Literal["default", "paper"], must_be("default or paper")]
Seed = Annotated[int, Field(ge=0, lt=2**32), must_be("a whole number from 0 to 4294967295")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """For how long a network is trained, and how fast."""

    steps: int
    batch_size: int
    learning_rate: float
    seed: int
    refresh_every: int = 50
    cpu_bf16: bool = False


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LearningSettings:
    """The settings that every fit has, which docs/reference.md describes."""

    PAPER: ClassVar[dict[str, Any]] = {}
    """The defaults that the paper's preset changes."""

    preset: Preset = flag("default", "paper is the method as published")
    seed: Seed = flag(0, "decides all that is drawn at random")
    sample: Count | None = flag(None, "learn from at most N segments or pairs")
    steps: Count | None = flag(None, "the cap on training steps")
    batch_size: Count = 32
    learning_rate: LearningRate = 1e-4
    workers: Count | None = flag(None, "the number of training workers")

    teacher: Text = flag(DEFAULT_TEACHER, "an instruction-tuned model, or small to do without one", "M")
    teacher_budget: Count | None = flag(None, "the most texts that the teacher reads")
    cache: Text | None = flag(None, "keep the models' answers here, for later runs", "DIR")

    teacher_url: Url | None = flag(None, "an OpenAI-compatible server that has the --teacher", "URL")
    teacher_concurrency: Annotated[int, Field(ge=1, le=256), must_be("a whole number from 1 to 256")] = 8
    teacher_timeout: Annotated[float, Field(gt=0, le=3600), must_be("a number of seconds, at most 3600")] = 120.0
    teacher_options: Annotated[dict[str, Any], must_be("a table of fields to add to each request")] | None = None

    @classmethod
    def build(cls, given: Mapping[str, Any], other_names: Sequence[str] = ()) -> Self:
        """Return the preset's settings, with those given in their place.

        Args:
            given: The user's settings, by name.
            other_names: Further names to suggest in place of a misspelt one.
        """
        preset = cls.PAPER if given.get("preset") == "paper" else {}
        settings = validated(cls, {**preset, **given}, other_names)
        if settings.teacher_url and given.get("teacher", SMALL_TEACHER) == SMALL_TEACHER:
            raise PcctError("--teacher-url needs the name of the server's model. Give it as --teacher.")
        return settings

    def __post_init__(self) -> None:
        if self.teacher_url and self.is_paper:
            raise PcctError("The paper's method has no teacher. Leave out either --teacher-url or the preset.")
        if self.teacher_url and (self.teacher_budget or SERVER_BUDGET) < _MIN_REQUESTS:
            raise PcctError(f"A server cannot teach in under {_MIN_REQUESTS} requests. Raise --teacher-budget.")

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def has_local_teacher(self) -> bool:
        """Whether the workers load a teacher of their own."""
        return self.teacher != SMALL_TEACHER and not self.teacher_url

    def with_budgets(self, budgets: Mapping[str, Any]) -> Self:
        """Return a copy with these values for the settings that the user left open."""
        unset = {name: value for name, value in budgets.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def schedule(self, steps: int) -> Schedule:
        return Schedule(steps=steps, batch_size=self.batch_size, learning_rate=self.learning_rate, seed=self.seed)

    def identity(self) -> dict[str, Any]:
        """Return the settings that decide the result, as run.json records them."""
        settings = dataclasses.asdict(self)
        for name in _SETTINGS_WITHOUT_EFFECT_ON_RESULTS:
            del settings[name]
        if self.teacher_url:
            settings["teacher_url"] = redacted(self.teacher_url)
        return settings

"""The settings of a teacher that every kind of job shares."""

from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.errors import PcctError, redacted
from pcct_ray.models.training_config import TrainingConfig
from pcct_ray.validation import STRICT, Count, Text, must_be

SMALL = "small"
"""The teacher that is the small models alone."""
INSTRUCTED = "google/flan-t5-large"
"""The default teacher, and the instruction-tuned model that the weights were fitted for."""
KEY_VARIABLE = "OPENAI_API_KEY"
ENDPOINT_BUDGET = 2000
ENDPOINT_ONLY = ("teacher_url", "teacher_concurrency", "teacher_timeout", "teacher_options")
_NO_BEARING_ON_RESULTS = ("workers", "cache", "teacher_concurrency", "teacher_timeout")
_FEWEST_REQUESTS = 5


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path, fragment="").geturl()


Url = Annotated[
    str, AfterValidator(_base_url), must_be("an address such as http://localhost:8000/v1, with no password in it")
]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TeacherConfig(TrainingConfig):
    teacher: Text = SMALL
    teacher_budget: Count | None = None
    cache: Text | None = None

    teacher_url: Url | None = None
    teacher_concurrency: Annotated[int, Field(ge=1, le=256), must_be("a whole number from 1 to 256")] = 8
    teacher_timeout: Annotated[float, Field(gt=0, le=3600), must_be("a number of seconds, at most 3600")] = 120.0
    teacher_options: Annotated[dict[str, Any], must_be("a table of fields to add to each request")] | None = None

    def __post_init__(self) -> None:
        if not self.teacher_url:
            return
        if self.preset == "paper":
            raise PcctError("The paper's method has no teacher. Leave out either --teacher-url or the preset.")
        if self.teacher == SMALL:
            raise PcctError("--teacher-url needs the name of the server's model. Give it as --teacher.")
        if (self.teacher_budget or ENDPOINT_BUDGET) < _FEWEST_REQUESTS:
            raise PcctError(f"A server cannot teach in under {_FEWEST_REQUESTS} requests. Raise --teacher-budget.")

    @property
    def has_local_teacher(self) -> bool:
        """Whether the workers load an instruction-tuned model."""
        return self.teacher != SMALL and not self.teacher_url

    def identity(self) -> dict[str, Any]:
        """Return the settings that decide the result."""
        found = {name: value for name, value in asdict(self).items() if name not in _NO_BEARING_ON_RESULTS}
        return found | {"teacher_url": self.teacher_url and redacted(self.teacher_url)}

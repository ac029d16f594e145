"""Every setting of a fit of categories, with its default and its valid range."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.teacher_config import ENDPOINT_ONLY, INSTRUCTED, SMALL, TeacherConfig
from pcct_ray.models.training_config import LearningRate, Schedule
from pcct_ray.validation import STRICT, Count, CountOrZero, Flag, Percent, Probability, Text, must_be

MASK = "[MASK]"
THRESHOLD = 0.4
LARGE_NLI = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
COMMERCIAL_NLI = f"{LARGE_NLI}-c"
"""The same model, trained without the data that is for non-commercial use."""
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
_PAPER_ONLY = (
    "mlm_steps",
    "mlm_learning_rate",
    "cpu_bf16",
    "instance_constraint",
    "head",
    "pooling",
    "keywords",
    "as_printed",
    "refresh_every",
)
_TEACHER_ONLY = (
    "teacher",
    "teacher_budget",
    "cache",
    "embedders",
    "nli_model",
    "prompt_model",
    "hypothesis",
    "subject",
    "candidates",
)
_SMALL_ONLY = ("prompt_model", "template", "vocabulary_size", "match", "top_k", "margin")
_LOCAL_ONLY = ("nli_model", "hypothesis", "candidates")

Language = Annotated[str, Field(pattern="^([a-z]{2,3}|multi)$"), must_be("a code such as de or zh, or the word multi")]
Departure = Literal["overlap", "matching", "weights", "attention", "centring", "tokens", "sums", "targets"]
"""Each way in which `--preset paper` departs from the paper's maths. docs/paper.md describes them."""
Departures = Annotated[
    tuple[Departure, ...],
    BeforeValidator(lambda given: {True: get_args(Departure), False: ()}[given] if isinstance(given, bool) else given),
    must_be(f"true, or a list from {', '.join(get_args(Departure))}"),
]
ModelNames = Annotated[tuple[str, ...], Field(min_length=1), must_be("a list of model names")]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Settings(TeacherConfig):
    """docs/reference.md describes each. Those that may be None then follow the hardware or the corpus."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "window": 512,
        "batch_size": 64,
        "learning_rate": 2e-5,
    }

    ENSEMBLE_MODELS: ClassVar[tuple[str, ...]] = ("nli_model", "embedders", "prompt_model")

    language: Language | None = None
    encoder: Text = "sentence-transformers/all-MiniLM-L6-v2"
    window: Annotated[int, Field(ge=16), must_be("a whole number, at least 16")] = 64
    learning_rate: LearningRate = 3e-4

    template: Text = f"The {MASK} category is discussed."
    vocabulary_size: Annotated[int, Field(ge=1, le=2000), must_be("a whole number from 1 to 2000")] = 100
    match: Percent = 60.0
    top_k: Annotated[int, Field(ge=1, le=1000), must_be("a whole number from 1 to 1000")] = 50
    margin: Percent = 10.0

    refresh_every: Count = 50

    embedders: ModelNames = ("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2")
    nli_model: Text = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    prompt_model: Text = "distilbert/distilbert-base-uncased"
    hypothesis: Text = "This example is about {}."
    subject: Text | None = None
    candidates: Count = 3

    mlm_steps: CountOrZero | None = None
    mlm_learning_rate: LearningRate = 1e-4
    cpu_bf16: Flag = False
    instance_constraint: Flag = True
    head: Annotated[Literal["centroids", "linear"], must_be("centroids or linear")] = "centroids"
    pooling: Annotated[Literal["attention", "mean"], must_be("attention or mean")] = "attention"
    keywords: Annotated[Literal["prompt", "plain"], must_be("prompt or plain")] = "prompt"
    as_printed: Departures = ()

    @classmethod
    def build(cls, given: Mapping[str, Any], also_known: tuple[str, ...] = ()) -> Self:
        """The default teacher is INSTRUCTED, with LARGE_NLI. But settings that name the small models mean SMALL."""
        if given.get("preset") == "paper":
            return super().build(given, also_known)
        named = {name for name, value in given.items() if value != COMMERCIAL_NLI}
        teacher = given.get("teacher", SMALL if named & {*cls.ENSEMBLE_MODELS, "teacher_url"} else INSTRUCTED)
        if teacher != SMALL and not given.get("teacher_url"):
            given = {"teacher": teacher, "nli_model": LARGE_NLI, **given}
        return super().build(given, also_known)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template.count(MASK) != 1 or len(self.template) > 200:
            raise PcctError(
                f'The template must be short and hold {MASK} once, as in "The {MASK} category is discussed."'
            )
        if self.hypothesis.count("{}") != 1:
            raise PcctError('The hypothesis must hold {} once, for the name, as in "This example is about {}."')

    @property
    def has_multilingual_models(self) -> bool:
        """Whether the teacher's small models are those that stand in for another language."""
        return self.nli_model == MULTILINGUAL_NLI

    def changed(self, names: Sequence[str]) -> list[str]:
        """Return those of the settings that have none of the values that a job would choose by itself."""
        defaults = {name: [getattr(Settings, name), LARGE_NLI, MULTILINGUAL_NLI] for name in names}
        return [name for name in names if getattr(self, name) not in defaults[name]]

    def unused_warning(self) -> str | None:
        """Name the settings that were changed, but that this preset or this teacher does not use."""
        unused: tuple[str, ...]
        if self.preset == "paper":
            method, unused = "The paper preset", _TEACHER_ONLY
        elif self.teacher == SMALL:
            method, unused = "The default preset", _PAPER_ONLY
        else:
            method, unused = f"The default preset, with the teacher {self.teacher},", _PAPER_ONLY + _SMALL_ONLY
        unused += _LOCAL_ONLY if self.teacher_url else ENDPOINT_ONLY
        changed = self.changed(unused)
        return f"{method} does not use {quoted(changed)}." if changed else None

    def schedule(self, steps: int) -> Schedule:
        cpu_bf16 = self.cpu_bf16 and self.preset == "paper"
        return replace(super().schedule(steps), refresh_every=self.refresh_every, cpu_bf16=cpu_bf16)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Decision:
    """How a model's scores become labels."""

    closed: Flag = False
    threshold: Probability = THRESHOLD

    @property
    def cutoff(self) -> float | None:
        """The score from which a category applies, or None where every text gets exactly one."""
        return None if self.closed else self.threshold

"""Every setting of a fit of categories, with its default and its valid range."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.corpus.text.languages import ENGLISH
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import absolute_model_name
from pcct_ray.models.settings import (
    LARGE_NLI,
    SERVER_SETTINGS,
    SMALL_NLI,
    SMALL_TEACHER,
    LearningRate,
    LearningSettings,
    Schedule,
)
from pcct_ray.runs.storage import absolute
from pcct_ray.validation import STRICT, Boolean, Count, CountOrZero, Percent, Probability, Text, flag, must_be

MASK = "[MASK]"
THRESHOLD = 0.4
COMMERCIAL_NLI = f"{LARGE_NLI}-c"
"""The same model, trained without the data that is for non-commercial use."""
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_EMBEDDERS = (MULTILINGUAL_ENCODER, "sentence-transformers/paraphrase-multilingual-mpnet-base-v2")
MULTILINGUAL_SUMMARISER = "ibm-granite/granite-3.3-2b-instruct"
NO_SUMMARISER = "none"

_PAPER_ONLY = (
    *("mlm_steps", "mlm_learning_rate", "cpu_bf16", "refresh_every"),
    *("instance_constraint", "head", "pooling", "keywords", "as_printed"),
)
_DEFAULT_PRESET_ONLY = (
    *("teacher", "teacher_budget", "cache", "embedders", "subject"),
    *("nli_model", "prompt_model", "summariser", "hypothesis", "candidates", "margin"),
)
_SMALL_TEACHER_ONLY = ("prompt_model", "template", "vocabulary_size", "match", "top_k", "margin")
_LOCAL_TEACHER_ONLY = ("nli_model", "hypothesis", "candidates")

Departure = Literal["overlap", "matching", "weights", "attention", "centring", "tokens", "sums", "targets"]
"""Each way in which `--preset paper` departs from the paper's maths. docs/paper.md describes them."""


def _as_departures(given: Any) -> Any:
    """Read true as every departure, and false as none."""
    if given is True:
        return get_args(Departure)
    if given is False:
        return ()
    return given


Departures = Annotated[
    tuple[Departure, ...],
    BeforeValidator(_as_departures),
    must_be(f"true, or a list from {', '.join(get_args(Departure))}"),
]
Language = Annotated[str, Field(pattern="^([a-z]{2,3}|multi)$"), must_be("a code such as de or zh, or the word multi")]
ModelNames = Annotated[tuple[str, ...], Field(min_length=1), must_be("a list of model names")]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Settings(LearningSettings):
    """The settings of a fit of categories, which docs/reference.md describes."""

    PAPER: ClassVar[dict[str, Any]] = {
        "encoder": "google-bert/bert-base-uncased",
        "window": 512,
        "batch_size": 64,
        "learning_rate": 2e-5,
        "teacher": SMALL_TEACHER,
        "nli_model": SMALL_NLI,
    }

    language: Language | None = flag(None, "a code such as de, or multi for several; detected otherwise", "L")
    encoder: Text = flag("sentence-transformers/all-MiniLM-L6-v2", "the model to train: a hub name or a folder", "M")
    window: Annotated[int, Field(ge=16), must_be("a whole number, at least 16")] = 64
    learning_rate: LearningRate = 3e-4

    embedders: ModelNames = ("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2")
    nli_model: Text = LARGE_NLI
    prompt_model: Text = "distilbert/distilbert-base-uncased"
    summariser: Text = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    hypothesis: Text = "This example is about {}."
    subject: Text | None = flag(None, 'what the texts are about, such as "hotel"', "WORD")
    candidates: Count = 3

    template: Text = f"The {MASK} category is discussed."
    vocabulary_size: Annotated[int, Field(ge=1, le=2000), must_be("a whole number from 1 to 2000")] = 100
    match: Percent = 60.0
    top_k: Annotated[int, Field(ge=1, le=1000), must_be("a whole number from 1 to 1000")] = 50
    margin: Percent = 10.0

    mlm_steps: CountOrZero | None = None
    mlm_learning_rate: LearningRate = 1e-4
    refresh_every: Count = 50
    cpu_bf16: Boolean = False
    instance_constraint: Boolean = True
    head: Annotated[Literal["centroids", "linear"], must_be("centroids or linear")] = "centroids"
    pooling: Annotated[Literal["attention", "mean"], must_be("attention or mean")] = "attention"
    keywords: Annotated[Literal["prompt", "plain"], must_be("prompt or plain")] = "prompt"
    as_printed: Departures = ()

    @classmethod
    def build(cls, given: Mapping[str, Any], other_names: Sequence[str] = ()) -> Self:
        """Return the preset's settings, with those given in their place. The small teacher has its own NLI model."""
        if given.get("teacher") == SMALL_TEACHER:
            given = {"nli_model": SMALL_NLI, **given}
        return super().build(given, other_names)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template.count(MASK) != 1 or len(self.template) > 200:
            raise PcctError(
                f'The template must be short and hold {MASK} once, as in "The {MASK} category is discussed."'
            )
        if self.hypothesis.count("{}") != 1:
            raise PcctError('The hypothesis must hold {} once, for the name, as in "This example is about {}."')

    @property
    def is_english(self) -> bool:
        return self.language in (None, ENGLISH)

    @property
    def has_multilingual_student(self) -> bool:
        """Whether the student is for another language. An encoder that the user chose for one is taken to read it."""
        return not self.is_english and self.encoder not in (Settings.encoder, self.PAPER["encoder"])

    @property
    def names_themes(self) -> bool:
        """Whether the summariser names a job's themes. The small teacher is for those who want no large model."""
        return self.summariser != NO_SUMMARISER and self.teacher != SMALL_TEACHER

    def departs_in(self, departure: Departure) -> bool:
        """Return whether this is the paper's method, with that change to it."""
        return self.is_paper and departure not in self.as_printed

    def in_language(self, language: str) -> Self:
        """Return the settings for a corpus in this language. A multilingual model replaces each default English one."""
        changes: dict[str, Any] = {"language": language}
        if language != ENGLISH and not self.is_paper:
            if self.encoder == Settings.encoder:
                changes["encoder"] = MULTILINGUAL_ENCODER
            if self.embedders == Settings.embedders:
                changes["embedders"] = MULTILINGUAL_EMBEDDERS
            if self.nli_model in (LARGE_NLI, SMALL_NLI):
                changes["nli_model"] = MULTILINGUAL_NLI
            if self.summariser == Settings.summariser:
                changes["summariser"] = MULTILINGUAL_SUMMARISER
        return replace(self, **changes)

    def for_workers(self) -> Self:
        """Return a copy whose model folders and cache are found from any working folder."""
        return replace(
            self,
            encoder=absolute_model_name(self.encoder),
            embedders=tuple(map(absolute_model_name, self.embedders)),
            nli_model=absolute_model_name(self.nli_model),
            prompt_model=absolute_model_name(self.prompt_model),
            summariser=absolute_model_name(self.summariser),
            teacher=absolute_model_name(self.teacher) if self.has_local_teacher else self.teacher,
            cache=absolute(self.cache) if self.cache else None,
        )

    def unused_warning(self) -> str | None:
        """Name the settings that the user changed, but that this preset or this teacher does not use."""
        unused: list[str] = []
        if self.is_paper:
            method = "The paper preset"
            usual = self.build({"preset": "paper"})
            unused += _DEFAULT_PRESET_ONLY
        elif self.teacher == SMALL_TEACHER:
            method = "The default preset"
            usual = self.build({"teacher": SMALL_TEACHER})
            unused += _PAPER_ONLY
        else:
            method = f"The default preset, with the teacher {self.teacher},"
            usual = self.build({})
            unused += _PAPER_ONLY + _SMALL_TEACHER_ONLY
        unused += _LOCAL_TEACHER_ONLY if self.teacher_url else SERVER_SETTINGS

        usual = usual.in_language(self.language or ENGLISH)
        changed = [name for name in unused if getattr(self, name) != getattr(usual, name)]
        if not changed:
            return None
        return f"{method} does not use {quoted(changed)}."

    def schedule(self, steps: int) -> Schedule:
        cpu_bf16 = self.cpu_bf16 and self.is_paper
        return replace(super().schedule(steps), refresh_every=self.refresh_every, cpu_bf16=cpu_bf16)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class DecisionRule:
    """How a model's scores become labels."""

    closed: Boolean = False
    threshold: Probability = THRESHOLD

    @property
    def cutoff(self) -> float | None:
        """The score from which a category applies, or None where every text gets exactly one."""
        return None if self.closed else self.threshold

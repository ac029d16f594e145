"""What each job is asked to do, as one frozen and validated object. docs/reference.md describes every field."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.corpus.files.sources import ReadOptions, read_small_text
from pcct_ray.corpus.labels.labelled import LabelColumns
from pcct_ray.errors import PcctError
from pcct_ray.models.teacher_config import INSTRUCTED, SMALL
from pcct_ray.models.training_config import TrainingConfig
from pcct_ray.preference.settings import MOST_LAYERS, PreferenceSettings
from pcct_ray.validation import STRICT, Count, CountOrZero, Flag, Precision, Probability, Text, must_be, validated


def _items(value: Any) -> Any:
    """Split a list that was given as one text, as a flag gives it."""
    return tuple(filter(str.strip, value.split(","))) if isinstance(value, str) else value


def _one_or_more(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _stripped(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for name in names if name.strip())


def _joined(value: Any) -> Any:
    """Join a list of names as the flag would give it."""
    is_names = isinstance(value, tuple) and all(isinstance(name, str) for name in value)
    return ",".join(value) if is_names else value


TextColumns = Annotated[str, BeforeValidator(_joined), must_be("a column, or several")]
Columns = Annotated[tuple[str, ...], BeforeValidator(_items), AfterValidator(_stripped), must_be("a list of columns")]
GroupColumns = Annotated[tuple[str, ...], BeforeValidator(_one_or_more), must_be("a column, or a list of columns")]
Period = Annotated[Literal["auto", "day", "week", "month", "quarter"], must_be("auto, day, week, month or quarter")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"], must_be("dmy, mdy or ymd")]
Names = Annotated[str | tuple[str, ...] | dict[str, str | None], must_be("names, or names with descriptions")]
Examples = Annotated[str | tuple[dict[Any, Any], ...], must_be("a file, or rows with text and categories")]
Minutes = Annotated[float, Field(gt=0), must_be("a number of minutes")]
Depth = Annotated[int, Field(strict=False, ge=1, le=MOST_LAYERS)]
Depths = Annotated[tuple[Depth, ...], BeforeValidator(_items), must_be("numbers of layers, such as 6,12,20")]

_CHOICE_OF_CATEGORIES = {"categories", "categories_file", "model"}
_CHOICE_OF_HEADER = {"header_row", "no_header"}
_MAX_NESTING = 20
_DERIVED = {"settings", "flags"}


@dataclass(frozen=True, kw_only=True, config=STRICT)
class InputConfig:
    """What to read, and how."""

    SETTINGS: ClassVar[type[TrainingConfig] | None] = None
    DEFAULTS: ClassVar[dict[str, Any]] = {}

    inputs: Annotated[tuple[str, ...], must_be("a list of paths")] = ()
    text_column: TextColumns | None = None
    keep: Columns = ()
    encoding: Text | None = None
    header_row: Count | None = None
    no_header: Flag = False
    no_split: Flag = False
    flags: frozenset[str] = frozenset()
    """The names that were given for this run, and not by a configuration file that many commands may share."""

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.encoding, self.header_row, self.no_header)

    @classmethod
    def from_flags(cls, given: Mapping[str, Any]) -> Self:
        """Build the configuration from flags or keyword arguments, which win over the file that `config` names."""
        flags = {name: value for name, value in given.items() if value is not None}
        file = _read_toml(flags.pop("config")) if "config" in flags else {}
        own = _options(cls)
        passed_over = (_ALL_OPTIONS - own) | (_CHOICE_OF_CATEGORIES if flags.keys() & _CHOICE_OF_CATEGORIES else set())
        passed_over |= _CHOICE_OF_HEADER if flags.keys() & _CHOICE_OF_HEADER else set()
        merged = {name: value for name, value in file.items() if name not in passed_over} | flags
        merged = cls._defaults(merged) | merged
        values = {name: value for name, value in merged.items() if name in own}
        if cls.SETTINGS:
            settings = {name: value for name, value in merged.items() if name not in own}
            values["settings"] = cls.SETTINGS.build(settings, also_known=tuple(sorted(own)))
        return validated(cls, values | {"flags": frozenset(flags)})

    @classmethod
    def _defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return cls.DEFAULTS


@dataclass(frozen=True, kw_only=True, config=STRICT)
class InspectConfig(InputConfig):
    categories_file: Text | None = None
    entities: Text | None = None
    date_column: Text | None = None
    rating_column: Text | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True, kw_only=True, config=STRICT)
class RayConfig(InputConfig):
    address: Text | None = None
    gpus: CountOrZero | None = None
    gpu_wait: Minutes | None = None
    no_mask: Flag = False


@dataclass(frozen=True, kw_only=True, config=STRICT)
class JobConfig(RayConfig):
    output: Text = ""
    overwrite: Flag = False
    copy_inputs: Flag = False
    """Whether the inputs lie on the driver's own disk, and must be copied to where the workers can see them."""

    def __post_init__(self) -> None:
        if not self.output:
            raise PcctError("Name a folder for the results with --output.")

    def _refuse_with_model(self, *learning_flags: str) -> None:
        for name in learning_flags:
            if name in self.flags:
                raise PcctError(f"--model learns nothing, so --{name.replace('_', '-')} has no use. Leave one out.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class NamesConfig(RayConfig):
    SETTINGS = Settings

    settings: Settings
    categories: Names | None = None
    categories_file: Text | None = None


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreviewConfig(NamesConfig):
    def __post_init__(self) -> None:
        if self.settings.preset == "paper":
            raise PcctError("The paper's method has no teacher to preview. Leave out the preset.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class DiscoverConfig(NamesConfig, JobConfig):
    count: Annotated[int, Field(ge=1, le=100), must_be("a whole number from 1 to 100")] = 12


@dataclass(frozen=True, kw_only=True, config=STRICT)
class CategoriesConfig(NamesConfig, JobConfig):
    label_column: Text | None = None

    @property
    def label_columns(self) -> LabelColumns:
        """The columns of the examples or the gold."""
        return LabelColumns(self.label_column, self.text_column, text_is_optional=True)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class FitConfig(CategoriesConfig):
    examples: Examples | None = None
    closed: Flag = False


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LabelConfig(FitConfig):
    model: Text | None = None
    threshold: Probability = THRESHOLD
    precision: Precision = "auto"
    group_by: GroupColumns | None = None
    date_column: Text | None = None
    rating_column: Text | None = None
    period: Period | None = None
    date_order: DateOrder | None = None
    drop_duplicates: Flag | None = None
    id_column: Text | None = None
    append: Flag = False
    themes: Flag | None = None

    @property
    def findings(self) -> FindingsOptions:
        return FindingsOptions(**{field.name: getattr(self, field.name) for field in fields(FindingsOptions)})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.overwrite:
            raise PcctError("--append keeps the earlier results, and --overwrite replaces them. Leave one out.")
        if self.themes and self.settings.preset == "paper":
            raise PcctError("Themes need sentiments, which the paper's method does not give. Leave out --themes.")
        if self.model:
            self._refuse_with_model("preset", "encoder", "sample", "subject", "steps", "examples")
            self._refuse_with_model("teacher", "teacher_budget", "teacher_url")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PromptSearchConfig(CategoriesConfig):
    DEFAULTS: ClassVar[dict[str, Any]] = {"teacher": SMALL}

    gold: Text | None = None
    finalists: CountOrZero = 3


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreferenceConfig(JobConfig):
    SETTINGS = PreferenceSettings

    settings: PreferenceSettings
    synonyms: Text | None = None


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PredictConfig(PreferenceConfig):
    model: Text | None = None
    entities: Text | None = None
    aspects: Text | None = None
    thread_column: Text | None = None
    about: Text | None = None
    about_column: Text | None = None

    @classmethod
    def _defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Settings that name the model to use mean that one alone, so that they download nothing new."""
        return {} if given.keys() & {"model", "encoder", "teacher_url"} else {"teacher": INSTRUCTED}

    @property
    def context(self) -> dict[str, str | None]:
        """The flags that tell the entities that a text leaves unnamed."""
        return {"thread_column": self.thread_column, "about": self.about, "about_column": self.about_column}

    def __post_init__(self) -> None:
        super().__post_init__()
        flags = [f"--{name.replace('_', '-')}" for name, value in self.context.items() if value]
        if flags and not self.entities:
            raise PcctError(f"{flags[0]} helps to find pairs, and a pair file has its own. Give --entities too.")
        if len(flags) > 1:
            raise PcctError(f"{flags[0]} and {flags[1]} both say what a text is about. Leave one out.")
        if self.model:
            self._refuse_with_model("encoder", "teacher", "teacher_budget", "teacher_url")
        elif self.settings.preset == "paper":
            raise PcctError("The paper's network must be trained first. Run pcct prefer train, and give its --model.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LayerSearchConfig(PreferenceConfig):
    DEFAULTS: ClassVar[dict[str, Any]] = {"preset": "paper"}

    depths: Depths = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.settings.preset != "paper":
            raise PcctError("Only the paper's network has layers to search. Leave out the preset.")


def _options(kind: type[InputConfig]) -> set[str]:
    return {field.name for field in fields(kind)} - _DERIVED


_ALL_OPTIONS = set().union(
    *map(_options, (LabelConfig, DiscoverConfig, PromptSearchConfig, PredictConfig, LayerSearchConfig))
)


def _read_toml(name: str) -> dict[str, Any]:
    try:
        content = tomllib.loads(read_small_text(name, "configuration file"))
        too_deep = _nesting(content) > _MAX_NESTING
    except tomllib.TOMLDecodeError as error:
        raise PcctError(f'{name} is not valid TOML ({error}). Write lines such as encoder = "a/name".') from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise PcctError(f'{name} is nested too deeply to be a configuration. Write lines such as encoder = "a/name".')
    return {key.replace("-", "_"): value for key, value in content.items()}


def _nesting(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_nesting, value.values() if isinstance(value, dict) else value), default=0)

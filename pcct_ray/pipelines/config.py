"""What each command is asked to do, as one frozen and validated object. docs/reference.md describes every field.

The command line offers a flag for each field that `flag` made, and for each of the settings in SETTING_FLAGS.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.dataclasses import dataclass

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.aspects.settings import THRESHOLD, DecisionRule, Settings
from pcct_ray.corpus.files.sources import ReadOptions, read_small_text
from pcct_ray.corpus.labels.labelled import LabelColumns
from pcct_ray.errors import PcctError
from pcct_ray.models.settings import SMALL_TEACHER, LearningSettings
from pcct_ray.preference.settings import MAX_LAYERS, PreferenceSettings
from pcct_ray.validation import (
    STRICT,
    Boolean,
    Count,
    CountOrZero,
    Precision,
    Probability,
    Text,
    flag,
    flag_name,
    must_be,
    validated,
)

_MAX_NESTING = 20
_ALTERNATIVES = ({"categories", "categories_file", "model"}, {"header_row", "no_header"})
"""A flag from one of these sets overrules all of that set in a configuration file."""


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(filter(str.strip, value.split(",")))
    return value


def _join_with_commas(value: Any) -> Any:
    if isinstance(value, tuple) and all(isinstance(name, str) for name in value):
        return ",".join(value)
    return value


def _wrap_one_name(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _strip_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for name in names if name.strip())


FieldNames = tuple[str, ...]
Paths = Annotated[tuple[str, ...], must_be("a list of paths")]
TextColumns = Annotated[str, BeforeValidator(_join_with_commas), must_be("a column, or several")]
Columns = Annotated[
    tuple[str, ...], BeforeValidator(_split_at_commas), AfterValidator(_strip_names), must_be("a list of columns")
]
GroupColumns = Annotated[tuple[str, ...], BeforeValidator(_wrap_one_name), must_be("a column, or a list of columns")]
Period = Annotated[Literal["auto", "day", "week", "month", "quarter"], must_be("auto, day, week, month or quarter")]
Student = Annotated[Literal["auto", "full", "fast"], must_be("auto, full or fast")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"], must_be("dmy, mdy or ymd")]
Names = Annotated[str | tuple[str, ...] | dict[str, str | None], must_be("names, or names with descriptions")]
Examples = Annotated[str | tuple[dict[Any, Any], ...], must_be("a file, or rows with text and categories")]
Minutes = Annotated[float, Field(gt=0), must_be("a number of minutes")]
CategoryCount = Annotated[int, Field(ge=1, le=100), must_be("a whole number from 1 to 100")]
Port = Annotated[int, Field(ge=0, le=65535), must_be("a whole number from 0 to 65535")]
Depth = Annotated[int, Field(strict=False, ge=1, le=MAX_LAYERS)]
Depths = Annotated[tuple[Depth, ...], BeforeValidator(_split_at_commas), must_be("numbers of layers, such as 6,12,20")]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Config:
    SETTINGS: ClassVar[type[LearningSettings] | None] = None
    """The type of the field `settings`, which takes every name that is no other field's."""
    SETTING_FLAGS: ClassVar[FieldNames] = ()
    SETTING_DEFAULTS: ClassVar[dict[str, Any]] = {}
    """The defaults that this command uses in place of the settings' own."""
    UNUSED_FLAGS: ClassVar[FieldNames] = ()
    """Inherited fields that mean nothing to this command."""

    flags: frozenset[str] = frozenset()
    """The names that were given for this run, and not by a configuration file that many commands may share."""

    @classmethod
    def from_flags(cls, given: Mapping[str, Any]) -> Self:
        """Build the configuration from flags or keyword arguments, which win over the file that `config` names."""
        flags = {name: value for name, value in given.items() if value is not None}
        own_names = cls._option_names()
        options: dict[str, Any] = {"flags": frozenset(flags)}
        settings = dict(cls.SETTING_DEFAULTS)
        for name, value in (cls._from_file(flags) | flags).items():
            if name in own_names:
                options[name] = value
            else:
                settings[name] = value
        if cls.SETTINGS:
            options["settings"] = cls.SETTINGS.build(settings, other_names=sorted(own_names))
        return validated(cls, options)

    @classmethod
    def _from_file(cls, flags: Mapping[str, Any]) -> dict[str, Any]:
        """Return the configuration file's values, without other commands' options and those that the flags overrule."""
        if "config" not in flags:
            return {}
        ignored = set()
        for other in (LabelConfig, DiscoverConfig, PromptSearchConfig, PredictConfig, LayerSearchConfig, ReviewConfig):
            ignored |= other._option_names() - cls._option_names()
        for alternatives in _ALTERNATIVES:
            if alternatives & flags.keys():
                ignored |= alternatives
        return {name: value for name, value in _read_toml(flags["config"]).items() if name not in ignored}

    @classmethod
    def _option_names(cls) -> set[str]:
        return {field.name for field in fields(cls)} - {"settings", "flags"}


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LayoutConfig(Config):
    """How a file is laid out, where that is not to be guessed."""

    text_column: TextColumns | None = flag(None, "the text; guessed where there is one clear choice", "C,...")
    encoding: Text | None = flag(None, "such as cp1250; guessed otherwise", "E")
    header_row: Count | None = flag(None, "the row with the column names, counted from 1", exclusive_group="header")
    no_header: Boolean = flag(False, "name the columns column_1, column_2...", exclusive_group="header")

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.encoding, self.header_row, self.no_header)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class InputConfig(LayoutConfig):
    inputs: Paths = flag((), "a file, folder, glob or URI", "INPUT", positional=True, nargs="+")
    config: Text | None = flag(None, "TOML holding any setting; flags win", "FILE")
    keep: Columns = flag((), "columns to carry into the output, each as input_C", "C,...")
    no_split: Boolean = flag(False, "make each record one segment")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class DatesAndRatingsConfig(Config):
    date_column: Text | None = flag(None, "the dates, over which complaints are followed", "C")
    date_order: DateOrder | None = flag(None, "how to read a date such as 01/02/03")
    rating_column: Text | None = flag(None, "the ratings, on which complaints and praise have an effect", "C")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class MaskConfig(Config):
    no_mask: Boolean = flag(False, "show and send e-mail addresses, phone numbers and card numbers")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class FindingsConfig(DatesAndRatingsConfig, MaskConfig):
    group_by: GroupColumns | None = flag(None, "compare this column's groups; may be repeated", "C", action="append")
    period: Period | None = flag(None, "of the trends; auto chooses from the dates")
    drop_duplicates: Boolean | None = flag(None, "count exact duplicates once")
    id_column: Text | None = flag(None, "a later record with the same value replaces the earlier one", "C")

    @property
    def findings(self) -> FindingsOptions:
        return FindingsOptions(**{field.name: getattr(self, field.name) for field in fields(FindingsOptions)})


@dataclass(frozen=True, kw_only=True, config=STRICT)
class InspectConfig(DatesAndRatingsConfig, InputConfig):
    categories_file: Text | None = flag(None, "show its names as they are read", "FILE")
    entities: Text | None = flag(None, "show what each of its names matches", "FILE")
    dump: Boolean = flag(False, "print every record as a JSON line")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class RayConfig(MaskConfig, InputConfig):
    address: Text | None = flag(None, 'the Ray cluster to join, or "local" to embed one', "HOST:PORT")
    gpus: CountOrZero | None = flag(None, "the most GPUs to ask for; 0 keeps to CPUs")
    gpu_wait: Minutes | None = flag(None, "how long to wait for a GPU worker", "MINUTES")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class JobConfig(RayConfig):
    output: Text = flag("", "the folder for the results", "DIR")
    overwrite: Boolean = flag(False, "replace the results in the output")
    copy_inputs: Boolean = False
    """Whether the inputs lie on the driver's own disk, and must be copied to where the workers can see them."""

    def __post_init__(self) -> None:
        if not self.output:
            raise PcctError("Name a folder for the results with --output.")

    def _refuse_with_model(self, *learning_flags: str) -> None:
        for name in learning_flags:
            if name in self.flags:
                raise PcctError(f"--model learns nothing, so {flag_name(name)} has no use. Leave one out.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class CategoriesConfig(RayConfig):
    SETTINGS = Settings
    SETTING_FLAGS: ClassVar[FieldNames] = ("seed", "sample", "cache", "language", "subject")

    settings: Settings
    categories: Names | None = flag(None, "the category names", "A,B,...", exclusive_group="names")
    categories_file: Text | None = flag(
        None, 'one a line, as "name" or "name: a few words"', "FILE", exclusive_group="names"
    )


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreviewConfig(CategoriesConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*CategoriesConfig.SETTING_FLAGS, "teacher", "teacher_url")
    UNUSED_FLAGS: ClassVar[FieldNames] = ("keep",)

    def __post_init__(self) -> None:
        if self.settings.is_paper:
            raise PcctError("The paper's method has no teacher to preview. Leave out the preset.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class DiscoverConfig(CategoriesConfig, JobConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*PreviewConfig.SETTING_FLAGS, "teacher_budget")
    UNUSED_FLAGS: ClassVar[FieldNames] = ("keep",)

    count: CategoryCount = flag(12, "the most categories to propose")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LearningConfig(CategoriesConfig, JobConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (
        *CategoriesConfig.SETTING_FLAGS,
        "preset",
        "encoder",
        "teacher_budget",
        "steps",
        "workers",
    )

    label_column: Text | None = flag(None, "the categories in the gold or examples file", "C")

    @property
    def label_columns(self) -> LabelColumns:
        """The columns of the examples or the gold."""
        return LabelColumns(self.label_column, self.text_column, text_is_optional=True)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class FitConfig(LearningConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*LearningConfig.SETTING_FLAGS, "teacher", "teacher_url")

    examples: Examples | None = flag(None, "labels to obey: the columns text and categories", "FILE")
    closed: Boolean = flag(False, "label exactly one category a segment")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LabelConfig(FindingsConfig, FitConfig):
    model: Text | None = flag(None, "label with this saved model, and learn nothing", "DIR")
    threshold: Probability = flag(THRESHOLD, "the score from which a category applies", "P")
    precision: Precision = flag("auto", "auto is the fastest that the hardware allows")
    student: Student = flag("auto", "which network labels; auto takes the fast one for a large corpus")
    append: Boolean = flag(False, "add the new records to the finished job")
    themes: Boolean | None = flag(None, "find recurring reasons and the gravest complaints; on with a fit")

    @property
    def decision_rule(self) -> DecisionRule:
        return DecisionRule(closed=self.closed, threshold=self.threshold)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.overwrite:
            raise PcctError("--append keeps the earlier results, and --overwrite replaces them. Leave one out.")
        if self.themes and self.settings.is_paper:
            raise PcctError("Themes need sentiments, which the paper's method does not give. Leave out --themes.")
        if self.student == "fast" and self.settings.is_paper:
            raise PcctError("The paper's method has no fast student. Leave out --student.")
        if self.model:
            self._refuse_with_model("preset", "encoder", "sample", "subject", "steps", "examples")
            self._refuse_with_model("teacher", "teacher_budget", "teacher_url")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PromptSearchConfig(LearningConfig):
    SETTING_DEFAULTS: ClassVar[dict[str, Any]] = {"teacher": SMALL_TEACHER}
    UNUSED_FLAGS: ClassVar[FieldNames] = ("no_mask",)

    gold: Text | None = flag(None, "score the trials against these labels", "FILE")
    finalists: CountOrZero = flag(3, "train this many of the best trials")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PreferenceConfig(JobConfig):
    SETTINGS = PreferenceSettings
    SETTING_FLAGS: ClassVar[FieldNames] = ("preset", "encoder", "seed", "parser", "cache")
    UNUSED_FLAGS: ClassVar[FieldNames] = ("no_split", "keep", "no_mask")
    TRAINING_FLAGS: ClassVar[FieldNames] = ("steps", "workers", "sample", "epochs", "coreference", "positions")

    settings: PreferenceSettings
    synonyms: Text | None = flag(None, 'JSON, or lines of "name: synonym, synonym"', "FILE")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TrainConfig(PreferenceConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*PreferenceConfig.SETTING_FLAGS, *PreferenceConfig.TRAINING_FLAGS, "layers")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LayerSearchConfig(PreferenceConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*PreferenceConfig.SETTING_FLAGS, *PreferenceConfig.TRAINING_FLAGS)
    SETTING_DEFAULTS: ClassVar[dict[str, Any]] = {"preset": "paper"}

    depths: Depths = flag((), "the numbers of layers to try (6,8,...,30)", "N,N,...")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.settings.is_paper:
            raise PcctError("Only the paper's network has layers to search. Leave out the preset.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class PredictConfig(PreferenceConfig):
    SETTING_FLAGS: ClassVar[FieldNames] = (*PreferenceConfig.SETTING_FLAGS, "teacher", "teacher_url", "teacher_budget")
    UNUSED_FLAGS: ClassVar[FieldNames] = ("no_split",)

    model: Text | None = flag(None, "a trained model; without one, the teacher is asked", "DIR")
    entities: Text | None = flag(None, "find these in unpaired text, and rank them", "FILE")
    aspects: Text | None = flag(None, "a model of categories, to say what each preference is about", "DIR")
    thread_column: Text | None = flag(None, "the discussion that a post belongs to, by title or id", "C")
    about: Text | None = flag(None, "the thing that every text reviews", "NAME")
    about_column: Text | None = flag(None, "the thing that each text reviews", "C")

    @property
    def context(self) -> dict[str, str | None]:
        """The options that say which entities a text is about when it does not name them."""
        return {"thread_column": self.thread_column, "about": self.about, "about_column": self.about_column}

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [flag_name(name) for name, value in self.context.items() if value]
        if given and not self.entities:
            raise PcctError(f"{given[0]} helps to find pairs, and a pair file has its own. Give --entities too.")
        if len(given) > 1:
            raise PcctError(f"{given[0]} and {given[1]} both say what a text is about. Leave one out.")
        if self.model:
            self._refuse_with_model("encoder", "teacher", "teacher_budget", "teacher_url")
        elif self.settings.is_paper:
            raise PcctError("The paper's network must be trained first. Run pcct prefer train, and give its --model.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ResultsConfig(Config):
    folder: Text = flag("", "a finished job's output", "OUTPUT_DIR", positional=True)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ReviewConfig(JobConfig, ResultsConfig):
    SETTINGS = Settings
    SETTING_FLAGS: ClassVar[FieldNames] = ("steps", "workers", "cache")
    UNUSED_FLAGS: ClassVar[FieldNames] = ("inputs", "keep", "no_split", "no_mask", "output", "overwrite")

    settings: Settings
    port: Port = flag(0, "the page's port; any free one otherwise")
    apply: Boolean = flag(False, "with no page: train on the answers, label again and renew the findings")
    examples: Examples | None = flag(None, "more answers for --apply: the columns text and categories", "FILE")
    label_column: Text | None = flag(None, "the categories in the examples file", "C")
    model: Text | None = flag(None, "the saved model that labelled the folder, if it has moved", "DIR")

    def __post_init__(self) -> None:
        if "examples" in self.flags and not self.apply:
            raise PcctError("--examples are answers to apply. Add --apply.")
        if self.port and self.apply:
            raise PcctError("--apply serves no page, so --port has no use. Leave one out.")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class GoldConfig(LayoutConfig, ResultsConfig):
    gold: Text | None = flag(None, "a checked random sample, to allow for the model's mistakes", "FILE")
    label_column: Text | None = flag(None, "the categories in the gold file", "C")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ReportConfig(GoldConfig, FindingsConfig):
    pass


@dataclass(frozen=True, kw_only=True, config=STRICT)
class EvaluateConfig(GoldConfig):
    gold: Text | None = flag(None, "the columns text and categories", "FILE", required=True)
    json: Boolean = flag(False, "print the scores as JSON")


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ExportConfig(ResultsConfig):
    output: Text | None = flag(None, "a .csv or .xlsx file; by default, one in OUTPUT_DIR", "FILE")
    format: Literal["csv", "xlsx"] | None = flag(None, "by default, the output's ending, or csv")
    by: Literal["segment", "record"] | None = flag(None, "what a row is (segment)", exclusive_group="rows")
    uncertain: Count | None = flag(None, "the N least certain segments, to correct", exclusive_group="rows")
    random: Count | None = flag(None, "N records at random, to check for pcct report --gold", exclusive_group="rows")
    overwrite: Boolean = flag(False, "replace the file")


def _read_toml(name: str) -> dict[str, Any]:
    remedy = 'Write lines such as encoder = "a/name".'
    try:
        content = tomllib.loads(read_small_text(name, "configuration file"))
        is_too_deep = _depth(content) > _MAX_NESTING
    except tomllib.TOMLDecodeError as error:
        raise PcctError(f"{name} is not valid TOML ({error}). {remedy}") from None
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        raise PcctError(f"{name} is nested too deeply to be a configuration. {remedy}")
    return {key.replace("-", "_"): value for key, value in content.items()}


def _depth(value: Any) -> int:
    """Return how many tables and lists lie within each other."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    return 1 + max(map(_depth, value), default=0)

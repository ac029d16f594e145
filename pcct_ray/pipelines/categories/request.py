"""What a job asks of the models: the categories, the user's examples, and the settings for the corpus's language."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pcct_ray import engine
from pcct_ray.aspects.settings import MULTILINGUAL_EMBEDDERS, MULTILINGUAL_ENCODER, Settings
from pcct_ray.aspects.soft_labels import ANSWER_FILES
from pcct_ray.corpus.labels.answers import Feedback, PersonsAnswers
from pcct_ray.corpus.labels.categories import Category, parents_of, parse_categories
from pcct_ray.corpus.labels.labelled import Labelled, hash_labelled, parse_labelled, read_labelled
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.corpus.text.languages import ENGLISH, SEVERAL_LANGUAGES, count_languages, is_latin, main_language
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import local_models, pretrained_fingerprints
from pcct_ray.models.hub import Role
from pcct_ray.models.settings import SERVER_BUDGET, SMALL_TEACHER
from pcct_ray.pipelines.config import CategoriesConfig, FitConfig
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class FitRequest:
    categories: list[Category]
    settings: Settings
    examples: Sequence[Labelled] = ()
    feedback: Feedback = field(default_factory=Feedback)
    """What a person said when they reviewed an earlier job in the output folder."""

    def __post_init__(self) -> None:
        if self.examples and self.settings.is_paper:
            raise PcctError("The paper's method takes no examples. Leave out either the examples or the paper preset.")

    @classmethod
    def from_config(cls, config: FitConfig) -> Self:
        """Read the categories and the examples that the configuration names."""
        categories = required_categories(config)
        names = [category.name for category in categories]
        examples: list[Labelled] = []
        if config.examples and isinstance(config.examples, str):
            examples = read_labelled(config.examples, names, config.label_columns)
        elif config.examples:
            examples = parse_labelled(config.examples, names, "the examples", config.label_columns)
        return cls(categories, config.settings, examples)

    def in_language_of(self, texts: Iterable[str]) -> Self:
        """Return the request with the models for these texts, unless the user has named the language."""
        return replace(self, settings=settings_for_texts(self.settings, texts, self.categories))

    def for_workers(self, budgets: dict[str, int]) -> Self:
        """Return the request with these budgets, and with folders that are found from any working folder."""
        return replace(self, settings=self.settings.with_budgets(budgets).for_workers())

    def derive_budgets(self, hardware: "engine.Hardware") -> dict[str, int]:
        """Return how much work a fit does: what the user has said, or else what suits the hardware."""
        settings = self.settings
        if settings.is_paper:
            # Longer clustering is no more accurate, so a GPU's speed goes to the further pre-training alone.
            budgets = {"steps": 100, "mlm_steps": 2000 if hardware.gpus else 20}
        elif settings.teacher_url:
            budgets = {"teacher_budget": SERVER_BUDGET}
        elif settings.teacher == SMALL_TEACHER:
            budgets = {"teacher_budget": 20_000 if hardware.gpus else min(8000, 400 * hardware.cpus)}
        else:
            budgets = {"teacher_budget": 8000 if hardware.gpus else min(2000, 200 * hardware.cpus)}
        settings = settings.with_budgets(budgets)
        return {name: getattr(settings, name) for name in budgets}

    def identity(self) -> dict[str, Any]:
        """Return all that decides the result. The number of workers and the cache do not."""
        return {
            "categories": {category.name: category.description for category in self.categories},
            "parents": parents_of(self.categories),
            "examples": hash_labelled(self.examples),
            "model_folders": pretrained_fingerprints(self._model_names()),
            **self.settings.identity(),
        }

    def outputs(self) -> list[str]:
        """Return the names of what the fit puts into the output folder."""
        if self.settings.is_paper:
            return ["model"]
        return ["model", *ANSWER_FILES]

    def model_folders(self) -> list[Location]:
        return local_models(self._model_names())

    def models_to_fit(self) -> list[tuple[str, Role]]:
        """Return each model that a fit loads, with what it must be able to do."""
        settings = self.settings
        if settings.is_paper:
            return [(settings.encoder, "masked-lm")]
        models: list[tuple[str, Role]] = [(name, "encoder") for name in (settings.encoder, *settings.embedders)]
        if settings.has_local_teacher:
            models.append((settings.teacher, "teacher"))
        if not settings.teacher_url:
            models.append((settings.nli_model, "nli"))
        if settings.teacher == SMALL_TEACHER:
            models.append((settings.prompt_model, "masked-lm"))
        return models

    def models_to_discover(self) -> list[tuple[str, Role]]:
        """Return each model that discovery loads, with what it must be able to do."""
        models: list[tuple[str, Role]] = [(name, "encoder") for name in self.settings.embedders]
        if not self.settings.teacher_url:
            models.append((self.settings.summariser, "summariser"))
        return models

    def _model_names(self) -> list[str]:
        settings = self.settings
        names = [settings.encoder, *settings.embedders, settings.nli_model, settings.prompt_model, settings.summariser]
        if settings.has_local_teacher:
            names.append(settings.teacher)
        return names


def given_categories(config: CategoriesConfig, fewest: int = 2) -> list[Category]:
    """Return the categories that the configuration names. If it names any, they must be at least `fewest`."""
    if config.categories_file:
        return read_categories(config.categories_file, fewest)
    if config.categories is not None:
        return parse_categories(config.categories, fewest)
    return []


def required_categories(config: CategoriesConfig) -> list[Category]:
    categories = given_categories(config)
    if not categories:
        raise PcctError(
            "Name the categories with --categories a,b or --categories-file, or label with a saved --model. "
            "pcct discover proposes names."
        )
    return categories


def settings_for_texts(settings: Settings, texts: Iterable[str], categories: Sequence[Category] = ()) -> Settings:
    """Return the settings for the language that the user gave, or else for that of these texts and names."""
    if settings.language:
        return settings.in_language(settings.language)
    language = main_language(count_languages(list(texts)))
    if language == ENGLISH and not all(is_latin(category.name) for category in categories):
        language = SEVERAL_LANGUAGES
    return settings.in_language(language)


def warn_of_lost_names(answers: PersonsAnswers, progress: Progress) -> None:
    if lost_names := answers.lost_names():
        progress.warn(
            f"Your answers give {quoted(lost_names, 5)}, which the categories no longer include. The answers are kept. "
            "If a category was renamed, say so on the page of pcct review, and apply them."
        )


def announce_language(settings: Settings, progress: Progress, *, trains_student: bool) -> None:
    """Say which models were chosen for a corpus that is not in English."""
    if settings.is_english:
        return
    language = "several languages" if settings.language == SEVERAL_LANGUAGES else f'the language "{settings.language}"'
    if trains_student and not settings.has_multilingual_student:
        progress.warn(
            f"The text is in {language}, and {settings.encoder} reads only English. "
            f"Give a multilingual model, such as --encoder {MULTILINGUAL_ENCODER}."
        )
    elif settings.embedders == MULTILINGUAL_EMBEDDERS:
        student = f"the student is {settings.encoder}, and " if trains_student else ""
        progress.tell(
            f"The text is in {language} (--language changes that). "
            f"So {student}the embedders are {' and '.join(settings.embedders)}."
        )

"""`pcct label`: learn a model or take a saved one, label a corpus with it, and write the findings."""

from typing import Any

from pcct_ray.aspects.manifest import Manifest, saved_model
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.labels.categories import canonical_name, parents_of
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.models.hub import check_models
from pcct_ray.models.settings import SMALL_NLI
from pcct_ray.pipelines.categories import findings, gravest, themes
from pcct_ray.pipelines.categories.append import append, finished_label_job, model_of
from pcct_ray.pipelines.categories.fast_student import choose_student, student_outputs
from pcct_ray.pipelines.categories.fit import check_can_fit, fit_model
from pcct_ray.pipelines.categories.new_files import describe_inputs, path_to_remember
from pcct_ray.pipelines.categories.request import FitRequest, given_categories, settings_for_texts
from pcct_ray.pipelines.categories.stages import label_segments, read_segments, stream_segments, texts_of
from pcct_ray.pipelines.config import LabelConfig
from pcct_ray.pipelines.job import Job, first_texts, open_input
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def label(config: LabelConfig, progress: Progress) -> FinishedRun:
    """Run `pcct label` in one of its three modes. Where no job has finished yet, --append runs the first one."""
    if config.append and (earlier := finished_label_job(config.output)):
        model = model_of(earlier, config.model)
        _check_same_categories(model, config)
        return append(config, earlier, model, progress)
    if config.model:
        return SavedModelJob.run(config, progress)
    return FitAndLabelJob.run(config, progress)


class _LabelJob(Job):
    """What the two modes that start a new folder have in common."""

    command = "label"
    config: LabelConfig
    theme_settings: Settings | None
    """The settings of the stage that finds themes, or None if it does not run."""
    severity_settings: Settings | None = None
    """Likewise for the stage that rates the gravest complaints."""

    def open_corpus(self) -> None:
        """Open the input, keeping the columns that the findings read as well as those of --keep."""
        kept = list(self.config.keep)
        for column in self.config.findings.columns:
            if find_column(column, kept) is None:
                kept.append(column)
        self.corpus = open_input(self.config, kept)

    def label_with(self, segments: Parts, model: Location) -> None:
        config = self.config
        rule = config.decision_rule
        fast_student = choose_student(
            self, segments, model, config.student, rule, config.precision, config.settings.seed
        )
        label_segments(self, segments, model, rule, config.precision, fast_student)

    def identity(self) -> dict[str, Any]:
        return {name: getattr(self.config, name) for name in ("closed", "threshold", "precision", "student", "themes")}

    def outputs(self) -> list[str]:
        has_themes = self.theme_settings is not None
        has_severity = self.severity_settings is not None
        outputs = findings.labelling_outputs(self.config.findings, has_themes=has_themes, has_severity=has_severity)
        return outputs + student_outputs(self.config.student)

    def reuse(self, earlier: FinishedRun) -> FinishedRun:
        return findings.renewed_if_asked(earlier, self.config.findings, self.progress)


class FitAndLabelJob(_LabelJob):
    def __init__(self, config: LabelConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        request = FitRequest.from_config(config)
        self.open_corpus()
        self.request = request.in_language_of(first_texts(self.corpus))
        self.theme_settings = None
        if config.themes is not False and not config.settings.is_paper:
            self.theme_settings = self.request.settings.for_workers()
        # A server's job has no NLI model, and the small one finds an injury in peeling paint.
        if not config.settings.teacher_url and self.request.settings.nli_model != SMALL_NLI:
            self.severity_settings = self.theme_settings

    def run_stages(self) -> None:
        config = self.config
        self.record.inputs = describe_inputs(self.corpus)
        segments = read_segments(self, large_model=config.settings.is_paper)
        findings.check_all_records(self, [segments], config.findings)
        model = fit_model(self, texts_of(segments), self.request)
        self.label_with(segments, model)
        if self.theme_settings:
            themes.find_themes(self, self.theme_settings, config.findings)
        if self.severity_settings:
            gravest.rate_severity(self, self.severity_settings, config.findings)
        findings.write_findings(self, Manifest.load(model), config.findings)

    def check(self) -> None:
        findings.check_first_records(self.corpus, self.config.findings)
        check_can_fit(self, self.request)
        if self.theme_settings and self.theme_settings.names_themes:
            check_models([(self.theme_settings.summariser, "summariser")], self.progress)

    def identity(self) -> dict[str, Any]:
        return self.request.identity() | {"model": None} | super().identity()

    def outputs(self) -> list[str]:
        return super().outputs() + self.request.outputs()

    def model_folders(self) -> list[Location]:
        return self.request.model_folders()


class SavedModelJob(_LabelJob):
    def __init__(self, config: LabelConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        assert config.model is not None
        self.model = saved_model(config.model)
        self.manifest = Manifest.load(self.model)
        _check_same_categories(self.model, config)
        if config.student == "fast" and self.manifest.is_paper:
            raise PcctError("A model of the paper's preset has no fast student. Leave out --student.")
        self.open_corpus()
        self.settings = settings_for_texts(config.settings, first_texts(self.corpus))
        self.theme_settings = None
        if config.themes:
            themes.check_has_sentiments(self.manifest)
            self.theme_settings = self.settings.for_workers()

    def run_stages(self) -> None:
        config = self.config
        self.record.inputs = describe_inputs(self.corpus)
        self.record.model_folder = path_to_remember(self.model)
        segments = stream_segments(self, large_model=self.manifest.is_paper)
        findings.check_all_records(self, [segments], config.findings)
        self.label_with(segments, self.model)
        if self.theme_settings:
            themes.find_themes(self, self.theme_settings, config.findings)
        findings.write_findings(self, self.manifest, config.findings)

    def check(self) -> None:
        findings.check_first_records(self.corpus, self.config.findings)
        if not self.settings.is_english and not self.manifest.multilingual:
            self.progress.warn(
                "Much of the text does not seem to be English, and this model was not fitted for other languages. "
                "Fit one on this text, without --model."
            )
        if self.theme_settings:
            themes.check_theme_models(self.theme_settings, self.progress)

    def identity(self) -> dict[str, Any]:
        own = {"language": self.settings.language, "model": model_fingerprint(self.model), "parents": self._parents()}
        if self.theme_settings:
            own["summariser"] = self.settings.summariser
        return own | super().identity()

    def model_folders(self) -> list[Location]:
        return [self.model]

    def _parents(self) -> dict[str, str]:
        """Return each category's parent. A categories file may give others than the model was learned with."""
        given = {canonical_name(name): parent for name, parent in parents_of(given_categories(self.config)).items()}
        parents = {}
        for category in self.manifest.categories:
            if category.phrase in given:
                parents[category.name] = given[category.phrase]
        return parents or parents_of(self.manifest.categories)


def _check_same_categories(model: Location, config: LabelConfig) -> None:
    """Refuse a command that names other categories than the saved model's own."""
    known = Manifest.load(model).names
    given = {category.phrase for category in given_categories(config)}
    if given and given != set(map(canonical_name, known)):
        flag = "--append" if config.append else "--model"
        raise PcctError(f"The model knows only {quoted(known)}. Leave out --categories, or {flag} to learn others.")

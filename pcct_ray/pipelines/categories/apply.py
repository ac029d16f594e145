"""`pcct review --apply`: train the student on a person's answers, label again, and renew the findings.

It asks no model teacher anything. As with --append, the earlier results stay as they are until the new ones are whole.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pcct_ray.analysis.findings.grave_complaints import SEVERITY_FILE
from pcct_ray.analysis.label_changes import compare_labels
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.aspects.labels import OUTPUT_COLUMNS
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.settings import NO_SUMMARISER, DecisionRule, Settings
from pcct_ray.corpus.labels.answers import Answer, Examples, Feedback, PersonsAnswers
from pcct_ray.corpus.labels.labelled import LabelColumns, Labelled, read_labelled
from pcct_ray.corpus.text.languages import ENGLISH
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.categories import findings, themes
from pcct_ray.pipelines.categories.append import finished_label_job, model_of
from pcct_ray.pipelines.categories.fast_student import choose_student, student_outputs
from pcct_ray.pipelines.categories.request import warn_of_lost_names
from pcct_ray.pipelines.categories.stages import label_segments, texts_of
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.finished import FinishedRun, open_finished_run
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts, part_name, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import ReviewRecord, RunRecord
from pcct_ray.runs.storage import Location

_SETTINGS_OF_THE_JOB = ("embedders", "language", "subject", "seed", "steps", "batch_size", "learning_rate")


def apply(config: ReviewConfig, progress: Progress) -> FinishedRun:
    """Bring a finished job up to date with all that a person has said. It is `reused` if no label had to change."""
    earlier, model = open_to_review(config)
    answers = PersonsAnswers(earlier.folder, Manifest.load(model).names)
    if "examples" in config.flags:  # Those of a configuration file were the fit's.
        columns = LabelColumns(config.label_column, config.text_column)
        _store_examples(answers, read_labelled(str(config.examples), answers.names, columns, config.read_options))
    warn_of_lost_names(answers, progress)

    feedback = answers.feedback()
    if feedback.digest != learned_digest(earlier):
        return ApplyJob(config, progress, earlier, model, feedback).execute()
    if not feedback.digest and not answers.checked():
        raise PcctError(f"{earlier.folder} has no answers to apply. Give some on the review page, or with --examples.")
    return findings.renewed_if_asked(replace(earlier, reused=True), FindingsOptions(), progress)


class ApplyJob(Job):
    command = "label"
    config: ReviewConfig

    def __init__(
        self, config: ReviewConfig, progress: Progress, earlier: FinishedRun, model: Location, feedback: Feedback
    ) -> None:
        super().__init__(config, progress)
        self.earlier = earlier
        self.model = model
        self.feedback = feedback
        self.settings = review_settings(config, earlier)
        self.options = findings.next_options(earlier, FindingsOptions())

    def run_stages(self) -> None:
        from pcct_ray.pipelines.categories.retrain import retrain_student  # It imports torch.

        settings = self.earlier.record.settings
        segments = self._take_over_earlier_results()
        model = retrain_student(self, texts_of(segments), self.model, self.feedback, self.settings)
        rule = DecisionRule(closed=settings["closed"], threshold=settings["threshold"])
        precision = settings["precision"]
        student = self.earlier.record.student_name
        fast_student = choose_student(self, segments, model, student, rule, precision, self.settings.seed)
        label_segments(self, segments, model, rule, precision, fast_student)
        if self.earlier.record.themes:
            themes.find_themes(self, replace(self.settings, summariser=NO_SUMMARISER), self.options, self.earlier)
            self.record.themes = self.earlier.record.themes  # A later --append has its summariser name new themes.
        changes = compare_labels(self.earlier, self.folder.staged_result())
        self.record.review = ReviewRecord(digest=self.feedback.digest, answers=len(self.feedback.answers), **changes)
        findings.write_findings(self, Manifest.load(model), self.options)

    def check(self) -> None:
        check_models([(name, "encoder") for name in self.settings.embedders], self.progress)

    def identity(self) -> dict[str, Any]:
        return self.earlier.record.settings | {"answers": self.feedback.digest}

    def outputs(self) -> list[str]:
        earlier = self.earlier.record
        has_themes = earlier.themes is not None
        has_severity = earlier.severity is not None
        outputs = findings.labelling_outputs(self.options, has_themes=has_themes, has_severity=has_severity)
        return ["model", *outputs, *student_outputs(earlier.student_name)]

    def model_folders(self) -> list[Location]:
        return [self.model]

    def open_folder(self) -> RunFolder:
        record = RunRecord.continuing(self.earlier.record, self.identity(), self.earlier.record.input_fingerprint)
        return RunFolder(str(self.earlier.folder), record, self.progress, overwrite=True, writes=self.outputs())

    def _take_over_earlier_results(self) -> Parts:
        """Copy into work/ what no answer changes, and return the segments without their labels."""
        earlier = self.earlier
        earlier.parts("rejected").copy_beside(Parts.found_in(self.work / "rejected"))
        if earlier.record.severity:
            (earlier.folder / SEVERITY_FILE).copy_file(self.work / SEVERITY_FILE)
        self.record.severity = earlier.record.severity
        self.record.counts = earlier.record.counts.model_copy()
        self.record.budgets = earlier.record.budgets
        self.folder.save()

        labels = earlier.parts("labels")
        columns = [name for name in labels.schema().names if name not in OUTPUT_COLUMNS]
        folder = self.work / "segments"
        folder.make_folder()
        for number, table in enumerate(labels.in_input_order(columns)):
            write_part(folder / part_name(0, number), table)
        return Parts.found_in(folder)


def open_to_review(config: ReviewConfig) -> tuple[FinishedRun, Location]:
    """Return the finished job, and the model that labelled it."""
    run = finished_label_job(config.folder) or open_finished_run(config.folder, "label")
    model = model_of(run, config.model)
    if Manifest.load(model).is_paper:
        raise PcctError(
            "The paper's method takes no answers. Label with the default preset, "
            f"or measure this one with pcct export {run.folder} --random 300."
        )
    return run, model


def review_settings(config: ReviewConfig, run: FinishedRun) -> Settings:
    """Return the settings that the job had, where the user gives no others."""
    of_the_job = {}
    for name in _SETTINGS_OF_THE_JOB:
        if name in run.record.settings and getattr(config.settings, name) == getattr(Settings, name):
            of_the_job[name] = run.record.settings[name]
    settings = replace(config.settings, **of_the_job)
    return settings.in_language(settings.language or ENGLISH).for_workers()


def learned_digest(run: FinishedRun) -> str | None:
    """Return the digest of the feedback that the folder's model has learned."""
    return run.record.review.digest if run.record.review else None


def _store_examples(answers: PersonsAnswers, examples: list[Labelled]) -> None:
    """Keep the rows of a file as the person's answers, unless they have said just that already."""
    stored = answers.latest("teach")
    by_key = {}
    for example in examples:
        answer = Answer.from_labelled(example, text_key(example.text), answers.names)
        by_key[answer.key] = answer
    new = [answer for key, answer in by_key.items() if stored.get(key) != answer]
    if new:
        answers.add(Examples(answers=new))

"""`pcct fit`: learn a model of categories."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pcct_ray import engine
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.labels.answers import Feedback, PersonsAnswers
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.categories.request import FitRequest, announce_language, warn_of_lost_names
from pcct_ray.pipelines.categories.stages import masked, read_segments, texts_of
from pcct_ray.pipelines.config import FitConfig
from pcct_ray.pipelines.job import SAMPLED_RECORDS, Job, first_texts, open_input
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import ReviewRecord, RunRecord
from pcct_ray.runs.storage import Location


class FitJob(Job):
    command = "fit"
    config: FitConfig

    def __init__(self, config: FitConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        request = FitRequest.from_config(config)
        self.corpus = open_input(config)
        self.request = request.in_language_of(first_texts(self.corpus))

    def run_stages(self) -> None:
        segments = read_segments(self, large_model=False)
        fit_model(self, texts_of(segments), self.request)

    def check(self) -> None:
        if self.config.closed:
            self.progress.warn("--closed is chosen when labelling, so a fit ignores it.")
        check_can_fit(self, self.request)

    def identity(self) -> dict[str, Any]:
        return self.request.identity()

    def outputs(self) -> list[str]:
        return ["rejected", *self.request.outputs()]

    def model_folders(self) -> list[Location]:
        return self.request.model_folders()


class FitDatasetJob(FitJob):
    """Fits on a Ray Dataset of segments, which needs no reading and has no fingerprint to resume by."""

    def __init__(self, config: FitConfig, progress: Progress, dataset: engine.Dataset, column: str) -> None:
        Job.__init__(self, config, progress)
        self.texts = engine.map_tables(dataset, lambda table: table.select([column]).rename_columns(["text"]))
        self.request = FitRequest.from_config(config).in_language_of(self._first_texts())

    def run_stages(self) -> None:
        engine.check_shared(self.folder.location, self.model_folders())
        fit_model(self, self.texts, self.request)

    def open_folder(self) -> RunFolder:
        return RunFolder(
            self.config.output,
            RunRecord.new({"command": self.command, **self.identity()}, input_fingerprint=None),
            self.progress,
            overwrite=self.config.overwrite,
            writes=self.request.outputs(),
            reads=self.model_folders(),
        )

    def _first_texts(self) -> Iterator[str]:
        for row in self.texts.take(SAMPLED_RECORDS):
            yield as_text(row["text"]) or ""


def check_can_fit(job: Job, request: FitRequest) -> None:
    """Check that the fit's models can be had, and that the teacher's server answers."""
    announce_language(request.settings, job.progress, trains_student=True)
    check_models(request.models_to_fit(), job.progress)
    job.connect_to_teacher(request.settings)


def fit_model(job: Job, texts: engine.Dataset, request: FitRequest) -> Location:
    """Learn a model from a Dataset's `text`, unless an interrupted run already has, and return its folder."""
    model = job.work / "model"
    if job.record.counts.fit is not None:
        return model
    if warning := request.settings.unused_warning():
        job.progress.warn(warning)
    request = with_budgets(job, request)
    if not request.settings.is_paper:
        request = _with_stored_feedback(job, request)
    if job.endpoint:
        texts = masked(texts, job.endpoint.mask)

    # These are imported here, because labelling with a saved model needs no torch on the driver.
    if request.settings.is_paper:
        from pcct_ray.pipelines.categories.fit_paper import fit_paper

        trained, counts = fit_paper(texts, request, job.work, job.progress)
    else:
        from pcct_ray.pipelines.categories.fit_student import fit_student

        trained, counts = fit_student(job, texts, request, job.work)
    trained.copy_folder(model)
    job.record.agreement = Manifest.load(model).agreement
    if digest := request.feedback.digest:
        job.record.review = ReviewRecord(digest=digest, answers=len(request.feedback.answers))
    job.record.counts.fit = counts
    job.folder.save()
    return model


def with_budgets(job: Job, request: FitRequest) -> FitRequest:
    """Return the request as the workers take it, with the budgets that the job has recorded."""
    derived = request.derive_budgets(engine.Hardware.current())
    return request.for_workers(job.fix_budgets(derived))


def _with_stored_feedback(job: Job, request: FitRequest) -> FitRequest:
    """Return the request with the answers that the folder had when the job began, which a resumed run keeps to."""
    file = job.work / "feedback.json"
    if not file.exists():
        answers = PersonsAnswers(job.folder.location, [category.name for category in request.categories])
        warn_of_lost_names(answers, job.progress)
        file.write_text(answers.feedback().model_dump_json())
    feedback = Feedback.model_validate_json(file.read_bytes())
    if feedback.answers:
        job.progress.tell(f"The student also learns the {len(feedback.answers):,} answers of your review.")
    return replace(request, feedback=feedback)

"""`pcct label --append`: label the records that are new, and renew the findings.

The job works as any other that replaces a finished one. The earlier results stay as they are until work/ holds a copy
of them beside the new labels, so an interruption loses nothing.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.manifest import Manifest, saved_model
from pcct_ray.aspects.settings import NO_SUMMARISER, DecisionRule, Settings
from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.text.languages import ENGLISH
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.categories import findings, gravest, themes
from pcct_ray.pipelines.categories.fast_student import kept_fast_student
from pcct_ray.pipelines.categories.new_files import find_new_files, path_to_remember
from pcct_ray.pipelines.categories.new_rows import find_new_rows
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.pipelines.categories.stages import label_segments, read_segments, stream_segments
from pcct_ray.pipelines.config import LabelConfig
from pcct_ray.pipelines.job import Job, open_input
from pcct_ray.runs.finished import FinishedRun, open_finished_run
from pcct_ray.runs.folder import RunFolder, finish_publishing
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location
from pcct_ray.validation import flag_name

_LABELLING_OPTIONS = ("no_split", "closed", "threshold", "precision")


def append(config: LabelConfig, earlier: FinishedRun, model: Location, progress: Progress) -> FinishedRun:
    """Add the new records among the inputs to a finished job. What the command leaves out is taken from that job."""
    _check_same_job(config, earlier)
    job = AppendJob(config, progress, earlier, model)
    if not job.corpus.tables:
        return findings.renewed_if_asked(replace(earlier, reused=True), config.findings, progress)
    return job.execute()


class AppendJob(Job):
    """Its corpus has only the files with a new row, and so may be empty."""

    command = "label"
    config: LabelConfig

    def __init__(self, config: LabelConfig, progress: Progress, earlier: FinishedRun, model: Location) -> None:
        super().__init__(_reading_as_before(config, earlier.record), progress)
        self.earlier = earlier
        self.model = model
        self.manifest = Manifest.load(model)
        self.fast_student = kept_fast_student(earlier.folder, earlier.record)
        self.options = findings.next_options(earlier, config.findings)
        self.options.check(earlier.record.kept_columns)
        self.theme_settings = self._theme_settings()
        self.severity_settings = None
        if self.theme_settings and earlier.record.severity:
            self.severity_settings = replace(self.theme_settings, nli_model=earlier.record.severity.nli_model)

        corpus = open_input(self.config, earlier.record.kept_columns)
        self.new_files = find_new_files(corpus, earlier, in_memory=config.copy_inputs)
        if copies := self.new_files.copies:
            progress.tell(f"The folder already holds the content of {quoted(copies, 5)}, under another name.")
        corpus = _with_earlier_types(self.new_files.corpus, earlier)
        self.corpus, self.known_rows = find_new_rows(corpus, earlier, has_ids=bool(self.options.id_column))

    def run_stages(self) -> None:
        settings = self.earlier.record.settings
        segments = self._read_new_segments()
        if segments.names:  # A file may have grown by blank rows alone.
            findings.check_all_records(self, [self.earlier.parts("labels"), segments], self.options)
            rule = DecisionRule(closed=settings["closed"], threshold=settings["threshold"])
            label_segments(self, segments, self.model, rule, settings["precision"], self.fast_student)
        self._add_earlier_results()
        if self.theme_settings:
            themes.find_themes(self, self.theme_settings, self.options, self.earlier)
        if self.severity_settings:
            gravest.rate_severity(self, self.severity_settings, self.options)
        findings.write_findings(self, self.manifest, self.options)

    def check(self) -> None:
        for name, is_known in self.known_rows.items():
            new_count = np.count_nonzero(~is_known)
            self.progress.tell(f"{new_count:,} of the {len(is_known):,} rows of {quoted([name])} are new.")
        findings.check_first_records(self.corpus, self.options, is_everything=False)
        if self.theme_settings:
            themes.check_theme_models(self.theme_settings, self.progress)
        if self.severity_settings:
            check_models([(self.severity_settings.nli_model, "nli")], self.progress)

    def identity(self) -> dict[str, Any]:
        return self.earlier.record.settings

    def outputs(self) -> list[str]:
        has_themes = self.theme_settings is not None
        has_severity = self.severity_settings is not None
        return findings.labelling_outputs(self.options, has_themes=has_themes, has_severity=has_severity)

    def model_folders(self) -> list[Location]:
        return [self.model]

    def open_folder(self) -> RunFolder:
        record = RunRecord.continuing(self.earlier.record, self.identity(), self.new_files.fingerprint)
        record.inputs = self.new_files.inputs
        record.student = self.earlier.record.student
        if self.earlier.record.settings.get("model") and not self.earlier.record.review:
            record.model_folder = path_to_remember(self.model)
        reads = self.input_locations()
        return RunFolder(self.config.output, record, self.progress, overwrite=True, writes=self.outputs(), reads=reads)

    def _theme_settings(self) -> Settings | None:
        """Return the settings for themes, or None. A folder that has themes gets them again, from the same models."""
        earlier_themes = self.earlier.record.themes
        if self.config.themes is False or not (self.config.themes or earlier_themes):
            return None
        themes.check_has_sentiments(self.manifest)
        settings = self.config.settings
        if earlier_themes and settings.embedders == Settings.embedders:
            settings = replace(settings, embedders=(earlier_themes.embedder,))
        if earlier_themes and settings.summariser == Settings.summariser:
            settings = replace(settings, summariser=earlier_themes.summariser or NO_SUMMARISER)
        language = settings.language or self.earlier.record.settings.get("language") or ENGLISH
        return settings.in_language(language).for_workers()

    def _read_new_segments(self) -> Parts:
        first_group = max(self.earlier.parts("labels").next_group(), self.earlier.parts("rejected").next_group())
        is_large = self.manifest.is_paper
        if self.known_rows:
            return read_segments(self, large_model=is_large, first_group=first_group, known_rows=self.known_rows)
        return stream_segments(self, large_model=is_large, first_group=first_group)

    def _add_earlier_results(self) -> None:
        """Make work/ and its record hold the earlier results as well as the new."""
        for name in ("labels", "rejected"):
            self.earlier.parts(name).copy_beside(Parts.found_in(self.work / name))
        before = self.earlier.record.counts
        added = self.record.counts
        total = before.model_copy()
        total.records = (before.records or 0) + (added.records or 0)
        total.segments = (before.segments or 0) + (added.segments or 0)
        total.labelled = total.segments
        total.rejected = dict(Counter(before.rejected) + Counter(added.rejected))
        self.record.counts = total
        self.record.budgets = self.earlier.record.budgets
        self.folder.save()


def finished_label_job(output: str) -> FinishedRun | None:
    """Return the job to add to, or None if no job in this folder has finished."""
    folder = Location.parse(output)
    if not folder.is_folder():
        return None
    finish_publishing(folder)
    record = RunRecord.read(folder)
    if record is None or not record.is_complete:
        return None
    return open_finished_run(output, "label")


def model_of(earlier: FinishedRun, given: str | None) -> Location:
    """Return the model that made the earlier labels: the folder's own, or the saved one that it was given.

    Args:
        earlier: The job.
        given: The value of --model, which must be that model, or the one that a review has since trained further.
    """
    own_model = earlier.folder / "model"
    saved_fingerprint = earlier.record.settings.get("model")
    if not saved_fingerprint and not given:
        return saved_model(str(own_model))
    if saved_fingerprint and earlier.record.review:
        if given and model_fingerprint(saved_model(given)) not in (saved_fingerprint, model_fingerprint(own_model)):
            raise PcctError(f"{given} is not the model that labelled {earlier.folder}. Leave out --model.")
        return saved_model(str(own_model))
    name = given or earlier.record.model_folder
    if not name or not (given or Location.parse(name).exists()):
        raise PcctError(f"{earlier.folder} was labelled with a saved model. Name the same one with --model.")
    model = saved_model(name)
    if model_fingerprint(model) != (saved_fingerprint or model_fingerprint(own_model)):
        raise PcctError(f"{model} is not the model that labelled {earlier.folder}. Name that one with --model.")
    return model


def _check_same_job(config: LabelConfig, earlier: FinishedRun) -> None:
    """Refuse flags that differ from the earlier job's. Labels made in two ways would show a change that is none."""
    given = {}
    if not config.model and (config.categories or config.categories_file):
        for name, value in FitRequest.from_config(config).identity().items():
            if name in config.flags and name != "categories":
                given[name] = value
    for name in _LABELLING_OPTIONS:
        if name in config.flags or getattr(config, name) != getattr(LabelConfig, name):
            given[name] = getattr(config, name)

    differing = [name for name, value in given.items() if earlier.record.settings.get(name, value) != value]
    if config.student not in ("auto", earlier.record.student_name):
        differing.append("student")
    if any(find_column(column, earlier.record.kept_columns) is None for column in config.keep):
        differing.append("keep")
    if differing:
        raise PcctError(
            f"--append labels as the job in {earlier.folder} did, and that had another {flag_name(differing[0])}. "
            "Leave it out, or label everything again with --overwrite."
        )


def _reading_as_before(config: LabelConfig, earlier: RunRecord) -> LabelConfig:
    """Fill in how the earlier job read its files. If it had one text column, that is not guessed again."""
    settings = earlier.settings
    changes = {"no_split": settings["no_split"], "encoding": config.encoding or settings["encoding"]}
    if not config.text_column and len(settings["text_columns"]) == 1:
        changes["text_column"] = settings["text_columns"][0]
    if not config.header_row and not config.no_header:
        changes.update(header_row=settings["header_row"], no_header=settings["no_header"])
    return replace(config, **changes)


def _with_earlier_types(corpus: Corpus, earlier: FinishedRun) -> Corpus:
    """Return the corpus with each kept column in the type that labels/ has for it."""
    if not corpus.tables:
        return corpus
    schema = earlier.parts("labels").schema()
    fields = []
    for field in corpus.kept:
        wanted = schema.field(f"input_{field.name}").type
        if wanted not in (field.type, pa.string()):
            raise PcctError(
                f"{earlier.folder} keeps {quoted([field.name])} as {wanted}, and the new files do not have it so. "
                "Save them as Parquet with that type, or label everything again with --overwrite."
            )
        fields.append(field.with_type(wanted))
    return replace(corpus, kept=pa.schema(fields))

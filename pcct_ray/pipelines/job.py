"""The skeleton of every job: check, open the folder, run the stages, and commit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from pcct_ray import engine
from pcct_ray.corpus.files.sources import hash_sources
from pcct_ray.corpus.records import Corpus, open_corpus
from pcct_ray.corpus.text.masking import masker
from pcct_ray.errors import PcctError
from pcct_ray.models.settings import KEY_VARIABLE, LearningSettings
from pcct_ray.pipelines.config import InputConfig, JobConfig
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder, submitted_runtime_env
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

SAMPLED_RECORDS = 10_000
_MAX_SAMPLED_FILES = 200
_REPLIES_FOLDER = "replies"


class Job(ABC):
    """One run of a command that fills an output folder.

    A subclass opens its input when it is made, says what it writes, and lists its stages. Each stage leaves its result
    in `work`, where a run that resumes finds it.

    Attributes:
        corpus: The input files.
        folder: The output folder, once `execute` has opened it.
        endpoint: The teacher's server, if there is one, once `check` has reached it.
    """

    command: ClassVar[str]
    """The job's name in run.json."""
    corpus: Corpus
    folder: RunFolder
    endpoint: Endpoint | None = None

    def __init__(self, config: JobConfig, progress: Progress) -> None:
        self.config = config
        self.progress = progress

    @classmethod
    def run(cls, config: Any, progress: Progress) -> FinishedRun:
        """Make the job from its configuration, and execute it."""
        return cls(config, progress).execute()

    def execute(self) -> FinishedRun:
        """Return the results, which an earlier run of the same job may have made in whole or in part."""
        self.folder = self.open_folder()
        if earlier := self.folder.earlier_result():
            return self.reuse(earlier)
        self.check()
        config = self.config
        engine.check_cluster(config.address)

        with self.folder.claimed(), self.progress.capturing(self.folder.log):
            if self.endpoint:
                self.endpoint.ledger.keep_in(self.work / _REPLIES_FOLDER)
            with engine.ray_session(config.address, self.progress, config.gpus, config.gpu_wait):
                self.run_stages()
            return self.folder.commit()

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return all that decides the result, besides the input and how it is read."""

    @abstractmethod
    def outputs(self) -> list[str]:
        """Return the names of the results that the job will put into the folder."""

    @abstractmethod
    def model_folders(self) -> list[Location]:
        """Return the folders of the models that the job reads."""

    @abstractmethod
    def check(self) -> None:
        """Refuse whatever would fail later, before Ray starts and before anything is written."""

    @abstractmethod
    def run_stages(self) -> None:
        """Do the work, and leave each of the outputs in `work`."""

    def reuse(self, earlier: FinishedRun) -> FinishedRun:
        """Return the results of an earlier run of this very job."""
        return earlier

    def open_folder(self) -> RunFolder:
        """Check the output folder, and change nothing."""
        settings = {
            "command": self.command,
            "text_columns": self.corpus.text_columns,
            **asdict(self.config.read_options),
            "keep": self.corpus.kept.names,
            "no_split": self.config.no_split,
            **self.identity(),
        }
        sources = [table.source for table in self.corpus.tables]
        return RunFolder(
            self.config.output,
            RunRecord.new(settings, hash_sources(sources)),
            self.progress,
            overwrite=self.config.overwrite,
            writes=self.outputs(),
            reads=self.input_locations() + self.model_folders(),
        )

    @property
    def work(self) -> Location:
        return self.folder.work

    @property
    def record(self) -> RunRecord:
        return self.folder.record

    def input_locations(self) -> list[Location]:
        return [table.source.location for table in self.corpus.tables]

    def connect_to_teacher(self, settings: LearningSettings) -> None:
        """Set `endpoint` if the teacher is a server, and check the server unless an interrupted run already has."""
        self.endpoint = open_endpoint(settings, self.progress, no_mask=self.config.no_mask)
        was_checked = self.record.counts.records is not None and (self.work / _REPLIES_FOLDER).exists()
        if self.endpoint and not was_checked:
            self.endpoint.check()

    def recording_server_usage(self) -> AbstractContextManager[None]:
        """Record what the block asks of the teacher's server, if there is one."""
        if self.endpoint:
            return self.endpoint.accounted(self.folder)
        return nullcontext()

    def fix_budgets(self, derived: dict[str, int]) -> dict[str, int]:
        """Record budgets that were derived from the hardware, and return them. A resumed run keeps its own."""
        self.record.budgets = derived | self.record.budgets
        self.folder.save()
        return self.record.budgets


def open_input(config: InputConfig, keep: Sequence[str] | None = None, not_text: Sequence[str] = ()) -> Corpus:
    """Look at the top of every input file, and find its text.

    Args:
        config: Names the files, and says how to read them.
        keep: The columns to carry into the results, if not those of --keep.
        not_text: Columns that must not be guessed to be the text.
    """
    output = Location.parse(config.output) if isinstance(config, JobConfig) else None
    if keep is None:
        keep = config.keep
    return open_corpus(config.inputs, config.text_column, keep, output, not_text, options=config.read_options)


def first_texts(corpus: Corpus, count: int = SAMPLED_RECORDS) -> Iterator[str]:
    """Yield the texts of about `count` records, from the top of files that are spread over the input."""
    stride = math.ceil(len(corpus.tables) / _MAX_SAMPLED_FILES)
    tables = corpus.tables[::stride]
    for table in tables:
        for record in islice(table.records(), count // len(tables)):
            if record.text and not record.rejection:
                yield record.text


def open_endpoint(settings: LearningSettings, progress: Progress, *, no_mask: bool) -> Endpoint | None:
    """Return the teacher's server, if it has one. Nothing is sent to it yet."""
    if not settings.teacher_url:
        return None
    try:
        from pcct_ray.models.endpoint.endpoint import Endpoint
    except ImportError:
        raise PcctError("--teacher-url needs the openai client. Install it with: pip install '.[openai]'") from None
    if KEY_VARIABLE in submitted_runtime_env().get("env_vars", {}):
        progress.warn(f"Ray records a job's env_vars. Set {KEY_VARIABLE} on the head node before ray start instead.")
    return Endpoint(settings, progress, masker(no_mask))

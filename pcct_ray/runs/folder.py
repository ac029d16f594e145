"""The output folder of a running job.

A job writes only below work/, and moves its results into place when they are whole. While it replaces a finished job,
its record and its log lie in work/ too, so that the earlier results can be used until that moment.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pcct_ray.errors import PcctError, disk_full, first_line
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.lock import LOCK_FILE, locked
from pcct_ray.runs.ownership import LOG_FILE, WORK, find_foreign_file, is_junk, owned_entries, remove_entry, unique
from pcct_ray.runs.parts import Parts, is_whole
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RECORD_FILE, WORK_LAYOUT, Counts, PublishPlan, RunRecord
from pcct_ray.runs.storage import Location

_TABLES = ("labels", "preferences", "rejected")
_LEARNED = ("model", "fast_student", "answers/")
"""A job that continues a finished one keeps the entries that begin like these, unless it writes them."""
_WRITTEN_WHOLE = ("records", "rows", "rejected")
"""A stage writes each of these folders of work/ as a whole, so it cannot redo one part of them."""


class RunFolder:
    """Opening a folder only checks it. Nothing is written or removed before it is `claimed`.

    Args:
        name: The folder's path or URI.
        new_record: The record of the job if it starts afresh. One with no input fingerprint never resumes.
        progress: Has the times and the warnings, which every save records.
        overwrite: Whether the job may replace another's results, or join the user's own files.
        writes: The entries that the job will put into the folder.
        reads: What the job reads, which it must not replace.

    Attributes:
        record: The job's record, which is that of an earlier run if the job resumes or is already done.
        work: Where the stages leave their results.
    """

    record: RunRecord
    _record_folder: Location
    """Where the record and the log lie."""

    def __init__(
        self,
        name: str,
        new_record: RunRecord,
        progress: Progress,
        *,
        overwrite: bool,
        writes: Sequence[str] = (),
        reads: Sequence[Location] = (),
    ) -> None:
        _check_not_temporary(name)
        self.location = Location.parse(name)
        self.work = self.location / WORK
        if self.location.info.is_file:
            raise PcctError(f"{self.location} is a file. Give a folder as the output.")
        self._new_record = new_record
        self._progress = progress
        self._overwrite = overwrite
        self._writes = list(writes)
        self._reads = reads
        self._inspect()

    @property
    def log(self) -> Location:
        return self._record_folder / LOG_FILE

    def earlier_result(self) -> FinishedRun | None:
        """Return this very job's results, if an earlier run has already made them all."""
        if self.record.publishing:
            finish_publishing(self.location)
            self.record = RunRecord.read(self.location) or self.record
        if not self.record.is_complete:
            return None
        run = FinishedRun(self.location, self.record, reused=True)
        run.check_whole()
        return run

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other jobs out, and prepare work/ to start or to resume."""
        with ExitStack() as stack:
            try:
                self.location.make_folder()
                stack.enter_context(locked(self.location))
                self._inspect()
                if self.record.is_complete or self.record.publishing:
                    raise self._overtaken_error()
                if not self._can_resume():
                    self._start_afresh()
            except OSError as error:
                message = f"Cannot write to {self.location} ({first_line(error)}). Choose another output."
                raise disk_full(error) or PcctError(message) from None
            yield

    def save(self) -> None:
        """Write the record, with the times and warnings so far. A resumed stage's time adds to its earlier one."""
        for stage, seconds in self._progress.seconds.items():
            self.record.seconds[stage] = round(self._earlier_seconds.get(stage, 0) + seconds, 1)
        self.record.warnings = unique(self.record.warnings, self._progress.warnings)
        self.record.write(self._record_folder)

    def release_if_only_read(self) -> None:
        """Reset the counts if the job has only read its input, so that another command can use the folder."""
        has_run_models = self.record.budgets or self.record.counts.teacher or (self.work / "labels").exists()
        if not has_run_models:
            self.record.counts = Counts()
            self.save()

    def staged_result(self) -> FinishedRun:
        """Return the results as they lie in work/, once it is checked that they hold every row that was read."""
        run = FinishedRun(self.work, self.record)
        run.check_whole()
        return run

    def commit(self) -> FinishedRun:
        """Put the results in the place of any earlier ones, and mark the job complete."""
        self._check_nothing_foreign()  # The user may have saved a file among the old results while the job ran.
        for table in _TABLES:
            if table in self._writes:
                self.record.parts[table] = Parts.found_in(self.work / table).names
        stale = _without(self._owned, WORK)
        if self._record_folder == self.location:  # Then the log that lies in place is this job's own.
            stale = _without(stale, LOG_FILE)

        self._record_folder = self.location
        self.record.entries = unique(stale, self._writes, self._kept)
        self.record.publishing = PublishPlan(remove=stale, move=self._writes, keep=self._kept)
        self.save()
        _publish(self.location, self.record)
        return FinishedRun(self.location, self.record)

    def _inspect(self) -> None:
        """Decide whether the job starts, resumes or is already done, or else refuse the folder."""
        published = RunRecord.read(self.location)
        if published is None and (self.location / RECORD_FILE).exists():
            raise _foreign_error(self.location / RECORD_FILE)
        is_finished = published is not None and published.is_complete
        replacement = RunRecord.read(self.work) if is_finished else None

        self._owned = owned_entries(published)
        self._kept: list[str] = []
        if self._new_record.appends_to:
            self._check_can_append(published, replacement)
            self._kept = [name for name in self._owned if name.startswith(_LEARNED) and name not in self._writes]
            self._owned = _without(self._owned, *self._kept)
        if replacement:
            self._owned.append(WORK)

        if is_finished and self._overwrite:
            self._record_folder = self.work
            other_job = self._adopt(replacement)
        else:
            self._record_folder = self.location
            other_job = self._adopt(published)
        if self.record.is_complete:
            return

        self._check_nothing_foreign()
        self._check_spares_what_it_reads()
        if other_job and not self._overwrite:
            raise PcctError(
                f"{self.location} holds {other_job}. "
                "Choose another output, or replace its results with --overwrite (in Python, overwrite=True)."
            )
        if published is None and not self._overwrite and self._holds_files():
            raise PcctError(
                f"{self.location} already holds files. Choose another output, or add to them with --overwrite."
            )

    def _adopt(self, earlier: RunRecord | None) -> str | None:
        """Take over an earlier run's record if it is the same job. If it is another job, describe that one."""
        self.record = self._new_record.model_copy(deep=True)
        self._resumes = False
        other_job = None
        if earlier and earlier.has_progress:
            other_job = earlier.difference_from(self._new_record)
            if other_job is None:
                self.record = earlier
                self._resumes = True
        self._earlier_seconds = dict(self.record.seconds)
        return other_job

    def _check_can_append(self, published: RunRecord | None, replacement: RunRecord | None) -> None:
        if not (published and published.is_complete and published.state == self._new_record.appends_to):
            raise self._overtaken_error()
        if replacement and replacement.has_progress and not replacement.appends_to:
            raise PcctError(
                f"A job that replaces the results in {self.location} is unfinished. "
                f"Run its command again, or remove {self.work}."
            )

    def _check_nothing_foreign(self) -> None:
        touched = unique(self._writes, self._owned, [WORK, LOG_FILE])
        if file := find_foreign_file(self.location, touched, self._owned):
            raise _foreign_error(file)

    def _check_spares_what_it_reads(self) -> None:
        for name in self._owned:
            for location in self._reads:
                if (self.location / name).contains(location):
                    raise PcctError(
                        f"Overwriting {self.location} would remove {location}, which this job reads. "
                        "Choose another output."
                    )

    def _holds_files(self) -> bool:
        return any(file.name != LOCK_FILE and not is_junk(file) for file in self.location.files())

    def _overtaken_error(self) -> PcctError:
        return PcctError(f"Another job has just written to {self.location}. Run the command again.")

    def _can_resume(self) -> bool:
        """Return whether work/ holds this job's earlier work in a usable state, and warn if that work is lost."""
        if not self._resumes:
            return False
        if self.record.work_layout != WORK_LAYOUT:
            obstacle = f"An earlier release began the job in {self.location}"
        elif not self.work.exists():
            obstacle = f"{self.work} is gone"
        elif file := _find_damaged_file(self.work):
            obstacle = f"{file} is damaged"
        else:
            return True
        self._progress.warn(f"{obstacle}, so the job starts again from the beginning.")
        return False

    def _start_afresh(self) -> None:
        """Empty work/, and write a new record."""
        earlier = self.record
        self.record = self._new_record.model_copy(deep=True)
        self._earlier_seconds = {}
        # The new record owns the files that earlier jobs left, until its own results replace them.
        self.record.entries = _without(self._owned, WORK)
        self._record_folder.make_folder()
        self.save()

        for entry in self.work.children():
            if entry != self._record_folder / RECORD_FILE:
                entry.remove()
        self.log.remove()
        self.work.make_folder()
        self._owned = unique(self._owned, [WORK, LOG_FILE])
        if earlier.work_layout == WORK_LAYOUT:  # An earlier release's budgets were for other models.
            self.record.budgets = earlier.budgets
        self.save()


def finish_publishing(folder: Location) -> None:
    """Finish the moves of a job that was interrupted while it made them, if there was one."""
    record = RunRecord.read(folder)
    if record is None or record.publishing is None:
        return
    with locked(folder):
        record = RunRecord.read(folder)  # Another job may have finished them meanwhile.
        if record and record.publishing:
            _publish(folder, record)


def submitted_runtime_env() -> dict[str, Any]:
    """Return the runtime environment that `ray job submit` gave this job, which is empty for any other."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR") or "{}")
    return job.get("runtime_env") or {}


def _publish(folder: Location, record: RunRecord) -> None:
    """Carry out the record's plan. Each step is recorded before the next, so that an interrupted run can go on."""
    plan = record.publishing
    assert plan is not None
    for name in plan.remove:
        remove_entry(folder, name)
    plan.remove = []
    record.write(folder)

    work = folder / WORK
    for name in [*plan.move, LOG_FILE]:
        if name in _TABLES:
            for file in filter(is_junk, (work / name).files()):
                file.remove()
        if (work / name).exists():
            (folder / name).parent.make_folder()
            (work / name).move(folder / name)
    work.remove()

    record.status = "complete"
    record.entries = plan.move + plan.keep
    record.publishing = None
    record.appends_to = None
    record.write(folder)


def _find_damaged_file(work: Location) -> Location | None:
    """Return a damaged file that resuming would not rebuild. A model's stage rebuilds its own damaged parts."""
    for file in work.files():
        is_part_of_whole = file.parent.name in _WRITTEN_WHOLE and file.name.endswith(".parquet")
        is_state = file.name.endswith((".json", ".safetensors", ".pt"))
        if (is_part_of_whole or is_state) and not is_whole(file):
            return file
    return None


def _check_not_temporary(output: str) -> None:
    is_relative = "://" not in output and not Path(output).expanduser().is_absolute()
    if is_relative and submitted_runtime_env().get("working_dir"):
        raise PcctError(
            f"Under --working-dir, the relative output {output} would land in Ray's temporary copy and be lost. "
            "Give an absolute path or a URI."
        )


def _foreign_error(file: Location) -> PcctError:
    return PcctError(
        f"No job of pcct wrote {file}, and this one would replace it. Move it away, or choose another output."
    )


def _without(entries: list[str], *left_out: str) -> list[str]:
    return [name for name in entries if name not in left_out]

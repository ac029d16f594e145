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
from pcct_ray.runs.integrity import is_whole
from pcct_ray.runs.lock import LOCK, locked
from pcct_ray.runs.ownership import LOG, foreign_file, is_scrap, owned_entries
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.publishing import TABLES, finish_publishing, publish
from pcct_ray.runs.record import FILE, WORK_LAYOUT, RunRecord, difference, has_progress, new_record, read_record
from pcct_ray.runs.storage import Location

_REMEDY = "Choose another output, or replace its results with --overwrite (in Python, overwrite=True)."
# A stage writes these folders of work/ as a whole, so it cannot redo one part of them.
_WRITTEN_WHOLE = ("records", "rows", "rejected", "texts")


class RunFolder:
    """Opening a folder only checks it. Nothing is written or removed before it is `claimed`.

    Args:
        name: The folder's path or URI.
        settings: All that decides the result, besides the input.
        fingerprint: A digest of the input, or None if it has none. Such a job never resumes.
        overwrite: Whether the job may replace another's results, or join the user's own files.
        writes: The names of the results that the job will put into the folder.
        reads: What the job reads, which it must not replace.
        appends_to: The record of the finished job that this one adds to, whose model and answers stay.
    """

    def __init__(
        self,
        name: str,
        settings: dict[str, Any],
        fingerprint: str | None,
        *,
        overwrite: bool,
        writes: Sequence[str] = (),
        reads: Sequence[Location] = (),
        appends_to: RunRecord | None = None,
    ) -> None:
        _check_not_temporary(name)
        self.location = Location.parse(name)
        self.work = self.location / "work"
        if self.location.info.is_file:
            raise PcctError(f"{self.location} is a file. Give a folder as the output.")
        self._new = new_record(settings, fingerprint)
        if appends_to:
            self._new["appends_to"] = appends_to["input_fingerprint"]
        self._kept = [name for name in owned_entries(appends_to) if name in ("model", "answers")]
        self._overwrite, self._writes, self._reads = overwrite, list(writes), reads
        self.record: RunRecord = self._new
        self._home: Location = self.location
        """Where the record and the log lie."""
        self._look()

    @property
    def log(self) -> Location:
        return self._home / LOG

    def earlier_result(self) -> FinishedRun | None:
        """Return this very job's results, if an earlier run has already made them all."""
        if self.record.get("publishing"):
            finish_publishing(self.location)
            self.record = read_record(self.location) or self.record
        if self.record["status"] != "complete":
            return None
        run = FinishedRun(self.location, self.record, reused=True)
        run.check_whole()
        return run

    @contextmanager
    def claimed(self, progress: Progress) -> Iterator[None]:
        """Keep other jobs out, and prepare work/ to start or to resume."""
        with ExitStack() as stack:
            try:
                self.location.make_folder()
                stack.enter_context(locked(self.location))
                self._look()
                if self.record["status"] == "complete" or self.record.get("publishing"):
                    raise PcctError(f"Another job has just written to {self.location}. Run the command again.")
                self._prepare_work(progress)
            except OSError as error:
                cause = f"Cannot write to {self.location} ({first_line(error)}). Choose another output."
                raise disk_full(error) or PcctError(cause) from None
            yield

    def has(self, count: str) -> bool:
        """Return whether the stage that records this count has finished."""
        return count in self.record["counts"]

    def save(self, **changes: Any) -> None:
        self.record.update(changes)
        (self._home / FILE).write_json(self.record)

    def note(self, progress: Progress, **counts: Any) -> None:
        """Record these counts, with the times and warnings so far. A resumed stage's time adds to its earlier one."""
        seconds = dict(self._earlier_seconds)
        for stage, spent in progress.seconds.items():
            seconds[stage] = round(seconds.get(stage, 0) + spent, 1)
        warnings = list(dict.fromkeys(self.record["warnings"] + progress.warnings))
        self.save(counts=self.record["counts"] | counts, seconds=seconds, warnings=warnings)

    def start_afresh_next_time(self) -> None:
        """Let any other command take the folder, if this job has done no more than read its input."""
        if not self.record["budgets"] and not self.has("teacher") and not (self.work / "labels").exists():
            self.save(counts={})

    def staged(self) -> FinishedRun:
        """Return the results as they lie in work/, once it is checked that they hold every row that was read."""
        run = FinishedRun(self.work, self.record)
        run.check_whole()
        return run

    def result(self) -> FinishedRun:
        return FinishedRun(self.location, self.record)

    def finish(self) -> None:
        """Put the results in the place of any earlier ones, and mark the job complete."""
        self._check_nothing_foreign()  # The user may have saved a file among the old results while the job ran.
        self.record["parts"] = {name: Parts.found_in(self.work / name).names for name in TABLES if name in self._writes}
        # The log stays in place, unless it is a new one that waits in work/.
        stale = [name for name in self._owned if name != "work" and not (name == LOG and self._home == self.location)]
        self._home = self.location
        entries = list(dict.fromkeys([*stale, *self._writes, *self._kept]))
        self.save(entries=entries, publishing={"remove": stale, "move": self._writes, "keep": self._kept})
        publish(self.location, self.record)

    def _look(self) -> None:
        """Decide whether the job starts, resumes or is already done, or else refuse the folder."""
        top = read_record(self.location)
        finished = top is not None and top["status"] == "complete"
        replacement = read_record(self.work) if finished else None
        if "appends_to" in self._new:
            self._check_can_append(top if finished else None, replacement)
        self._owned = [name for name in owned_entries(top) if name not in self._kept] + ["work"] * bool(replacement)
        self._home = self.work if finished and self._overwrite else self.location
        if top is None and (self.location / FILE).exists():
            raise self._foreign(self.location / FILE)

        earlier = replacement if finished and self._overwrite else top
        earlier = earlier if earlier and has_progress(earlier) else None
        other = earlier and difference(earlier, self._new)
        # An interrupted job is given the same command again, and that may well say --overwrite.
        self._resumes = earlier is not None and not other
        self.record = earlier if earlier and not other else dict(self._new)
        self._earlier_seconds = self.record["seconds"]
        if self.record["status"] == "complete":
            return
        self._check_nothing_foreign()
        self._check_spares_what_it_reads()
        if other and not self._overwrite:
            raise PcctError(f"{self.location} holds {other}. {_REMEDY}")
        if top is None and not self._overwrite and self._holds_files():
            raise PcctError(
                f"{self.location} already holds files. Choose another output, or add to them with --overwrite."
            )

    def _check_can_append(self, finished: RunRecord | None, replacement: RunRecord | None) -> None:
        if finished is None or finished["input_fingerprint"] != self._new["appends_to"]:
            raise PcctError(f"Another job has just written to {self.location}. Run the command again.")
        if replacement and "appends_to" not in replacement and has_progress(replacement):
            raise PcctError(
                f"A job that replaces the results in {self.location} is unfinished. "
                f"Run its command again, or remove {self.work}."
            )

    def _holds_files(self) -> bool:
        return any(file.name != LOCK and not is_scrap(file) for file in self.location.files())

    def _check_nothing_foreign(self) -> None:
        touched = dict.fromkeys([*self._writes, *self._owned, "work", LOG])
        if file := foreign_file(self.location, touched, self._owned):
            raise self._foreign(file)

    def _foreign(self, file: Location) -> PcctError:
        return PcctError(
            f"No job of pcct wrote {file}, and this one would replace it. Move it away, or choose another output."
        )

    def _check_spares_what_it_reads(self) -> None:
        for location in self._reads:
            if any((self.location / name).contains(location) for name in self._owned):
                raise PcctError(
                    f"Overwriting {self.location} would remove {location}, which this job reads. Choose another output."
                )

    def _prepare_work(self, progress: Progress) -> None:
        obstacle = self._obstacle_to_resuming() if self._resumes else None
        if obstacle:
            progress.warn(f"{obstacle}, so the job starts again from the beginning.")
        if self._resumes and not obstacle:
            return
        # An earlier release's budgets were for other models.
        budgets = self.record["budgets"] if self.record.get("work_layout") == WORK_LAYOUT else {}
        # Until it is published over them, the new record answers for all that earlier jobs left in the folder.
        self.record = self._new | {"entries": [name for name in self._owned if name != "work"]}
        self._earlier_seconds = {}
        self._home.make_folder()
        self.save()
        for entry in self.work.children():
            if entry != self._home / FILE:
                entry.remove()
        self.log.remove()
        self.work.make_folder()
        self.save(budgets=budgets)
        self._owned = list(dict.fromkeys([*self._owned, "work", LOG]))

    def _obstacle_to_resuming(self) -> str | None:
        """A damaged part of a model's output is no obstacle, because its stage redoes just that part."""
        if self.record.get("work_layout") != WORK_LAYOUT:
            return f"An earlier release began the job in {self.location}"
        if not self.work.exists():
            return f"{self.work} is gone"
        for file in self.work.files():
            in_a_whole = file.parent.name in _WRITTEN_WHOLE and file.name.endswith(".parquet")
            if (in_a_whole or file.name.endswith((".json", ".safetensors", ".pt"))) and not is_whole(file):
                return f"{file} is damaged"
        return None


def submitted_runtime_env() -> dict[str, Any]:
    """Return the runtime environment that `ray job submit` gave this job, which is empty for any other."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR") or "{}")
    return job.get("runtime_env") or {}


def _check_not_temporary(output: str) -> None:
    relative = "://" not in output and not Path(output).expanduser().is_absolute()
    if relative and submitted_runtime_env().get("working_dir"):
        raise PcctError(
            f"Under --working-dir, the relative output {output} would land in Ray's temporary copy and be lost. "
            "Give an absolute path or a URI."
        )

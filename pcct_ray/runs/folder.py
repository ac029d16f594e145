"""The output folder: when it may be written, and the record of the run in it."""

import json
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from pcct_ray.errors import PcctError, disk_full, first_line
from pcct_ray.runs.lock import LOCK, locked
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

FORMAT_VERSION = 1
# Unfinished work that another release laid out otherwise is done again. Finished results never depend on it.
_WORK_LAYOUT = 2
_RESULTS = ("labels", "preferences", "rejected", "model", "work", "ranking.csv", "report.html", "run.log")


class RunFolder:
    """Opening a folder only checks it. Nothing is written or removed before it is `claimed`."""

    def __init__(self, name: str, settings: dict[str, Any], fingerprint: str | None, *, overwrite: bool) -> None:
        check_not_temporary(name)
        self.location = Location.parse(name)
        self.work, self.model = self.location / "work", self.location / "model"
        self.record: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "status": "running",
            "settings": json.loads(json.dumps(settings)),
            "input_fingerprint": fingerprint,
            "versions": _versions(),
            "budgets": {},
            "counts": {},
            "seconds": {},
            "warnings": [],
        }
        if self.location.info.is_file:
            raise PcctError(f"{self.location} is a file. Give a folder as the output.")
        self._new, self._overwrite = self.record, overwrite
        self._look()

    @property
    def complete(self) -> bool:
        return bool(self.record["status"] == "complete")

    def check_spares(self, needed: Sequence[Location]) -> None:
        """Refuse to clear the folder if this job reads something that clearing would remove."""
        for location in needed:
            if self.fresh and any((self.location / name).contains(location) for name in _RESULTS):
                raise PcctError(
                    f"Overwriting {self.location} would remove {location}, which this job reads. Choose another output."
                )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other jobs out, and clear the folder if this run is a fresh one."""
        with ExitStack() as stack:
            try:
                self.location.make_folder()
                stack.enter_context(locked(self.location))
                self._look()  # Another job may have been here since the first look.
                self._clear()
                self.save()
            except OSError as error:
                raise disk_full(error) or PcctError(
                    f"Cannot write to {self.location} ({first_line(error)}). Choose another output."
                ) from None
            yield

    def has(self, count: str) -> bool:
        """Whether the stage that records this count has finished."""
        return count in self.record["counts"]

    def save(self, **changes: Any) -> None:
        self.record.update(changes)
        (self.location / "run.json").write_json(self.record)

    def note(self, progress: Progress, **counts: Any) -> None:
        """Record these counts, with the times and warnings so far. A resumed stage's time adds to its earlier one."""
        earlier = self._earlier_seconds
        self.save(
            counts=self.record["counts"] | counts,
            seconds=earlier | {key: round(earlier.get(key, 0) + value, 1) for key, value in progress.seconds.items()},
            warnings=list(dict.fromkeys(self.record["warnings"] + progress.warnings)),
        )

    def publish(self, *names: str) -> None:
        """Move finished results out of work/, where nobody takes some of their parts for the whole."""
        for name in names:
            Parts.found_in(self.work / name).publish(self.location / name)

    def check_holds(self, count: str, found: int) -> None:
        """Refuse to finish with more or fewer rows than were read."""
        if found != (read := self.record["counts"][count]):
            raise PcctError(f"{read:,} {count} were read, but {self.location} holds {found:,}. Delete that folder.")

    def finish(self) -> None:
        self.work.remove()
        self.save(status="complete")

    def _look(self) -> None:
        self.record, self.fresh = self._new, True
        try:
            earlier = read_record(self.location)
            # A run that stopped before it had read its input has nothing to lose.
            empty = earlier is not None and not (earlier["counts"] or earlier["budgets"])
            if not empty and not all(_is_scrap(file) for file in self.location.files()):
                same = self._same_job(earlier)
                # An interrupted job is given the same command again, and that may well say --overwrite.
                if not self._overwrite or same["status"] != "complete":
                    self.record, self.fresh = same, False
        except PcctError:
            if not self._overwrite:
                raise
        self._earlier_seconds = self.record["seconds"]

    def _clear(self) -> None:
        if self.fresh:
            # The old record goes first, so that an interruption never leaves it beside other results.
            for name in ("run.json", *_RESULTS):
                (self.location / name).remove()
        elif self.record.get("work_layout") != _WORK_LAYOUT:
            self.work.remove()
        self.record["work_layout"] = _WORK_LAYOUT

    def _same_job(self, earlier: dict[str, Any] | None) -> dict[str, Any]:
        remedy = "Choose another output, or replace its results with --overwrite."
        if earlier is None:
            raise PcctError(f"{self.location} already holds files. {remedy}")
        # A setting that the earlier release lacked cannot have differed.
        changed = [
            name for name, value in self.record["settings"].items() if earlier["settings"].get(name, value) != value
        ]
        if changed:
            raise PcctError(f"{self.location} holds a run with other settings ({', '.join(changed[:5])}). {remedy}")
        if self.record["input_fingerprint"] is None:
            raise PcctError(f"{self.location} already holds a run. Choose another output, or pass overwrite=True.")
        if earlier["input_fingerprint"] != self.record["input_fingerprint"]:
            raise PcctError(f"{self.location} holds a run on other input. {remedy}")
        return earlier


def read_record(folder: Location) -> dict[str, Any] | None:
    try:
        record = (folder / "run.json").read_json()
    except (OSError, ValueError):
        return None
    if (
        not isinstance(record, dict)
        or not {"format_version", "status", "settings", "counts", "budgets"} <= record.keys()
    ):
        return None
    if record["format_version"] > FORMAT_VERSION:
        raise PcctError(f"{folder} was written by a newer release. Upgrade pcct-ray to open it.")
    return record


def finished_run(name: str, *commands: str) -> tuple[Location, dict[str, Any]]:
    """The folder and record of a job that has finished, for a command that reads its results."""
    folder = Location.parse(name)
    record = read_record(folder)
    if record is None or record["settings"]["command"] not in commands:
        wanted = " or ".join(f"pcct {command}" for command in commands)
        raise PcctError(f"{folder} holds no labels. Give the folder that {wanted} wrote.")
    if record["status"] != "complete":
        raise PcctError(f"The job in {folder} has not finished. Run its command again to finish it.")
    return folder, record


def check_not_temporary(output: str) -> None:
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR") or "{}")
    relative = "://" not in output and not Path(output).expanduser().is_absolute()
    if relative and (job.get("runtime_env") or {}).get("working_dir"):
        raise PcctError(
            f"Under --working-dir, the relative output {output} would land in Ray's temporary copy and be lost. "
            "Give an absolute path or a URI."
        )


def _is_scrap(file: Location) -> bool:
    return file.name == LOCK or file.name.startswith(".run.json.")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("pcct-ray", "ray", "torch", "transformers", "pyarrow"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:  # A job can run from an uploaded checkout.
            continue
    return versions

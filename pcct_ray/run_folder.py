"""The output folder: when it may be written, and the record of the run in it."""

import json
import os
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from pcct_ray.errors import PcctError, first_line
from pcct_ray.storage import Location

FORMAT_VERSION = 1
_RESULTS = ("labels", "rejected", "model", "work", "run.log")


class RunFolder:
    """Opening a folder only checks it. Nothing is written or removed before `begin`."""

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
        earlier = None if overwrite else read_record(self.location)
        # A run that stopped before it had read its input has nothing to lose.
        empty = earlier is not None and not (earlier["counts"] or earlier["budgets"])
        self.fresh = overwrite or empty or not self.location.files()
        if not self.fresh:
            self.record = self._same_job(earlier)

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

    def begin(self) -> None:
        try:
            self.location.make_folder()
            if self.fresh:
                # The old record goes first, so that an interruption never leaves it beside other results.
                for name in ("run.json", *_RESULTS):
                    (self.location / name).remove()
            self.save()
        except OSError as error:
            raise PcctError(f"Cannot write to {self.location} ({first_line(error)}). Choose another output.") from None

    def save(self, **changes: Any) -> None:
        self.record.update(changes)
        (self.location / "run.json").write_json(self.record)

    def finish(self) -> None:
        self.work.remove()
        self.save(status="complete")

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


def check_not_temporary(output: str) -> None:
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR") or "{}")
    relative = "://" not in output and not Path(output).expanduser().is_absolute()
    if relative and (job.get("runtime_env") or {}).get("working_dir"):
        raise PcctError(
            f"Under --working-dir, the relative output {output} would land in Ray's temporary copy and be lost. "
            "Give an absolute path or a URI."
        )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("pcct-ray", "ray", "torch", "transformers", "pyarrow"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:  # A job can run from an uploaded checkout.
            continue
    return versions

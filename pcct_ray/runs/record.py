"""run.json: what a job was asked to do, how far it got, and what it wrote."""

import json
import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

FILE = "run.json"
# In format 2, labels/ may hold copies of a record, which code that knows only format 1 would count.
FORMAT_VERSION = 2
# Unfinished work that another release laid out otherwise is done again. Finished results never depend on it.
WORK_LAYOUT = 8

RunRecord = dict[str, Any]
_GUESSED_BEFORE: dict[str, Any] = {
    "encoding": None,
    "header_row": None,
    "no_header": False,
    "themes": None,
    "parents": {},
    "teacher_url": None,
    "thread_column": None,
    "about": None,
    "about_column": None,
    "as_printed": [],
}
_XSMALL_NLI = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
_LARGE_NLI = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"


def new_record(settings: dict[str, Any], fingerprint: str | None) -> RunRecord:
    return {
        "format_version": FORMAT_VERSION,
        "status": "running",
        "settings": json.loads(json.dumps(settings)),
        "input_fingerprint": fingerprint,
        "versions": _versions(),
        "budgets": {},
        "counts": {},
        "seconds": {},
        "warnings": [],
        "work_layout": WORK_LAYOUT,
        "entries": [],
    }


def read_record(folder: Location) -> RunRecord | None:
    """Return the folder's record, or None if it has no run.json that a job of ours wrote."""
    try:
        record = (folder / FILE).read_json()
    except (OSError, ValueError):
        return None
    expected = {"format_version", "status", "settings", "counts", "budgets"}
    if not isinstance(record, dict) or not expected <= record.keys():
        return None
    if record["format_version"] > FORMAT_VERSION:
        raise PcctError(f"{folder} was written by a newer release. Upgrade pcct-ray to open it.")
    return record


def difference(earlier: RunRecord, new: RunRecord) -> str | None:
    """Describe the earlier run by how it differs from the new one, or return None if they are the same job."""
    # A setting that the earlier release lacked cannot have differed, unless it overrules a guess that the release made.
    settings = _GUESSED_BEFORE | earlier["settings"]
    # Nor is a default that has changed since, or the command that made a folder could not add to it.
    if earlier.get("work_layout", 0) < 7:
        is_small = settings.get("teacher", "small") == "small"
        if is_small and (settings.get("learning_rate"), new["settings"].get("learning_rate")) == (1e-4, 3e-4):
            del settings["learning_rate"]
        if (settings.get("nli_model"), new["settings"].get("nli_model")) == (_XSMALL_NLI, _LARGE_NLI):
            del settings["nli_model"]
    changed = [name for name, value in new["settings"].items() if settings.get(name, value) != value]
    if changed:
        return f"a run with other settings ({', '.join(changed[:5])})"
    if earlier.get("appends_to") != new.get("appends_to"):
        return "an unfinished run with --append"
    if new["input_fingerprint"] is None:
        return "a run, and a Dataset cannot be compared with its input"
    if earlier["input_fingerprint"] != new["input_fingerprint"]:
        return "a run on other input"
    return None


def has_progress(record: RunRecord) -> bool:
    """A run that stopped before it had read its input has nothing to lose, and nothing to carry on from."""
    return bool(record["counts"] or record["budgets"])


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("pcct-ray", "ray", "torch", "transformers", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):  # A job can run from an uploaded checkout.
            versions[package] = metadata.version(package)
    return versions

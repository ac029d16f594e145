"""Which files of an output folder were written by a job of ours. No other file is ever removed or replaced."""

import posixpath
import re
from collections.abc import Iterable

from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location

LOG = "run.log"
_PARTS = r"(part(-\d+)*|empty|\d+_[\w-]+)\.parquet"
# The files that a job puts into each of its folders.
_CONTENTS = {
    "answers": _PARTS,
    "labels": _PARTS,
    "preferences": _PARTS,
    "rejected": _PARTS,
    "model": r"pcct\.json|(head|gat)\.safetensors|encoder/[^/]+",
    "work": r".+",
}
# What an interrupted write leaves, and what a file manager leaves in any folder that it shows.
_SCRAP = re.compile(r"\..+\.partial|\.DS_Store|Thumbs\.db|desktop\.ini")


def owned_entries(record: RunRecord | None) -> list[str]:
    """Return the paths, within the folder, of all that the recorded job wrote besides its record."""
    if record is None:
        return []
    unfinished = [] if record["status"] == "complete" else ["work"]
    listed = record["entries"] if "entries" in record else _entries_by_command(record)
    return list(dict.fromkeys([*listed, LOG, *unfinished]))


def foreign_file(folder: Location, entries: Iterable[str], owned: Iterable[str]) -> Location | None:
    """Return a file, in or among these entries of the folder, that no job of ours wrote.

    An entry such as summary/groups.csv is one file, so the user's own files can share its folder.
    """
    ours = set(owned)
    for name in entries:
        entry = folder / name
        if "/" in name and entry.parent.info.is_file:
            return entry.parent
        if not entry.is_folder():
            if entry.exists() and (name not in ours or name in _CONTENTS):
                return entry
            continue
        for file in entry.files():
            expected = name in ours and re.fullmatch(_CONTENTS.get(name, ""), posixpath.relpath(file.path, entry.path))
            if not expected and not is_scrap(file):
                return file
    return None


def remove_entry(folder: Location, name: str) -> None:
    """Remove one of our entries, and the folder that it leaves empty."""
    entry = folder / name
    entry.remove()
    if "/" in name and entry.parent.is_folder() and not entry.parent.children():
        entry.parent.remove()


def is_scrap(file: Location) -> bool:
    return bool(_SCRAP.fullmatch(file.name))


def _entries_by_command(record: RunRecord) -> list[str]:
    """Work out what was written by a job of the first release, whose record does not list it."""
    settings = record["settings"]
    entries = {
        "fit": ["rejected", "model"],
        "label": ["labels", "rejected", "report.html", *([] if settings.get("model") else ["model"])],
        "prefer train": ["rejected", "model"],
        "prefer predict": [
            "preferences",
            "rejected",
            "report.html",
            *(["ranking.csv"] * bool(settings.get("entities"))),
        ],
    }
    return entries.get(settings.get("command"), ["config.toml", "trials.json"])

"""Which files of an output folder were written by a job of ours. No other file is ever removed or replaced.

An entry is a path within the folder: a file such as summary/groups.csv, or a folder such as labels.
"""

import posixpath
import re
from collections.abc import Collection, Iterable
from itertools import chain

from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location

LOG_FILE = "run.log"
WORK = "work"

_PART_FILES = r"(part(-\d+)*|empty|\d+_[\w-]+)\.parquet"
_FILES_BY_FOLDER = {
    "labels": _PART_FILES,
    "preferences": _PART_FILES,
    "rejected": _PART_FILES,
    "model": r"pcct\.json|(head|gat)\.safetensors|encoder/[^/]+",
    WORK: r".+",
}
_JUNK_FILES = re.compile(r"\..+\.partial|\.DS_Store|Thumbs\.db|desktop\.ini")


def owned_entries(record: RunRecord | None) -> list[str]:
    """Return all that the recorded job wrote, besides its record."""
    if record is None:
        return []
    if record.is_complete:
        return unique(record.entries, [LOG_FILE])
    return unique(record.entries, [LOG_FILE, WORK])


def find_foreign_file(folder: Location, entries: Iterable[str], owned: Collection[str]) -> Location | None:
    """Return a file that no job of ours wrote, and that writing these entries of the folder would replace."""
    for name in entries:
        entry = folder / name
        if "/" in name and entry.parent.info.is_file:
            return entry.parent
        if entry.is_folder():
            for file in entry.files():
                is_ours = name in owned and _belongs_in(entry, name, file)
                if not is_ours and not is_junk(file):
                    return file
        elif entry.exists() and (name not in owned or name in _FILES_BY_FOLDER):
            return entry
    return None


def remove_entry(folder: Location, name: str) -> None:
    """Remove one of our entries, and the subfolder that it leaves empty."""
    entry = folder / name
    entry.remove()
    if "/" in name and entry.parent.is_folder() and not entry.parent.children():
        entry.parent.remove()


def is_junk(file: Location) -> bool:
    """Return whether the file was left by an interrupted write, or by a file manager that showed the folder."""
    return bool(_JUNK_FILES.fullmatch(file.name))


def unique(*entry_lists: Iterable[str]) -> list[str]:
    """Join lists of entries, in order and without repeats."""
    return list(dict.fromkeys(chain(*entry_lists)))


def _belongs_in(entry: Location, name: str, file: Location) -> bool:
    path = posixpath.relpath(file.path, entry.path)
    return bool(re.fullmatch(_FILES_BY_FOLDER.get(name, ""), path))

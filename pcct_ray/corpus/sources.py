"""A table to read, and where its bytes are."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from pcct_ray.corpus.options import ReadOptions
from pcct_ray.runs.storage import Location

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".txt", ".text"], "text"),
    ".zip": "zip",
}
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PROBE_ROWS = 500
"""How many rows at the top of a source decide how it is read."""
_HASHED_WHOLE, _HASHED_AT_ONCE = 1 << 30, 1 << 23
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a row that could not be parsed, so that it keeps its place."""

    why: str


Row = dict[str, Any] | Unreadable


class CannotCut(Exception):
    """A file has no sure place to cut it at, and must be read as a whole."""


@dataclass(frozen=True)
class Stretch:
    """Some of a file's bytes, or of a Parquet file's row groups. With no `end`, it goes on to the file's."""

    start: int
    end: int | None
    top: int = 0
    """How many of the file's first bytes are read before it."""
    top_rows: int = 0


@dataclass(frozen=True, eq=False)
class Source:
    """One table: a file, a member of a zip archive, or a sheet of a workbook.

    Sources are compared by identity, so that an open archive or workbook can be cached for as long as its source is
    in use, and never outlives a change to the file.
    """

    location: Location
    name: str
    format: str
    sheet: str | None = None
    member: str | None = None
    container: Source | None = None
    """The workbook that holds this sheet, or else the archive that holds this member."""
    options: ReadOptions = field(default_factory=ReadOptions)
    text_column: str | None = None
    """The text column as the user named it, which also shows where the header or the nested records are."""
    keep: tuple[str, ...] = ()
    """The other columns that the user named."""
    stretch: Stretch | None = None

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.member) if self.member else self.location.name

    @property
    def codec(self) -> str | None:
        return CODECS.get(PurePosixPath(self.file_name.lower()).suffix)

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive, Spark and pyarrow store as folders named `column=value`."""
        folders = self.location.path.split("/")[:-1] + (self.member or "").split("/")[:-1]
        found: dict[str, str | None] = {}
        for folder in folders:
            name, equals, value = folder.partition("=")
            if name and equals:
                found[unquote(name)] = None if value == _HIVE_NULL else unquote(value)
        return found


def format_of(file_name: str) -> str | None:
    """Return the format that a file's ending stands for, whether or not the file is compressed."""
    name = PurePosixPath(file_name.lower())
    return FORMATS.get((name.with_suffix("") if name.suffix in CODECS else name).suffix)


def fingerprint(sources: Sequence[Source]) -> str:
    """Return a digest of the files' names and bytes. For a file over 1 GiB, its size and time stand for its bytes."""
    digest = hashlib.sha256()
    archives: set[str] = set()
    for source in sources:
        info = source.location.info
        digest.update(f"{source.name}\0{info.size}\0".encode())
        if info.path in archives:
            continue
        if source.member:
            archives.add(info.path)
        if info.size > _HASHED_WHOLE:
            digest.update(str(info.mtime_ns).encode())
            continue
        for start in range(0, info.size, _HASHED_AT_ONCE):
            digest.update(source.location.read_range(start, _HASHED_AT_ONCE))
    return digest.hexdigest()

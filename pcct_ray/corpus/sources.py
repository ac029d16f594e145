"""From the paths, folders, globs and URIs that a user names to a list of files."""

import glob
import hashlib
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".txt", ".text"], "text"),
}
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_KINDS = "CSV, TSV, JSON Lines, JSON, Parquet, xlsx or txt"
_HASHED_WHOLE = 1 << 30


@dataclass(frozen=True)
class Source:
    """One table: a file, or one sheet of a workbook."""

    location: Location
    name: str
    format: str
    sheet: str | None = None


def find_files(inputs: Sequence[str], output: Location | None = None) -> list[Source]:
    """Each file once, named by its path below the inputs' common folder. A job's own `output` is not its input."""
    files = {posixpath.normpath(file.path): file for name in inputs for file in _expand(name, output)}
    folders = [posixpath.dirname(path).lstrip("/") for path in files]
    common = posixpath.commonpath(folders)
    return [
        Source(file, path.lstrip("/").removeprefix(common).lstrip("/"), _known_format(file))
        for path, file in sorted(files.items())
    ]


def fingerprint(sources: Sequence[Source]) -> str:
    """A digest of the files' names and bytes. For a file over 1 GiB, its size and time stand for its bytes."""
    digest = hashlib.sha256()
    for source in sources:
        info = source.location.info
        digest.update(f"{source.name}\0{info.size}\0".encode())
        if info.size > _HASHED_WHOLE:
            digest.update(str(info.mtime_ns).encode())
            continue
        with source.location.filesystem.open_input_stream(info.path, compression=None) as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def _expand(name: str, output: Location | None) -> list[Location]:
    location = Location.parse(name)
    if location.is_folder():
        files = [file for file in location.files() if _format(file) and not _hidden(file, location)]
        if output and not output.contains(location):
            files = [file for file in files if not output.contains(file)]
        if not files:
            raise PcctError(f"The folder {name} holds no {_KINDS} file. Name a folder that does, or a file.")
        return files
    if location.exists():
        return [location]
    if matches := _glob(location):
        return matches
    raise PcctError(f"{name} does not exist. Check the path; it was looked for at {location}.")


def _glob(pattern: Location) -> list[Location]:
    if not pattern.scheme:
        paths = glob.glob(pattern.path, recursive=True)  # noqa: PTH207  Path.glob takes no absolute pattern
        return [file for path in paths if (file := pattern.at(path)).info.is_file]
    fixed, *wild = re.split(r"[*?\[]", pattern.path, maxsplit=1)
    candidates = pattern.at(posixpath.dirname(fixed)).files() if wild else []
    return [file for file in candidates if PurePosixPath(file.path).match(pattern.path)]


def _hidden(file: Location, folder: Location) -> bool:
    parts = posixpath.relpath(file.path, folder.path).split("/")
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def _format(file: Location) -> str | None:
    name = PurePosixPath(file.name.lower())
    return FORMATS.get((name.with_suffix("") if name.suffix in CODECS else name).suffix)


def _known_format(file: Location) -> str:
    if found := _format(file):
        return found
    raise PcctError(f"Cannot tell the format of {file.name} from its name. Save it as {_KINDS}, with that ending.")

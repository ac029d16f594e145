"""Listing the files that a user's paths, folders, globs, archives and URIs stand for."""

import glob
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import wcmatch.glob

from pcct_ray.corpus.files.sources import Source, explain_read_errors, format_of, open_archive
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.ownership import owned_entries
from pcct_ray.runs.record import RECORD_FILE, RunRecord
from pcct_ray.runs.storage import Location

_FORMAT_NAMES = "CSV, TSV, JSON Lines, JSON, Parquet, xlsx or txt"
_SPARK_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_")
_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX)(?!\.?/)")
_EXPORT = re.compile(r"(segments|records|uncertain|random|preferences)\.(csv|xlsx)")
_DOCUMENTATION = re.compile(r"(read[ _-]?me|licen[cs]e|changelog|copying|citation)(\W.*|_.*)?\.te?xt", re.IGNORECASE)


@dataclass
class Listing:
    """The sources that will be read, and warnings about them and about those that will not."""

    sources: list[Source] = field(default_factory=list)
    named_paths: set[str] = field(default_factory=set)
    """The files that the user named or matched with a glob, as against those found in a folder."""
    names_by_warning: dict[str, list[str]] = field(default_factory=dict)

    def warn(self, name: str, warning: str) -> None:
        """Add a name to a warning, in which `{}` stands for all of its names."""
        self.names_by_warning.setdefault(warning, []).append(name)

    def skip(self, name: str, reason: str) -> None:
        self.warn(name, f"Skipped {{}}: {reason}.")

    def warnings(self) -> list[str]:
        return [warning.replace("{}", quoted(names, 10), 1) for warning, names in self.names_by_warning.items()]


def list_files(inputs: Sequence[str], output: Location | None) -> Listing:
    """List each file once, named by its path below the inputs' common folder. A zip archive gives its members.

    Args:
        inputs: Files, folders, globs or URIs.
        output: The job's own folder, which is never its input.
    """
    listing = Listing()
    files: dict[str, Location] = {}
    folders = []
    for name in inputs:
        for file in _expand_input(name, output, listing):
            path = posixpath.normpath(file.path)
            files[path] = file
            folders.append(posixpath.dirname(path).lstrip("/"))
    if not files:
        names = ", ".join(inputs)
        raise PcctError(f"There is no {_FORMAT_NAMES} file in {names}, other than a job's results. Name the data.")
    common_folder = posixpath.commonpath(folders)
    for path, file in sorted(files.items()):
        file_format = format_of(file.name)
        if file_format is None:
            raise PcctError(f"Cannot tell the format of {file.name}. Save it as {_FORMAT_NAMES}, with that ending.")
        source = Source(file, path.lstrip("/").removeprefix(common_folder).lstrip("/"), file_format)
        if file_format == "zip":
            listing.sources += _archive_members(source, listing)
        else:
            listing.sources.append(source)
    return listing


def matching_files(pattern: Location) -> list[Location]:
    """Return the files that a glob matches. `**` stands for any number of folders, in a URI as in a path."""
    if not pattern.scheme:
        paths = glob.glob(pattern.path, recursive=True)  # noqa: PTH207  Path.glob takes no absolute pattern
        return [file for file in map(pattern.at, paths) if file.info.is_file]
    if not glob.has_magic(pattern.path):
        return []
    matcher = wcmatch.glob.compile(pattern.path, flags=wcmatch.glob.GLOBSTAR | wcmatch.glob.FORCEUNIX)
    return [file for file in _glob_root(pattern).files() if matcher.match(file.path)]


def _glob_root(pattern: Location) -> Location:
    """Return the folder above a glob's first wildcard."""
    return pattern.at(re.split(r"[*?\[]", pattern.path)[0]).parent


def _expand_input(name: str, output: Location | None, listing: Listing) -> list[Location]:
    """Return the files that one input stands for, whether it is a folder, a file or a glob."""
    if not str(name).strip():
        raise PcctError("The name of an input is empty. Name a file or a folder; the current folder is named by a dot.")
    location = Location.parse(name)
    if location.is_folder():
        return _folder_files(location, output, listing)
    if location.exists():
        files = [location]
    elif matches := matching_files(location):
        files = _without_job_results(matches, _glob_root(location), listing)
    else:
        raise PcctError(f"{name} does not exist. Check the path; it was looked for at {location}.")
    for file in files:
        listing.named_paths.add(file.path)
    return files


def _folder_files(folder: Location, output: Location | None, listing: Listing) -> list[Location]:
    files = folder.files()
    if output and not output.contains(folder):
        files = [file for file in files if not output.contains(file)]
    if any(file.name == RECORD_FILE for file in files):
        files = _without_job_results(files, folder, listing)
    files_by_path = {posixpath.relpath(file.path, folder.path): file for file in files}
    formats = _data_formats(files_by_path, listing)
    if files and not formats:
        raise PcctError(f"The folder {folder} holds no {_FORMAT_NAMES} file. Name a folder that does, or a file.")
    # An archive beside loose files is often the download that they came from, and would double every record.
    has_loose_files = set(formats.values()) != {"zip"}
    data_files = []
    for path, file_format in formats.items():
        if file_format == "zip" and has_loose_files:
            listing.skip(path, "an archive beside other files is read only if you name it as an input")
        else:
            data_files.append(files_by_path[path])
    return data_files


def _without_job_results(files: list[Location], root: Location, listing: Listing) -> list[Location]:
    """Leave out what a job wrote or exported into a folder at or below `root`. The user's own files there stay."""
    folders: set[PurePosixPath] = set()
    exports = set()
    for file in files:
        folders.update(PurePosixPath(file.path).parents)
        if _EXPORT.fullmatch(file.name):
            exports.add(file.name)
    result_prefixes = []
    for folder in sorted(folders):
        if folder.is_relative_to(root.path) and (record := RunRecord.read(root.at(str(folder)))):
            listing.skip(folder.name, "the results of an earlier job are no input")
            for name in [RECORD_FILE, "work", *owned_entries(record), *exports]:
                result_prefixes.append(f"{folder / name}/")
    return [file for file in files if not f"{PurePosixPath(file.path)}/".startswith(tuple(result_prefixes))]


def _archive_members(archive: Source, listing: Listing) -> list[Source]:
    with explain_read_errors(archive):
        paths = [path for path in open_archive(archive).namelist() if not path.endswith("/")]
    if len(set(paths)) < len(paths):
        raise PcctError(f"{archive.name} holds two files of the same name. Unpack it, and rename one.")
    members = []
    for path, file_format in _data_formats(sorted(paths), listing, f"{archive.name}/").items():
        name = f"{archive.name}/{path}"
        if file_format == "zip":
            listing.skip(name, "an archive inside an archive must be unpacked first")
        else:
            members.append(replace(archive, name=name, format=file_format, member=path, container=archive))
    if not members:
        raise PcctError(f"The archive {archive.name} holds no {_FORMAT_NAMES} file. Unpack it, and check the endings.")
    return members


def _data_formats(paths: Iterable[str], listing: Listing, prefix: str = "") -> dict[str, str]:
    """Return the format of each data file in a folder or an archive. Warnings name the others after the `prefix`."""
    formats = {}
    for path in paths:
        name = posixpath.basename(path)
        if _HIDDEN.search(path):
            continue
        if _DOCUMENTATION.fullmatch(name):
            listing.skip(prefix + path, "a file of such a name is read only if you name it as an input")
        elif file_format := format_of(name):
            formats[path] = file_format
        elif not name.startswith(_SPARK_MARKERS):
            listing.skip(prefix + path, f"only {_FORMAT_NAMES} files are read")
    return formats

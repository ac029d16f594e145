"""From the paths, folders, globs, archives and URIs that a user names to a list of files."""

import glob
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import PurePosixPath

import wcmatch.glob

from pcct_ray.corpus.decoding import open_archive, reading
from pcct_ray.corpus.sources import Source, format_of
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.ownership import owned_entries
from pcct_ray.runs.record import FILE, read_record
from pcct_ray.runs.storage import Location

_KINDS = "CSV, TSV, JSON Lines, JSON, Parquet, xlsx or txt"
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_")
_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX)(?!\.?/)")
_EXPORT = re.compile(r"(segments|records|uncertain|random|preferences)\.(csv|xlsx)")
_DOCUMENTATION = re.compile(r"(read[ _-]?me|licen[cs]e|changelog|copying|citation)(\W.*|_.*)?\.te?xt", re.IGNORECASE)


@dataclass
class Listing:
    """The sources that will be read, and those that will not."""

    sources: list[Source] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """The paths of the files that the user named or matched, as against those found in a folder."""
    problems: dict[str, list[str]] = field(default_factory=dict)
    """The names that each warning is about. In the warning, `{}` stands for them."""

    def warn(self, name: str, warning: str) -> None:
        self.problems.setdefault(warning, []).append(name)

    def skip(self, name: str, reason: str) -> None:
        self.warn(name, f"Skipped {{}}: {reason}.")

    def warnings(self) -> list[str]:
        return [warning.replace("{}", quoted(names, 10), 1) for warning, names in self.problems.items()]


def list_files(inputs: Sequence[str], output: Location | None = None) -> Listing:
    """Return each file once, named by its path below the inputs' common folder.

    A job's own `output` is not its input. A zip archive gives its members, as a folder gives its files.
    """
    listing = Listing()
    files: dict[str, Location] = {}
    for name in inputs:
        for file in _expand(name, output, listing):
            files[posixpath.normpath(file.path)] = file
    if not files:
        raise PcctError(f"There is no {_KINDS} file in {', '.join(inputs)}, other than a job's results. Name the data.")
    common = posixpath.commonpath([posixpath.dirname(path).lstrip("/") for path in files])
    for path, file in sorted(files.items()):
        kind = format_of(file.name)
        if kind is None:
            raise PcctError(f"Cannot tell the format of {file.name}. Save it as {_KINDS}, with that ending.")
        source = Source(file, path.lstrip("/").removeprefix(common).lstrip("/"), kind)
        listing.sources += _members(source, listing) if kind == "zip" else [source]
    return listing


def _expand(name: str, output: Location | None, listing: Listing) -> list[Location]:
    """Return the files that one input stands for."""
    if not str(name).strip():
        raise PcctError("The name of an input is empty. Name a file or a folder; the current folder is named by a dot.")
    location = Location.parse(name)
    if location.is_folder():
        return _folder_files(location, output, listing)
    if location.exists():
        files = [location]
    elif matches := matching_files(location):
        files = _without_results(matches, _fixed_folder(location), listing)
    else:
        raise PcctError(f"{name} does not exist. Check the path; it was looked for at {location}.")
    listing.named.update(file.path for file in files)
    return files


def _folder_files(folder: Location, output: Location | None, listing: Listing) -> list[Location]:
    files = folder.files()
    if output and not output.contains(folder):
        files = [file for file in files if not output.contains(file)]
    if any(file.name == FILE for file in files):
        files = _without_results(files, folder, listing)
    by_name = {posixpath.relpath(file.path, folder.path): file for file in files}
    names = _data_files(list(by_name), listing)
    if files and not names:
        raise PcctError(f"The folder {folder} holds no {_KINDS} file. Name a folder that does, or a file.")
    # An archive beside loose files is often the download that they came from, and would double every record.
    loose = [name for name in names if format_of(name) != "zip"] or names
    for archive in sorted(set(names) - set(loose)):
        listing.skip(archive, "an archive beside other files is read only if you name it as an input")
    return [by_name[name] for name in loose]


def _without_results(files: list[Location], top: Location, listing: Listing) -> list[Location]:
    """Leave out what a job wrote or exported into a folder at or below `top`. The user's own files there stay."""
    for folder in sorted({folder for file in files for folder in PurePosixPath(file.path).parents}):
        if folder.is_relative_to(top.path) and (record := read_record(top.at(str(folder)))):
            listing.skip(folder.name, "the results of an earlier job are no input")
            exports = [file.name for file in files if _EXPORT.fullmatch(file.name)]
            results = tuple(f"{folder / name}/" for name in [FILE, *owned_entries(record), "work", *exports])
            files = [file for file in files if not f"{PurePosixPath(file.path)}/".startswith(results)]
    return files


def _members(archive: Source, listing: Listing) -> list[Source]:
    with reading(archive):
        names = sorted(name for name in open_archive(archive).namelist() if not name.endswith("/"))
    if len(set(names)) < len(names):
        raise PcctError(f"{archive.name} holds two files of the same name. Unpack it, and rename one.")
    members = []
    for name in _data_files(names, listing, f"{archive.name}/"):
        kind = format_of(name) or ""
        member = replace(archive, name=f"{archive.name}/{name}", format=kind, member=name, container=archive)
        if kind == "zip":
            listing.skip(member.name, "an archive inside an archive must be unpacked first")
        else:
            members.append(member)
    if not members:
        raise PcctError(f"The archive {archive.name} holds no {_KINDS} file. Unpack it, and check the endings.")
    return members


def _data_files(paths: list[str], listing: Listing, prefix: str = "") -> list[str]:
    """Return the paths in a folder or an archive that are read. Hidden files and markers are not worth a warning."""
    data = []
    for path in filterfalse(_HIDDEN.search, paths):
        name = posixpath.basename(path)
        if _DOCUMENTATION.fullmatch(name):
            listing.skip(prefix + path, "a file of such a name is read only if you name it as an input")
        elif format_of(name):
            data.append(path)
        elif not name.startswith(_MARKERS):
            listing.skip(prefix + path, f"only {_KINDS} files are read")
    return data


def matching_files(pattern: Location) -> list[Location]:
    """Return the files that a glob matches. `**` stands for any number of folders, in a URI as in a path."""
    if not pattern.scheme:
        paths = glob.glob(pattern.path, recursive=True)  # noqa: PTH207  Path.glob takes no absolute pattern
        return [file for file in map(pattern.at, paths) if file.info.is_file]
    candidates = _fixed_folder(pattern).files() if glob.has_magic(pattern.path) else []
    matcher = wcmatch.glob.compile(pattern.path, flags=wcmatch.glob.GLOBSTAR | wcmatch.glob.FORCEUNIX)
    return [file for file in candidates if matcher.match(file.path)]


def _fixed_folder(pattern: Location) -> Location:
    """Return the folder above a glob's first wildcard."""
    return pattern.at(re.split(r"[*?\[]", pattern.path)[0]).parent

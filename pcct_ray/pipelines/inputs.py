"""Remembering which files a job read, so that --append can tell the new ones from those that it has labelled."""

import hashlib
import json
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.sources import Source, fingerprint
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.storage import Location

_REMEDY = "Put the new records into a new file and restore the old one, or label everything again with --overwrite."


@dataclass(frozen=True)
class NewFiles:
    """What an append has to label.

    Args:
        corpus: The new files, named from the same folder as the earlier ones.
        inputs: What the record should say of all the files, earlier and new.
        fingerprint: A digest of them all.
    """

    corpus: Corpus
    inputs: dict[str, Any]
    fingerprint: str


def describe_inputs(corpus: Corpus) -> dict[str, Any]:
    """Return the folder that `source` is relative to, and a digest of each file by its name."""
    files = _files(corpus)
    return {"root": _root(corpus), "files": {name: _digest(file) for name, file in files.items()}}


def remembered_model(saved: Location | None) -> str | None:
    """Return the path of a local model. A URI is no use without its endpoint and credentials, which are never kept."""
    return saved.path if saved and not saved.scheme else None


def new_files(corpus: Corpus, earlier: FinishedRun) -> NewFiles:
    """Set apart the files that the earlier job did not read. One that has changed since is refused."""
    known = earlier.record.get("inputs") or _recovered_inputs(corpus, earlier)
    digests = {_path(file): _digest(file) for file in _files(corpus).values()}
    root = _present_root(known, digests)
    found = {posixpath.relpath(path, root): digest for path, digest in digests.items()}
    changed = [name for name, digest in found.items() if known["files"].get(name, digest) != digest]
    if changed:
        verb = "has" if len(changed) == 1 else "have"
        raise PcctError(f"{quoted(changed, 5)} {verb} changed since the job in {earlier.folder}. {_REMEDY}")

    renamed = _named_from(corpus, root)
    tables = [table for table in renamed.tables if _file(table.source).name not in known["files"]]
    files = known["files"] | found
    if files.keys() == found.keys():
        # The same command without --append then knows the folder for its own result.
        whole = fingerprint([table.source for table in renamed.tables])
    else:
        whole = hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()
    return NewFiles(replace(renamed, tables=tables), {"root": root, "files": files}, whole)


def _present_root(known: dict[str, Any], digests: dict[str, str]) -> str:
    """Return the recorded folder, unless the earlier files have moved to another. They would all look new there."""
    root, files = str(known["root"]), known["files"]
    if any(posixpath.relpath(path, root) in files for path in digests):
        return root
    is_gone = root.startswith("/") and not Path(root).exists()
    for path, digest in digests.items():
        for folder in _folders_above(path):
            name = posixpath.relpath(path, folder)
            if name in files and (is_gone or files[name] == digest):
                return folder
    return root


def _recovered_inputs(corpus: Corpus, earlier: FinishedRun) -> dict[str, Any]:
    """The first release kept one digest for all its files, so they must all be given again to be recognised."""
    names: set[str] = set()
    for parts in map(earlier.parts, ("labels", "rejected")):
        for table in parts.tables(["source"]):
            names.update(table["source"].unique().to_pylist())
    folders = {folder for file in _files(corpus).values() for folder in _folders_above(_path(file))}
    problem = f"--append needs {quoted(sorted(names), 5)} among its inputs, to recognise what {earlier.folder} holds."
    for root in sorted(folders, reverse=True):
        renamed = _named_from(corpus, root)
        tables = [table for table in renamed.tables if table.source.name in names]
        if len(tables) < len(names):
            continue
        if fingerprint([table.source for table in tables]) == earlier.record["input_fingerprint"]:
            return describe_inputs(replace(renamed, tables=tables)) | {"root": root}
        which = quoted(names) if len(names) == 1 else f"At least one of {quoted(sorted(names), 5)}"
        problem = f"{which} has changed since the job in {earlier.folder}. {_REMEDY}"
    raise PcctError(problem)


def _named_from(corpus: Corpus, root: str) -> Corpus:
    def renamed(source: Source) -> Source:
        file = _file(source)
        name = posixpath.relpath(_path(file), root) + source.name.removeprefix(file.name)
        return replace(source, name=name, container=source.container and renamed(source.container))

    return replace(corpus, tables=[replace(table, source=renamed(table.source)) for table in corpus.tables])


def _files(corpus: Corpus) -> dict[str, Source]:
    files = (_file(table.source) for table in corpus.tables)
    return {file.name: file for file in files}


def _file(source: Source) -> Source:
    """Return the file that holds a sheet or a member of an archive."""
    return _file(source.container) if source.container else source


def _path(file: Source) -> str:
    return posixpath.normpath(str(file.location))


def _root(corpus: Corpus) -> str:
    file = _file(corpus.tables[0].source)
    return posixpath.normpath(_path(file).removesuffix(file.name))


def _folders_above(path: str) -> list[str]:
    pieces = path.split("/")
    return ["/".join(pieces[:end]) or "/" for end in range(len(pieces) - 1, 0, -1)]


def _digest(file: Source) -> str:
    return fingerprint([Source(file.location, "", file.format)])

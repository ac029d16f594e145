"""Remembering which files a job read, so that --append can pass over those that it has labelled."""

import hashlib
import json
import posixpath
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pcct_ray.corpus.files.sources import Source, hash_sources
from pcct_ray.corpus.records import Corpus, Table
from pcct_ray.pipelines.categories.new_rows import stored_sources
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.record import InputFiles
from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class NewFiles:
    """What an append has to label.

    Args:
        corpus: The new files and the changed ones, named from the same folder as the earlier ones.
        copies: The names of the new files that have the very bytes of an earlier one.
        inputs: What the record should say of all the files, earlier and new.
        fingerprint: A digest of them all.
    """

    corpus: Corpus
    copies: list[str]
    inputs: InputFiles
    fingerprint: str


def describe_inputs(corpus: Corpus) -> InputFiles:
    """Return the folder that `source` is relative to, and a digest of each file by its name."""
    digests = {file.name: _digest(file) for file in _files(corpus)}
    return InputFiles(root=_root(corpus), files=digests)


def path_to_remember(model: Location) -> str | None:
    """Return the path of a local model. A URI is no use without its endpoint and credentials, which are never kept."""
    return None if model.scheme else model.path


def find_new_files(corpus: Corpus, earlier: FinishedRun, *, in_memory: bool = False) -> NewFiles:
    """Leave out the files whose bytes the earlier job has read.

    Args:
        corpus: The append's input.
        earlier: The job that it adds to.
        in_memory: Whether the input is a temporary file, whose folder means nothing.
    """
    known = earlier.record.inputs or _recovered_inputs(corpus, earlier)
    digests = {_path(file): _digest(file) for file in _files(corpus)}
    root = _root(corpus) if in_memory else _present_root(known, digests)
    digest_by_name = {posixpath.relpath(path, root): digest for path, digest in digests.items()}

    renamed = _named_from(corpus, root)
    known_digests = set(known.files.values())
    tables = []
    copies = []
    for table in renamed.tables:
        name = _file(table.source).name
        if known.files.get(name) == digest_by_name[name]:
            continue
        if digest_by_name[name] in known_digests and _is_known_by_its_bytes(table):
            copies.append(name)
        else:
            tables.append(table)

    files = known.files | digest_by_name
    if known.files.items() <= digest_by_name.items():
        # The input includes all the earlier files, so the same command without --append should match this folder.
        fingerprint = _fingerprint(renamed.tables)
    else:
        fingerprint = hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()
    inputs = InputFiles(root=known.root if in_memory else root, files=files)
    return NewFiles(replace(renamed, tables=tables), list(dict.fromkeys(copies)), inputs, fingerprint)


def _is_known_by_its_bytes(table: Table) -> bool:
    """Return whether a file with equal bytes must be a copy. A file of one row or a partition need not be."""
    return not table.source.partitions and len(list(islice(table.records(), 2))) > 1


def _present_root(known: InputFiles, digests: dict[str, str]) -> str:
    """Return the folder that holds the earlier files now. If they were moved, they would otherwise all look new."""
    root = known.root
    files = known.files
    if any(posixpath.relpath(path, root) in files for path in digests):
        return root
    is_gone = root.startswith("/") and not Path(root).exists()
    for path, digest in digests.items():
        for folder in _folders_above(path):
            name = posixpath.relpath(path, folder)
            if name in files and (is_gone or files[name] == digest):
                return folder
    return root


def _recovered_inputs(corpus: Corpus, earlier: FinishedRun) -> InputFiles:
    """Work out the files of a job whose record has only one digest for them all.

    Unless some of the corpus's files have that digest, each file's is left empty, and its rows will be compared.
    """
    names = stored_sources(earlier)
    folders = set()
    for file in _files(corpus):
        folders.update(_folders_above(_path(file)))
    best_root = _root(corpus)
    most_matches = 0
    for root in sorted(folders, reverse=True):
        renamed = _named_from(corpus, root)
        tables = [table for table in renamed.tables if table.source.name in names]
        if tables and _fingerprint(tables) == earlier.record.input_fingerprint:
            return InputFiles(root=root, files=describe_inputs(replace(renamed, tables=tables)).files)
        if len(tables) > most_matches:
            best_root = root
            most_matches = len(tables)
    return InputFiles(root=best_root, files=dict.fromkeys(sorted(names), ""))


def _named_from(corpus: Corpus, root: str) -> Corpus:
    """Return the corpus with each source named by its path below this folder."""

    def renamed(source: Source) -> Source:
        file = _file(source)
        name = posixpath.relpath(_path(file), root) + source.name.removeprefix(file.name)
        return replace(source, name=name, container=source.container and renamed(source.container))

    return replace(corpus, tables=[replace(table, source=renamed(table.source)) for table in corpus.tables])


def _files(corpus: Corpus) -> list[Source]:
    """Return each of the corpus's files once, however many tables it holds."""
    by_name = {}
    for table in corpus.tables:
        file = _file(table.source)
        by_name[file.name] = file
    return list(by_name.values())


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


def _fingerprint(tables: list[Table]) -> str:
    return hash_sources([table.source for table in tables])


def _digest(file: Source) -> str:
    return hash_sources([Source(file.location, "", file.format)])

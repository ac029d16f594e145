"""What every command that runs on Ray does before and around its own work."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pcct_ray.cli.console import logging_to
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.sources import fingerprint
from pcct_ray.engine.session import GPUS_VARIABLE, find_cluster
from pcct_ray.errors import PcctError
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def output_of(arguments: Namespace) -> Location:
    if not arguments.output:
        raise PcctError("Name a folder for the results with --output.")
    return Location.parse(arguments.output)


def open_folder(
    arguments: Namespace, command: str, corpus: Corpus, identity: dict[str, Any], models: Sequence[Location] = ()
) -> RunFolder:
    """Check the output folder, and change nothing. `identity` is all else that decides the result."""
    sources = [table.source for table in corpus.tables]
    reading = {
        "command": command,
        "text_columns": list(dict.fromkeys(table.text_column for table in corpus.tables)),
        "keep": corpus.kept.names,
        "no_split": bool(arguments.no_split),
    }
    folder = RunFolder(arguments.output, reading | identity, fingerprint(sources), overwrite=bool(arguments.overwrite))
    folder.check_spares([*(source.location for source in sources), *models])
    return folder


def already_done(folder: RunFolder, settings_file: str | None = None) -> bool:
    if folder.complete:
        where = (
            f"settings are in {folder.location / settings_file}" if settings_file else f"result is in {folder.location}"
        )
        print(f"Already done. The {where}")
    return folder.complete


def refuse_with_model(arguments: Namespace, flags: Sequence[str]) -> None:
    if given := [name for name in flags if getattr(arguments, name, None)]:
        raise PcctError(f"--model learns nothing, so --{given[0].replace('_', '-')} has no use. Leave one out.")


@contextmanager
def running(arguments: Namespace, corpus: Corpus, folder: RunFolder) -> Iterator[tuple[str, Progress]]:
    """Hold the folder, and mark it complete if the block ends well. Gives the cluster's address."""
    if arguments.gpus is not None:
        if arguments.gpus < 0:
            raise PcctError(f"--gpus cannot be {arguments.gpus}. Give the most GPUs to use, or 0 for none.")
        os.environ[GPUS_VARIABLE] = str(arguments.gpus)
    address = find_cluster(arguments.address) or "local"
    with folder.claimed(), logging_to(folder.location) as progress:
        for warning in corpus.warnings:
            progress.warn(warning)
        yield address, progress
        folder.note(progress)
        folder.finish()

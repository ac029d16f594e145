"""The terminal: a line for each stage of a job, tables, and users' text. What libraries print goes to the log."""

import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from pcct_ray.errors import PcctError, find_user_error, first_line, redacted
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


class ConsoleProgress(Progress):
    keeps_log = True

    def __init__(self) -> None:
        super().__init__()
        self.stream: TextIO = sys.stderr

    @contextmanager
    def showing(self, description: str) -> Iterator[Callable[[str], None]]:
        start = time.monotonic()
        line = f"{description} ..."
        if self.stream.isatty():
            columns = (
                bars.SpinnerColumn(),
                bars.TextColumn("{task.description}", markup=False),
                bars.TimeElapsedColumn(),
            )
            console = Console(file=self.stream)
            with bars.Progress(
                *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
            ) as bar:
                task = bar.add_task(line)
                yield lambda status: bar.update(task, description=f"{line} {status}")
            print(f"{line} {time.monotonic() - start:.0f} s", file=self.stream, flush=True)
        else:
            print(line, file=self.stream, flush=True)
            yield lambda status: print(f"  {status}", file=self.stream, flush=True)

    def tell(self, message: str) -> None:
        print(printable(message), file=self.stream, flush=True)

    def show_warning(self, message: str) -> None:
        print(f"warning: {printable(message)}", file=self.stream, flush=True)

    @contextmanager
    def capturing(self, log: Location | None = None) -> Iterator[None]:
        """Send all that this process and its children print to the log, and turn a failure into one line."""
        if log and not log.scheme:
            path = Path(log.path)
        else:
            path = Path(tempfile.mkdtemp(prefix="pcct-"), "run.log")
        sys.stdout.flush()
        real_stdout = os.dup(1)
        real_stderr = os.dup(2)
        stream = self.stream
        # Unbuffered, so that on a full disk there is nothing left to fail when the log is closed.
        with path.open("ab", buffering=0) as file, os.fdopen(real_stderr, "w", errors="replace") as self.stream:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
            try:
                yield
            except Exception as error:
                with suppress(OSError):
                    file.write(redacted(traceback.format_exc()).encode(errors="replace"))
                raise find_user_error(error) or _job_failed_error(error, path) from None
            finally:
                _flush_or_drop()
                os.dup2(real_stdout, 1)
                os.dup2(real_stderr, 2)
                os.close(real_stdout)
                self.stream = stream


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print the first column aligned left, and the others right."""
    lines = [list(map(printable, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.rjust(width) for cell, width in zip(line, widths, strict=True)]
        cells[0] = line[0].ljust(widths[0])
        print("  ".join(cells).rstrip())


def printable(text: str) -> str:
    """Return users' text on one line, with nothing that a terminal would take as a command."""
    return "".join(character if character.isprintable() else " " for character in text)


def _flush_or_drop() -> None:
    """Flush both streams. What cannot be written to the log is dropped, so that it does not reach the terminal."""
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), number)
            stream.flush()


def _job_failed_error(error: BaseException, log: Path) -> PcctError:
    text = redacted("".join(traceback.format_exception(error)))
    root_cause = re.search(r"^[\w.]+(?:Error|Exception): .+", text, re.MULTILINE)
    cause = root_cause[0] if root_cause else first_line(error)
    return PcctError(f"The job failed ({cause[:200]}). See {log}; the same command carries on.")

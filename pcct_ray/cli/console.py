"""What the user sees while a job runs: a line a stage. Everything else goes to the log."""

import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from pcct_ray.cli.terminal import printable
from pcct_ray.errors import PcctError, first_line, mendable_cause, redacted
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
    def watching(self, log: Location | None = None) -> Iterator[None]:
        """Send all that this process and its children print to the log, and turn a failure into one line."""
        path = Path(log.path) if log and not log.scheme else Path(tempfile.mkdtemp(prefix="pcct-"), "run.log")
        sys.stdout.flush()
        kept, stream = (os.dup(1), os.dup(2)), self.stream
        # Unbuffered, so that on a full disk there is nothing left to fail when the log is closed.
        with path.open("ab", buffering=0) as file, os.fdopen(kept[1], "w", errors="replace") as self.stream:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
            try:
                yield
            except Exception as error:
                with suppress(OSError):
                    file.write(redacted(traceback.format_exc()).encode(errors="replace"))
                raise mendable_cause(error) or _failure(error, path) from None
            finally:
                _flush_or_drop()
                os.dup2(kept[0], 1)
                os.dup2(kept[1], 2)
                os.close(kept[0])
                self.stream = stream


def _flush_or_drop() -> None:
    """What could not be written to the log must not come out on the terminal afterwards."""
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), number)
            stream.flush()


def _failure(error: BaseException, log: Path) -> PcctError:
    text = redacted("".join(traceback.format_exception(error)))
    first = re.search(r"^[\w.]+(?:Error|Exception): .+", text, re.MULTILINE)
    cause = first[0] if first else first_line(error)
    return PcctError(f"The job failed ({cause[:200]}). See {log}; the same command carries on.")

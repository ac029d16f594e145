"""What the user sees while a job runs: a line a stage. Everything else goes to the log."""

import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from pcct_ray.cli.terminal import printable
from pcct_ray.errors import PcctError, disk_full, first_line
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


class ConsoleProgress(Progress):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    @contextmanager
    def showing(self, description: str) -> Iterator[None]:
        start = time.monotonic()
        line = f"{description} ..."
        if self.stream.isatty():
            columns = bars.SpinnerColumn(), bars.TextColumn(line, markup=False), bars.TimeElapsedColumn()
            console = Console(file=self.stream)
            with bars.Progress(
                *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
            ) as bar:
                bar.add_task(description)
                yield
            print(f"{line} {time.monotonic() - start:.0f} s", file=self.stream, flush=True)
        else:
            print(line, file=self.stream, flush=True)
            yield

    def show_warning(self, message: str) -> None:
        print(f"warning: {printable(message)}", file=self.stream, flush=True)


@contextmanager
def logging_to(folder: Location) -> Iterator[Progress]:
    """Send all that this process and its children print to the folder's log, and turn failures into one line."""
    log = Path(tempfile.mkdtemp(prefix="pcct-") if folder.scheme else folder.path, "run.log")
    sys.stdout.flush()
    kept = os.dup(1), os.dup(2)
    # Unbuffered, so that on a full disk there is nothing left to fail when the log is closed.
    with log.open("ab", buffering=0) as file, os.fdopen(kept[1], "w", errors="replace") as terminal:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            yield ConsoleProgress(terminal)
        except Exception as error:
            with suppress(OSError):
                file.write(traceback.format_exc().encode(errors="replace"))
            raise _explained(error, log) from None
        finally:
            _flush_or_drop()
            os.dup2(kept[0], 1)
            os.dup2(kept[1], 2)
            os.close(kept[0])


def _flush_or_drop() -> None:
    """What could not be written to the log must not come out on the terminal afterwards."""
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), number)
            stream.flush()


def _explained(error: BaseException, log: Path) -> PcctError:
    if type(error) is PcctError:  # Exactly, since Ray's wrappers subclass the error that they carry.
        return error
    # An error's causes reach the driver from a worker only as the text of their tracebacks.
    text = "".join(traceback.format_exception(error))
    if full := disk_full(text):
        return full
    if ours := re.search(r"^pcct_ray\.errors\.PcctError: (.+)", text, re.MULTILINE):
        return PcctError(ours[1])
    first = re.search(r"^[\w.]+(?:Error|Exception): .+", text, re.MULTILINE)
    cause = first[0] if first else first_line(error)
    return PcctError(f"The job failed ({cause[:200]}). See {log}; the same command carries on.")

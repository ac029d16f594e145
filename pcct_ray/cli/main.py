"""The `pcct` command."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from pcct_ray.cli.parser import parse
from pcct_ray.errors import PcctError, disk_full, first_line

_MODULES = {
    "fit": "run",
    "label": "run",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        arguments = parse(argv)
        importlib.import_module(f"pcct_ray.cli.{_MODULES.get(arguments.command, arguments.command)}").run(arguments)
    except PcctError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(
            f"error: {disk_full(error) or f'{first_line(error)}. Check the path and its permissions.'}", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
    return 0

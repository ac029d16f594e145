"""The `pcct` command: flags become a configuration, a pipeline runs, and its result is shown."""

import io
import os
import sys
from collections.abc import Sequence

from pcct_ray.cli.parser import parse
from pcct_ray.errors import PcctError, disk_full, first_line
from pcct_ray.pipelines.config import Config, InspectConfig, ReviewConfig


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status. A mistake gives one line and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run(parse(argv))
    except PcctError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        cause = disk_full(error) or f"{first_line(error)}. Check the path and its permissions."
        print(f"error: {cause}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
    return 0


def _run(config: Config) -> None:
    # Each branch imports its own code, so that `pcct inspect` answers at once.
    if isinstance(config, InspectConfig):
        from pcct_ray.cli.inspect import inspect

        inspect(config)
    elif isinstance(config, ReviewConfig):
        from pcct_ray.cli.review import review

        review(config)
    else:
        from pcct_ray.cli.commands import run

        run(config)

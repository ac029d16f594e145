"""The one exception that users are meant to see, and help in wording it."""

import errno
import os
from collections.abc import Iterable


class PcctError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


def quoted(names: Iterable[str], most: int = 20) -> str:
    """Names for a message: "a", "b" and "c"."""
    shown = [f'"{" ".join(name.split())[:60]}"' for name in names]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def disk_full(error: BaseException | str) -> PcctError | None:
    """The error to show if that is the cause. It goes by the text, which is all that survives some libraries."""
    if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
        return PcctError("The disk is full. Free some space, then run the same command to carry on.")
    return None

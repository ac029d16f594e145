"""The one exception that users are meant to see, and help in wording it."""

import errno
import os
import re
import traceback
from collections.abc import Iterable

# A path library turns "://" into ":/", and a secret can hold any character, "/" and "@" included.
_USER_AND_SECRET = re.compile(r"(?<=\w:/)(/?)[^\s/:@]*:\S*@")
_SECRET_PARAMETER = re.compile(r"(?<=[?&])(\w*(?:secret|token|password|key|sig)\w*=)[^\s&'\"]+", re.IGNORECASE)


class PcctError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str = "", *details: object) -> None:
        super().__init__(redacted(str(message)), *details)


def redacted(text: str) -> str:
    """Return the text without the credentials of any URI in it."""
    return _SECRET_PARAMETER.sub(r"\1***", _USER_AND_SECRET.sub(r"\1***@", text))


def quoted(names: Iterable[str], most: int = 20) -> str:
    """Return names for a message, as in: "a", "b" and "c"."""
    shown = []
    for name in names:
        one_line = " ".join(redacted(name).split())
        shown.append(f'"{one_line[:60]}"')
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def first_line(error: BaseException) -> str:
    """Return the first line of an error's message, or the error's kind if it has no message."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return redacted(lines[0])


def disk_full(error: BaseException | str) -> PcctError | None:
    """Return the error to show if the disk is full. This goes by the text, which is all that some libraries keep."""
    if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
        return PcctError("The disk is full. Free some space, then run the same command to carry on.")
    return None


def find_user_error(error: BaseException) -> PcctError | None:
    """Return the user's mistake behind a failed job, even if it was found on a worker."""
    if type(error) is PcctError:  # Exactly, since Ray's wrappers subclass the error that they carry.
        return error
    # An error's causes reach the driver from a worker only as the text of their tracebacks.
    text = "".join(traceback.format_exception(error))
    if disk_error := disk_full(text):
        return disk_error
    if match := re.search(r"^pcct_ray\.errors\.PcctError: (.+)", text, re.MULTILINE):
        return PcctError(match[1])
    return None

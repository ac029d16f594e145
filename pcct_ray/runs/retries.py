"""Trying again when an object store fails for a moment."""

import re
from typing import NoReturn

from tenacity import RetryCallState, retry, retry_if_exception, stop_after_delay, wait_random_exponential

from pcct_ray.errors import PcctError

# pyarrow raises a plain OSError for every fault, so its text is all there is to go by. The codes of curl are for a
# timeout or a broken connection. A refused one is far likelier to be a wrong address, and is reported at once.
_PASSING = re.compile(
    r"AWS Error (?:INTERNAL_FAILURE|SLOW_DOWN|SERVICE_UNAVAILABLE|THROTTLING|REQUEST_TIMEOUT)"
    r"|HTTP status (?:429|50[0234])"
    r"|curlCode: (?:18|28|52|55|56)\b"
)
_SECONDS = 180


def _is_passing(error: BaseException) -> bool:
    return isinstance(error, OSError | PcctError) and bool(_PASSING.search(str(error)))


def _give_up(state: RetryCallState) -> NoReturn:
    fault = _PASSING.findall(str(state.outcome and state.outcome.exception()))[0]
    raise PcctError(f"The storage keeps failing ({fault}). When it is back, run the same command to carry on.")


retried = retry(
    retry=retry_if_exception(_is_passing),
    wait=wait_random_exponential(multiplier=0.5, max=20),
    stop=stop_after_delay(_SECONDS),
    retry_error_callback=_give_up,
)
"""Decorates a function that reads or writes storage, and that may safely run twice."""

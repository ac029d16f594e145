"""One line a stage, how far a long stage has got, and warnings."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from pcct_ray.errors import find_user_error, quoted, redacted
from pcct_ray.runs.storage import Location

logger = logging.getLogger("pcct_ray")

SECONDS_BETWEEN_UPDATES = 30


class StageClock:
    """Estimates how long a stage has left, from the share of its work that is done."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.follow(lambda: 0.0)

    def follow(self, share_done: Callable[[], float]) -> None:
        """Take the share from this function."""
        self._share_done = share_done
        self._share_at_start = share_done()
        self._first_gain: tuple[float, float] | None = None

    def status(self) -> str:
        """Describe the progress. The pace is taken from the first gain onwards, since models load before that."""
        share = self._share_done()
        now = time.monotonic()
        if not self._share_at_start < share < 1:
            return f"{_duration(now - self.started)} so far"
        self._first_gain = self._first_gain or (share, now)
        first_share, since = self._first_gain
        if share <= first_share:
            return f"{share:.0%} done"
        seconds_left = (1 - share) * (now - since) / (share - first_share)
        return f"{share:.0%} done, about {_duration(seconds_left)} left"


_clock: ContextVar[StageClock | None] = ContextVar("clock", default=None)


def track(share_done: Callable[[], float]) -> None:
    """Tell the running stage, if there is one, how to find the share of its work that is done."""
    if clock := _clock.get():
        clock.follow(share_done)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min"


class Progress:
    """Times the stages of a job and collects its warnings. It logs them; the command line shows them instead."""

    keeps_log = False
    """Whether what the libraries print goes to a file, and so need not be silenced."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []
        self._rare_categories: set[str] = set()

    @contextmanager
    def stage(self, key: str, description: str) -> Iterator[None]:
        """Show a stage by its description while it runs, and time it under this key of run.json."""
        with self.timing(key), self.showing(description) as show_status, _updating(show_status):
            yield

    @contextmanager
    def timing(self, key: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[key] = round(self.seconds.get(key, 0) + time.monotonic() - start, 1)

    def warn(self, message: str) -> None:
        self.warnings.append(redacted(message))
        self.show_warning(self.warnings[-1])

    def warn_of_rare_categories(self, counts: dict[str, int], segments: int) -> None:
        """Warn once of each category that has under 1% of the segments, and under a twentieth of an even share."""
        bound = segments * min(0.01, 0.05 / len(counts))
        rare = [name for name, count in counts.items() if count <= bound and name not in self._rare_categories]
        if rare:
            self._rare_categories.update(rare)
            self.warn(
                f"Almost no segment is about {quoted(rare)}. If you expected some, rename or describe the category."
            )

    @contextmanager
    def capturing(self, log: Location | None = None) -> Iterator[None]:
        """Surround a job's work, and raise a mistake that a worker found as the PcctError that it is.

        Args:
            log: Where the job's log belongs, for a subclass that keeps one.
        """
        try:
            yield
        except Exception as error:
            if cause := find_user_error(error):
                raise cause from None
            raise

    @contextmanager
    def showing(self, description: str) -> Iterator[Callable[[str], None]]:
        """Show that a stage runs, and yield the function that shows how far it has got."""
        logger.info(description)
        yield lambda status: logger.info("%s: %s", description, status)

    def tell(self, message: str) -> None:
        """Say something that is neither a stage nor a warning."""
        logger.info(message)

    def show_warning(self, message: str) -> None:
        logger.warning(message)


@contextmanager
def _updating(show_status: Callable[[str], None]) -> Iterator[None]:
    """Show the stage's status at intervals, from a thread, since the stage itself mostly waits for Ray."""
    clock = StageClock()
    finished = threading.Event()

    def update() -> None:
        while not finished.wait(SECONDS_BETWEEN_UPDATES):
            with suppress(OSError, ValueError):  # If the job's storage fails, the stage itself says so.
                show_status(clock.status())

    thread = threading.Thread(target=update, daemon=True)
    token = _clock.set(clock)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        _clock.reset(token)

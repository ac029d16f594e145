"""One line a stage, and warnings."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pcct_ray.errors import mendable_cause, quoted, redacted
from pcct_ray.runs.storage import Location

logger = logging.getLogger("pcct_ray")


class Progress:
    """Times the stages of a job and collects its warnings. It logs them; the command line shows them instead."""

    keeps_log = False
    """Whether what the libraries print goes to a file, and so need not be silenced."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []
        self._empty: set[str] = set()

    @contextmanager
    def stage(self, key: str, description: str) -> Iterator[None]:
        with self.timing(key), self.showing(description):
            yield

    @contextmanager
    def timing(self, key: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[key] = round(self.seconds.get(key, 0) + time.monotonic() - start, 1)

    def warn(self, message: str) -> None:
        self.warnings.append(redacted(message))
        self.show_warning(self.warnings[-1])

    def warn_if_empty(self, counts: dict[str, int], segments: int) -> None:
        """Warn once of each category that has under 1% of the segments, and under a twentieth of an even share."""
        bound = segments * min(0.01, 0.05 / len(counts))
        if rare := [name for name, count in counts.items() if count <= bound and name not in self._empty]:
            self._empty.update(rare)
            self.warn(
                f"Almost no segment is about {quoted(rare)}. If you expected some, rename or describe the category."
            )

    @contextmanager
    def watching(self, log: Location | None = None) -> Iterator[None]:
        """Surround a job's work, and raise a mistake that a worker found as the PcctError that it is.

        Args:
            log: Where the job's log belongs, for a subclass that keeps one.
        """
        try:
            yield
        except Exception as error:
            if cause := mendable_cause(error):
                raise cause from None
            raise

    @contextmanager
    def showing(self, description: str) -> Iterator[None]:
        logger.info(description)
        yield

    def tell(self, message: str) -> None:
        """Say something that is neither a stage nor a warning."""
        logger.info(message)

    def show_warning(self, message: str) -> None:
        logger.warning(message)

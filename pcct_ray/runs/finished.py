"""The folder of a job that has finished: opening it, checking that it is whole, and renewing its findings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pcct_ray.errors import PcctError
from pcct_ray.runs.lock import locked
from pcct_ray.runs.ownership import LOG_FILE, find_foreign_file, owned_entries, remove_entry, unique
from pcct_ray.runs.parts import RESTORE_ADVICE, Parts
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class FinishedRun:
    folder: Location
    record: RunRecord
    reused: bool = False
    """Whether a job found these results already there."""

    @property
    def command(self) -> str:
        return self.record.command

    def parts(self, name: str) -> Parts:
        """Return the parts of one of the folder's tables, such as "labels"."""
        return Parts.found_in(self.folder / name)

    def check_whole(self) -> None:
        """Refuse results that have lost a part, gained one, or have one that is cut short."""
        counts = self.record.counts
        if self.command == "label":
            self._check_row_count("labels", counts.segments or 0)
        elif self.command == "prefer predict":
            self._check_row_count("preferences", counts.pairs or 0)
        else:
            return
        self._check_row_count("rejected", counts.total_rejected)

    @contextmanager
    def renewing(self, writes: Sequence[str], replaces: Sequence[str] = ()) -> Iterator[None]:
        """Hold the folder while the block writes some of its files again, and then save the record.

        Args:
            writes: The files that the block will write.
            replaces: Files that are out of date afterwards, unless they are among `writes`. Only ours are removed.
        """
        with locked(self.folder):
            if RunRecord.read(self.folder) != self.record:
                raise PcctError(f"Another job has just written to {self.folder}. Run the command again.")
            owned = owned_entries(self.record)
            owned.remove(LOG_FILE)
            if file := find_foreign_file(self.folder, writes, owned):
                raise PcctError(f"No job of pcct wrote {file}, and the findings would replace it. Move it away.")

            # The files are claimed before they exist, so that an interruption leaves none that looks like the user's.
            self.record.entries = unique(owned, writes)
            self.record.write(self.folder)
            try:
                yield
                for name in set(owned).intersection(replaces).difference(writes):
                    remove_entry(self.folder, name)
                    owned.remove(name)
            finally:
                written = [name for name in writes if (self.folder / name).exists()]
                self.record.entries = unique(owned, written)
                self.record.write(self.folder)

    def _check_row_count(self, name: str, expected: int) -> None:
        parts = self.parts(name)
        actual = parts.count()
        if actual == expected:
            return
        problem = f"{parts.folder} holds {actual:,} rows, where the job wrote {expected:,}"
        written = set(self.record.parts.get(name, parts.names))
        if actual > expected:
            added = min(set(parts.names) - written, default="the files that were added")
            raise PcctError(f"{problem}. Move {added} out of it.")
        if missing := written - set(parts.names):
            raise PcctError(f"{problem}, because {min(missing)} is missing. {RESTORE_ADVICE}")
        raise PcctError(f"{problem}, because a part is missing or was changed. {RESTORE_ADVICE}")


def open_finished_run(name: str, *commands: str) -> FinishedRun:
    """Open the output folder of a finished job, and check that it is whole.

    Args:
        name: The folder's path or URI.
        commands: The kinds of job that are wanted, such as "label". Without any, every kind is.
    """
    folder = Location.parse(name)
    record = RunRecord.read(folder)
    if record is None or (commands and record.command not in commands):
        wanted = " or ".join(f"pcct {command}" for command in commands)
        raise PcctError(f"{folder} holds no labels. Give the folder that {wanted or 'a job'} wrote.")
    if not record.is_complete:
        raise PcctError(f"The job in {folder} has not finished. Run its command again to finish it.")
    run = FinishedRun(folder, record)
    run.check_whole()
    return run

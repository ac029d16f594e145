"""Writing a finished job's findings again, in place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pcct_ray.errors import PcctError
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.lock import locked
from pcct_ray.runs.ownership import LOG, foreign_file, owned_entries, remove_entry
from pcct_ray.runs.record import FILE, read_record


@contextmanager
def renewing(run: FinishedRun, writes: Sequence[str], replaces: Sequence[str]) -> Iterator[None]:
    """Hold the folder while the block writes some of its files, and then save the run's record.

    Args:
        run: The finished job.
        writes: The files that the block will write.
        replaces: Files that are out of date afterwards, unless they are among `writes`. Only ours are removed.
    """
    with locked(run.folder):
        if read_record(run.folder) != run.record:
            raise PcctError(f"Another job has just written to {run.folder}. Run the command again.")
        owned = [name for name in owned_entries(run.record) if name != LOG]
        file = foreign_file(run.folder, writes, owned)
        if file:
            raise PcctError(f"No job of pcct wrote {file}, and the findings would replace it. Move it away.")
        # The files are claimed before they exist, so that an interruption leaves none that looks like the user's.
        run.record["entries"] = list(dict.fromkeys([*owned, *writes]))
        (run.folder / FILE).write_json(run.record)
        try:
            yield
            stale = [name for name in owned if name in replaces and name not in writes]
            for name in stale:
                remove_entry(run.folder, name)
            owned = [name for name in owned if name not in stale]
        finally:
            written = [name for name in writes if (run.folder / name).exists()]
            run.record["entries"] = list(dict.fromkeys([*owned, *written]))
            (run.folder / FILE).write_json(run.record)

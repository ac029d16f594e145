"""The folder of a job that has finished, checked to be whole before anything is read from it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import RESTORE, Parts, part_name
from pcct_ray.runs.record import RunRecord, read_record
from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class FinishedRun:
    folder: Location
    record: RunRecord
    reused: bool = False
    """Whether a job found these results already there."""

    @property
    def command(self) -> str:
        return str(self.record["settings"].get("command"))

    def parts(self, name: str) -> Parts:
        return Parts.found_in(self.folder / name)

    def check_whole(self) -> None:
        """Refuse results that have lost a part, gained one, or have one that is cut short."""
        counts = self.record["counts"]
        results = {"label": ("labels", "segments"), "prefer predict": ("preferences", "pairs")}
        if self.command in results:
            name, unit = results[self.command]
            self._check_parts(name, counts[unit])
            self._check_parts("rejected", sum(counts["rejected"].values()))

    def _check_parts(self, name: str, rows: int) -> None:
        parts = self.parts(name)
        found = parts.count()
        if found == rows:
            return
        problem = f"{parts.folder} holds {found:,} rows, where the job wrote {rows:,}"
        written = self.record.get("parts", {}).get(name)
        if found > rows:
            extra = [part for part in parts.names if written and part not in written]
            raise PcctError(f"{problem}. Move {extra[0] if extra else 'the files that were added'} out of it.")
        missing = [part for part in written if part not in parts.names] if written else [_first_gap(parts.names)]
        cause = f"{missing[0]} is missing" if missing else "a part was changed"
        raise PcctError(f"{problem}, because {cause}. {RESTORE}")


def finished_run(name: str, *commands: str) -> FinishedRun:
    """Open the output folder of a finished job.

    Args:
        name: The folder's path or URI.
        commands: The kinds of job that are wanted, such as "label". Without any, every kind is.
    """
    folder = Location.parse(name)
    record = read_record(folder)
    if record is None or (commands and record["settings"].get("command") not in commands):
        wanted = " or ".join(f"pcct {command}" for command in commands) or "a job"
        raise PcctError(f"{folder} holds no labels. Give the folder that {wanted} wrote.")
    if record["status"] != "complete":
        raise PcctError(f"The job in {folder} has not finished. Run its command again to finish it.")
    run = FinishedRun(folder, record)
    run.check_whole()
    return run


def _first_gap(names: list[str]) -> str:
    """Name a missing part from the numbering of the others, for a record that does not list its parts."""
    matches = [re.fullmatch(r"part-(\d+)-(\d+)\.parquet", name) for name in names]
    numbers = [(0, -1), *((int(match[1]), int(match[2])) for match in matches if match)]
    for (group, number), following in pairwise(numbers):
        if following not in ((group, number + 1), (group + 1, 0)):
            return part_name(group, number + 1) if following[0] == group else part_name(group + 1, 0)
    group, number = numbers[-1]
    return f"{part_name(group, number + 1)} or a later part"

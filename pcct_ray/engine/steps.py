"""The functions and actors that a part passes through in Ray Data.

Ray Data may cut and join blocks between two steps. So a part travels as a parcel: one row, with the part's name in
`part` and all its rows in `rows`. A parcel also gathers the CPU seconds that each step spent on it.
"""

import gc
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa

from pcct_ray.engine.devices import claim_device
from pcct_ray.runs.collector import collector_paused
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.storage import Location

Stage = Callable[[pa.Table], pa.Table]
Build = Callable[[], Stage]
Read = Callable[[str], pa.Table]


def packed(parcel: pa.Table, table: pa.Table) -> pa.Table:
    structs = table.to_struct_array()
    rows = structs.chunk(0) if structs.num_chunks == 1 else structs.combine_chunks()  # That would copy even one chunk.
    return _emptied(parcel).append_column("rows", pa.LargeListArray.from_arrays([0, len(table)], rows))


def unpacked(parcel: pa.Table) -> pa.Table:
    return pa.Table.from_struct_array(parcel["rows"][0].values)


@dataclass(frozen=True)
class ReadStep:
    """Reads and tokenises a part. Tasks hold no CPU while they wait, and their processes keep the tokenizer."""

    read: Read = field(compare=False)
    build: Build = field(compare=False)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, parcel: pa.Table) -> pa.Table:
        tokenise, start = _tokeniser(self), time.process_time()
        return _timed(packed(parcel, tokenise(self.read(_name(parcel)))), "prepare", time.process_time() - start)


def write_step(finish: Stage | None, target: Location, parcel: pa.Table) -> pa.Table:
    start, table = time.process_time(), unpacked(parcel)
    write_part(target / _name(parcel), finish(table) if finish else table)
    return _timed(_emptied(parcel), "write", time.process_time() - start)


class ModelActor:
    """Loads a stage once, and applies it to tables."""

    @collector_paused()
    def __init__(self, build: Build, threads: int) -> None:
        self.failure: Exception | None = None
        try:
            claim_device()
            import torch

            torch.set_num_threads(threads)
            self.stage = build()
            gc.freeze()  # The libraries and the model last as long as the process.
        except Exception as error:  # From a constructor, it would reach the driver only as a dead actor.
            self.failure = error

    def __call__(self, table: pa.Table) -> pa.Table:
        if self.failure:
            raise self.failure

        from pcct_ray.models.precision import mixed_precision
        from pcct_ray.models.pretrained import best_device

        with mixed_precision(best_device()):
            return self.stage(table)


class PartActor:
    """Applies a stage to parcels. Given `read` and `target`, it fetches and stores their rows by itself."""

    def __init__(self, build: Build, threads: int, read: Read | None = None, target: Location | None = None) -> None:
        self.apply, self.read, self.target = ModelActor(build, threads), read, target
        self.clock = time.process_time()

    def __call__(self, parcel: pa.Table) -> pa.Table:
        found = self.apply(self.read(_name(parcel)) if self.read else unpacked(parcel))
        if self.target:
            write_part(self.target / _name(parcel), found)
        else:
            parcel = packed(parcel, found)
        # The clock runs between calls too, so that it counts Ray's own work in this process.
        before, self.clock = self.clock, time.process_time()
        return _timed(parcel, "model", self.clock - before)


@lru_cache(maxsize=1)
def _tokeniser(step: ReadStep) -> Stage:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # There is a task on every CPU already.
    return step.build()


def _name(parcel: pa.Table) -> str:
    return str(parcel["part"][0].as_py())


def _emptied(parcel: pa.Table) -> pa.Table:
    return parcel.select([name for name in parcel.column_names if name != "rows"])


def _timed(parcel: pa.Table, step: str, seconds: float) -> pa.Table:
    return parcel.append_column(step, pa.array([seconds]))

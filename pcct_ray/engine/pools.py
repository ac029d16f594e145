"""Running a model over parts or over a Dataset, on actors that load it once."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import ray.data

from pcct_ray.engine.autoscaling import wait_for_a_gpu
from pcct_ray.engine.datasets import dataset_of, part_names, tables, with_limits
from pcct_ray.engine.resources import HEAVY_GIB, Hardware, Pool
from pcct_ray.engine.steps import Build, ModelActor, PartActor, ReadStep, Stage, packed, unpacked, write_step
from pcct_ray.runs.parts import Parts, part_name
from pcct_ray.runs.progress import track
from pcct_ray.runs.storage import Location

# A GPU takes minutes to start and about a second for a part, so a sleeping one is woken only for this many.
_PARTS_A_WOKEN_GPU = 50
_PARCELS: dict[str, Any] = {"batch_format": "pyarrow", "batch_size": 1}


@dataclass(frozen=True)
class GpuStages:
    """A stage in three steps, of which only `model` runs on the GPU's actor. Two threads call that one at once."""

    tokenise: Build
    model: Build
    finish: Stage | None = None


class Mapped(NamedTuple):
    parts: Parts
    cpu_seconds: dict[str, float]
    """What each step spent in this run, over all its workers, once they had loaded their models."""


def map_parts(
    source: Parts, target: Location, build: Build, on_gpu: GpuStages | None = None, gib: float = HEAVY_GIB
) -> Mapped:
    """Give each part of `source` a part of the same name in `target`, unless an interrupted run already has.

    Args:
        source: The parts to read.
        target: The folder to write into.
        build: Loads the stage.
        on_gpu: Stands in for `build` where there are GPUs.
        gib: The memory that the stage needs on a CPU.
    """
    target.make_folder()
    done = set(Parts.found_in(target).undamaged())
    pending = [name for name in source.names if name not in done]
    seconds: dict[str, float] = defaultdict(float)
    finished = len(source.names) - len(pending)
    if pending:
        track(lambda: finished / len(source.names))
        for receipt in tables(_pipeline(source, pending, target, build, on_gpu, gib)):
            finished += len(receipt)
            for step in receipt.column_names[1:]:
                seconds[step] += sum(receipt[step].to_pylist())
    return Mapped(Parts(target, source.names), dict(seconds))


def map_table(table: pa.Table, work: Location, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Apply `build()` to a bounded table in equal parts of at most `rows`, keeping the finished ones in `work`."""
    return map_parts(Parts.of(table, work / "in", rows), work / "out", build, gib=gib).parts.whole()


def map_in_memory(table: pa.Table, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Do as `map_table` does, for a small table. This writes nothing, and so cannot resume."""
    starts = range(0, len(table), rows)
    parcels = [packed(pa.table({"part": [part_name(start)]}), table.slice(start, rows)) for start in starts]
    pool = Hardware.current().actors(len(parcels), gib)
    compute = ray.data.ActorPoolStrategy(size=1 if pool.gpus else min(pool.size, len(parcels)))
    done = _on_actors(dataset_of(parcels), pool, compute, build)
    found: dict[str, pa.Table] = {}
    track(lambda: len(found) / len(parcels))
    for block in tables(done):
        for row, name in enumerate(block["part"].to_pylist()):
            found[name] = block.slice(row, 1)
    return pa.concat_tables(unpacked(found[part_name(start)]) for start in starts)


def map_dataset(dataset: ray.data.Dataset, build: Build, batch_size: int) -> ray.data.Dataset:
    """Lazily apply `build()` to a user's Dataset."""
    hardware = Hardware.current()
    pool = hardware.actors()
    start = hardware.gpus_to_start_with if pool.gpus else pool.size
    labelled = dataset.map_batches(
        ModelActor,
        fn_constructor_args=(build, pool.threads),
        batch_format="pyarrow",
        batch_size=batch_size,
        # If actors held every CPU, the Dataset's own reads and writes would never run.
        num_cpus=max(0, pool.cpus - 1),
        num_gpus=pool.gpus,
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(start, pool.size), max_size=pool.size),
    )
    return with_limits(labelled)


def _pipeline(
    source: Parts, names: list[str], target: Location, build: Build, on_gpu: GpuStages | None, gib: float
) -> ray.data.Dataset:
    wait_for_a_gpu()
    hardware = Hardware.current()
    pool = hardware.actors(len(source.names), gib)
    start = max(hardware.gpus_to_start_with, len(names) // _PARTS_A_WOKEN_GPU) if pool.gpus else pool.size
    # Unless the user set a limit, the pool may grow, so that a node that joins gets work.
    most = min(pool.size, len(names)) if hardware.gpus_capped else len(names)
    sized = partial(ray.data.ActorPoolStrategy, min_size=1, initial_size=min(start, pool.size, most), max_size=most)
    if not (pool.gpus and on_gpu):
        return _on_actors(part_names(names), pool, sized(max_tasks_in_flight_per_actor=2), build, source.read, target)

    # While one thread waits for the card, the other pads and copies the next part.
    compute = sized(max_tasks_in_flight_per_actor=4, max_concurrent_calls_per_actor=2, enable_true_multi_threading=True)
    tokenised = part_names(names).map_batches(ReadStep(source.read, on_gpu.tokenise).run, **_PARCELS)
    scored = _on_actors(tokenised, pool, compute, on_gpu.model)
    return scored.map_batches(partial(write_step, on_gpu.finish, target), **_PARCELS)


def _on_actors(
    parcels: ray.data.Dataset, pool: Pool, compute: ray.data.ActorPoolStrategy, build: Build, *storage: Any
) -> ray.data.Dataset:
    return parcels.map_batches(
        PartActor,
        fn_constructor_args=(build, pool.threads, *storage),
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
        compute=compute,
        **_PARCELS,
    )

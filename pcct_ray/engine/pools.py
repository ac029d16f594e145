"""Running a model over parts or over a Dataset, on actors that load it once."""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import ray
import ray.data

from pcct_ray.engine.resources import HEAVY_GIB, Hardware
from pcct_ray.runs.parts import Parts, read_part, write_part
from pcct_ray.runs.storage import Location

Stage = Callable[[pa.Table], pa.Table]
Build = Callable[[], Stage]

# A GPU takes minutes to start and about a second for a part, so a sleeping one is woken only for this many.
_PARTS_A_WOKEN_GPU = 50
_prepared_by: dict[str, Stage] = {}


def map_parts(
    source: Parts, target: Location, build: Build, tokenise: Build | None = None, gib: float = HEAVY_GIB
) -> Parts:
    """Give each part of `source` a part of the same name in `target`, unless an interrupted run already has.

    Where the actors have GPUs, CPU tasks read the parts and apply `tokenise()` ahead of them. `gib` is the
    memory that the stage needs on a CPU.
    """
    target.make_folder()
    done = set(Parts.found_in(target).undamaged())
    if pending := [name for name in source.names if name not in done]:
        hardware, work = Hardware.current(), _items(pending)
        pool = hardware.actors(len(source.names), gib)
        start = max(hardware.gpus_to_start_with, len(pending) // _PARTS_A_WOKEN_GPU) if pool.gpus else pool.size
        # The pool may grow, so that a node that joins gets work.
        most = min(pool.size, len(pending)) if pool.gpus and hardware.gpus_capped else len(pending)
        if pool.gpus and tokenise:
            work = work.map(partial(_prepare, source.folder, tokenise, uuid.uuid4().hex))
        _drain(
            work.map(
                _PartActor,
                fn_constructor_args=(build, pool.threads, source.folder, target),
                num_cpus=pool.cpus,
                num_gpus=pool.gpus,
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, initial_size=min(start, pool.size, most), max_size=most, max_tasks_in_flight_per_actor=2
                ),
            )
        )
    return Parts(target, source.names)


def map_table(table: pa.Table, work: Location, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Apply `build()` to a bounded table in equal parts of at most `rows`, keeping the finished ones in `work`."""
    return map_parts(Parts.of(table, work / "in", rows), work / "out", build, gib=gib).whole()


def map_in_memory(table: pa.Table, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Do as `map_table` does, for a small table. This writes nothing, and so cannot resume."""
    parts = [table.slice(start, rows) for start in range(0, len(table), rows)]
    pool = Hardware.current().actors(len(parts), gib)
    done = _items([pickle.dumps(numbered) for numbered in enumerate(parts)]).map(
        _MemoryActor,
        fn_constructor_args=(build, pool.threads),
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
        compute=ray.data.ActorPoolStrategy(size=1 if pool.gpus else min(pool.size, len(parts))),
    )
    return pa.concat_tables(_results(done))


def map_dataset(dataset: ray.data.Dataset, build: Build, batch_size: int) -> ray.data.Dataset:
    """Lazily apply `build()` to a user's Dataset."""
    hardware = Hardware.current()
    pool = hardware.actors()
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=(build, pool.threads),
        batch_format="pyarrow",
        batch_size=batch_size,
        # If actors held every CPU, the Dataset's own reads and writes would never run.
        num_cpus=max(0, pool.cpus - 1),
        num_gpus=pool.gpus,
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=hardware.gpus_to_start_with if pool.gpus else pool.size, max_size=pool.size
        ),
    )


def run_tasks(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`function` of each item, in order, as a CPU task each. Items and results are small."""

    run = partial(_apply, function)
    return _results(_items([pickle.dumps(numbered) for numbered in enumerate(items)]).map(run)) if items else []


def as_dataset(parts: Parts, columns: Sequence[str] | None = None) -> ray.data.Dataset:
    folder = parts.folder

    def read(names: pa.Table) -> Iterator[pa.Table]:
        return (read_part(folder / name, columns) for name in names["item"].to_pylist())

    return _items(parts.names, 8).map_batches(read, batch_format="pyarrow", batch_size=None)


def spool(dataset: ray.data.Dataset, folder: Location, rows: int) -> Parts:
    """Store a Dataset as parts, unless an interrupted run already has."""

    def write(table: pa.Table) -> pa.Table:
        names = {f"{uuid.uuid4().hex}.parquet": start for start in range(0, len(table), rows)}
        for name, start in names.items():
            write_part(folder / name, table.slice(start, rows))
        return pa.table({"name": pa.array(names.keys(), pa.string())})

    # A task that was tried twice leaves spare files, so only those that are listed count.
    listing = folder / "parts.json"
    if not listing.exists():
        folder.make_folder()
        written = dataset.map_batches(write, batch_format="pyarrow", batch_size=None)
        listing.write_json([name for table in tables(written) for name in table["name"].to_pylist()])
    return Parts(folder, listing.read_json())


def tables(dataset: ray.data.Dataset) -> Iterator[pa.Table]:
    """The dataset's blocks, one at a time."""
    return (table for table in dataset.iter_batches(batch_format="pyarrow", batch_size=None) if len(table))


class _Actor:
    def __init__(self, build: Build, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self.build = build
        self.stage: Stage | None = None

    def __call__(self, table: pa.Table) -> pa.Table:
        from pcct_ray.models.precision import mixed_precision
        from pcct_ray.models.pretrained import best_device

        # Loaded on first use: an error in a constructor reaches the driver only as a dead actor, without its cause.
        self.stage = self.stage or self.build()
        with mixed_precision(best_device()):
            return self.stage(table)


class _PartActor:
    def __init__(self, build: Build, threads: int, source: Location, target: Location) -> None:
        self.apply, self.source, self.target = _Actor(build, threads), source, target

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        name = row["item"]
        table = pickle.loads(row["table"]) if "table" in row else read_part(self.source / name)
        write_part(self.target / name, self.apply(table))
        return {"item": name}


class _MemoryActor:
    def __init__(self, build: Build, threads: int) -> None:
        self.apply = _Actor(build, threads)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return _apply(self.apply, row)


def _apply(function: Callable[[Any], Any], row: dict[str, Any]) -> dict[str, Any]:
    number, item = pickle.loads(row["item"])
    return {"number": number, "result": pickle.dumps(function(item))}


def _results(applied: ray.data.Dataset) -> list[Any]:
    return [pickle.loads(row["result"]) for row in sorted(applied.take_all(), key=lambda row: row["number"])]


def _prepare(source: Location, build: Build, key: str, row: dict[str, Any]) -> dict[str, Any]:
    """Tasks scale with the cluster and hold no CPU while they wait. Their processes are reused, with the tokenizer."""
    if key not in _prepared_by:
        _prepared_by.clear()
        _prepared_by[key] = build()
    return row | {"table": pickle.dumps(_prepared_by[key](read_part(source / row["item"])))}


def _items(items: Sequence[Any], together: int = 1) -> ray.data.Dataset:
    return ray.data.from_items([{"item": item} for item in items], override_num_blocks=-(-len(items) // together))


def _drain(dataset: ray.data.Dataset) -> None:
    for _ in tables(dataset):
        continue

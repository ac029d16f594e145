"""Running a model over a Dataset, on actors that load it once."""

import math
from collections.abc import Callable, Iterator

import pyarrow as pa
import ray
import ray.data

from pcct_ray.engine.resources import Hardware

Stage = Callable[[pa.Table], pa.Table]


class _Actor:
    def __init__(self, build: Callable[[], Stage], threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self.build = build
        self.stage: Stage | None = None

    def __call__(self, table: pa.Table) -> pa.Table:
        # Loaded on first use: an error in a constructor reaches the driver only as a dead actor, without its cause.
        self.stage = self.stage or self.build()
        return self.stage(table)


def map_with_model(
    dataset: ray.data.Dataset, build: Callable[[], Stage], *, batch_size: int, blocks: int | None = None
) -> ray.data.Dataset:
    """Apply `build()` to batches of `batch_size`. No more actors start than there are `blocks`."""
    pool = Hardware.current().actors()
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=(build, pool.threads),
        batch_format="pyarrow",
        batch_size=batch_size,
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
        compute=ray.data.ActorPoolStrategy(size=max(1, min(pool.size, blocks or pool.size))),
    )


def map_table(table: pa.Table, build: Callable[[], Stage], rows: int) -> pa.Table:
    """Apply `build()` to a bounded table in equal blocks of at most `rows`, which are the same on any cluster."""
    table = table.append_column("position", pa.array(range(len(table)), pa.int64()))
    size = math.ceil(len(table) / math.ceil(len(table) / rows))
    found = map_with_model(from_table(table, size), build, batch_size=size, blocks=math.ceil(len(table) / size))
    return pa.concat_tables(tables(found)).sort_by("position").drop_columns("position")


def from_table(table: pa.Table, rows: int) -> ray.data.Dataset:
    return ray.data.from_arrow([table.slice(start, rows) for start in range(0, len(table), rows)])


def tables(dataset: ray.data.Dataset) -> Iterator[pa.Table]:
    """The dataset's blocks, one at a time."""
    return (table for table in dataset.iter_batches(batch_format="pyarrow", batch_size=None) if len(table))

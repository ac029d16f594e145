"""Work that needs no model: Ray Datasets from tables and parts, an even sample of one, and plain tasks."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.data
from ray.data import Dataset
from ray.data.exceptions import ExecutionTimeoutError

from pcct_ray.engine.cluster import autoscaler_faults
from pcct_ray.engine.resources import Hardware
from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import Parts

# Ray's own limit is half an hour, which a teacher's download and its first part can take together.
_MAX_SECONDS_WITHOUT_PROGRESS = 6 * 3600
_PARTS_PER_BLOCK = 8


def dataset_of(blocks: Sequence[pa.Table]) -> Dataset:
    return with_limits(ray.data.from_arrow(list(blocks)))


def dataset_of_part_names(names: Sequence[str], names_per_block: int = 1) -> Dataset:
    """Return a Dataset with the one column `part`."""
    table = pa.table({"part": pa.array(names, pa.string())})
    starts = range(0, len(table), names_per_block)
    return dataset_of([table.slice(start, names_per_block) for start in starts])


def as_dataset(parts: Parts, columns: Sequence[str] | None = None) -> Dataset:
    """Return a Dataset that reads these columns of the parts, or all of them."""

    def read(names: pa.Table) -> Iterator[pa.Table]:
        for name in names["part"].to_pylist():
            yield parts.read(name, columns)

    return map_tables(dataset_of_part_names(parts.names, _PARTS_PER_BLOCK), read)


def with_limits(dataset: Dataset) -> Dataset:
    """Give the Dataset time for slow models, and keep it to the CPUs that are up if it may start no GPU."""
    context = dataset.context
    if 0 < context.execution_no_progress_timeout_s < _MAX_SECONDS_WITHOUT_PROGRESS:
        context.execution_no_progress_timeout_s = _MAX_SECONDS_WITHOUT_PROGRESS
    hardware = Hardware.current()
    if hardware.is_fixed:
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(cpu=hardware.cpus, gpu=0)
    return dataset


def map_tables(dataset: Dataset, function: Callable[[pa.Table], pa.Table | Iterator[pa.Table]]) -> Dataset:
    """Lazily apply a function to each of the Dataset's blocks."""
    return dataset.map_batches(function, batch_format="pyarrow", batch_size=None)


def iter_tables(dataset: Dataset) -> Iterator[pa.Table]:
    """Run the Dataset, and yield those of its blocks that have rows."""
    try:
        yield from filter(len, dataset.iter_batches(batch_format="pyarrow", batch_size=None))
    except ExecutionTimeoutError:
        minutes = dataset.context.execution_no_progress_timeout_s / 60
        cause = " ".join(autoscaler_faults()) or "Check with ray status that the cluster has a free worker."
        raise PcctError(
            f"No work was finished for {minutes:,.0f} minutes. {cause} Run the same command to carry on."
        ) from None


def draw_sample(dataset: Dataset, size: int, seed: int) -> pa.Table:
    """Return the rows of the `size` distinct values of `text` that have the lowest seeded hashes, in order of hash.

    So the order of the input and its split into blocks change nothing, and any prefix is an even sample too.
    """

    def sample_block(table: pa.Table) -> pa.Table:
        return _lowest_hashes(_with_hashes(table, seed), size)

    candidates: list[pa.Table] = []
    for table in iter_tables(map_tables(dataset, sample_block)):
        candidates.append(table)
        if sum(map(len, candidates)) > 2 * size:
            candidates = [_lowest_hashes(pa.concat_tables(candidates), size)]
    if not candidates:
        raise PcctError("Every text is blank, so there is nothing to learn from. Check the text column.")
    return _lowest_hashes(pa.concat_tables(candidates), size).drop_columns("hash")


def sample_of(texts: list[str], size: int, seed: int) -> list[str]:
    """Return the texts that `draw_sample` would, from a list that the driver holds."""
    hashed = _with_hashes(pa.table({"text": texts}), seed)
    return list(_lowest_hashes(hashed, size)["text"].to_pylist())


def run_tasks(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Return `function` of each item, in order, computed as Ray tasks.

    No more tasks are asked for than there are CPUs. Any that waited would make the autoscaler start a node for them.
    """
    shared_function = ray.put(function)
    max_running = Hardware.current().cpus
    results: list[Any] = [None] * len(items)
    running: dict[ray.ObjectRef, int] = {}

    def collect_one() -> None:
        [finished], _ = ray.wait(list(running))
        results[running.pop(finished)] = ray.get(finished)

    try:
        for position, item in enumerate(items):
            if len(running) == max_running:
                collect_one()
            running[_call.remote(shared_function, item)] = position
        while running:
            collect_one()
    finally:
        for task in running:
            ray.cancel(task, force=True)
    return results


@ray.remote(max_retries=10)
def _call(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)


def _with_hashes(table: pa.Table, seed: int) -> pa.Table:
    hashes = []
    for text in table["text"].to_pylist():
        digest = hashlib.blake2b(text.encode(), digest_size=8, salt=seed.to_bytes(8)).digest()
        hashes.append(int.from_bytes(digest))
    return table.append_column("hash", pa.array(hashes, pa.uint64()))


def _lowest_hashes(table: pa.Table, size: int) -> pa.Table:
    """Return one row for each of the `size` lowest distinct hashes, in order of hash."""
    _, first_rows = np.unique(table["hash"].to_numpy(), return_index=True)
    return table.take(first_rows[:size])

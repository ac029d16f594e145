"""Between parts and Ray Datasets."""

import uuid
from collections.abc import Iterator, Sequence

import pyarrow as pa
import ray.data
from ray.data.exceptions import ExecutionTimeoutError

from pcct_ray.engine.autoscaling import autoscaler_faults
from pcct_ray.engine.resources import Hardware
from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.storage import Location

# Ray's own limit is half an hour, which a teacher's download and its first part can take together.
_HOURS_WITHOUT_PROGRESS = 6


def dataset_of(blocks: Sequence[pa.Table]) -> ray.data.Dataset:
    return with_limits(ray.data.from_arrow(list(blocks)))


def with_limits(dataset: ray.data.Dataset) -> ray.data.Dataset:
    """Give the Dataset time for slow models, and keep it to the CPUs that are up if it may start no GPU."""
    context, hardware = dataset.context, Hardware.current()
    if context.execution_no_progress_timeout_s > 0:
        context.execution_no_progress_timeout_s = max(
            context.execution_no_progress_timeout_s, 3600 * _HOURS_WITHOUT_PROGRESS
        )
    if hardware.is_fixed:
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(cpu=hardware.cpus, gpu=0)
    return dataset


def part_names(names: Sequence[str], together: int = 1) -> ray.data.Dataset:
    """Return a Dataset with the column `part`, in blocks of so many rows."""
    table = pa.table({"part": pa.array(names, pa.string())})
    return dataset_of([table.slice(start, together) for start in range(0, len(table), together)])


def as_dataset(parts: Parts, columns: Sequence[str] | None = None) -> ray.data.Dataset:
    def read(names: pa.Table) -> Iterator[pa.Table]:
        return (parts.read(name, columns) for name in names["part"].to_pylist())

    return part_names(parts.names, 8).map_batches(read, batch_format="pyarrow", batch_size=None)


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
    """Run the Dataset, and yield its blocks."""
    try:
        yield from filter(len, dataset.iter_batches(batch_format="pyarrow", batch_size=None))
    except ExecutionTimeoutError:
        minutes = dataset.context.execution_no_progress_timeout_s / 60
        cause = " ".join(autoscaler_faults()) or "Check with ray status that the cluster has a free worker."
        raise PcctError(
            f"No work was finished for {minutes:,.0f} minutes. {cause} Run the same command to carry on."
        ) from None

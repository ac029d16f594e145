"""Whether a file was written to its end. A power cut or a broken copy can leave one empty or short."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.runs.retries import retried
from pcct_ray.runs.storage import Location


def is_whole(file: Location) -> bool:
    """Check a file's own account of its length. For a format that has none, check that it is not empty."""
    size = file.info.size
    if not size:
        return False
    if file.name.endswith(".parquet"):
        return row_count(file) is not None
    if file.name.endswith(".safetensors"):
        return _declared_size(file, size) == size
    return True


@retried
def row_count(file: Location) -> int | None:
    """Return the number of rows in a Parquet file, or None if its footer is damaged."""
    with file.filesystem.open_input_file(file.path) as stream:
        try:
            return int(pq.read_metadata(stream).num_rows)
        except pa.ArrowInvalid:
            return None


@retried
def _declared_size(file: Location, size: int) -> int | None:
    """Read a safetensors header. The library itself opens only local files."""
    with file.filesystem.open_input_file(file.path) as stream:
        length = int.from_bytes(stream.read(8), "little")
        try:
            header = json.loads(stream.read(min(length, size)))
            ends = [tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__"]
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
    return int(8 + length + max(ends, default=0))

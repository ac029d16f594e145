"""Tables kept as numbered Parquet files. A part is the unit of work: it is either wholly there or not at all."""

from __future__ import annotations

import json
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location, retried

RESTORE_ADVICE = "Restore it from a copy, or run the job again with --overwrite."
EMPTY_PART = "empty.parquet"
"""The one part of a table that has no rows, which gives its columns."""
_PREFETCHED_PARTS = 3


@dataclass(frozen=True)
class Parts:
    folder: Location
    names: list[str]

    @classmethod
    def found_in(cls, folder: Location) -> Parts:
        names = []
        for file in folder.children():
            if file.name.endswith(".parquet") and not file.name.startswith("."):
                names.append(file.name)
        return cls(folder, sorted(names))

    @classmethod
    def write(cls, table: pa.Table, folder: Location, max_rows: int) -> Parts:
        """Store a bounded table in equal parts, which are the same on any cluster."""
        part_count = math.ceil(len(table) / max_rows)
        part_rows = math.ceil(len(table) / part_count)
        folder.make_folder()
        names = []
        for number, start in enumerate(range(0, len(table), part_rows)):
            names.append(part_name(number))
            write_part(folder / names[-1], table.slice(start, part_rows))
        return cls(folder, names)

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return read_part(self.folder / name, columns)

    def read_all(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for name in self.names:
            yield self.read(name, columns)

    def prefetched(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield each part's table, while threads read the next few."""
        pending: deque[Future[pa.Table]] = deque()
        with ThreadPoolExecutor(_PREFETCHED_PARTS) as threads:
            for name in self.names:
                pending.append(threads.submit(self.read, name, columns))
                if len(pending) > _PREFETCHED_PARTS:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def in_input_order(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield tables that follow the input. Parts that are not numbered are in no order, and are sorted in memory."""
        if self._are_numbered():
            return self.prefetched(columns)
        whole = pa.concat_tables(self.tables(columns))
        keys = [(name, "ascending") for name in ("source", "row", "segment") if name in whole.column_names]
        return iter([whole.sort_by(keys)])

    def stored(self) -> Parts:
        """Return the parts as they are stored. A subclass that splits records as it reads returns them unsplit."""
        return self

    def schema(self) -> pa.Schema:
        """Return the columns as they lie in storage. This reads no rows."""
        return read_part(self.folder / self.names[0], rows=False).schema

    def count(self) -> int:
        """Return the number of rows, which the parts' footers give."""
        total = 0
        for name, count in self._row_counts().items():
            if count is None:
                raise PcctError(f"{self.folder / name} is damaged or cut short. {RESTORE_ADVICE}")
            total += count
        return total

    def undamaged_names(self) -> list[str]:
        return [name for name, count in self._row_counts().items() if count is not None]

    def next_group(self) -> int:
        """Return the first number that a part's name can start with, to come after all of these."""
        last_group = 0
        for name in self.names:
            if match := re.match(r"part-(\d+)", name):
                last_group = max(last_group, int(match[1]))
        return last_group + 1

    def copy_beside(self, newer: Parts) -> None:
        """Copy these parts into the folder of newer ones. A column that only the newer have is null in the copies."""
        if self.names == [EMPTY_PART] and newer.names:
            return
        newer.folder.make_folder()
        if newer.names:
            schema = read_part(newer.folder / newer.names[-1], rows=False).schema
        else:
            schema = self.schema()
        names = self.names if self._are_numbered() else [part_name(0, 0)]
        for name, table in zip(names, self.in_input_order(), strict=True):
            write_part(newer.folder / name, _with_columns_of(schema, table))
        (newer.folder / EMPTY_PART).remove()

    def _are_numbered(self) -> bool:
        return all(re.fullmatch(r"part(-\d+)+\.parquet", name) for name in self.names)

    def _row_counts(self) -> dict[str, int | None]:
        files = [self.folder / name for name in self.names]
        with ThreadPoolExecutor(16) as threads:  # On an object store, each footer is a request.
            return dict(zip(self.names, threads.map(_row_count, files), strict=True))


def part_name(*numbers: int) -> str:
    padded = "-".join(f"{number:06}" for number in numbers)
    return f"part-{padded}.parquet"


@retried
def read_part(file: Location, columns: Sequence[str] | None = None, *, rows: bool = True) -> pa.Table:
    """Return these columns of a part, or all of them. Without `rows`, the table is empty and has every column."""
    try:
        part = pq.ParquetFile(file.path, filesystem=file.filesystem)
        if rows:
            return part.read(columns, use_threads=False)
        return part.schema_arrow.empty_table()
    except (pa.ArrowInvalid, OSError) as error:
        raise PcctError(f"Cannot read {file} ({first_line(error)}). {RESTORE_ADVICE}") from None


def write_part(file: Location, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    file.write_bytes(buffer.getvalue())


def is_whole(file: Location) -> bool:
    """Return whether a file was written to its end. A power cut or a broken copy can leave one empty or short."""
    size = file.info.size
    if not size:
        return False
    if file.name.endswith(".parquet"):
        return _row_count(file) is not None
    if file.name.endswith(".safetensors"):
        return _safetensors_size(file) == size
    return True


def _with_columns_of(schema: pa.Schema, table: pa.Table) -> pa.Table:
    """Return the table with the schema's columns first, null where it lacks them, and then its own others."""
    for field in schema:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table.select(list(dict.fromkeys([*schema.names, *table.column_names])))


@retried
def _row_count(file: Location) -> int | None:
    """Return the number of rows in a Parquet file, or None if its footer is damaged."""
    with file.filesystem.open_input_file(file.path) as stream:
        try:
            return int(pq.read_metadata(stream).num_rows)
        except pa.ArrowInvalid:
            return None


def _safetensors_size(file: Location) -> int | None:
    """Return the size that the file's header declares, or None if that is damaged. The library opens no remote file."""
    header_size = int.from_bytes(file.read_range(0, 8), "little")
    try:
        tensors = json.loads(file.read_range(8, header_size))
        tensors.pop("__metadata__", None)
        ends = [tensor["data_offsets"][1] for tensor in tensors.values()]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return int(8 + header_size + max(ends, default=0))

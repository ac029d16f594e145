"""Tables kept as numbered Parquet files. A part is the unit of work: it is either wholly there or not at all."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class Parts:
    folder: Location
    names: list[str]

    @classmethod
    def found_in(cls, folder: Location) -> Parts:
        return cls(folder, [file.name for file in folder.files() if file.name.endswith(".parquet")])

    @classmethod
    def of(cls, table: pa.Table, folder: Location, most_rows: int) -> Parts:
        """Store a bounded table in equal parts, which are the same on any cluster."""
        size = math.ceil(len(table) / math.ceil(len(table) / most_rows))
        slices = {part_name(start // size): table.slice(start, size) for start in range(0, len(table), size)}
        folder.make_folder()
        for name, rows in slices.items():
            write_part(folder / name, rows)
        return cls(folder, list(slices))

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (read_part(self.folder / name, columns) for name in self.names)

    def count(self) -> int:
        files = (self.folder / name for name in self.names)
        return sum(pq.read_metadata(file.path, filesystem=file.filesystem).num_rows for file in files)

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    def publish(self, target: Location) -> None:
        """Move the parts to where users read them. If that was interrupted, doing it again finishes it."""
        if not self.folder.exists():
            return
        for file in self.folder.files():
            if not file.name.endswith(".parquet"):
                file.remove()
        self.folder.move_folder(target)


def part_name(*numbers: int) -> str:
    return f"part-{'-'.join(f'{number:06}' for number in numbers)}.parquet"


def read_part(file: Location, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(file.path, filesystem=file.filesystem).read(columns, use_threads=False)


def write_part(file: Location, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    file.write_bytes(buffer.getvalue())

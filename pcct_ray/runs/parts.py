"""Tables kept as numbered Parquet files. A part is the unit of work: it is either wholly there or not at all."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.integrity import row_count
from pcct_ray.runs.retries import retried
from pcct_ray.runs.storage import Location

RESTORE = "Restore it from a copy, or run the job again with --overwrite."
_PARTS_AHEAD = 3


@dataclass(frozen=True)
class Parts:
    folder: Location
    names: list[str]

    @classmethod
    def found_in(cls, folder: Location) -> Parts:
        names = sorted(file.name for file in folder.children())
        return cls(folder, [name for name in names if name.endswith(".parquet") and not name.startswith(".")])

    @classmethod
    def of(cls, table: pa.Table, folder: Location, most_rows: int) -> Parts:
        """Store a bounded table in equal parts, which are the same on any cluster."""
        size = math.ceil(len(table) / math.ceil(len(table) / most_rows))
        slices = {part_name(start // size): table.slice(start, size) for start in range(0, len(table), size)}
        folder.make_folder()
        for name, rows in slices.items():
            write_part(folder / name, rows)
        return cls(folder, list(slices))

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return read_part(self.folder / name, columns)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(name, columns) for name in self.names)

    def prefetched(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Do as `tables` does, for a whole pass. Threads read the next few parts while the caller works on one."""
        with ThreadPoolExecutor(_PARTS_AHEAD) as threads:
            ahead = deque(threads.submit(self.read, name, columns) for name in self.names[:_PARTS_AHEAD])
            for name in self.names[_PARTS_AHEAD:]:
                ahead.append(threads.submit(self.read, name, columns))
                yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def stored(self) -> Parts:
        """Return the parts as they lie in storage, which is quicker where reading them also splits their records."""
        return self

    def schema(self) -> pa.Schema:
        """Return the columns as they lie in storage. This reads no rows."""
        return read_part(self.folder / self.names[0], rows=False).schema

    def count(self) -> int:
        """Return the number of rows, which the parts' footers give."""
        counts = self._row_counts()
        for name, count in counts.items():
            if count is None:
                raise PcctError(f"{self.folder / name} is damaged or cut short. {RESTORE}")
        return sum(filter(None, counts.values()))

    def undamaged(self) -> list[str]:
        return [name for name, count in self._row_counts().items() if count is not None]

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    def _row_counts(self) -> dict[str, int | None]:
        with ThreadPoolExecutor(16) as threads:  # On an object store, each footer is a request.
            counts = threads.map(row_count, [self.folder / name for name in self.names])
        return dict(zip(self.names, counts, strict=True))


def are_numbered(parts: Parts) -> bool:
    return all(re.fullmatch(r"part(-\d+)+\.parquet", name) for name in parts.names)


def tables_in_order(parts: Parts, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Numbered parts follow the input. Any others are in no order, and are sorted in memory."""
    if are_numbered(parts):
        return parts.prefetched(columns)
    whole = pa.concat_tables(parts.tables(columns))
    keys = [(name, "ascending") for name in ("source", "row", "segment") if name in whole.column_names]
    return iter([whole.sort_by(keys)])


def part_name(*numbers: int) -> str:
    return f"part-{'-'.join(f'{number:06}' for number in numbers)}.parquet"


@retried
def read_part(file: Location, columns: Sequence[str] | None = None, *, rows: bool = True) -> pa.Table:
    try:
        part = pq.ParquetFile(file.path, filesystem=file.filesystem)
        return part.read(columns, use_threads=False) if rows else part.schema_arrow.empty_table()
    except (pa.ArrowInvalid, OSError) as error:
        raise PcctError(f"Cannot read {file} ({first_line(error)}). {RESTORE}") from None


def write_part(file: Location, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    file.write_bytes(buffer.getvalue())

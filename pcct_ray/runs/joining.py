"""Putting a finished job's parts beside those of the files that are being added to it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts, are_numbered, part_name, read_part, tables_in_order, write_part
from pcct_ray.runs.storage import Location

_EMPTY = "empty.parquet"


def next_group(earlier: FinishedRun) -> int:
    """Return the first number of a group of parts that comes after all of the earlier job's."""
    names = [*earlier.parts("labels").names, *earlier.parts("rejected").names]
    matches = filter(None, (re.match(r"part-(\d+)", name) for name in names))
    return 1 + max((int(match[1]) for match in matches), default=0)


def copy_earlier_parts(earlier: Parts, target: Location) -> None:
    """Copy the parts into a folder of newer ones. A column that only the newer have is null in the copies."""
    target.make_folder()
    newer = Parts.found_in(target)
    if earlier.names == [_EMPTY] and newer.names:
        return
    schema = read_part(target / newer.names[-1], rows=False).schema if newer.names else earlier.schema()
    names = earlier.names if are_numbered(earlier) else [part_name(0, 0)]
    for name, table in zip(names, tables_in_order(earlier), strict=True):
        write_part(target / name, _widened(table, schema))
    (target / _EMPTY).remove()


def drop_rejected(folder: Location, reason: str) -> None:
    """Remove the records that have this reason from the parts of rejected/."""
    parts = Parts.found_in(folder)
    for name in parts.names:
        table = parts.read(name)
        write_part(folder / name, table.filter(pc.not_equal(table["reason"], reason)))


def _widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for field in schema:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table.select(list(dict.fromkeys([*schema.names, *table.column_names])))

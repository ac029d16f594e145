"""The columns that are carried from the input into the results."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.columns import cell, require_column
from pcct_ray.corpus.formats import parquet_schema
from pcct_ray.corpus.sources import Source


def kept_field(wanted: str, columns: Mapping[Source, Sequence[str]]) -> pa.Field:
    """A column keeps its type where every source is Parquet and they agree on it. Otherwise it is text."""
    types = set()
    for source, names in columns.items():
        name = require_column(wanted, names, source.name, "correct --keep, or the flag that names it")
        types.add(_parquet_type(list(parquet_schema(source)), name) if source.format == "parquet" else pa.string())
    return pa.field(wanted, types.pop() if len(types) == 1 else pa.string())


def kept_values(row: Mapping[str, Any], fields: Sequence[tuple[str, pa.Field]]) -> dict[str, Any]:
    """A row's kept values, from each column of the source and the field that it fills."""
    values = {}
    for column, field in fields:
        value = cell(row, column)
        values[field.name] = as_text(value) if field.type == pa.string() else value
    return values


def _parquet_type(fields: list[pa.Field], name: str) -> pa.DataType:
    """The type under a name or a dotted path. A partition column is not in the file, and is text."""
    while fields:
        for field in fields:
            if field.name == name:
                return field.type
        structs = [field for field in fields if pa.types.is_struct(field.type)]
        fields = [inner for field in structs for inner in field.flatten()]
    return pa.string()

"""Texts that a program holds in memory: a DataFrame, a Series, an Arrow table, a Ray Dataset or a list."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.columns import require_column
from pcct_ray.corpus.sources import format_of
from pcct_ray.errors import PcctError

_FILE = "in-memory.parquet"
_STORE = re.compile(r"(?!http)\w+://\S*")


def is_dataset(data: Any) -> bool:
    """Return whether the data is a Ray Dataset, without importing Ray."""
    return hasattr(data, "map_batches") and hasattr(data, "iter_batches")


def paths_in(inputs: Any) -> list[str] | None:
    """Return the paths that `inputs` names, or None if it holds the texts themselves."""
    if isinstance(inputs, str | os.PathLike):
        return [os.fspath(inputs)]
    if not isinstance(inputs, list | tuple) or not inputs:
        return None
    if not all(isinstance(item, str | os.PathLike) for item in inputs):
        return None
    names = list(map(os.fspath, inputs))
    # One mistyped name among real files must give an error, and not turn them all into texts.
    starts_with_file = isinstance(inputs[0], os.PathLike) or (format_of(names[0]) and _exists(names[0]))
    if starts_with_file or all(_STORE.fullmatch(name) or format_of(name) or _exists(name) for name in names):
        return names
    return None


def with_columns(data: Any) -> pd.DataFrame | None:
    """Return tabular data as a DataFrame, or None for a plain sequence of texts."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data, dtype=object)
    return None


def texts_of(data: Any, text_column: str) -> list[str | None]:
    """Return the texts, from the named column if the data has columns. A missing value is None."""
    if isinstance(data, str | bytes | os.PathLike):
        raise PcctError("This takes a list of texts. Put the one text in a list, or use pcct_ray.run for a file.")
    if is_dataset(data) or not (isinstance(data, Iterable) or hasattr(data, "__arrow_c_stream__")):
        raise PcctError(f"A {type(data).__name__} is not taken here. Give a DataFrame, a Series or a list of texts.")
    frame = with_columns(data)
    if frame is not None:
        names = [str(name) for name in frame.columns]
        column = require_column(text_column, names, "The table", "choose one with text_column")
        data = frame.iloc[:, names.index(column)]
    values = data.to_pylist() if isinstance(data, pa.Array | pa.ChunkedArray) else data
    return [as_text(_plain(value)) for value in values]


def rows_of(data: Any) -> list[dict[str, Any]]:
    """Return a table or an iterable of mappings as plain rows, with None for each missing value."""
    frame = with_columns(data)
    rows = data if frame is None else frame.to_dict("records")
    plain = []
    for row in rows:
        if not isinstance(row, Mapping):
            raise PcctError(f"An example cannot be a {type(row).__name__}. Give rows with text and categories.")
        plain.append({str(name): _plain(value) for name, value in row.items()})
    return plain


@contextmanager
def as_file(data: Any) -> Iterator[str]:
    """Store the data as a Parquet file for the duration, so that a job reads it as it reads any other input."""
    tables = _tables(data)
    first = next(tables, None)
    if first is None or not len(first):
        raise PcctError("The input has no rows. Give at least one text.")
    with tempfile.TemporaryDirectory(prefix="pcct-input-") as folder:
        with pq.ParquetWriter(Path(folder, _FILE), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(first.schema))
        yield str(Path(folder, _FILE))


def _tables(data: Any) -> Iterator[pa.Table]:
    if is_dataset(data):
        data = data.map_batches(lambda table: table, batch_format="pyarrow", batch_size=None)  # A copy, to configure.
        data.context.execution_options.preserve_order = True
        yield from filter(len, data.iter_batches(batch_format="pyarrow", batch_size=None))
        return
    frame = with_columns(data)
    if frame is None:
        yield pa.table({"text": pa.array(texts_of(data, "text"), pa.string())})
        return
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise PcctError("Two columns of the table have the same name. Rename or drop one.")
    yield pa.table({name: _column(frame.iloc[:, position]) for position, name in enumerate(names)})


def _column(values: "pd.Series[Any]") -> pa.Array:
    """Return a column in its own type if Parquet can hold that, or else as text, as where it mixes types."""
    try:
        column = pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_large_string(column.type) or pa.types.is_null(column.type):
            column = column.cast(pa.string())
        pq.write_table(pa.table({"column": column[:1]}), pa.BufferOutputStream())
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array([as_text(_plain(value)) for value in values], pa.string())
    return column


def _plain(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111  pathlib raises on a long text.

"""Reading texts that a program holds in memory: a DataFrame, a Series, an Arrow table, a Ray Dataset or a list."""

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

from pcct_ray.corpus.cells import Row, as_text, require_column
from pcct_ray.corpus.files.sources import format_of
from pcct_ray.errors import PcctError

_STORAGE_URI = re.compile(r"(?!http)\w+://\S*")


def is_dataset(data: Any) -> bool:
    """Return whether the data is a Ray Dataset, without importing Ray."""
    return hasattr(data, "map_batches") and hasattr(data, "iter_batches")


def paths_in(inputs: Any) -> list[str] | None:
    """Return the paths that `inputs` names, or None if it holds the texts themselves."""
    if isinstance(inputs, str | os.PathLike):
        return [os.fspath(inputs)]
    if not _is_list_of(inputs, (str, os.PathLike)):
        return None
    names = list(map(os.fspath, inputs))
    # One mistyped name among real files must give an error, and not turn them all into texts.
    if isinstance(inputs[0], os.PathLike) or (format_of(names[0]) and _exists(names[0])):
        return names
    for name in names:
        if not (_STORAGE_URI.fullmatch(name) or format_of(name) or _exists(name)):
            return None
    return names


def as_dataframe(data: Any) -> pd.DataFrame | None:
    """Return tabular data as a DataFrame, or None for a plain sequence of texts."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
    if _is_list_of(data, (Mapping,)):
        return pd.DataFrame(data, dtype=object)
    return None


def texts_of(data: Any, text_column: str) -> list[str | None]:
    """Return the texts, from the named column if the data has columns. A missing value is None."""
    if isinstance(data, str | bytes | os.PathLike):
        raise PcctError("This takes a list of texts. Put the one text in a list, or use pcct_ray.run for a file.")
    if is_dataset(data) or not (isinstance(data, Iterable) or hasattr(data, "__arrow_c_stream__")):
        raise PcctError(f"A {type(data).__name__} is not taken here. Give a DataFrame, a Series or a list of texts.")
    frame = as_dataframe(data)
    if frame is not None:
        names = list(map(str, frame.columns))
        column = require_column(text_column, names, "The table", "choose one with text_column")
        data = frame.iloc[:, names.index(column)]
    if isinstance(data, pa.Array | pa.ChunkedArray):
        data = data.to_pylist()
    return _as_texts(data)


def rows_of(data: Any) -> list[Row]:
    """Return a table or an iterable of mappings as plain rows, with None for each missing value."""
    frame = as_dataframe(data)
    if frame is not None:
        data = frame.to_dict("records")
    rows = []
    for mapping in data:
        if not isinstance(mapping, Mapping):
            raise PcctError(f"An example cannot be a {type(mapping).__name__}. Give rows with text and categories.")
        row = {str(name): _python_value(value) for name, value in mapping.items()}
        rows.append(row)
    return rows


@contextmanager
def as_file(data: Any) -> Iterator[str]:
    """Store the data as a Parquet file for the duration, so that a job reads it as it reads any other input."""
    tables = _arrow_tables(data)
    first = next(tables, None)
    if first is None or not len(first):
        raise PcctError("The input has no rows. Give at least one text.")
    with tempfile.TemporaryDirectory(prefix="pcct-input-") as folder:
        path = Path(folder, "in-memory.parquet")
        with pq.ParquetWriter(path, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(first.schema))
        yield str(path)


def _arrow_tables(data: Any) -> Iterator[pa.Table]:
    if is_dataset(data):
        data = data.map_batches(lambda table: table, batch_format="pyarrow", batch_size=None)  # A copy, to configure.
        data.context.execution_options.preserve_order = True
        yield from filter(len, data.iter_batches(batch_format="pyarrow", batch_size=None))
        return
    frame = as_dataframe(data)
    if frame is None:
        yield pa.table({"text": pa.array(texts_of(data, "text"), pa.string())})
        return
    columns = {}
    for name, values in frame.items():
        if str(name) in columns:
            raise PcctError("Two columns of the table have the same name. Rename or drop one.")
        columns[str(name)] = _arrow_column(values)
    yield pa.table(columns)


def _arrow_column(values: "pd.Series[Any]") -> pa.Array:
    """Return a column in its own type if Parquet can hold that. Otherwise, such as for mixed types, return text."""
    try:
        column = pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_large_string(column.type) or pa.types.is_null(column.type):
            column = column.cast(pa.string())
        pq.write_table(pa.table({"column": column[:1]}), pa.BufferOutputStream())
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(_as_texts(values), pa.string())
    return column


def _as_texts(values: Iterable[Any]) -> list[str | None]:
    return [as_text(_python_value(value)) for value in values]


def _python_value(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def _is_list_of(data: Any, types: tuple[type, ...]) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and all(isinstance(item, types) for item in data)


def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111  pathlib raises on a long text.

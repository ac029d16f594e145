"""Arrays of any shape that are sliced and joined together, and that pass to a stage as an Arrow table."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class ArrayTable:
    """A dataclass whose fields are arrays with the same number of rows."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))

    def to_table(self) -> pa.Table:
        return pa.table({field.name: _to_arrow(getattr(self, field.name)) for field in fields(self)})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        return cls(*(_to_numpy(table[field.name].combine_chunks()) for field in fields(cls)))


def _to_arrow(array: np.ndarray) -> pa.Array:
    found = pa.array(array.reshape(math.prod(array.shape)))
    for size in reversed(array.shape[1:]):
        found = pa.FixedSizeListArray.from_arrays(found, size)
    return found


def _to_numpy(array: pa.Array) -> np.ndarray:
    shape = [len(array)]
    while pa.types.is_fixed_size_list(array.type):
        shape.append(array.type.list_size)
        array = array.flatten()
    return array.to_numpy(zero_copy_only=False).reshape(shape)

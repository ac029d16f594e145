"""What the teacher's models say about a sample."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Signals:
    """Every array has a row a text. NaN marks a question that was not asked."""

    text: np.ndarray
    embedding: np.ndarray
    """Every embedder's, side by side."""
    similarity: np.ndarray
    """By category and embedder: the cosine to the category's prototype."""
    clause: np.ndarray
    """By category: how much nearer to the prototype the text's nearest clause is than the whole text."""
    word: np.ndarray
    """By category: the cosine between its name and the text's nearest word."""
    entailment: np.ndarray
    """By category: the log-odds that the text is about it."""
    opinion: np.ndarray
    """By category: the log-odds that it is bad, and that it is good."""
    predicted: np.ndarray
    """By template: the masked language model's top words."""
    named: np.ndarray
    """By category: whether the text contains its name."""
    even: np.ndarray
    """Whether the text was drawn evenly. Only those show how common each category is."""

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, rows: np.ndarray | slice) -> Signals:
        return Signals(*(getattr(self, field.name)[rows] for field in fields(self)))

    def to_table(self) -> pa.Table:
        return pa.table({field.name: _to_arrow(getattr(self, field.name)) for field in fields(self)})

    @classmethod
    def from_table(cls, table: pa.Table) -> Signals:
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

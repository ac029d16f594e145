"""Many sequences of token ids in one flat array, so that batching them takes no Python loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa

Ids = list[int]
WINDOWS = pa.field("pcct_windows", pa.list_(pa.list_(pa.int32())))
"""The column in which a tokenising stage hands each text's windows to a model's stage."""


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `ids[starts[i] : starts[i] + lengths[i]]`."""

    ids: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, rows: "Rows") -> "Sequences":
        if isinstance(rows, Sequences):
            return rows
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int64), _starts(lengths), lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        chosen = np.asarray(rows, np.int64)
        return type(self)(self.ids, self.starts[chosen], self.lengths[chosen])

    def padded(self, pad: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a matrix with a row for each sequence, and the mask of its real tokens."""
        places = np.arange(self.lengths.max())
        mask = places < self.lengths[:, None]
        ids = self.ids.take(self.starts[:, None] + places, mode="clip").astype(np.int64, copy=False)
        np.copyto(ids, pad, where=~mask)
        return ids, mask


Rows = Sequence[Sequence[int]] | Sequences


@dataclass(frozen=True)
class Windows:
    """The windows of some texts. Each text has `counts` of the sequences, in order."""

    sequences: Sequences
    counts: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[Sequence[Ids]]) -> Self:
        return cls(Sequences.of(list(chain.from_iterable(texts))), np.fromiter(map(len, texts), np.int64))

    @classmethod
    def in_table(cls, table: pa.Table) -> Self:
        """Return a view of the table's WINDOWS column."""
        texts = table[WINDOWS.name].combine_chunks()
        windows = texts.flatten()
        lengths = windows.value_lengths().to_numpy()
        return cls(Sequences(windows.flatten().to_numpy(), _starts(lengths), lengths), texts.value_lengths().to_numpy())

    @property
    def firsts(self) -> np.ndarray:
        """Where each text's windows start among the sequences."""
        return _starts(self.counts)

    def take(self, texts: np.ndarray) -> Self:
        counts = self.counts[texts]
        rows = np.arange(counts.sum()) + (self.firsts[texts] - _starts(counts)).repeat(counts)
        return type(self)(self.sequences.take(rows), counts)


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.asarray(lengths.cumsum() - lengths)

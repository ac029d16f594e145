"""The values of a kept column as text, whatever type its file gave them."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.records import as_text

Scan = Callable[[], Iterable[pa.Table]]
"""Starts a new pass over a table that has a row for each record."""

# A column in which fewer of the filled cells can be read is taken to be the wrong column.
_LEAST_READABLE = 0.2
_ENOUGH_TO_JUDGE = 1000


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as trimmed text. A missing one is empty."""
    try:
        texts = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = pa.array([as_text(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_floating(column.type):
        texts = pc.if_else(pc.is_nan(column), "", texts)
    texts = pc.utf8_trim_whitespace(texts.fill_null(""))
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def distinct(texts: pa.Array) -> tuple[list[str], np.ndarray]:
    """Return the distinct texts, and each text's index among them, so that each needs to be parsed only once."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


class Legibility:
    """How many of a column's cells could be read."""

    def __init__(self) -> None:
        self.read = self.unreadable = self.blank = 0
        self.example = ""
        """The first value that could not be read."""

    def add(self, texts: pa.Array, read: np.ndarray) -> None:
        blank = pc.equal(texts, "").to_numpy(zero_copy_only=False)
        unreadable = np.flatnonzero(~read & ~blank)
        self.read += int(read.sum())
        self.blank += int(blank.sum())
        self.unreadable += len(unreadable)
        if len(unreadable) and not self.example:
            self.example = texts[unreadable[0]].as_py()

    def is_hopeless(self, *, whole: bool) -> bool:
        """Return whether this must be the wrong column. `whole` says that every cell has been seen."""
        if whole:
            return not self.read or self.read < _LEAST_READABLE * (self.read + self.unreadable)
        return self.unreadable >= _ENOUGH_TO_JUDGE and not self.read

"""The windows in which a model reads texts, held in Arrow arrays so that no step needs a Python loop."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

WINDOWS = pa.field("pcct_windows", pa.list_(pa.list_(pa.int32())))
"""The column in which a tokenising stage hands each text's windows to a model's stage."""
SPANS = pa.field("pcct_spans", pa.list_(pa.list_(pa.list_(pa.int32(), 2))))
"""The column beside it, with the start and the end in the text of each token's word. A special token has 0 and 0."""


class Windows:
    """The windows of some texts.

    Args:
        ids: Each text's windows, as in WINDOWS.
        spans: Their tokens' spans, as in SPANS.

    Attributes:
        sequences: All the windows, in order.
        counts: How many of them each text has.
        firsts: Where each text's first window is among them.
    """

    def __init__(self, ids: pa.ListArray, spans: pa.ListArray) -> None:
        self.ids = ids
        self.spans = spans
        self.sequences = ids.flatten()
        self.counts = ids.value_lengths().to_numpy()
        self.firsts = self.counts.cumsum() - self.counts

    @classmethod
    def cut(
        cls,
        ids: np.ndarray,
        spans: np.ndarray,
        bounds: np.ndarray,
        width: int,
        opening: Sequence[int],
        ending: Sequence[int],
    ) -> Self:
        """Cut each text into evenly spread full windows that overlap by at least a fifth.

        Args:
            ids: The tokens of all the texts, in order.
            spans: Their spans.
            bounds: Where each text's tokens start, and where the last one's end.
            width: The most tokens of a text that a window holds.
            opening: The ids that every window has before those.
            ending: The ids that it has after them.
        """
        lengths = np.diff(bounds)
        last_starts = np.maximum(lengths - width, 0)
        steps = np.ceil(last_starts / (width - width // 5)).astype(int)
        texts = np.arange(len(lengths)).repeat(steps + 1)
        step = ranges(np.zeros_like(steps), steps + 1)
        starts = bounds[texts] + last_starts[texts] * step // np.maximum(steps[texts], 1)
        widths = np.minimum(lengths[texts], width)

        # With the special tokens put after the others, a window is three ranges of one array.
        special = np.array([*opening, *ending], np.int32)
        range_starts = np.column_stack(np.broadcast_arrays(len(ids), starts, len(ids) + len(opening)))
        range_lengths = np.column_stack(np.broadcast_arrays(len(opening), widths, len(ending)))
        chosen = ranges(range_starts.ravel(), range_lengths.ravel())
        window_ids = np.concatenate([ids, special]).take(chosen)
        window_spans = np.concatenate([spans, np.zeros((len(special), 2), np.int32)]).take(chosen, axis=0)

        token_bounds = pa.array(bounds_of(widths + len(special)), pa.int32())
        window_bounds = pa.array(bounds_of(steps + 1), pa.int32())

        def by_text(values: pa.Array) -> pa.ListArray:
            return pa.ListArray.from_arrays(window_bounds, pa.ListArray.from_arrays(token_bounds, values))

        return cls(by_text(pa.array(window_ids)), by_text(pa.FixedSizeListArray.from_arrays(window_spans.ravel(), 2)))

    @classmethod
    def in_table(cls, table: pa.Table) -> Self:
        return cls(table[WINDOWS.name].combine_chunks(), table[SPANS.name].combine_chunks())

    def take(self, texts: np.ndarray) -> "Windows":
        """Return the windows of the texts with these indices."""
        return Windows(self.ids.take(texts), self.spans.take(texts))

    def spans_of(self, runs: np.ndarray) -> np.ndarray:
        """Return the start and the end in its text of each run of tokens.

        Args:
            runs: For each window and each of its runs, the positions there of the first token and of the last.
        """
        by_window = self.spans.flatten()
        offsets = by_window.flatten().flatten().to_numpy()
        first_tokens = bounds_of(by_window.value_lengths().to_numpy())[:-1, None, None]
        return np.asarray(offsets.take(2 * (first_tokens + runs) + [0, 1]))


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    """Return where each of these lengths starts if they are laid end to end, and where the last one ends."""
    return np.append(0, lengths.cumsum())


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the ranges with these starts and lengths, joined."""
    bounds = bounds_of(lengths)
    return np.asarray(np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(lengths))

"""From text to token ids."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.text import readable

Ids = list[int]
WINDOWS = pa.field("pcct_windows", pa.list_(pa.list_(pa.int32())))
"""The column in which a tokenising stage hands each text's windows to a model's stage."""


class Tokens:
    """A tokenizer for users' text, in which "[MASK]" or "</s>" is only text."""

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self.pad: int = tokenizer.pad_token_id or 0
        self.mask: int = tokenizer.mask_token_id
        framed = tokenizer("a", return_special_tokens_mask=True)
        special = framed["special_tokens_mask"]
        self.opening: Ids = framed["input_ids"][: special.index(0)]
        self.closing: Ids = framed["input_ids"][len(special) - special[::-1].index(0) :]

    def plain(self, texts: Sequence[str]) -> list[Ids]:
        """Ids without the opening and closing tokens."""
        if not texts:
            return []
        only_ids = {"return_attention_mask": False, "return_token_type_ids": False}
        return self.tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True, **only_ids)["input_ids"]

    def windows(self, texts: Sequence[str], size: int, suffix: Sequence[int] = ()) -> list[list[Ids]]:
        """For each text, overlapping windows of at most `size` tokens that cover it."""
        room = max(min(size, self.limit) - len(self.opening) - len(suffix) - len(self.closing), 4)
        return [
            [[*self.opening, *ids[at : at + room], *suffix, *self.closing] for at in window_starts(len(ids), room)]
            for ids in self.plain([readable(text) for text in texts])
        ]

    def first_windows(self, texts: Sequence[str], size: int, suffix: Sequence[int] = ()) -> list[Ids]:
        """One window a text, for text that was already cut into pieces of about that size."""
        return [found[0] for found in self.windows(texts, size, suffix)]

    def pairs(self, first: Sequence[str], second: Sequence[str]) -> tuple[list[Ids], list[Ids] | None]:
        """Ids of sentence pairs, and their token types where the model has any."""
        found = self.tokenizer(
            list(first), list(second), truncation=True, max_length=self.limit, split_special_tokens=True
        )
        return found["input_ids"], found.get("token_type_ids")

    def whole_words(self) -> dict[int, str]:
        """The tokens that are words by themselves."""
        spelt = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        words = {token: word.strip() for token, word in enumerate(spelt) if word.strip().isalpha()}
        again = self.plain([f" {word}" for word in words.values()])
        return {token: word for (token, word), ids in zip(words.items(), again, strict=True) if ids == [token]}


def unpack_windows(column: pa.ChunkedArray) -> list[list[np.ndarray]]:
    """Views of a WINDOWS column. Making a Python number of every token would take longer than a GPU's pass."""
    texts = column.combine_chunks()
    windows = texts.flatten()
    ids = windows.flatten().to_numpy()
    rows = [ids[start:end] for start, end in pairwise(_edges(windows))]
    return [rows[start:end] for start, end in pairwise(_edges(texts))]


def _edges(lists: pa.ListArray) -> list[int]:
    return [0, *lists.value_lengths().to_numpy().cumsum().tolist()]


def window_starts(length: int, room: int) -> list[int]:
    """Evenly spread starts of full windows that overlap by at least a fifth."""
    if length <= room:
        return [0]
    steps = -(-(length - room) // (room - room // 5))
    return [(length - room) * step // steps for step in range(steps + 1)]

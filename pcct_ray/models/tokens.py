"""From text to sequences of token ids. This imports neither torch nor transformers, which take a process seconds."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from pcct_ray.corpus.text.cleaning import clean_text

Ids = list[int]
Rows: TypeAlias = Sequence[Sequence[int]] | pa.ListArray
"""Sequences of ids. As an Arrow array, they are batched without a Python loop."""
IDS_TYPE = pa.list_(pa.int32())
WINDOWS = pa.field("pcct_windows", pa.list_(IDS_TYPE))
"""The column in which a tokenising stage hands each text's windows to a model's stage."""


class PlainTokens:
    """A tokenizer for users' text, in which "[MASK]" or "</s>" is only text.

    Args:
        backend: The tokenizer, from the library `tokenizers`.
        limit: The most tokens that its model can read.
        mask: The id of its mask token.
    """

    def __init__(self, backend: Any, limit: int, mask: int) -> None:
        self.backend = backend
        self.limit = limit
        self.mask = mask
        ids, is_special = self._encode_with_special_tokens("a")
        text_positions = np.flatnonzero(np.logical_not(is_special))
        self.opening: Ids = ids[: text_positions[0]]
        self.closing: Ids = ids[text_positions[-1] + 1 :]

    def plain(self, texts: Sequence[str]) -> list[Ids]:
        """Return each text's ids, without the opening and closing tokens."""
        encodings = self._reset_backend().encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def windows(self, texts: Sequence[str], size: int, suffix: Sequence[int] = ()) -> list[list[Ids]]:
        """Return, for each text, overlapping windows of at most `size` tokens that cover it. Each ends in `suffix`."""
        ending = [*suffix, *self.closing]
        width = max(min(size, self.limit) - len(self.opening) - len(ending), 4)
        windows = []
        for ids in self.plain([clean_text(text) for text in texts]):
            starts = window_starts(len(ids), width)
            windows.append([self.opening + ids[start : start + width] + ending for start in starts])
        return windows

    def first_windows(self, texts: Sequence[str], size: int) -> list[Ids]:
        """Return only each text's first window, for texts that were already cut to about that size."""
        return [windows[0] for windows in self.windows(texts, size)]

    def _encode_with_special_tokens(self, text: str) -> tuple[Ids, list[int]]:
        """Return a text's ids as a model reads them, and which of them are special."""
        encoding = self._reset_backend().encode(text)
        return encoding.ids, encoding.special_tokens_mask

    def _reset_backend(self) -> Any:
        """Return the backend with our options. transformers may share it, and leaves its own options behind."""
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True
        return self.backend


class Tokens(PlainTokens):
    """PlainTokens for a tokenizer of transformers. The few that have no backend are called directly."""

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self.tokenizer = tokenizer
        self.pad: int = tokenizer.pad_token_id or 0
        super().__init__(getattr(tokenizer, "backend_tokenizer", None), limit, tokenizer.mask_token_id)

    def portable(self) -> PlainTokens:
        """Return the tokenizer in a form that another process can use without transformers, if it has one."""
        return PlainTokens(self.backend, self.limit, self.mask) if self.backend else self

    def plain(self, texts: Sequence[str]) -> list[Ids]:
        if self.backend:
            return super().plain(texts)
        return [self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True) for text in texts]

    def pairs(self, first: Sequence[str], second: Sequence[str]) -> tuple[list[Ids], list[Ids] | None]:
        """Return the ids of sentence pairs, and their token types where the model has any."""
        encoded = self.tokenizer(
            list(first), list(second), truncation=True, max_length=self.limit, split_special_tokens=True
        )
        return encoded["input_ids"], encoded.get("token_type_ids")

    def ordinary_tokens(self) -> dict[int, str]:
        """Return every token but the special ones, by id, with the marks of word pieces."""
        ids = sorted(set(range(len(self.tokenizer))) - set(self.tokenizer.all_special_ids))
        return dict(zip(ids, self.tokenizer.convert_ids_to_tokens(ids), strict=True))

    def whole_words(self) -> dict[int, str]:
        """Return the tokens that are words by themselves, by id."""
        words = {}
        for token in range(len(self.tokenizer)):
            word = self.tokenizer.decode([token]).strip()
            if word.isalpha():
                words[token] = word
        encoded = self.plain([f" {word}" for word in words.values()])
        for token, ids in zip(list(words), encoded, strict=True):
            if ids != [token]:
                del words[token]
        return words

    def _encode_with_special_tokens(self, text: str) -> tuple[Ids, list[int]]:
        encoded = self.tokenizer(text, return_special_tokens_mask=True)
        return encoded["input_ids"], encoded["special_tokens_mask"]


def saved_tokens(folder: Path) -> PlainTokens | None:
    """Return the tokenizer that transformers saved beside a model, or None if it has no backend."""
    if not (folder / "tokenizer.json").exists():
        return None
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model_config = json.loads((folder / "config.json").read_bytes())
    tokenizer_config = json.loads((folder / "tokenizer_config.json").read_bytes())
    limit = token_limit(model_config.get("max_position_embeddings"), tokenizer_config["model_max_length"])
    mask: Any = backend.token_to_id(tokenizer_config.get("mask_token") or "")
    return PlainTokens(backend, limit, mask)


def token_limit(positions: int | None, tokenizer_limit: int) -> int:
    """Return the most tokens that a model can read. Models like RoBERTa reserve two positions for padding."""
    return min((positions or 514) - 2, tokenizer_limit)


def window_starts(length: int, width: int) -> list[int]:
    """Return evenly spread starts of full windows that overlap by at least a fifth."""
    if length <= width:
        return [0]
    last_start = length - width
    steps = math.ceil(last_start / (width - width // 5))
    return [last_start * step // steps for step in range(steps + 1)]


class Windows:
    """The windows of some texts, as an Arrow array with a list of windows for each text.

    Attributes:
        sequences: All the windows, in order.
        counts: How many of them each text has.
        firsts: Where each text's first window is among them.
    """

    def __init__(self, by_text: pa.ListArray) -> None:
        self._by_text = by_text
        self.sequences = by_text.flatten()
        self.counts = by_text.value_lengths().to_numpy()
        self.firsts = self.counts.cumsum() - self.counts

    @classmethod
    def of(cls, texts: Sequence[Sequence[Ids]]) -> Self:
        return cls(pa.array(texts, WINDOWS.type))

    @classmethod
    def in_table(cls, table: pa.Table) -> Self:
        return cls(table[WINDOWS.name].combine_chunks())

    def take(self, texts: np.ndarray) -> "Windows":
        """Return the windows of the texts with these indices."""
        return Windows(self._by_text.take(texts))

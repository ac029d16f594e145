"""From text to token ids. This imports neither torch nor transformers, which take a process seconds."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.models.sequences import Ids


class PlainTokens:
    """A tokenizer for users' text, in which "[MASK]" or "</s>" is only text.

    Args:
        backend: The tokenizer, from the library `tokenizers`.
        limit: The most tokens that its model can read.
        mask: The id of its mask token.
    """

    def __init__(self, backend: Any, limit: int, mask: int) -> None:
        self.backend, self.limit, self.mask = backend, limit, mask
        ids, special = self._framed("a")
        self.opening: Ids = ids[: special.index(0)]
        self.closing: Ids = ids[len(special) - special[::-1].index(0) :]

    def plain(self, texts: Sequence[str]) -> list[Ids]:
        """Return ids without the opening and closing tokens."""
        return [found.ids for found in self._prepared().encode_batch_fast(list(texts), add_special_tokens=False)]

    def windows(self, texts: Sequence[str], size: int, suffix: Sequence[int] = ()) -> list[list[Ids]]:
        """Return, for each text, overlapping windows of at most `size` tokens that cover it."""
        ending = [*suffix, *self.closing]
        room = max(min(size, self.limit) - len(self.opening) - len(ending), 4)
        return [
            [self.opening + ids[at : at + room] + ending for at in window_starts(len(ids), room)]
            for ids in self.plain([clean_text(text) for text in texts])
        ]

    def first_windows(self, texts: Sequence[str], size: int, suffix: Sequence[int] = ()) -> list[Ids]:
        """Return one window for each text, which was already cut into pieces of about that size."""
        return [found[0] for found in self.windows(texts, size, suffix)]

    def _framed(self, text: str) -> tuple[Ids, list[int]]:
        """Return the text's ids between the special ones, and which of them those are."""
        found = self._prepared().encode(text)
        return found.ids, found.special_tokens_mask

    def _prepared(self) -> Any:
        """transformers may share the backend, and leaves it as its own last call wanted it."""
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True
        return self.backend


class Tokens(PlainTokens):
    """The same for a tokenizer of transformers. A few of those have no backend, and do the work themselves."""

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
        found = self.tokenizer(
            list(first), list(second), truncation=True, max_length=self.limit, split_special_tokens=True
        )
        return found["input_ids"], found.get("token_type_ids")

    def ordinary_tokens(self) -> dict[int, str]:
        """Return every token but the special ones, with the marks of word pieces."""
        numbers = sorted(set(range(len(self.tokenizer))) - set(self.tokenizer.all_special_ids))
        return dict(zip(numbers, self.tokenizer.convert_ids_to_tokens(numbers), strict=True))

    def whole_words(self) -> dict[int, str]:
        """Return the tokens that are words by themselves."""
        spelt = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        words = {token: word.strip() for token, word in enumerate(spelt) if word.strip().isalpha()}
        again = self.plain([f" {word}" for word in words.values()])
        return {token: word for (token, word), ids in zip(words.items(), again, strict=True) if ids == [token]}

    def _framed(self, text: str) -> tuple[Ids, list[int]]:
        found = self.tokenizer(text, return_special_tokens_mask=True)
        return found["input_ids"], found["special_tokens_mask"]


def saved_tokens(folder: Path) -> PlainTokens | None:
    """Return the tokenizer that transformers saved beside a model, or None if it has no backend."""
    if not (folder / "tokenizer.json").exists():
        return None
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model, own = (json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer_config.json"))
    limit = token_limit(model.get("max_position_embeddings"), own["model_max_length"])
    mask: Any = backend.token_to_id(own.get("mask_token") or "")
    return PlainTokens(backend, limit, mask)


def token_limit(positions: int | None, own_limit: int) -> int:
    """Return the most tokens that a model can read. RoBERTa's kind spends two of its positions on padding."""
    return min((positions or 514) - 2, own_limit)


def window_starts(length: int, room: int) -> list[int]:
    """Return evenly spread starts of full windows that overlap by at least a fifth."""
    if length <= room:
        return [0]
    steps = -(-(length - room) // (room - room // 5))
    return [(length - room) * step // steps for step in range(steps + 1)]

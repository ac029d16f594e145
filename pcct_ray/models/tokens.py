"""From text to sequences of token ids. This imports neither torch nor transformers, which take a process seconds."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from pcct_ray.corpus.text.cleaning import clean_text, clean_with_emoji_names, may_need_cleaning
from pcct_ray.corpus.text.spans import carried_over, rewritten_units, units_of, whole_words
from pcct_ray.models.windows import Windows, bounds_of, ranges

Ids = list[int]
Offsets = list[tuple[int, int]]
Rows: TypeAlias = Sequence[Sequence[int]] | pa.ListArray
"""Sequences of ids. As an Arrow array, they are batched without a Python loop."""
IDS_TYPE = pa.list_(pa.int32())

_PACKED_TOKEN_BYTES = 12
_MAX_KNOWN_WORDS = 200_000
_MAX_KNOWN_LENGTH = 40
_PROBE_WORDS = (
    "It's",
    " one",
    " of",
    " the",
    " best,",
    " (at",
    " $12.50)",
    " -",
    " in",
    " New",
    " York",
    " 好吃",
    " !",
)
# SentencePiece drops these or makes spaces of them, which it then joins across words. Such a text is tokenised whole.
_MAY_BECOME_SPACE = r"[\p{C}\p{Sk}\x{2017}\x{203e}\x{2581}\x{fc5e}-\x{fe7f}\x{fffd}]"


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
        self._known_words: dict[str, bytes] = {}
        ids, is_special = self._encode_with_special_tokens("a")
        text_positions = np.flatnonzero(np.logical_not(is_special))
        self.opening: Ids = ids[: text_positions[0]]
        self.closing: Ids = ids[text_positions[-1] + 1 :]

    def plain(self, texts: Sequence[str]) -> list[Ids]:
        """Return each text's ids, without the opening and closing tokens."""
        encodings = self._reset_backend().encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def windows(
        self, texts: Sequence[str], size: int, suffix: Sequence[int] = (), *, reads_emoji: bool = False
    ) -> Windows:
        """Clean each text, and return overlapping windows that cover it, with each token's span in the text as given.

        Args:
            texts: The texts.
            size: The most tokens that a window may have.
            suffix: The ids that every window ends in, before the closing tokens.
            reads_emoji: Whether to spell emoji out as words.
        """
        clean = clean_with_emoji_names if reads_emoji else clean_text
        cleaned = list(texts)
        changed = []
        for row in np.flatnonzero(may_need_cleaning(cleaned)).tolist():
            cleaned[row] = clean(texts[row])
            if cleaned[row] != texts[row]:
                changed.append(row)

        ids, spans, bounds = self._tokenise_by_word(cleaned)
        for row in changed:
            own = slice(bounds[row], bounds[row + 1])
            spans[own] = carried_over(spans[own], units_of(cleaned[row]), rewritten_units(texts[row], clean))

        ending = [*suffix, *self.closing]
        width = max(min(size, self.limit) - len(self.opening) - len(ending), 4)
        return Windows.cut(ids, spans, bounds, width, self.opening, ending)

    def first_windows(
        self, texts: Sequence[str], size: int, suffix: Sequence[int] = (), *, reads_emoji: bool = False
    ) -> list[Ids]:
        """Return only each text's first window, for texts that were already cut to about that size."""
        windows = self.windows(texts, size, suffix, reads_emoji=reads_emoji)
        return list(windows.sequences.take(windows.firsts).to_pylist())

    def _tokenise_by_word(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the ids and the spans of clean texts' tokens, and where each text's start and the last one's end.

        A corpus has far fewer distinct words than words, so each is tokenised once, with its leading space.
        """
        separated = pa.array(texts, pa.large_string())
        if self._keeps_words_apart:
            is_unusual = pc.match_substring_regex(separated, _MAY_BECOME_SPACE)
            separated = pc.if_else(is_unusual, separated, pc.replace_substring(separated, " ", "\n "))
        words_by_text = pc.split_pattern(separated, "\n")  # A clean text has no line break of its own.
        word_bounds = words_by_text.offsets.to_numpy()
        words = words_by_text.flatten().dictionary_encode()
        codes = words.indices.to_numpy()

        packed = self._packed_tokens(words.dictionary.to_pylist())
        distinct_counts = np.fromiter(map(len, packed), int) // _PACKED_TOKEN_BYTES
        distinct_tokens = np.frombuffer(b"".join(packed), np.int32).reshape(-1, 3)
        counts = distinct_counts[codes]
        tokens = distinct_tokens.take(ranges(bounds_of(distinct_counts)[codes], counts), axis=0)

        positions = bounds_of(pc.utf8_length(words.dictionary).to_numpy()[codes])
        word_starts = positions[:-1] - positions[word_bounds[:-1]].repeat(np.diff(word_bounds))
        spans = tokens[:, 1:] + word_starts.astype(np.int32).repeat(counts)[:, None]
        return tokens[:, 0], spans, bounds_of(counts)[word_bounds]

    def _packed_tokens(self, words: list[str]) -> list[bytes]:
        """Return, for each of these distinct words, the id, the start and the end of each token, as 32-bit integers."""
        if len(self._known_words) > _MAX_KNOWN_WORDS:
            self._known_words = {}
        known = self._known_words  # Another thread may replace it meanwhile.
        new_words = [word for word in words if word not in known]
        new = dict(zip(new_words, self._pack(new_words), strict=True))
        for word, packed in new.items():
            if len(word) <= _MAX_KNOWN_LENGTH:
                known[word] = packed
        return [new[word] if word in new else known[word] for word in words]

    def _pack(self, words: list[str]) -> list[bytes]:
        """Tokenise the words. A token's span is that of the whole word, less any punctuation that is not its own."""
        ids, offsets = self._encode_with_offsets(words)
        counts = np.fromiter(map(len, ids), int)
        lengths = np.fromiter(map(len, words), int)
        # The words are widened as one text, with a line for each.
        line_starts = bounds_of(lengths + 1)[:-1].repeat(counts)[:, None]
        spans = np.fromiter(chain.from_iterable(chain.from_iterable(offsets)), int).reshape(-1, 2)
        spans = whole_words(spans + line_starts, "\n".join(words)) - line_starts
        spans = spans.clip(0, lengths.repeat(counts)[:, None])
        packed = np.column_stack([np.fromiter(chain.from_iterable(ids), int), spans]).astype(np.int32).tobytes()
        return [packed[start:end] for start, end in pairwise((bounds_of(counts) * _PACKED_TOKEN_BYTES).tolist())]

    @cached_property
    def _keeps_words_apart(self) -> bool:
        """Whether a text's tokens are those of its words, each taken alone. They are for every common encoder."""
        whole, *words = self.plain(["".join(_PROBE_WORDS), *_PROBE_WORDS])
        return whole == list(chain.from_iterable(words))

    def _encode_with_offsets(self, texts: list[str]) -> tuple[list[Ids], list[Offsets]]:
        encodings = self._reset_backend().encode_batch(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings], [encoding.offsets for encoding in encodings]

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

    def _encode_with_offsets(self, texts: list[str]) -> tuple[list[Ids], list[Offsets]]:
        if self.backend:
            return super()._encode_with_offsets(texts)
        ids = self.plain(texts)
        return ids, [[(0, len(text))] * len(own) for text, own in zip(texts, ids, strict=True)]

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

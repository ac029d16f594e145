"""Having a decoder-only model finish many short lines that follow the same examples."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from pcct_ray.models.int8 import CALIBRATION_TEXTS, quantise_linear_layers
from pcct_ray.models.pretrained import best_device, load_generator
from pcct_ray.models.runtime import bf16, fastest_precision
from pcct_ray.models.tokens import Ids

_TEXTS_PER_PACK = 32
_MAX_TEXT_TOKENS = 120
_MAX_NEW_TOKENS = 32
_SHARED = -1
"""The owner of the prefix's tokens."""


class LineCompleter:
    """Continues texts greedily, up to the end of the line.

    Args:
        name: The hub name or folder of a decoder-only model.
        precision: `float32`, `bf16`, `int8`, or `auto` for the quickest of them on the device.
    """

    def __init__(self, name: str, precision: str = "auto") -> None:
        self.device = best_device()
        self.precision = fastest_precision(self.device) if precision == "auto" else precision
        model, self.tokens = load_generator(name, self.precision)
        self.model = model.to(self.device)
        self._pack_with_prefix = lru_cache(partial(_Pack, self.model))
        if self.precision == "int8":
            [ids] = self.tokens.plain(["\n".join(CALIBRATION_TEXTS[:8])])
            quantise_linear_layers(self.model, partial(self.model, input_ids=torch.tensor([ids])))

    @torch.no_grad()
    def __call__(self, prefix: str, texts_and_cues: Sequence[tuple[str, str]]) -> list[str]:
        """Return what the model writes after the prefix, each text and its cue. A long text is cut short."""
        [prefix_ids] = self.tokens.plain([prefix])
        prompts = []
        for text_ids, cue_ids in map(self.tokens.plain, texts_and_cues):
            prompts.append(text_ids[:_MAX_TEXT_TOKENS] + cue_ids)
        lines = []
        with bf16(self.device, self.precision == "bf16"):
            pack = self._pack_with_prefix((*self.tokens.opening, *prefix_ids))
            for start in range(0, len(prompts), _TEXTS_PER_PACK):
                try:
                    lines += self._complete(pack, prompts[start : start + _TEXTS_PER_PACK])
                finally:
                    pack.keep_only_prefix()
        return lines

    def _complete(self, pack: "_Pack", prompts: list[Ids]) -> list[str]:
        tokenizer = self.tokens.tokenizer
        written: list[Ids] = [[] for _ in prompts]
        unread = dict(enumerate(prompts))
        while unread:
            next_tokens = pack.extend(unread)
            unread = {}
            for owner, token in next_tokens.items():
                written[owner].append(token)
                has_ended = token == tokenizer.eos_token_id or "\n" in tokenizer.decode([token])
                if not has_ended and len(written[owner]) < _MAX_NEW_TOKENS:
                    unread[owner] = [token]
        return [tokenizer.decode(ids, skip_special_tokens=True).partition("\n")[0].strip() for ids in written]


class _Pack:
    """Several texts in one sequence. A token attends only to the prefix and to its own text.

    A batch would copy the prefix's keys and values for every text, and again for every token that is written.
    """

    def __init__(self, model: Any, prefix: Sequence[int]) -> None:
        self.model = model
        self.prefix_length = len(prefix)
        self.owners = np.full(len(prefix), _SHARED)
        self.cache = DynamicCache()  # A model's own may have a sliding window, which a pack would outgrow.
        model(input_ids=self._as_batch(prefix), cache=self.cache, logits_to_keep=1)

    def extend(self, ids_by_owner: dict[int, Ids]) -> dict[int, int]:
        """Read more tokens of some texts, and return the likeliest next token of each."""
        lengths = list(map(len, ids_by_owner.values()))
        new_owners = np.repeat(list(ids_by_owner), lengths)
        is_earlier = np.tri(len(new_owners), len(self.owners) + len(new_owners), len(self.owners), dtype=bool)
        self.owners = np.concatenate([self.owners, new_owners])
        is_visible = is_earlier & ((self.owners == new_owners[:, None]) | (self.owners == _SHARED))
        output = self.model(
            input_ids=self._as_batch(list(chain.from_iterable(ids_by_owner.values()))),
            attention_mask=self._as_batch(is_visible[None]),
            position_ids=self._as_batch(is_visible.sum(1) - 1),
            cache=self.cache,
            logits_to_keep=self._as_batch(np.cumsum(lengths) - 1)[0],
        )
        return dict(zip(ids_by_owner, output.logits[0].argmax(-1).tolist(), strict=True))

    def keep_only_prefix(self) -> None:
        self.cache.crop(self.prefix_length - len(self.owners))
        self.owners = self.owners[: self.prefix_length]

    def _as_batch(self, values: Sequence[int] | np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.model.device)[None]

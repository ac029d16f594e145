"""The words that a masked language model offers for a prompt."""

from collections.abc import Sequence

import numpy as np
import regex
import torch

from pcct_ray.aspects.pcct.prompts import prompts
from pcct_ray.models.batches import Batch, run_by_length
from pcct_ray.models.heads import word_logits
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.models.sequences import Rows


class MaskFiller:
    """Equation 1: the words that a masked language model finds likeliest at the mask, best first."""

    def __init__(self, name: str, *, any_token: bool = False) -> None:
        model, self.tokens = load_pretrained(name, "masked-lm")
        self.device = best_device()
        self.model = model.to(self.device)
        self.words = self.tokens.ordinary_tokens() if any_token else self.tokens.whole_words()
        self.word_ids = torch.tensor(list(self.words), device=self.device)
        self.spelling = np.array(list(self.words.values()), dtype=object)

    def after_prompt(self, texts: Sequence[str], template: str, top_k: int) -> np.ndarray:
        return self.spelling[self.top(prompts(self.tokens, texts, template), top_k)]

    def in_place_of(self, texts: Sequence[str], name: "regex.Pattern[str]", top_k: int) -> np.ndarray:
        """The ablation without a prompt: the words that could stand where the name does."""
        tokens, sequences = self.tokens, []
        side = (tokens.limit - len(tokens.opening) - len(tokens.closing) - 1) // 2
        for text in texts:
            before, after = name.split(text, maxsplit=1)
            left, right = tokens.plain([before.rstrip(), after])
            sequences.append([*tokens.opening, *left[-side:], tokens.mask, *right[:side], *tokens.closing])
        return self.spelling[self.top(sequences, top_k)]

    @torch.no_grad()
    def top(self, sequences: Rows, top_k: int) -> np.ndarray:
        """Indices into `spelling`."""

        def top(batch: Batch) -> torch.Tensor:
            logits = word_logits(self.model, batch, batch["input_ids"] == self.tokens.mask)[:, self.word_ids]
            return logits.topk(min(top_k, len(self.words))).indices

        return run_by_length(top, sequences, self.tokens.pad, self.device).cpu().numpy()

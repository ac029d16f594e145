"""Sentence embeddings, with the pooling and the prefix that each model was trained with."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import normalize

from pcct_ray.models.batches import Batch, run_by_length
from pcct_ray.models.int8_linear import has_int8, quantise_linear_layers
from pcct_ray.models.pretrained import best_device, load_sentence_transformer
from pcct_ray.models.quantisation import CALIBRATION

# The E5 models need a prefix, but only their model cards say so.
_E5 = re.compile(r"(?<![a-z0-9])e5-(small|base|large)", re.IGNORECASE)
_CROWDED = 0.3
"""The mean cosine of unrelated texts, above which a model's embeddings are centred. The default ones are near 0.1."""


class Embedder:
    """Gives embeddings of unit length, in which unrelated texts have a cosine near 0.

    Args:
        name: The hub name or folder of a sentence-transformers model. A plain encoder is mean-pooled.
        int8: Whether to compute in 8 bits on a CPU.
    """

    def __init__(self, name: str, int8: bool = False) -> None:
        model, self.tokens = load_sentence_transformer(name)
        self.device = best_device()
        self.model = model.to(self.device)
        declared = model.prompts.get(model.default_prompt_name) or model.prompts.get("query")
        self.prefix = declared or ("query: " if _E5.search(name) else "")
        self.centre: np.ndarray | float = 0.0
        if int8 and has_int8(self.device):
            quantise_linear_layers(self.model, partial(self, CALIBRATION))
        unrelated = self(CALIBRATION)
        if (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)].mean() > _CROWDED:
            self.centre = unrelated.mean(0)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        def embed(batch: Batch) -> torch.Tensor:
            return self.model(dict(batch))["sentence_embedding"]

        windows = self.tokens.first_windows([self.prefix + text for text in texts], self.tokens.limit)
        embeddings = normalize(run_by_length(embed, windows, self.tokens.pad, self.device), dim=-1).cpu()
        return normalize(embeddings - torch.as_tensor(self.centre), dim=-1).numpy()

"""The small pretrained models as functions of texts: sentence embeddings, and natural language inference."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import normalize

from pcct_ray.models.answer_cache import ModelFunction
from pcct_ray.models.hub import entailment_index
from pcct_ray.models.int8 import CALIBRATION_TEXTS, quantise_linear_layers
from pcct_ray.models.pretrained import best_device, load_pretrained, load_sentence_transformer
from pcct_ray.models.runtime import Batch, has_int8, run_by_length

# The E5 models need a prefix, but only their model cards say so.
_E5_NAME = re.compile(r"(?<![a-z0-9])e5-(small|base|large)", re.IGNORECASE)
# If unrelated texts have a higher mean cosine, a model's embeddings are centred. The default models' is near 0.1.
_MAX_UNRELATED_COSINE = 0.3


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
        default_prefix = "query: " if _E5_NAME.search(name) else ""
        self.prefix = model.prompts.get(model.default_prompt_name) or model.prompts.get("query") or default_prefix
        self.centre: np.ndarray | float = 0.0
        if int8 and has_int8(self.device):
            quantise_linear_layers(self.model, partial(self, CALIBRATION_TEXTS))
        unrelated = self(CALIBRATION_TEXTS)
        cosines = (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)]
        if cosines.mean() > _MAX_UNRELATED_COSINE:
            self.centre = unrelated.mean(0)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        windows = self.tokens.first_windows([self.prefix + text for text in texts], self.tokens.limit)
        embeddings = run_by_length(self._embed_batch, windows, self.tokens.pad, self.device)
        centred = normalize(embeddings, dim=-1).cpu() - torch.as_tensor(self.centre)
        return normalize(centred, dim=-1).numpy()

    def _embed_batch(self, batch: Batch) -> torch.Tensor:
        return self.model(dict(batch))["sentence_embedding"]


class Entailment:
    """Gives the log-odds that each premise entails its hypothesis. With `int8`, a CPU computes them in 8 bits."""

    def __init__(self, name: str, int8: bool = False) -> None:
        model, self.tokens = load_pretrained(name, "nli")
        self.model = model.to(best_device())
        self._entailed = entailment_index(model.config.id2label)
        self._other_classes = [index for index in range(model.config.num_labels) if index != self._entailed]
        if int8 and has_int8(self.model.device):
            quantise_linear_layers(self.model, partial(self, CALIBRATION_TEXTS, CALIBRATION_TEXTS[::-1]))

    @torch.no_grad()
    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        return self.log_odds(premises, hypotheses).cpu().numpy() if len(premises) else np.empty(0, np.float32)

    def log_odds(self, premises: Sequence[str], hypotheses: Sequence[str]) -> torch.Tensor:
        """Return the log-odds with their gradients, for training."""
        ids, types = self.tokens.pairs(premises, hypotheses)
        return run_by_length(self._score_batch, ids, self.tokens.pad, self.model.device, types)

    def _score_batch(self, batch: Batch) -> torch.Tensor:
        logits = self.model(**batch).logits.float()
        return logits[:, self._entailed] - logits[:, self._other_classes].logsumexp(1)


def load_pair_model(name: str) -> ModelFunction:
    """Return an NLI model in 8 bits, as a function from pairs of a premise and a hypothesis to their log-odds."""
    model = Entailment(name, int8=True)
    return lambda pairs: model(*zip(*pairs, strict=True))

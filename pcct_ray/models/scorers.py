"""Pretrained models as functions from text to numbers."""

from collections.abc import Sequence

import numpy as np
import torch

from pcct_ray.models.batches import Batch, run_by_length
from pcct_ray.models.heads import mean_embedding
from pcct_ray.models.hub import entailment_index
from pcct_ray.models.pretrained import best_device, load_pretrained


class Embedder:
    """Sentence embeddings of unit length."""

    def __init__(self, name: str) -> None:
        model, self.tokens = load_pretrained(name, "encoder")
        self.model = model.to(best_device())

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        def embed(batch: Batch) -> torch.Tensor:
            return mean_embedding(self.model(**batch).last_hidden_state, batch["attention_mask"])

        if not len(texts):
            return np.empty((0, self.model.config.hidden_size), np.float32)
        windows = self.tokens.first_windows(texts, self.tokens.limit)
        return run_by_length(embed, windows, self.tokens.pad, self.model.device).cpu().numpy()


class Entailment:
    """The log-odds that each premise entails its hypothesis."""

    def __init__(self, name: str) -> None:
        model, self.tokens = load_pretrained(name, "nli")
        self.model = model.to(best_device())
        self.entails = entailment_index(model.config.id2label)
        self.others = [index for index in range(model.config.num_labels) if index != self.entails]

    @torch.no_grad()
    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        return self.log_odds(premises, hypotheses).cpu().numpy() if len(premises) else np.empty(0, np.float32)

    def log_odds(self, premises: Sequence[str], hypotheses: Sequence[str]) -> torch.Tensor:
        def read(batch: Batch) -> torch.Tensor:
            logits = self.model(**batch).logits.float()
            return logits[:, self.entails] - logits[:, self.others].logsumexp(1)

        ids, types = self.tokens.pairs(premises, hypotheses)
        return run_by_length(read, ids, self.tokens.pad, self.model.device, types)

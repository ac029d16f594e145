"""A natural language inference model as a function from pairs of texts to log-odds."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from pcct_ray.models.batches import Batch, run_by_length
from pcct_ray.models.hub import entailment_index
from pcct_ray.models.int8_linear import has_int8, quantise_linear_layers
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.models.quantisation import CALIBRATION


class Entailment:
    """The log-odds that each premise entails its hypothesis. With `int8`, a CPU computes them in 8 bits."""

    def __init__(self, name: str, int8: bool = False) -> None:
        model, self.tokens = load_pretrained(name, "nli")
        self.model = model.to(best_device())
        self.entails = entailment_index(model.config.id2label)
        self.others = [index for index in range(model.config.num_labels) if index != self.entails]
        if int8 and has_int8(self.model.device):
            quantise_linear_layers(self.model, partial(self, CALIBRATION, CALIBRATION[::-1]))

    @torch.no_grad()
    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        return self.log_odds(premises, hypotheses).cpu().numpy() if len(premises) else np.empty(0, np.float32)

    def log_odds(self, premises: Sequence[str], hypotheses: Sequence[str]) -> torch.Tensor:
        def read(batch: Batch) -> torch.Tensor:
            logits = self.model(**batch).logits.float()
            return logits[:, self.entails] - logits[:, self.others].logsumexp(1)

        ids, types = self.tokens.pairs(premises, hypotheses)
        return run_by_length(read, ids, self.tokens.pad, self.model.device, types)

"""What is read off an encoder: a sentence's embedding, or the words that fit a position."""

import threading
from typing import Any

from torch import Tensor
from torch.nn.functional import normalize

from pcct_ray.models.batches import Batch


def mean_embedding(hidden: Tensor, attention_mask: Tensor) -> Tensor:
    return normalize((hidden * attention_mask[..., None]).sum(1), dim=-1)


def word_logits(masked_lm: Any, batch: Batch, positions: Tensor) -> Tensor:
    """Logits over the vocabulary at `positions` alone. Every other position would cost as much and be thrown away."""

    caller = threading.get_ident()

    def keep_positions(_module: Any, _args: Any, output: Any) -> Any:
        if threading.get_ident() == caller:  # Another thread may be running the same model, with a hook of its own.
            output.last_hidden_state = output.last_hidden_state[positions][None]
        return output

    with masked_lm.base_model.register_forward_hook(keep_positions):
        return masked_lm(**batch).logits[0]

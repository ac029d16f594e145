"""Choosing the run of tokens that carries each category, from a student's attention."""

import torch
from torch import Tensor

from pcct_ray.models.tokens import PlainTokens

_BASELINE = 0.15
"""A token adds to a run if it has more than this share of the attention that the most attended token has."""


def strongest_runs(relevance: Tensor, mask: Tensor, tokens: PlainTokens) -> Tensor:
    """Return the first and the last position of the run with the most attention above a baseline.

    Args:
        relevance: The logits of the attention, by window, token and category.
        mask: Which of each window's tokens are no padding.
        tokens: The tokenizer. No run holds its opening or closing tokens, unless the window has no others.

    Returns:
        Two positions for each window and category.
    """
    positions = torch.arange(mask.shape[1], device=mask.device)
    text_ends = mask.sum(1, keepdim=True) - len(tokens.closing)
    is_text = (positions >= len(tokens.opening)) & (positions < text_ends)
    relevance = relevance.masked_fill(~is_text[..., None], torch.finfo(relevance.dtype).min)
    gains = (relevance - relevance.amax(1, keepdim=True)).exp() * is_text[..., None] - _BASELINE

    # The best run that ends at a token starts where the running total before it was lowest.
    totals = gains.cumsum(1)
    lowest_totals, starts = (totals - gains).cummin(1)
    lasts = (totals - lowest_totals).max(1).indices
    firsts = starts.gather(1, lasts[:, None])[:, 0]
    # In a window with no text, rounding alone chooses, and it must not choose the padding.
    return torch.stack([firsts, lasts], dim=-1) * is_text.any(1)[:, None, None]

"""Running a model over sequences in batches of like length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from pcct_ray.models.precision import has_logical_gpus
from pcct_ray.models.sequences import Rows, Sequences

Batch = Mapping[str, Tensor]
Result = TypeVar("Result")

# A CPU is fastest on batches that fit its cache. A GPU wants large ones.
_TOKENS = {"cpu": 1024, "cuda": 65536}
# Padding costs as much as text, so a batch ends where the next sequence is this much longer than its first.
_SPREAD = 1.25


def run_by_length(
    function: Callable[[Batch], Tensor],
    sequences: Rows,
    pad: int,
    device: torch.device,
    types: Rows | None = None,
) -> Tensor:
    """`function`'s row for each sequence, in the sequences' own order."""
    flat, flat_types = Sequences.of(sequences), None if types is None else Sequences.of(types)

    def run(group: np.ndarray) -> Tensor:
        batch = pad_batch(flat.take(group), pad, device)
        if flat_types is not None:
            batch["token_type_ids"] = pad_batch(flat_types.take(group), 0, device)["input_ids"]
        found = function(batch)
        return found.float() if found.is_floating_point() else found

    groups, results = zip(*in_batches(run, flat.lengths, device), strict=True)
    places = np.empty(len(flat), np.int64)
    places[np.concatenate(groups)] = np.arange(len(flat))
    return torch.cat(results).index_select(0, torch.from_numpy(places).to(device))


def in_batches(
    run: Callable[[np.ndarray], Result], lengths: Sequence[int] | np.ndarray, device: torch.device
) -> Iterator[tuple[np.ndarray, Result]]:
    """Groups of indices into `lengths`, each with its result. A group that runs out of memory is halved."""
    tokens, spread = _TOKENS["cuda" if has_logical_gpus() else device.type], _SPREAD
    if torch.is_grad_enabled():  # Every batch adds a pass over all the gradients, so fewer are worth some padding.
        tokens, spread = 2 * tokens, 1.1 * spread
    waiting = list(length_groups(lengths, tokens, spread))
    while waiting:
        group = waiting.pop()
        try:
            result = run(group)
        except torch.OutOfMemoryError:
            # In training, the earlier groups still hold their memory, so it is the whole step that must be split.
            if len(group) == 1 or torch.is_grad_enabled():
                raise
            waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:
            yield group, result


def length_groups(lengths: Sequence[int] | np.ndarray, tokens: int, spread: float) -> Iterator[np.ndarray]:
    """Yield indices into `lengths`, shortest first, in groups of at most `tokens` once they are padded."""
    order = np.argsort(lengths, kind="stable")
    ascending = np.asarray(lengths, np.int64)[order]
    start = 0
    while start < len(order):
        ahead = ascending[start : start + tokens // max(ascending[start], 1)]
        padded = ahead * np.arange(1, len(ahead) + 1)
        # Small batches are slow too, so spread alone ends only one that has a fair share of the budget.
        is_past = (padded > tokens) | ((padded > tokens // 5) & (ahead > spread * ascending[start]))
        end = start + max(1, int(np.count_nonzero(~is_past)))
        yield order[start:end]
        start = end


def pad_batch(sequences: Rows, pad: int, device: torch.device) -> dict[str, Tensor]:
    ids, mask = Sequences.of(sequences).padded(pad)
    return {"input_ids": torch.from_numpy(ids).to(device), "attention_mask": torch.from_numpy(mask).to(device).long()}

"""Running a model over sequences in batches of like length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Batch = Mapping[str, Tensor]
Row = Sequence[int] | np.ndarray
Result = TypeVar("Result")

# A CPU is fastest on batches that fit its cache. A GPU wants large ones.
_TOKENS = {"cpu": 1024, "cuda": 65536}
# Padding costs as much as text, so a batch ends where the next sequence is this much longer than its first.
_SPREAD = 1.25


def run_by_length(
    function: Callable[[Batch], Tensor],
    sequences: Sequence[Row],
    pad: int,
    device: torch.device,
    types: Sequence[Row] | None = None,
) -> Tensor:
    """`function`'s row for each sequence, in the sequences' own order."""

    def run(group: list[int]) -> Tensor:
        batch = pad_batch([sequences[index] for index in group], pad, device)
        if types is not None:
            batch["token_type_ids"] = pad_batch([types[index] for index in group], 0, device)["input_ids"]
        found = function(batch)
        return found.float() if found.is_floating_point() else found

    groups, results = zip(*in_batches(run, [len(ids) for ids in sequences], device), strict=True)
    return torch.cat(results)[torch.from_numpy(np.concatenate(groups).argsort()).to(device)]


def in_batches(
    run: Callable[[list[int]], Result], lengths: Sequence[int], device: torch.device
) -> Iterator[tuple[list[int], Result]]:
    """Groups of indices into `lengths`, each with its result. A group that runs out of memory is halved."""
    tokens, spread = _TOKENS[device.type], _SPREAD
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


def length_groups(lengths: Sequence[int], tokens: int, spread: float) -> Iterator[list[int]]:
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = (len(group) + 1) * lengths[index]
        # Small batches are slow too, so spread alone ends only one that has a fair share of the budget.
        if group and (padded > tokens or (padded > tokens // 5 and lengths[index] > spread * lengths[group[0]])):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def pad_batch(sequences: Sequence[Row], pad: int, device: torch.device) -> dict[str, Tensor]:
    lengths = np.fromiter(map(len, sequences), np.int64)
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, pad, np.int64)
    ids[mask] = np.concatenate(sequences)
    return {"input_ids": torch.from_numpy(ids).to(device), "attention_mask": torch.from_numpy(mask).to(device).long()}

"""Running a model over sequences in batches of like length."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from pcct_ray.encoding.tokens import Ids

Batch = Mapping[str, Tensor]

# A CPU is fastest on batches that fit its cache. A GPU wants large ones.
_TOKENS = {"cpu": 1024, "cuda": 16384}
# On a CPU padding costs as much as text, so a batch ends where the next sequence is this much longer than its first.
_SPREAD = {"cpu": 1.25, "cuda": 4.0}


def run_by_length(
    function: Callable[[Batch], Tensor],
    sequences: Sequence[Ids],
    pad: int,
    device: torch.device,
    types: Sequence[Ids] | None = None,
) -> Tensor:
    """`function`'s row for each sequence, in the sequences' own order."""
    order, results = [], []
    tokens, spread = _TOKENS[device.type], _SPREAD[device.type]
    if torch.is_grad_enabled():  # Every batch adds a pass over all the gradients, so fewer are worth some padding.
        tokens, spread = 2 * tokens, 1.1 * spread
    for group in length_groups([len(ids) for ids in sequences], tokens, spread):
        batch = pad_batch([sequences[index] for index in group], pad, device)
        if types is not None:
            batch["token_type_ids"] = _padded([types[index] for index in group], 0, device)
        results.append(function(batch))
        order += group
    return torch.cat(results)[torch.tensor(order, device=device).argsort()]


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


def pad_batch(sequences: Sequence[Ids], pad: int, device: torch.device) -> dict[str, Tensor]:
    return {
        "input_ids": _padded(sequences, pad, device),
        "attention_mask": _padded([[1] * len(ids) for ids in sequences], 0, device),
    }


def _padded(sequences: Sequence[Ids], pad: int, device: torch.device) -> Tensor:
    width = max(map(len, sequences))
    return torch.tensor([[*ids, *[pad] * (width - len(ids))] for ids in sequences], device=device)

"""Running a model on its device: in batches of like length, and in the precision that suits it."""

import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from pcct_ray.models.tokens import IDS_TYPE, Rows

Batch = Mapping[str, Tensor]
Result = TypeVar("Result")

# A CPU is fastest on batches that fit its cache. A GPU wants large ones.
_MAX_BATCH_TOKENS = {"cpu": 1024, "cuda": 65536}
# Padding costs as much as text, so a batch ends where the next sequence is this much longer than its first.
_MAX_LENGTH_RATIO = 1.25
# Not cuDNN's attention, which builds a plan for each new shape of batch. Nearly every batch here has a new one.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def run_by_length(
    function: Callable[[Batch], Tensor], sequences: Rows, pad: int, device: torch.device, types: Rows | None = None
) -> Tensor:
    """Run a function on padded batches, and return its row for each sequence, in the sequences' own order.

    Args:
        pad: The id of the padding token.
        types: The sequences' token type ids, if the model takes any.
    """
    token_ids = pa.array(sequences, IDS_TYPE)
    type_ids = None if types is None else pa.array(types, IDS_TYPE)

    def run(group: np.ndarray) -> Tensor:
        batch = pad_batch(token_ids.take(group), pad, device)
        if type_ids is not None:
            batch["token_type_ids"] = pad_batch(type_ids.take(group), 0, device)["input_ids"]
        output = function(batch)
        return output.float() if output.is_floating_point() else output

    groups, outputs = zip(*in_batches(run, token_ids.value_lengths().to_numpy(), device), strict=True)
    original_order = torch.from_numpy(np.concatenate(groups).argsort())
    return torch.cat(outputs).index_select(0, original_order.to(device))


def in_batches(
    run: Callable[[np.ndarray], Result], lengths: Sequence[int] | np.ndarray, device: torch.device
) -> Iterator[tuple[np.ndarray, Result]]:
    """Yield groups of indices into `lengths`, each with its result. A group that runs out of memory is halved."""
    max_tokens = _MAX_BATCH_TOKENS["cuda"] if has_logical_gpus() else _MAX_BATCH_TOKENS[device.type]
    max_ratio = _MAX_LENGTH_RATIO
    if torch.is_grad_enabled():  # Each batch costs a pass over all the gradients, so training takes larger ones.
        max_tokens *= 2
        max_ratio *= 1.1
    pending = list(length_groups(lengths, max_tokens, max_ratio))
    while pending:
        group = pending.pop()
        try:
            result = run(group)
        except torch.OutOfMemoryError:
            # In training, the earlier groups still hold their memory, so it is the whole step that must be split.
            if len(group) == 1 or torch.is_grad_enabled():
                raise
            pending += np.split(group, [len(group) // 2])
        else:
            yield group, result


def length_groups(lengths: Sequence[int] | np.ndarray, max_tokens: int, max_ratio: float) -> Iterator[np.ndarray]:
    """Yield groups of indices into `lengths`, shortest first.

    Args:
        max_tokens: The most tokens that a group may have once it is padded.
        max_ratio: How much longer than a group's first sequence its last may be.
    """
    order = np.argsort(lengths, kind="stable")
    sorted_lengths = np.asarray(lengths, np.int64)[order]
    start = 0
    while start < len(order):
        shortest = sorted_lengths[start]
        candidates = sorted_lengths[start : start + max_tokens // max(shortest, 1)]
        padded_tokens = candidates * np.arange(1, len(candidates) + 1)
        # Small batches are slow too, so the ratio ends a batch only once it has a fifth of `max_tokens`.
        is_too_uneven = (candidates > max_ratio * shortest) & (padded_tokens > max_tokens // 5)
        fits = (padded_tokens <= max_tokens) & ~is_too_uneven
        end = start + max(1, int(fits.sum()))
        yield order[start:end]
        start = end


def pad_batch(sequences: Rows, pad: int, device: torch.device) -> dict[str, Tensor]:
    """Return a model's inputs for these sequences, padded on the right."""
    rows = pa.array(sequences, IDS_TYPE)
    lengths = rows.value_lengths().to_numpy()
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, pad, np.int64)
    ids[mask] = rows.flatten().to_numpy()
    return {"input_ids": torch.from_numpy(ids).to(device), "attention_mask": torch.from_numpy(mask).to(device).long()}


def mean_embedding(hidden: Tensor, attention_mask: Tensor) -> Tensor:
    """Return the mean of each sequence's hidden states without its padding, scaled to unit length."""
    return torch.nn.functional.normalize((hidden * attention_mask[..., None]).sum(1), dim=-1)


def has_logical_gpus() -> bool:
    """Return whether Ray's GPUs are only simulated, as in tests and benchmarks."""
    return os.environ.get("PCCT_LOGICAL_GPUS") == "1"


def has_int8(device: torch.device) -> bool:
    """Return whether torch has the 8-bit kernels for this device, which it does for x86 processors."""
    return device.type == "cpu" and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()


def fastest_precision(device: torch.device) -> str:
    if has_int8(device):
        return "int8"
    return "bf16" if has_fast_bf16(device) else "float32"


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def bf16(device: torch.device, enabled: bool = True) -> Iterator[None]:
    attention = sdpa_kernel(_ATTENTION_KERNELS) if enabled and device.type == "cuda" else nullcontext()
    with torch.autocast(device.type, torch.bfloat16, enabled=enabled), attention:
        yield


def mixed_precision(device: torch.device, *, on_cpu: bool = False) -> AbstractContextManager[object]:
    """Compute in bf16 on a GPU. Unless asked, a CPU keeps to float32, so that a fit is the same on any of them."""
    return bf16(device, (on_cpu or device.type == "cuda") and has_fast_bf16(device))


def float32(device: torch.device) -> AbstractContextManager[object]:
    """Compute in float32, even within a block of bf16. Borderline scores and the heads' dot products need it."""
    return bf16(device, enabled=False)

"""Which numbers a model computes in."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN's attention, which builds a plan for each new shape of batch. Nearly every batch here has a new one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def has_logical_gpus() -> bool:
    """Whether the GPUs that Ray counts here are declared to have no card behind them, as in tests and benchmarks."""
    return os.environ.get("PCCT_LOGICAL_GPUS") == "1"


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def bf16(device: torch.device, enabled: bool = True) -> Iterator[None]:
    attention = sdpa_kernel(_ATTENTION) if enabled and device.type == "cuda" else nullcontext()
    with torch.autocast(device.type, torch.bfloat16, enabled=enabled), attention:
        yield


def mixed_precision(device: torch.device, *, on_cpu: bool = False) -> AbstractContextManager[object]:
    """For learning: bf16 on a GPU. Unless asked, a CPU keeps to float32, so that a fit is the same on any of them."""
    return bf16(device, (on_cpu or device.type == "cuda") and has_fast_bf16(device))


def float32(device: torch.device) -> AbstractContextManager[object]:
    """For what rounding would spoil: a close call, or a head, whose scaled dot products magnify it."""
    return bf16(device, enabled=False)

"""Which numbers a model computes in."""

from contextlib import AbstractContextManager

import torch


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def bf16(device: torch.device, enabled: bool = True) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """For learning: bf16 on a GPU. Every CPU keeps to float32, so that a fit is the same on any of them."""
    return bf16(device, device.type == "cuda" and has_fast_bf16(device))


def float32(device: torch.device) -> AbstractContextManager[object]:
    """For what rounding would spoil: a close call, or a head, whose scaled dot products magnify it."""
    return bf16(device, enabled=False)

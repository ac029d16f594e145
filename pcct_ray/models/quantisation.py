"""Turning an encoder's linear layers into 8-bit ones."""

from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pcct_ray.models.batches import pad_batch
from pcct_ray.models.tokens import Tokens

# An encoder's activations have much the same ranges for any text, so a few model-written sentences find them.
CALIBRATION = (
    "Good, but we would not pay $20 for it again.",
    "I waited and waited; nobody ever called me back!",
    "It was great",
    "This is the worst one that I have ever had, and it's slow too.",
    "ok",
    "Why does the app (v3.2) log me out? See ticket #4471 :(",
    "LOVE IT!!! 10/10, would recommend...",
    "The room was clean and quiet, though the lift was broken.",
    "She said that the doctor explained everything, and was kind to our son.",
    "Terrible.",
    "Fits well, feels cheap - the strap tore after two weeks",
    'Avoid the "special": cold, salty and tiny.',
    "Très bien, merci",
    "Delivered on Monday in London, as promised. Setup took an hour as the manual is wrong, but now it just works.",
)


class Input(NamedTuple):
    """A layer's input x becomes the byte round(x / shrink / step) + zero."""

    shrink: Tensor
    step: Tensor
    zero: Tensor
    mean: Tensor


class Weights(NamedTuple):
    integers: Tensor
    """A row an input, and a column an output."""
    steps: Tensor
    bias: Tensor


@torch.no_grad()
def calibrate(encoder: Any, tokens: Tokens) -> dict[nn.Module, Input]:
    """How each linear layer's input is quantised. It is fixed, so no text's result depends on the texts beside it."""
    found: dict[nn.Module, Input] = {}
    batch = pad_batch(tokens.first_windows(CALIBRATION, tokens.limit), tokens.pad, encoder.device)

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        found[layer] = quantised_input(inputs[0][batch["attention_mask"].bool()])

    with ExitStack() as hooks:
        for layer in encoder.encoder.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        encoder(**batch)
    return found


def channel_shrink(ranges: Tensor) -> Tensor:
    """A few huge channels would take all 8 bits, so they are shrunk, and the weights take part of their size."""
    ranges = ranges.clamp_min(1e-3)
    return (ranges / ranges.median()).sqrt().clamp_min(1)


def quantised_input(seen: Tensor) -> Input:
    shrink = channel_shrink(seen.abs().amax(0))
    shrunk = seen / shrink
    low, high = shrunk.min().clamp_max(0), shrunk.max().clamp_min(1e-3)
    step = (high - low) / 255
    return Input(shrink, step, (-low / step).round().to(torch.uint8), shrunk.mean(0))


def integer_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights in 8 bits, with a row for each input, and the step of each output."""
    # Without VNNI, a processor adds each two neighbouring products in 16 bits, so their weights' sum must fit 8 too.
    sums = weight[:, :-1:2] + weight[:, 1::2]
    steps = weight.abs().amax(1).maximum(sums.abs().amax(1)).clamp_min(1e-12) / 127
    return (weight / steps[:, None]).round().to(torch.int8).T, steps


@torch.no_grad()
def quantised_weights(layer: nn.Linear, source: Input) -> Weights:
    weight = layer.weight * source.shrink
    integers, steps = integer_weights(weight)
    # The bias makes up for what rounding does to the mean input.
    return Weights(integers, steps, layer.bias + source.mean @ (weight.T - integers * steps))

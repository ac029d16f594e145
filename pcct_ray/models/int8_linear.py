"""Running any model's linear layers in 8-bit integers, on the oneDNN kernels that come with torch.

The rest of the model stays as it is, so this serves every architecture that transformers can load.
"""

import platform
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from pcct_ray.models.quantisation import channel_shrink, integer_weights

_ZERO = 128
"""The byte that stands for an input of 0."""
_PLAIN_FLOATS: tuple = (None, 1.0, 0, torch.float32, "none", [], "")
"""The kernel's last arguments, which ask for float32 with no bias, rescaling or activation."""


def has_int8(device: torch.device) -> bool:
    """Return whether torch has the 8-bit kernels for this device, which it does for x86 processors."""
    return device.type == "cpu" and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each token gets its own scale, so no result depends on the rest of its batch."""

    def __init__(self, layer: nn.Linear, shrink: Tensor) -> None:
        super().__init__()
        self.weight = None  # T5 looks at this to choose a type for the layer's input.
        integers, steps = integer_weights(layer.weight * shrink)
        packed = torch.ops.onednn.qlinear_prepack(integers.T.contiguous(), None)
        self.weights = packed, steps, torch.zeros(layer.out_features, dtype=torch.int64)
        self.shrink = shrink
        self.bias = None if layer.bias is None else layer.bias.detach().clone()

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.reshape(-1, hidden.shape[-1]) / self.shrink
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        step = largest.clamp_min(1e-9) / 127
        integers = rows.div_(step).add_(_ZERO + 0.5).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(integers, 1.0, _ZERO, *self.weights, *_PLAIN_FLOATS)
        product.mul_(step)
        if self.bias is not None:
            product.add_(self.bias)
        return product.view(*hidden.shape[:-1], -1)


@torch.no_grad()
def quantise_linear_layers(model: nn.Module, calibrate: Callable[[], object]) -> None:
    """Replace the linear layers that `calibrate` runs. What they see then shows which channels are outliers."""
    ranges: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        seen = inputs[0].flatten(0, -2).abs().amax(0)
        ranges[layer] = seen.maximum(ranges.get(layer, seen))

    with ExitStack() as hooks:
        for layer in model.modules():
            if type(layer) is nn.Linear:
                hooks.enter_context(layer.register_forward_pre_hook(note))
        calibrate()
    for name in [name for name, layer in model.named_modules() if layer in ranges]:
        layer = model.get_submodule(name)
        assert isinstance(layer, nn.Linear)
        model.set_submodule(name, Int8Linear(layer, channel_shrink(ranges.pop(layer))))

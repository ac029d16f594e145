"""Running any model's linear layers in 8-bit integers on ONNX Runtime.

The rest of the model stays in torch, so this serves every architecture that transformers can load.
"""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from pcct_ray.models.onnx_graph import Graph
from pcct_ray.models.quantisation import channel_shrink, integer_weights


class Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each token gets its own scale, so no result depends on the rest of its batch."""

    def __init__(self, layer: nn.Linear, shrink: Tensor) -> None:
        super().__init__()
        self.weight = None  # T5 looks at this to choose a type for the layer's input.
        integers, steps = integer_weights(layer.weight * shrink)
        graph = Graph()
        shrunk = graph.node("Mul", "rows", 1 / shrink)
        largest = graph.node("ReduceMax", graph.node("Abs", shrunk), axes=[1])
        largest = graph.node("Max", largest, torch.tensor(1e-9))
        step, zero = torch.tensor(1 / 127), torch.tensor(128, dtype=torch.uint8)
        rows = graph.node("QuantizeLinear", graph.node("Div", shrunk, largest), step, zero)
        product = graph.node("MatMulIntegerToFloat", rows, integers, step, steps, zero, domain="com.microsoft")
        output = graph.node("Mul", product, largest)
        if layer.bias is not None:
            output = graph.node("Add", output, layer.bias)
        self.session = graph.session({"rows": ("FLOAT", ["count", layer.in_features])}, output, arena=False)

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.reshape(-1, hidden.shape[-1]).numpy()
        return torch.from_numpy(self.session.run(None, {"rows": rows})[0]).view(*hidden.shape[:-1], -1)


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

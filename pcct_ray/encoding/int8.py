"""A BERT-type encoder in 8-bit integers on ONNX Runtime: the fast path on a CPU.

The graph is assembled from the weights, which takes milliseconds where an export takes each worker many seconds.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcct_ray.encoding.tokens import Tokens

# Without VNNI, a processor adds pairs of 8-bit products in 16 bits, and only 7-bit weights never overflow that.
_LARGEST_WEIGHT = 63
# An encoder's outlying channels are much the same for any text, so a few sentences find them.
_CALIBRATION = (
    "Good, but we would not pay 20 for it again.",
    "I waited and waited; nobody ever called me back!",
    "It was great",
    "This is the worst one that I have ever had, and it's slow too.",
)


def supports(encoder: Any) -> bool:
    config = encoder.config
    return bool(config.model_type == "bert" and config.hidden_act == "gelu")


class Int8Encoder(nn.Module):
    """Stands in for the encoder at inference.

    Each sequence runs by itself, on a thread of its own. Activations are scaled by their range, so in a batch a text's
    result would depend on the texts beside it.
    """

    device = torch.device("cpu")

    def __init__(self, encoder: Any, tokens: Tokens) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would report to its maker, from the moment of import.
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # It would keep a plan for every length.
        graph = _Graph(encoder, _input_ranges(encoder, tokens))
        self.session = onnxruntime.InferenceSession(graph.serialised(), options, ["CPUExecutionProvider"])
        self.width, self.threads = encoder.config.hidden_size, ThreadPoolExecutor(torch.get_num_threads())

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        ids, hidden = input_ids.numpy(), np.zeros((*input_ids.shape, self.width), np.float32)

        def run(row: int, length: int) -> None:
            inputs = {"ids": ids[row : row + 1, :length], "positions": np.arange(length)}
            hidden[row, :length] = self.session.run(None, inputs)[0][0]

        list(self.threads.map(run, range(len(ids)), attention_mask.sum(1).tolist()))
        return SimpleNamespace(last_hidden_state=torch.from_numpy(hidden))


@torch.no_grad()
def _input_ranges(encoder: Any, tokens: Tokens) -> dict[nn.Module, Tensor]:
    """For each linear layer, the largest value in each channel of its input."""
    ranges: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        ranges[layer] = inputs[0].abs().amax((0, 1)).maximum(ranges.get(layer, torch.tensor(1e-3)))

    with ExitStack() as hooks:
        for layer in encoder.encoder.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        for ids in tokens.first_windows(_CALIBRATION, tokens.limit):
            encoder(input_ids=torch.tensor([ids]))
    return ranges


class _Graph:
    def __init__(self, encoder: Any, ranges: dict[nn.Module, Tensor]) -> None:
        self.ranges = ranges
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        table, heads = encoder.embeddings, encoder.config.num_attention_heads
        words = self._node("Gather", table.word_embeddings.weight, "ids")
        places = self._node(
            "Gather", table.position_embeddings.weight + table.token_type_embeddings.weight[0], "positions"
        )
        hidden = self._add_and_norm(words, places, table.LayerNorm)
        for layer in encoder.encoder.layer:
            attention, projection = layer.attention.self, layer.attention.output
            parts = self._linear(hidden, attention.query, attention.key, attention.value)
            attended = self._node("MultiHeadAttention", *parts, domain="com.microsoft", num_heads=heads)
            hidden = self._add_and_norm(self._linear(attended, projection.dense)[0], hidden, projection.LayerNorm)
            wide = self._node("Gelu", *self._linear(hidden, layer.intermediate.dense), domain="com.microsoft")
            hidden = self._add_and_norm(self._linear(wide, layer.output.dense)[0], hidden, layer.output.LayerNorm)
        self.output = hidden

    def serialised(self) -> bytes:
        from onnx import TensorProto, helper

        inputs = [
            helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "length"]),
            helper.make_tensor_value_info("positions", TensorProto.INT64, ["length"]),
        ]
        output = helper.make_tensor_value_info(self.output, TensorProto.FLOAT, [1, "length", "width"])
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], self.weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _linear(self, source: str, *layers: nn.Linear) -> list[str]:
        """Layers with one input. A few huge channels would take all its 8 bits, so the weights take part of it."""
        shrink = (self.ranges[layers[0]] / self.ranges[layers[0]].median()).sqrt().clamp_min(1)
        source, results = self._node("Mul", source, 1 / shrink), []
        for layer in layers:
            weight = layer.weight * shrink
            scale = weight.abs().amax(1).clamp_min(1e-12) / _LARGEST_WEIGHT
            inputs = (source, (weight.T / scale).round().to(torch.int8), scale, "", layer.bias)
            results.append(self._node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft"))
        return results

    def _add_and_norm(self, first: str, second: str, norm: nn.LayerNorm) -> str:
        total = self._node("Add", first, second)
        return self._node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for value in inputs:
            if isinstance(value, Tensor):
                self.weights.append(numpy_helper.from_array(value.detach().numpy(), f"weight{len(self.weights)}"))
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

"""A BERT-type encoder in 8-bit integers on ONNX Runtime: the fast path on a CPU.

The graph is assembled from the weights, which takes milliseconds where an export takes each worker many seconds.
"""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcct_ray.models.quantisation import Input, calibrate, quantised_weights
from pcct_ray.models.tokens import Tokens


def supports(encoder: Any) -> bool:
    config = encoder.config
    return bool(config.model_type == "bert" and config.hidden_act == "gelu")


class Int8Encoder(nn.Module):
    """Stands in for the encoder at inference. Sequences of one length run together, so no padding is computed."""

    device = torch.device("cpu")

    def __init__(self, encoder: Any, tokens: Tokens) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would report to its maker, from the moment of import.
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        options.enable_mem_pattern = False  # It would keep a plan for every shape.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores in between.
        graph = _Graph(encoder, calibrate(encoder, tokens))
        self.session = onnxruntime.InferenceSession(graph.serialised(), options, ["CPUExecutionProvider"])
        self.width = encoder.config.hidden_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        ids, lengths = input_ids.numpy(), attention_mask.sum(1).numpy()
        hidden = np.zeros((*ids.shape, self.width), np.float32)
        for length in np.unique(lengths):
            inputs = {"ids": ids[lengths == length, :length], "positions": np.arange(length)}
            hidden[lengths == length, :length] = self.session.run(None, inputs)[0]
        return SimpleNamespace(last_hidden_state=torch.from_numpy(hidden))


class _Graph:
    def __init__(self, encoder: Any, inputs: dict[nn.Module, Input]) -> None:
        self.inputs = inputs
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
            helper.make_tensor_value_info("ids", TensorProto.INT64, ["rows", "length"]),
            helper.make_tensor_value_info("positions", TensorProto.INT64, ["length"]),
        ]
        output = helper.make_tensor_value_info(self.output, TensorProto.FLOAT, ["rows", "length", "width"])
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], self.weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _linear(self, source: str, *layers: nn.Linear) -> list[str]:
        """Layers with one input."""
        scaling, results = self.inputs[layers[0]], []
        source = self._node("QuantizeLinear", self._node("Mul", source, 1 / scaling.shrink), scaling.step, scaling.zero)
        for layer in layers:
            integers, steps, bias = quantised_weights(layer, scaling)
            inputs = (source, integers, scaling.step, steps, scaling.zero, "", bias)
            results.append(self._node("MatMulIntegerToFloat", *inputs, domain="com.microsoft"))
        return results

    def _add_and_norm(self, first: str, second: str, norm: nn.LayerNorm) -> str:
        # An Add would be fused into SkipLayerNormalization, which is far slower than the two apart.
        total = self._node("Sum", first, second)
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

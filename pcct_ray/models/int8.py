"""A BERT-type encoder in 8-bit integers on ONNX Runtime: the fast path on a CPU."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcct_ray.models.onnx_graph import Graph
from pcct_ray.models.quantisation import Input, calibrate, quantised_weights
from pcct_ray.models.tokens import Tokens


def supports(encoder: Any) -> bool:
    config = encoder.config
    return bool(config.model_type == "bert" and config.hidden_act == "gelu")


class Int8Encoder(nn.Module):
    """Stands in for the encoder at inference. Sequences of one length run together, so no padding is computed."""

    device = torch.device("cpu")

    def __init__(self, encoder: Any, tokens: Tokens) -> None:
        super().__init__()
        graph = _BertGraph(encoder, calibrate(encoder, tokens))
        inputs: dict[str, Any] = {"ids": ("INT64", ["rows", "length"]), "positions": ("INT64", ["length"])}
        self.session = graph.session(inputs, graph.output)
        self.width = encoder.config.hidden_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        ids, lengths = input_ids.numpy(), attention_mask.sum(1).numpy()
        hidden = np.zeros((*ids.shape, self.width), np.float32)
        for length in np.unique(lengths):
            inputs = {"ids": ids[lengths == length, :length], "positions": np.arange(length)}
            hidden[lengths == length, :length] = self.session.run(None, inputs)[0]
        return SimpleNamespace(last_hidden_state=torch.from_numpy(hidden))


class _BertGraph(Graph):
    def __init__(self, encoder: Any, inputs: dict[nn.Module, Input]) -> None:
        super().__init__()
        self.inputs = inputs
        table, heads = encoder.embeddings, encoder.config.num_attention_heads
        words = self.node("Gather", table.word_embeddings.weight, "ids")
        places = self.node(
            "Gather", table.position_embeddings.weight + table.token_type_embeddings.weight[0], "positions"
        )
        hidden = self._add_and_norm(words, places, table.LayerNorm)
        for layer in encoder.encoder.layer:
            attention, projection = layer.attention.self, layer.attention.output
            parts = self._linear(hidden, attention.query, attention.key, attention.value)
            attended = self.node("MultiHeadAttention", *parts, domain="com.microsoft", num_heads=heads)
            hidden = self._add_and_norm(self._linear(attended, projection.dense)[0], hidden, projection.LayerNorm)
            wide = self.node("Gelu", *self._linear(hidden, layer.intermediate.dense), domain="com.microsoft")
            hidden = self._add_and_norm(self._linear(wide, layer.output.dense)[0], hidden, layer.output.LayerNorm)
        self.output = hidden

    def _linear(self, source: str, *layers: nn.Linear) -> list[str]:
        """Layers with one input."""
        scaling, results = self.inputs[layers[0]], []
        source = self.node("QuantizeLinear", self.node("Mul", source, 1 / scaling.shrink), scaling.step, scaling.zero)
        for layer in layers:
            integers, steps, bias = quantised_weights(layer, scaling)
            inputs = (source, integers, scaling.step, steps, scaling.zero, "", bias)
            results.append(self.node("MatMulIntegerToFloat", *inputs, domain="com.microsoft"))
        return results

    def _add_and_norm(self, first: str, second: str, norm: nn.LayerNorm) -> str:
        # An Add would be fused into SkipLayerNormalization, which is far slower than the two apart.
        total = self.node("Sum", first, second)
        return self.node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

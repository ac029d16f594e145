"""Running models in 8-bit integers on a CPU, in two ways.

`quantise_linear_layers` serves the teacher's models, which may have any architecture. It swaps only their linear
layers, for the oneDNN kernels that come with torch, and scales each token by itself.

`Int8Encoder` serves the student, which reads the whole corpus. It runs all of a BERT encoder on ONNX Runtime, with
fixed scales. Both are needed. With `quantise_linear_layers`, the student labels over a third fewer texts a second.
`Int8Encoder` needs a graph for each architecture, and its fixed scales would change the teacher's answers.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from pcct_ray.models.runtime import pad_batch
from pcct_ray.models.tokens import Tokens

# An encoder's activations have much the same ranges for any text, so a few model-written sentences find them.
CALIBRATION_TEXTS = (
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
_ZERO_POINT = 128
# The oneDNN kernel's last arguments, which ask for float32 with no bias, rescaling or activation.
_FLOAT_OUTPUT: tuple = (None, 1.0, 0, torch.float32, "none", [], "")


@torch.no_grad()
def quantise_linear_layers(model: Any, calibrate: Callable[[], object]) -> None:
    """Replace the linear layers that `calibrate` runs. Their inputs in that run show which channels are outliers."""
    _compute_in_float32(model)
    ranges_by_layer = _observe_inputs(model, calibrate, _channel_ranges)
    for name, ranges in ranges_by_layer.items():
        smoothing = _smoothing_factors(torch.stack(ranges).amax(0))
        model.set_submodule(name, _Int8Linear(model.get_submodule(name), smoothing))


def _compute_in_float32(model: Any) -> None:
    """Widen a model's weights. Those of its linear layers, which are nearly all, are widened only while they run."""

    def widened(weight: Tensor, bias: Tensor | None, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden.float(), weight.float(), bias)

    for module in model.modules():
        is_linear = type(module) is nn.Linear
        for name, parameter in module.named_parameters(recurse=False):
            if is_linear and name == "weight":
                module.forward = partial(widened, module.weight, module.bias)
            else:  # Uncopied, it would keep the whole weights file mapped.
                parameter.data = parameter.data.to(torch.float32, copy=True)


class _Int8Linear(nn.Module):
    """A linear layer in 8 bits. Each token gets its own scale, so no result depends on the rest of its batch."""

    def __init__(self, layer: nn.Linear, smoothing: Tensor) -> None:
        super().__init__()
        self.weight = None  # T5 looks at this to choose a type for the layer's input.
        integers, scales = _round_weights(layer.weight * smoothing)
        packed = torch.ops.onednn.qlinear_prepack(integers.T.contiguous(), None)
        zero_points = torch.zeros(layer.out_features, dtype=torch.int64)
        self.weight_arguments = (packed, scales, zero_points)
        self.smoothing = smoothing
        self.bias = None if layer.bias is None else layer.bias.detach().clone()

    def forward(self, hidden: Tensor) -> Tensor:
        rows = hidden.reshape(-1, hidden.shape[-1]) / self.smoothing
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        scale = largest.clamp_min(1e-9) / 127
        # The cast truncates, so adding 0.5 makes it round. The zero point shifts -127..127 into an unsigned byte.
        integers = rows.div_(scale).add_(_ZERO_POINT + 0.5).to(torch.uint8)
        # The kernel takes a single scale for its input, so it is given 1, and each token's is applied afterwards.
        product = torch.ops.onednn.qlinear_pointwise(integers, 1.0, _ZERO_POINT, *self.weight_arguments, *_FLOAT_OUTPUT)
        product.mul_(scale)
        if self.bias is not None:
            product.add_(self.bias)
        return product.view(*hidden.shape[:-1], -1)


def supports(encoder: Any) -> bool:
    """Return whether `Int8Encoder` can stand in for this encoder."""
    return bool(encoder.config.model_type == "bert" and encoder.config.hidden_act == "gelu")


class Int8Encoder(nn.Module):
    """Stands in for a BERT encoder at inference. Sequences of one length run together, so no padding is computed."""

    device = torch.device("cpu")

    def __init__(self, encoder: Any, tokens: Tokens) -> None:
        super().__init__()
        self.session = _start_session(_BertGraph(encoder, tokens).model)
        self.width = encoder.config.hidden_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        lengths = attention_mask.sum(1).numpy()
        hidden = np.zeros((*input_ids.shape, self.width), np.float32)
        for length in np.unique(lengths):
            rows = lengths == length
            inputs = {"ids": input_ids.numpy()[rows, :length], "positions": np.arange(length)}
            hidden[rows, :length] = self.session.run(None, inputs)[0]
        return SimpleNamespace(last_hidden_state=torch.from_numpy(hidden))


class InputScaling(NamedTuple):
    """A layer's input x becomes the byte round(x / smoothing / scale) + zero_point. `mean` is of x / smoothing."""

    smoothing: Tensor
    scale: Tensor
    zero_point: Tensor
    mean: Tensor


def fit_input_scaling(inputs: Tensor) -> InputScaling:
    """Return the scaling that spreads these inputs, a row for each token, over all 256 values of a byte."""
    smoothing = _smoothing_factors(inputs.abs().amax(0))
    smoothed = inputs / smoothing
    low = smoothed.min().clamp_max(0)
    high = smoothed.max().clamp_min(1e-3)
    scale = (high - low) / 255
    return InputScaling(smoothing, scale, (-low / scale).round().to(torch.uint8), smoothed.mean(0))


def quantise_layer(layer: nn.Linear, scaling: InputScaling) -> tuple[Tensor, Tensor, Tensor]:
    """Return a layer's 8-bit weights, their scales, and a bias that undoes what rounding does to the mean input."""
    weight = layer.weight * scaling.smoothing
    integers, scales = _round_weights(weight)
    return integers, scales, layer.bias + scaling.mean @ (weight.T - integers * scales)


class _BertGraph:
    """Builds an encoder's ONNX `model` from its weights, in milliseconds where an export takes many seconds."""

    @torch.no_grad()
    def __init__(self, encoder: Any, tokens: Tokens) -> None:
        batch = pad_batch(tokens.first_windows(CALIBRATION_TEXTS, tokens.limit), tokens.pad, encoder.device)
        is_text = batch["attention_mask"].bool()
        layers = encoder.encoder
        scalings = _observe_inputs(layers, partial(encoder, **batch), lambda inputs: fit_input_scaling(inputs[is_text]))
        # Each layer ran once, so its list has one scaling.
        self._scalings = {layers.get_submodule(name): scaling for name, [scaling] in scalings.items()}

        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        self.model = onnx.helper.make_model(onnx.GraphProto(name="bert"), opset_imports=opsets, ir_version=8)
        for name, shape in {"ids": ["rows", "length"], "positions": ["length"]}.items():
            self.model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, shape))
        hidden = self._embeddings(encoder.embeddings)
        for layer in layers.layer:
            hidden = self._transformer_layer(hidden, layer, encoder.config.num_attention_heads)
        self.model.graph.output.append(onnx.helper.make_tensor_value_info(hidden, onnx.TensorProto.FLOAT, None))

    def _embeddings(self, tables: Any) -> str:
        words = self._node("Gather", tables.word_embeddings.weight, "ids")
        position_table = tables.position_embeddings.weight + tables.token_type_embeddings.weight[0]
        return self._add_and_norm(words, self._node("Gather", position_table, "positions"), tables.LayerNorm)

    def _transformer_layer(self, hidden: str, layer: Any, heads: int) -> str:
        attention = layer.attention
        query, key, value = self._linear(hidden, attention.self.query, attention.self.key, attention.self.value)
        attended = self._node("MultiHeadAttention", query, key, value, domain="com.microsoft", num_heads=heads)
        [projected] = self._linear(attended, attention.output.dense)
        hidden = self._add_and_norm(projected, hidden, attention.output.LayerNorm)
        [expanded] = self._linear(hidden, layer.intermediate.dense)
        [output] = self._linear(self._node("Gelu", expanded, domain="com.microsoft"), layer.output.dense)
        return self._add_and_norm(output, hidden, layer.output.LayerNorm)

    def _linear(self, source: str, *layers: nn.Linear) -> list[str]:
        """Add layers that share an input, which is quantised once."""
        scaling = self._scalings[layers[0]]
        smoothed = self._node("Mul", source, 1 / scaling.smoothing)
        quantised = self._node("QuantizeLinear", smoothed, scaling.scale, scaling.zero_point)
        outputs = []
        for layer in layers:
            integers, scales, bias = quantise_layer(layer, scaling)
            # The empty name leaves out an optional input, the weights' zero point.
            inputs = (quantised, integers, scaling.scale, scales, scaling.zero_point, "", bias)
            outputs.append(self._node("MatMulIntegerToFloat", *inputs, domain="com.microsoft"))
        return outputs

    def _add_and_norm(self, first: str, second: str, norm: nn.LayerNorm) -> str:
        # An Add would be fused into SkipLayerNormalization, which is far slower than the two apart.
        total = self._node("Sum", first, second)
        return self._node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        """Add an operator, and return the name of its output. An input is a name or a constant."""
        graph = self.model.graph
        names = []
        for value in inputs:
            if isinstance(value, str):
                names.append(value)
            else:
                names.append(f"constant{len(graph.initializer)}")
                graph.initializer.append(onnx.numpy_helper.from_array(value.detach().numpy(), names[-1]))
        output = f"value{len(graph.node)}"
        graph.node.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output


def _start_session(model: Any) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would report to its maker, from the moment of import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # It would keep a plan for every shape.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores in between.
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    # The session keeps a second copy of the weights, only to start again on another provider after a failure.
    session.disable_fallback()
    session._model_bytes = None
    return session


def _observe_inputs(model: nn.Module, run: Callable[[], object], summarise: Callable[[Tensor], Any]) -> dict[str, list]:
    """Call `run`, and return a summary of every input that each linear layer got, by the layer's name."""
    summaries = defaultdict(list)

    def observe(name: str, _layer: nn.Module, inputs: tuple[Tensor]) -> None:
        summaries[name].append(summarise(inputs[0]))

    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if type(layer) is nn.Linear:
                hooks.enter_context(layer.register_forward_pre_hook(partial(observe, name)))
        run()
    return summaries


def _channel_ranges(inputs: Tensor) -> Tensor:
    """Return each channel's largest magnitude over all the tokens."""
    return inputs.flatten(0, -2).abs().amax(0)


def _smoothing_factors(channel_ranges: Tensor) -> Tensor:
    """Return a factor for each channel that shrinks outlying inputs, and enlarges their weights (SmoothQuant)."""
    ranges = channel_ranges.clamp_min(1e-3)
    return (ranges / ranges.median()).sqrt().clamp_min(1)


def _round_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights in 8 bits, with a row for each input, and the scale of each output."""
    # A processor without VNNI adds each pair of adjacent products in 16 bits. That can overflow unless the sum of
    # the pair's weights also fits in 8 bits.
    pair_sums = weight[:, :-1:2] + weight[:, 1::2]
    largest = torch.maximum(weight.abs().amax(1), pair_sums.abs().amax(1))
    scales = largest.clamp_min(1e-12) / 127
    return (weight / scales[:, None]).round().to(torch.int8).T, scales

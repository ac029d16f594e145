"""Assembling an ONNX graph from weights, which takes milliseconds where an export takes each worker many seconds."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._weights: list[Any] = []

    def node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        """Add an operator, and return the name of its result. An input is a name or a constant."""
        names = []
        for value in inputs:
            if isinstance(value, Tensor):
                self._weights.append(numpy_helper.from_array(value.detach().numpy(), f"weight{len(self._weights)}"))
            names.append(value if isinstance(value, str) else self._weights[-1].name)
        result = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def session(self, inputs: Mapping[str, tuple[str, list[str | int]]], output: str) -> Any:
        """Return an ONNX Runtime session that computes `output`.

        Args:
            inputs: Each input's ONNX type and shape, by name.
            output: The name of a float result.
        """
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would report to its maker, from the moment of import.
        import onnxruntime

        declared = [
            helper.make_tensor_value_info(name, getattr(TensorProto, kind), shape)
            for name, (kind, shape) in inputs.items()
        ]
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "graph", declared, [result], self._weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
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

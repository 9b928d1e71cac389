"""Write an ONNX graph one operator at a time, and open it in ONNX Runtime."""

import os
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from covaria.arrays import Array

INPUT = "input"
OMITTED = ""
"""Stands for an optional input that is not given."""

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "FusedMatMul", "Gelu"}
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """A graph with one float32 input, `INPUT`. Values are known by their names."""

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        self._input = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, input_shape)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Apply an operator to values and arrays. Returns the name of its result."""
        return self._add(operator, inputs, 1, attributes)[0]

    def split(self, value: str, parts: int) -> list[str]:
        """Cut a value into equal parts along its first axis. Returns their names."""
        return self._add("Split", (value,), parts, {"axis": 0})

    def session(self, output: str) -> Any:
        """An `InferenceSession` that computes `output` on the thread that calls it."""
        runtime = import_runtime()
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "network", [self._input], [result], self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # The workers share out the images.
        options.log_severity_level = 4  # Failures are raised, and need not be printed too.
        # Higher levels swap in fused operators, whose rounding depends on the processor.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        return runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _add(
        self, operator: str, inputs: tuple[str | Array, ...], count: int, attributes: dict[str, Any]
    ) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{operator}-{len(self._nodes)}-{number}" for number in range(count)]
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, values: Array) -> str:
        name = f"constant-{len(self._constants)}"
        stored = values.astype(np.float32) if values.dtype.kind == "f" else values
        self._constants.append(numpy_helper.from_array(stored, name))
        return name


def import_runtime() -> Any:
    """ONNX Runtime, without the usage reports that its makers' builds send by default."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read once, at the import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime

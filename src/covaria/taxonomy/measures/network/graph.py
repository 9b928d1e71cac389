"""Write an ONNX graph one operator at a time."""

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

    def serialised(self, output: str) -> Array:
        """The bytes of the model that computes `output`."""
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "network", [self._input], [result], self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return np.frombuffer(model.SerializeToString(), np.uint8)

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

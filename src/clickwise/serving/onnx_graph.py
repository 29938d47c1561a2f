"""A little help for writing an ONNX graph by hand."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1}
FLOAT, DOUBLE, INT64, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING

Value = str | np.ndarray | np.generic
"""The name of a tensor in the graph, or a constant."""


def ints(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


class Graph:
    """Collects nodes. Every name that it makes starts with `prefix`, which no name in `reserved` does."""

    def __init__(self, reserved: Sequence[str]) -> None:
        self.proto = onnx.GraphProto(name="clickwise")
        self.prefix = "~"
        while any(name.startswith(self.prefix) for name in reserved):
            self.prefix += "~"
        self._numbers = count()

    def __call__(self, operator: str, *inputs: Value, domain: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its first output."""
        outputs = [self._fresh() for _ in range(2 if operator == "StringSplit" else 1)]
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.proto.node.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def cast(self, tensor: str, to: int) -> str:
        return self("Cast", tensor, to=to)

    def columns(self, matrix: str, start: int, stop: int) -> str:
        return self("Slice", matrix, ints(start), ints(stop), ints(1))

    def look_up(
        self, tensor: str, keys: Sequence[bytes] | np.ndarray, values: Iterable[int], default: int
    ) -> str:
        """A hash table from texts, or from integers, to int64."""
        output = self("LabelEncoder", tensor, domain="ai.onnx.ml", default_int64=default)
        add = self.proto.node[-1].attribute.add  # `make_node` would check the type of millions of entries.
        if isinstance(keys, np.ndarray):
            add(name="keys_int64s", type=onnx.AttributeProto.INTS, ints=keys.tolist())
        else:
            add(name="keys_strings", type=onnx.AttributeProto.STRINGS, strings=keys)
        add(name="values_int64s", type=onnx.AttributeProto.INTS, ints=values)
        return output

    def inline(self, model: onnx.ModelProto, inputs: Sequence[str]) -> str:
        """Add another model's graph, fed with `inputs`. Returns the name of its first output."""
        graph = onnx.compose.add_prefix_graph(model.graph, f"{self._fresh()}/", inplace=True)
        for given, own in zip(inputs, graph.input, strict=True):
            self.proto.node.append(helper.make_node("Identity", [given], [own.name]))
        for node in graph.node:
            node.ClearField("metadata_props")  # Stack traces, with the paths of this machine.
        self.proto.node.extend(graph.node)
        self.proto.initializer.extend(graph.initializer)
        return str(graph.output[0].name)

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = self._fresh()
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _fresh(self) -> str:
        return f"{self.prefix}{next(self._numbers)}"

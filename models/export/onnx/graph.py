"""An ONNX graph, written as calls: `graph("Add", x, 1.0)` adds a node and names its output."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"


class Graph:
    """An argument is the name of a value, or else a constant: doubles, integers or booleans."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        return self.several(1, operator, *arguments, **attributes)[0]

    def several(self, outputs: int, operator: str, *arguments: Any, **attributes: Any) -> list[str]:
        inputs = [each if isinstance(each, str) else self.constant(each) for each in arguments]
        names = [next(self.names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self._constants.append(numpy_helper.from_array(array, name := next(self.names)))
        return name

    def doubles(self, value: str) -> str:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def column(self, vector: str) -> str:
        return self("Unsqueeze", vector, [1])

    def row_sums(self, matrix: str) -> str:
        """As a column."""
        return self("ReduceSum", matrix, [-1])

    def finished(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[str, ValueInfoProto]]
    ) -> GraphProto:
        """Each output is a value, and what it is to be called."""
        nodes = [helper.make_node("Identity", [value], [info.name]) for value, info in outputs]
        infos = [info for _, info in outputs]
        return helper.make_graph(self._nodes + nodes, "separatrix", inputs, infos, self._constants)


def unused_names(taken: Sequence[str]) -> Iterator[str]:
    reserved = set(taken)
    return (name for n in count() if (name := f"v{n}") not in reserved)

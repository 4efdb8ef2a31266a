"""A small ONNX model with its feeds, as record.py takes it."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

np: Any = importlib.import_module("numpy")
onnx: Any = importlib.import_module("onnx")
ort: Any = importlib.import_module("onnxruntime")

RANDOM = np.random.default_rng(1)


def floats(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def i32(numbers: Any) -> Any:
    return np.array(numbers, np.int32)


def i64(numbers: Any) -> Any:
    return np.array(numbers, np.int64)


@dataclass
class Case:
    name: str
    nodes: list[Any]
    feeds: dict[str, Any]
    outputs: list[str]
    opset: int = 20
    float_outputs: Sequence[str] = ()  # those whose dtype ONNX Runtime cannot infer
    # For an op that ONNX Runtime cannot run on a CPU: the results by its definition.
    defined: list[Any] | None = None

    def model(self, *, has_sizes: bool = False) -> Any:
        """Its inputs have known ranks, and by default unknown sizes."""
        make = onnx.helper
        inputs = [
            make.make_tensor_value_info(
                name,
                make.np_dtype_to_tensor_dtype(x.dtype),
                x.shape if has_sizes else [None] * x.ndim,
            )
            for name, x in self.feeds.items()
        ]
        outputs = [
            make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            if name in self.float_outputs
            else make.make_empty_tensor_value_info(name)
            for name in self.outputs
        ]
        opsets = [make.make_opsetid("", self.opset), make.make_opsetid("com.microsoft", 1)]
        graph = make.make_graph(self.nodes, self.name, inputs, outputs)
        return make.make_model(graph, ir_version=10, opset_imports=opsets)

    def results(self) -> dict[str, Any]:
        if self.defined:
            return dict(zip(self.outputs, self.defined, strict=True))
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(self.model(has_sizes=True).SerializeToString(), options)
        return dict(zip(self.outputs, session.run(self.outputs, self.feeds), strict=True))


def standard(op: str, *inputs: Any, outputs: str = "y", **attributes: Any) -> Case:
    """One node. An input that is None is left out, and so is an output that is called "_"."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [name.strip("_") for name in outputs.split()]
    node = onnx.helper.make_node(op, names, results, **attributes)
    feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
    return Case(op, [node], feeds, [name for name in results if name])


def contrib(op: str, *inputs: Any, defined: list[Any] | None = None, **keywords: Any) -> Case:
    case = standard(op, *inputs, domain="com.microsoft", **keywords)
    case.defined = defined
    return case


def result_of(op: str, *inputs: Any, **attributes: Any) -> Any:
    return standard(op, *inputs, **attributes).results()["y"]


def program(name: str, text: str, **feeds: Any) -> Case:
    """Nodes in ONNX's text syntax. The values whose names start with "y" are the outputs."""
    nodes = list(onnx.parser.parse_graph(f"g () => () {{ {text} }}").node)
    outputs = [output for node in nodes for output in node.output if output.startswith("y")]
    return Case(name, nodes, feeds, outputs)

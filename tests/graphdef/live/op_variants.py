"""Records each variant in ops.txt as cases. Usage: op_variants.py FOLDER [LINE...]

A variant is saved three times: with its inputs' shapes declared, with no shapes and no default
attributes, and inside a function. One that TensorFlow itself refuses is counted and left out.
"""

from __future__ import annotations

import importlib
import itertools
import re
import sys
from pathlib import Path
from typing import Any

from cases import evaluate, np, tf, write_case

meta_graph: Any = importlib.import_module("tensorflow.python.framework.meta_graph")
registry: Any = importlib.import_module("tensorflow.python.framework.op_def_registry")
library: Any = importlib.import_module("tensorflow.python.framework.op_def_library")


def make_inputs() -> dict[str, Any]:
    random = np.random.default_rng(1)
    shapes = {
        "x": [2, 3],
        "y": [3],
        "row": [4],
        "cube": [2, 3, 4],
        "images": [2, 7, 8, 4],
        "filters": [3, 2, 4, 6],
        "scores": [12],
    }
    return {
        **{name: random.normal(size=shape).astype("float32") for name, shape in shapes.items()},
        "unit": random.uniform(0.01, 0.99, [2, 3]).astype("float32"),
        "boxes": random.uniform(size=[12, 4]).astype("float32"),
        "edges": np.array([0, 1, -1, 0.5, -2.5, 1e-9, 50, np.inf, -np.inf, np.nan], "float32"),
        "d": random.normal(size=[9]),
        "h": random.normal(size=[2, 3]).astype("float16"),
        "n": np.array([[-7, 7, 0], [19, -20, 5]], "int32"),
        "m": np.array([2, 3, 5], "int32"),
        "octets": np.array([[200, 3], [100, 255]], "uint8"),
        "ids": np.array([[1, 0], [1, 1]], "int32"),
        "one": np.array(1, "int32"),
        "runs": np.array([0, 0, 1, 4, 4], "int32"),
        "volumes": random.normal(size=[2, 5, 4, 5, 2]).astype("float32"),
        "sound": random.normal(size=[3000]).astype("float32"),
        "warps": (random.normal(size=[2, 8]) * [1, 1, 4, 1, 1, 4, 0.02, 0.02]).astype("float32"),
    }


def read_variants() -> list[tuple[str, str]]:
    variants = []
    for number, line in enumerate(Path(__file__).with_name("ops.txt").read_text().split("\n"), 1):
        if line and not line.startswith("#"):
            choices = [part.split("|") for part in re.split("[{}]", line)]
            for index, chosen in enumerate(itertools.product(*choices)):
                variants.append((f"line{number}_{index}", "".join(chosen)))
    return variants


def without_defaults(graph_def: Any) -> Any:
    holder = tf.compat.v1.MetaGraphDef(graph_def=graph_def)
    meta_graph.strip_graph_default_valued_attrs(holder)
    return holder.graph_def


def parts(z: Any) -> list[Any]:
    return [tf.math.real(z), tf.math.imag(z)]


def op(name: str, *inputs: Any, **attributes: Any) -> Any:
    """Adds an op that Python has no function for, as Grappler does."""
    definition = registry.get(name)
    inferred = [argument.number_attr for argument in definition.input_arg]
    for attribute in definition.attr:
        if attribute.HasField("default_value") and attribute.name not in inferred:
            attributes.setdefault(attribute.name, None)
    names = [argument.name for argument in definition.input_arg]
    return library.apply_op(name, "fused", **dict(zip(names, inputs)), **attributes)


def build(expression: str, inputs: dict[str, Any], form: str) -> tuple[Any, list[str]]:
    def compute(tensors: dict[str, Any]) -> Any:
        scope = {"tf": tf, "np": np, "raw": tf.raw_ops, "as_": tf.cast, **tensors}
        scope.update(parts=parts, op=op)
        return tf.nest.flatten(eval(expression, scope))

    with tf.Graph().as_default() as graph:
        tensors = {
            name: tf.compat.v1.placeholder(x.dtype, None if form == "bare" else x.shape, name)
            for name, x in inputs.items()
        }
        call = tf.function(compute, autograph=False) if form == "function" else compute
        fetches = [tf.identity(result).name for result in call(tensors)]
    graph_def = graph.as_graph_def()
    return without_defaults(graph_def) if form == "bare" else graph_def, fetches


def record(folder: Path, name: str, expression: str, all_inputs: dict[str, Any]) -> None:
    words = set(re.findall(r"\b\w+\b(?!=)", expression))
    inputs = {name: x for name, x in all_inputs.items() if name in words}
    feeds = {f"{name}:0": x for name, x in inputs.items()}
    wanted = None
    for form in ("shaped", "bare", "function"):
        graph_def, fetches = build(expression, inputs, form)
        wanted = wanted or evaluate(graph_def, feeds, fetches)
        write_case(folder / f"{name}_{form}", graph_def, feeds, dict(zip(fetches, wanted)))


def main() -> None:
    inputs, variants, refused = make_inputs(), read_variants(), 0
    folder, lines = Path(sys.argv[1]), tuple(f"line{number}_" for number in sys.argv[2:])
    variants = [variant for variant in variants if variant[0].startswith(lines or "")]
    for name, expression in variants:
        try:
            record(folder, name, expression, inputs)
        except (tf.errors.OpError, TypeError, ValueError) as error:
            print(f"TensorFlow refuses {expression}: {str(error).strip()[:100]!r}")
            refused += 1
    print(f"Recorded {len(variants) - refused} of {len(variants)} variants")


if __name__ == "__main__":
    main()

"""Records what real TensorFlow gives for a GraphDef, as a folder that cases_test.c can run."""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Any

np: Any = importlib.import_module("numpy")
tf: Any = importlib.import_module("tensorflow")
converter: Any = importlib.import_module("tensorflow.python.framework.convert_to_constants")


def evaluate(graph_def: Any, feeds: dict[str, Any], fetches: list[str]) -> list[Any]:
    """Runs the graph as TF_SessionRun would."""
    with tf.Graph().as_default():
        tf.graph_util.import_graph_def(graph_def, name="")
        with tf.compat.v1.Session() as session:
            return [np.asarray(result) for result in session.run(fetches, feeds)]


def write_case(folder: Path, graph_def: Any, feeds: dict[str, Any], wanted: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pb").write_bytes(graph_def.SerializeToString(deterministic=True))
    (folder / "case.json").write_text(json.dumps({"feeds": list(feeds), "fetches": list(wanted)}))
    write_arrays(folder, feeds, wanted)


def write_arrays(folder: Path, feeds: dict[str, Any], wanted: dict[str, Any]) -> None:
    for stem, arrays in (("feed", feeds), ("fetch", wanted)):
        for index, array in enumerate(arrays.values()):
            np.save(folder / f"{stem}_{index}.npy", np.array(array, order="C"))


def write_frozen(folder: Path, function: Any, inputs: list[Any], lowered: bool) -> list[Any]:
    """Freezes a concrete function, and gives the results that the case asks for."""
    frozen = converter.convert_variables_to_constants_v2(function, lower_control_flow=lowered)
    graph_def = frozen.graph.as_graph_def()
    feeds = {tensor.name: array for tensor, array in zip(frozen.inputs, inputs)}
    fetches = [tensor.name for tensor in frozen.outputs]
    results = [np.asarray(x) for x in tf.nest.flatten(function(*map(tf.constant, inputs)))]
    write_case(folder, graph_def, feeds, dict(zip(fetches, results)))
    return results

"""Runs the Python that runnel's messages give for freezing. Usage: recipes.py FOLDER RUNNEL"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from cases import np, tf

ROWS = np.array([[1, -2, 3], [0.5, 0, -1]], "float32")


def runnel(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.argv[2], *arguments, "--log", "error"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check(path: str, wanted: Any, feed: str, given: dict[str, Any] | None = None) -> None:
    """The file is refused with a recipe, and what the recipe writes gives `wanted`."""
    refusal = runnel("run", path, "--feed", f"{feed}=rows.npy")
    lines = refusal.stderr.partition("This Python")[2].split("\n")[1:]
    recipe = lines[: next((i for i, line in enumerate(lines) if "write_graph" in line), -1) + 1]
    if refusal.returncode != 1 or not recipe:
        raise SystemExit(f"{path} gets no recipe: {refusal.stderr}")
    Path("frozen.pb").unlink(missing_ok=True)
    exec(textwrap.dedent("\n".join(recipe)), dict(given or {}))
    result = runnel("run", "frozen.pb", "--feed", f"{feed}=rows.npy")
    if result.returncode:
        raise SystemExit(f"what the recipe made of {path} does not run: {result.stderr}")
    output = result.stdout.partition(": ")[0]
    runnel("run", "frozen.pb", "--feed", f"{feed}=rows.npy", "--fetch", f"{output}=result.npy")
    np.testing.assert_allclose(np.load("result.npy"), wanted, rtol=1e-5, atol=1e-6)
    Path("result.npy").unlink()
    print(f"The recipe for {path} works")


def check_keras() -> None:
    layers = tf.keras.layers
    x = tf.keras.Input([3], name="x")
    model = tf.keras.Model(x, layers.GRU(2)(layers.RepeatVector(3)(layers.Dense(4)(x))))
    wanted = model(ROWS)
    for path in ("model.keras", 'a "quoted" name.h5'):
        model.save(path)
        check(path, wanted, "x")
    model.export("saved", verbose=False)
    check("saved", wanted, "x")
    check("saved/saved_model.pb", wanted, "x")
    function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec([None, 3]))
    tf.io.write_graph(function.graph, ".", "traced.pb", as_text=False)
    check("traced.pb", wanted, "x", {"function": function})


def check_classic(use_resource: bool) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        y = tf.matmul(x, v1.get_variable("w", [3, 2], use_resource=use_resource), name="OUTPUT")
        session.run(v1.global_variables_initializer())
        wanted = session.run(y, {x: ROWS})
        v1.train.Saver().save(session, "./model.ckpt")
        frozen = v1.graph_util.convert_variables_to_constants(
            session, session.graph_def, ["OUTPUT"]
        )
    tf.io.write_graph(graph, ".", "unfrozen.pb", as_text=False)
    tf.io.write_graph(frozen, ".", "text.pbtxt", as_text=True)
    for path in ("model.ckpt.meta", "model.ckpt.index", "text.pbtxt"):
        check(path, wanted, "x")
    check("unfrozen.pb", wanted, "x", {"path": "model.ckpt"})


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        os.chdir(folder)
        np.save("rows.npy", ROWS)
        check_keras()
        check_classic(use_resource=False)
        check_classic(use_resource=True)


if __name__ == "__main__":
    main()

"""Has TensorFlow write the models that client.c runs. Run it in this folder."""

import importlib
import shutil
from pathlib import Path
from typing import Any

tf: Any = importlib.import_module("tensorflow")


def write_graph_defs() -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 2], name="x")
        w = v1.Variable([[1.0, 2], [3, 4]], name="w", use_resource=False)
        tf.matmul(x, w, name="y")
        tf.math.top_k(x, 1, name="best")
        v1.assign_add(w, tf.ones([2, 2]), name="grow")
        tf.abs(v1.placeholder(tf.int32, name="i"), name="size")
        v1.variables_initializer([w], name="init")
    Path("graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 2], name="x")
        with tf.device("/GPU:7"):
            tf.negative(x, name="y")
    Path("pinned.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_saved_model() -> None:
    module = tf.Module()
    module.scale = tf.Variable([2.0, 3])
    module.calls = tf.Variable(10, dtype=tf.int64)

    def serve(x: Any) -> Any:
        with tf.device("/GPU:7"):  # inside a function, this is only a wish
            scaled = x * module.scale
        return {"scaled": scaled, "calls": module.calls.assign_add(1)}

    module.serve = tf.function(serve, input_signature=[tf.TensorSpec([None, 2], name="x")])
    tf.saved_model.save(module, "saved", signatures=module.serve)


write_graph_defs()
write_saved_model()
shutil.rmtree("saved/assets")
Path("saved/fingerprint.pb").unlink()

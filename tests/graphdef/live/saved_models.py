"""Saves models as TensorFlow and Keras do, into cases. Usage: saved_models.py FOLDER [MODEL...]

A case records several calls of one signature, so that state is tested too: the results of the last
are expected, and case.json says how many runs to make.
"""

from __future__ import annotations

import importlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, Callable

from keras_models import enliven, sample

from cases import np, tf, write_arrays

keras = tf.keras
layers = keras.layers
v1 = tf.compat.v1
RUNS = 3
RANDOM = np.random.default_rng(1)


def floats(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype("float32")


def record(folder: Path, feeds: dict[str, Any]) -> None:
    """Loads the model as libtensorflow does, and runs its default signature."""
    with tf.Graph().as_default(), v1.Session() as session:
        meta_graph = v1.saved_model.load(session, ["serve"], str(folder / "model"))
        signature = meta_graph.signature_def["serving_default"]
        fed = {signature.inputs[key].name: array for key, array in feeds.items()}
        fetches = {key: info.name for key, info in signature.outputs.items()}
        for _ in range(RUNS):
            wanted = session.run(fetches, fed)
    case = {"feeds": list(feeds), "fetches": list(wanted), "runs": RUNS}
    (folder / "case.json").write_text(json.dumps(case))
    write_arrays(folder, feeds, wanted)


# ---- Keras 3 ----


def export(folder: Path, model: Any, feeds: dict[str, Any] | None = None) -> None:
    source = model.inputs[0]
    if feeds is None:
        enliven(model, sample(source, RANDOM), RANDOM)
        feeds = {source.name: sample(source, RANDOM)}
    model.export(str(folder / "model"), verbose=False)
    record(folder, feeds)


def augmented_cnn(folder: Path) -> None:
    x = image = keras.Input([28, 28, 1], name="image")
    for layer in (layers.RandomFlip(), layers.RandomRotation(0.1), layers.RandomZoom(0.1)):
        x = layer(x)
    for width in (16, 32):
        x = layers.BatchNormalization()(layers.Conv2D(width, 3, use_bias=False)(x))
        x = layers.MaxPooling2D()(layers.ReLU()(x))
    export(folder, keras.Model(image, layers.Dense(10)(layers.Dropout(0.2)(layers.Flatten()(x)))))


def masked_lstm(folder: Path) -> None:
    tokens = keras.Input([None], dtype="int32", name="tokens")
    x = layers.Embedding(50, 8, mask_zero=True)(tokens)
    x = layers.LSTM(16, dropout=0.2, recurrent_dropout=0.2, return_sequences=True)(x)
    export(folder, keras.Model(tokens, layers.Dense(3)(layers.Bidirectional(layers.GRU(8))(x))))


def stateful_lstm(folder: Path) -> None:
    frames = keras.Input([3, 4], batch_size=2, name="frames")
    x = layers.LSTM(8, stateful=True, return_sequences=True)(frames)
    export(folder, keras.Model(frames, layers.Dense(2)(layers.GRU(4, stateful=True)(x))))


def tabular(folder: Path) -> None:
    age = keras.Input([1], name="age")
    shop = keras.Input([1], dtype="int64", name="shop")
    item = keras.Input([1], dtype="int64", name="item")
    scaled, shops = layers.Normalization(), layers.IntegerLookup(output_mode="one_hot")
    scaled.adapt(floats(50, 1) * 10 + 40)
    shops.adapt(np.array([7, 1000, -3, 7, 42]))
    (folder / "items.txt").write_text("500\n20\n31\n")
    items = layers.IntegerLookup(vocabulary=str(folder / "items.txt"), num_oov_indices=2)
    parts = [
        scaled(age),
        layers.CategoryEncoding(4, "multi_hot")(layers.Discretization([30.0, 40.0, 50.0])(age)),
        keras.ops.cast(shops(shop), "float32"),
        layers.Flatten()(layers.Embedding(5, 3)(items(item))),
    ]
    inputs = {"age": age, "shop": shop, "item": item}
    feeds = {
        "age": floats(4, 1) * 10 + 40,
        "shop": np.array([[42], [5], [-3], [1000]]),
        "item": np.array([[20], [500], [8], [9]]),
    }
    export(folder, keras.Model(inputs, layers.Dense(2)(layers.concatenate(parts))), feeds)


def two_outputs(folder: Path) -> None:
    x = keras.Input([6], name="x")
    hidden = layers.Dense(8, "relu")(x)
    outputs = {"price": layers.Dense(1)(hidden), "x": layers.Dense(3, "softmax")(hidden)}
    export(folder, keras.Model(x, outputs))


def efficientnet(folder: Path) -> None:
    export(folder, keras.applications.EfficientNetB0(weights=None, classifier_activation=None))


def resnet50(folder: Path) -> None:
    export(folder, keras.applications.ResNet50(weights=None, classifier_activation=None))


# ---- TensorFlow 2 ----


def save(folder: Path, state: Any, function: Any, x: Any, options: Any = None) -> None:
    module = tf.Module()
    module.state = state
    signature = tf.function(function).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    tf.saved_model.save(module, str(folder / "model"), signature, options)
    record(folder, {"x": x})


def writes_in_order(folder: Path) -> None:
    v, count = tf.Variable([1.0, 2.0, 3.0]), tf.Variable(0)

    def step(x: Any) -> dict[str, Any]:
        before = v + 0
        v.assign_add(x)
        between = v * 2
        v.assign(between - before)
        v.scatter_update(tf.IndexedSlices([0.5], [1]))
        v.scatter_nd_add([[2], [2]], [1.0, 2.0])
        v[:2].assign(v[1:])
        count.assign_sub(1)
        return {"before": before, "between": between, "after": v + 0, "count": count + 0}

    save(folder, [v, count], step, floats(3))


def writes_in_control_flow(folder: Path) -> None:
    total, calls, weight = tf.Variable([0.0, 0.0]), tf.Variable(0), tf.Variable([0.5, -1.0])

    def step(x: Any) -> dict[str, Any]:
        seen = x
        for i in tf.range(calls + 2):
            if i % 2 == 0:
                total.assign_add(x * weight)
            seen += total
        tf.switch_case(calls + 0, [lambda: total + 0, lambda: total.assign(-total) + 0])
        calls.assign_add(1)
        return {"seen": seen, "total": total + 0}

    save(folder, [total, calls, weight], step, floats(2))


def generator(folder: Path) -> None:
    """Its counter is about to carry into the second word."""
    numbers = tf.random.Generator.from_state([-1000, 5, 7], "philox")
    save(folder, numbers, lambda x: [x + numbers.normal([2]), numbers.uniform([3])], floats(2))


def tables(folder: Path) -> None:
    lookup = tf.lookup
    (folder / "prices.csv").write_text("x,30,1.5\ny,-4,2.5e1\nz,7,-3\n")
    prices = lookup.TextFileInitializer(
        str(folder / "prices.csv"), tf.int64, 1, tf.float32, 2, delimiter=","
    )
    computed = lookup.KeyValueTensorInitializer(tf.constant([9, 7, 30]), tf.constant([1, 2, 3]))
    state = [
        lookup.StaticHashTable(prices, -1.0),
        lookup.StaticHashTable(computed, 0),
        lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 9.0]),
        lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.5, -1, -2, 8),
    ]
    state[3].insert(tf.constant([7, 8, 30], tf.int64), [1.0, 2.0, 3.0])
    state[3].remove(tf.constant([8], tf.int64))
    state[2].insert(tf.constant([30, 8], tf.int64), [[1.0, 2.0], [3.0, 4.0]])

    def find(x: Any) -> dict[str, Any]:
        found = {f"y{i}": table[tf.cast(x, table.key_dtype)] for i, table in enumerate(state)}
        return {**found, "size": state[0].size()}

    save(folder, state, find, np.array([30, 8, -4, 7, -100, 100]))


def saved_again(folder: Path) -> None:
    """A model that has been loaded makes its tables' handles in functions."""
    first = folder / "first"
    first.mkdir()
    tables(first)
    inner = tf.saved_model.load(str(first / "model"))
    keys = np.array([30, 7, 8, 9, 0, -4])
    save(folder, inner, lambda x: inner.signatures["serving_default"](x=x), keys)
    shutil.rmtree(first)


def sharded(folder: Path) -> None:
    weights = [tf.Variable(floats(100, 7)), tf.Variable(floats(3, 5, 70))]
    policy = tf.train.experimental.MaxShardSizePolicy(1500)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    save(folder, weights, lambda x: [w * x for w in weights], floats(1), options)


# ---- TensorFlow 1 ----


def to_text(model: Path) -> None:
    """The builder's own as_text=True writes a file that TensorFlow 2.19 cannot read back."""
    message = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2").SavedModel()
    message.ParseFromString((model / "saved_model.pb").read_bytes())
    text = importlib.import_module("google.protobuf.text_format").MessageToString(message)
    (model / "saved_model.pbtxt").write_text(text)
    (model / "saved_model.pb").unlink()


def classic(folder: Path, use_resource: bool) -> None:
    """Partitioned weights, a counter, a local variable and a table.

    One is saved as text, and the other with an optimiser and a second graph.
    """
    (folder / "ids.txt").write_text("12\n5\n99\n")
    with tf.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("", use_resource=use_resource):
            w = v1.get_variable("w", [200, 3], partitioner=v1.fixed_size_partitioner(3))
            count = v1.get_variable("count", initializer=5.0, trainable=False)
            local = v1.get_variable("local", initializer=2.0, collections=["local_variables"])
        ids = tf.lookup.TextFileInitializer(str(folder / "ids.txt"), tf.int64, -2, tf.int64, -1)
        x = v1.placeholder(tf.int64, [None])
        rows = tf.gather(tf.convert_to_tensor(w), v1.lookup.StaticHashTable(ids, 150).lookup(x))
        if use_resource:
            v1.train.AdamOptimizer().minimize(tf.reduce_sum(rows))
        with tf.control_dependencies([v1.assign_add(count, 1.0), v1.assign_add(count, 10.0)]):
            outputs = {"y": rows * local, "count": tf.identity(count)}
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder / "model"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def({"x": x}, outputs)},
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf.group(v1.local_variables_initializer(), v1.tables_initializer()),
        )
        if use_resource:
            builder.add_meta_graph(["train"])
        builder.save()
    if not use_resource:
        to_text(folder / "model")
    record(folder, {"x": np.array([99, 12, 4])})


def classic_references(folder: Path) -> None:
    classic(folder, use_resource=False)


def classic_resources(folder: Path) -> None:
    classic(folder, use_resource=True)


MODELS: list[Callable[[Path], None]] = [
    augmented_cnn,
    masked_lstm,
    stateful_lstm,
    tabular,
    two_outputs,
    efficientnet,
    resnet50,
    writes_in_order,
    writes_in_control_flow,
    generator,
    tables,
    saved_again,
    sharded,
    classic_references,
    classic_resources,
]


def main() -> None:
    print(f"TensorFlow {tf.__version__}, Keras {keras.__version__}")
    os.chdir(sys.argv[1])  # so that no model holds an absolute path
    for build in MODELS:
        if build.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(f"Saving {build.__name__}", flush=True)
            keras.utils.set_random_seed(1)
            folder = Path(build.__name__)
            folder.mkdir(parents=True)
            build(folder)


if __name__ == "__main__":
    main()

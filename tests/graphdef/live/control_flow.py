"""Records conditionals, loops and TensorArrays as cases. Usage: control_flow.py FOLDER

Each program is saved as TensorFlow 1 builds it, as functions, and as those are lowered.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

from cases import evaluate, np, tf, write_case, write_frozen

Program = Callable[[Any, Any], Any]
PROGRAMS: list[Program] = []
ROWS = np.arange(12, dtype="float32").reshape(4, 3) / 7 - 0.5


def program(function: Program) -> Program:
    """Takes a function of x, which is f32[?, 3], and k, which is an i32 from 0 to 3."""
    PROGRAMS.append(function)
    return function


@program
def branches_of_two_shapes(x: Any, k: Any) -> Any:
    return tf.cond(k > 1, lambda: (x[0], k), lambda: (tf.exp(x), tf.constant(7)))


@program
def branch_that_would_fail(x: Any, k: Any) -> Any:
    return tf.cond(k > 0, lambda: 12 // k + tf.gather([1, 2, 3], k - 1), lambda: k)


@program
def conds_on_one_predicate(x: Any, k: Any) -> Any:
    big = k > 1
    first = tf.cond(big, lambda: x * 2, lambda: x - 1)
    return tf.cond(big, lambda: tf.cond(big, lambda: first + x, lambda: x), lambda: -first)


@program
def nested_conds(x: Any, k: Any) -> Any:
    pairs = [(k < 1, lambda: x + 1), (k < 2, lambda: x * x), (k < 3, lambda: tf.ones([4, 3]))]
    return tf.case(pairs, default=lambda: x)


@program
def indexed_branches(x: Any, k: Any) -> Any:
    return tf.switch_case(k * 2 - 2, [lambda: x + 1, lambda: x * x, lambda: -x, lambda: x / 3])


@program
def guarded_check(x: Any, k: Any) -> Any:
    with tf.control_dependencies([tf.debugging.Assert(k < 4, ["k is", k, tf.as_string(k)])]):
        return tf.while_loop(lambda i, y: i < k, lambda i, y: (i + 1, y + x), [0, x])


@program
def growing_loop(x: Any, k: Any) -> Any:
    return tf.while_loop(
        lambda i, y: i < k,
        lambda i, y: (i + 1, tf.concat([y, y[-1:] * 2], 0)),
        [0, x],
        shape_invariants=[tf.TensorShape([]), tf.TensorShape([None, 3])],
    )


@program
def swapping_loop(x: Any, k: Any) -> Any:
    def step(a: Any, b: Any, fixed: Any, reset: Any) -> Any:
        return [b + fixed, a, fixed, tf.constant(5)]

    return tf.while_loop(lambda *_: True, step, [x, -x, x * x, k], maximum_iterations=k)


@program
def nested_loops(x: Any, k: Any) -> Any:
    def outer(i: Any, y: Any) -> Any:
        return i + 1, tf.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, z / 2 + x), [0, y])[1]

    return tf.while_loop(lambda i, y: i <= k, outer, [0, x])[1]


@program
def cond_in_loop(x: Any, k: Any) -> Any:
    flag = k > 2

    def step(i: Any, y: Any) -> Any:
        y = tf.cond(tf.equal(i % 2, 0), lambda: y * x, lambda: y + 1)
        return i + 1, y + tf.cond(flag, lambda: x * 3, lambda: x)

    return tf.while_loop(lambda i, y: tf.cond(flag, lambda: i < 5, lambda: i < k), step, [0, x])


@program
def loop_in_cond(x: Any, k: Any) -> Any:
    def repeat() -> Any:
        return tf.while_loop(lambda i, y: i < k, lambda i, y: (i + 1, tf.sin(y) + x), [0, x])[1]

    return tf.cond(k > 1, repeat, lambda: tf.cond(k > 0, lambda: repeat() * 2, lambda: x))


@program
def higher_order(x: Any, k: Any) -> Any:
    mapped = tf.map_fn(lambda row: tf.map_fn(tf.cos, row), x)
    return tf.scan(tf.add, mapped, reverse=True), tf.foldl(tf.multiply, x[: k + 1])


@program
def map_of_nothing(x: Any, k: Any) -> Any:
    return tf.map_fn(lambda row: row * 2, x[:k])


@program
def ragged_array(x: Any, k: Any) -> Any:
    array = tf.TensorArray(tf.float32, 0, True, infer_shape=False, element_shape=[None, 3])
    _, array = tf.while_loop(
        lambda i, a: i <= k, lambda i, a: (i + 1, a.write(i, x[:i])), [0, array]
    )
    return array.concat(), array.size()


@program
def array_with_gaps(x: Any, k: Any) -> Any:
    array = tf.TensorArray(tf.float32, 6, clear_after_read=False).scatter([5, 0], x[:2])
    array = array.write(k + 1, x[3])
    return array.stack(), array.gather([5, 2]), array.read(3)


@program
def split_array(x: Any, k: Any) -> Any:
    return tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [k, 4 - k]).read(1)


@program
def nested_calls(x: Any, k: Any) -> Any:
    inner = tf.function(lambda y: tf.math.top_k(y, 2), autograph=False)
    outer = tf.function(lambda y: (inner(y)[1], inner(-y)[0]), autograph=False)
    return outer(x), tf.while_loop(lambda i: i < k, lambda i: [i + inner(x)[1][0, 0]], [0])


@program
def beside_its_gradient(x: Any, k: Any) -> Any:
    """Gradient ops are not supported, and must not spoil the rest of a training graph."""

    def step(i: Any, y: Any) -> Any:
        return i + 1, tf.cond(i > 0, lambda: tf.sin(y) * y, lambda: y + x)

    y = tf.cond(k > 1, lambda: tf.exp(x) * x, lambda: tf.tanh(x))
    y = tf.cond(k > 1, lambda: tf.cond(k > 2, lambda: tf.cos(y) * y, lambda: y), lambda: y * y)
    y = tf.while_loop(lambda i, y: i < k, step, [0, y])[1]
    if not tf.compat.v1.control_flow_v2_enabled():
        tf.gradients(y, x)
    return y


def record_classic(folder: Path, function: Program, k: Any) -> None:
    tf.compat.v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 3], "x")
        results = function(x, tf.compat.v1.placeholder(tf.int32, [], "k"))
        fetches = [result.name for result in tf.nest.flatten(results)]
    tf.compat.v1.enable_control_flow_v2()
    feeds = {"x:0": ROWS, "k:0": k}
    wanted = evaluate(graph.as_graph_def(), feeds, fetches)
    write_case(folder, graph.as_graph_def(), feeds, dict(zip(fetches, wanted)))


def main() -> None:
    folder = Path(sys.argv[1])
    inputs = [tf.TensorSpec([None, 3], tf.float32), tf.TensorSpec([], tf.int32)]
    for function in PROGRAMS:
        concrete = tf.function(function, autograph=False).get_concrete_function(*inputs)
        for k in np.arange(4, dtype="int32"):
            name = f"{function.__name__}_{k}"
            record_classic(folder / f"{name}_classic", function, k)
            write_frozen(folder / f"{name}_functions", concrete, [ROWS, k], lowered=False)
            write_frozen(folder / f"{name}_lowered", concrete, [ROWS, k], lowered=True)


if __name__ == "__main__":
    main()

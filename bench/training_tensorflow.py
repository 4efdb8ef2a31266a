"""Trains the network of examples/fashion/train.rnl in TensorFlow, as fast as it goes on a CPU.

The data stays in tensors, an epoch is one tf.function, and Adam is the fused op.
Usage: training_tensorflow.py IMAGES LABELS BATCH EPOCHS THREADS
"""

from __future__ import annotations

import gzip
import importlib
import math
import sys
from pathlib import Path
from typing import Any

tf: Any = importlib.import_module("tensorflow")


def read_idx(path: str, header_bytes: int) -> Any:
    return tf.io.decode_raw(gzip.decompress(Path(path).read_bytes())[header_bytes:], tf.uint8)


def layer(shape: list[int], fan: float) -> list[Any]:
    limit = math.sqrt(6 / fan)
    return [tf.Variable(tf.random.uniform(shape, -limit, limit)), tf.Variable(tf.zeros(shape[-1:]))]


class Trainer:
    def __init__(self) -> None:
        self.weights = [
            *layer([3, 3, 1, 16], 9),
            *layer([3, 3, 16, 32], 9 * 16),
            *layer([1568, 64], 1568 + 64),
            *layer([64, 10], 64 + 10),
        ]
        self.moments = [[tf.Variable(tf.zeros_like(w)) for _ in "mv"] for w in self.weights]
        self.count = tf.Variable(0.0)

    def logits(self, images: Any) -> Any:
        w = self.weights
        x = tf.cast(images, tf.float32) / 255
        for kernel, bias in (w[0:2], w[2:4]):
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias))
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.nn.relu(tf.nn.bias_add(tf.reshape(x, [-1, 1568]) @ w[4], w[5]))
        return tf.nn.bias_add(x @ w[6], w[7])

    def step(self, images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, self.logits(images))
            loss = tf.reduce_mean(losses)
        gradients = tape.gradient(loss, self.weights)
        count = self.count.assign_add(1)
        powers = {"beta1_power": 0.9**count, "beta2_power": 0.999**count}
        settings = {"lr": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
        for w, (m, v), gradient in zip(self.weights, self.moments, gradients):
            handles = {"var": w.handle, "m": m.handle, "v": v.handle}
            tf.raw_ops.ResourceApplyAdam(**handles, **powers, **settings, grad=gradient)
        return loss

    def epoch(self, images: Any, labels: Any, batch: int) -> Any:
        batches = tf.reshape(tf.random.shuffle(tf.range(len(labels))), [-1, batch])
        total = 0.0
        for rows in batches:
            total += self.step(tf.gather(images, rows), tf.gather(labels, rows))
        return total / len(batches)


def main() -> None:
    batch, epochs, threads = map(int, sys.argv[3:])
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    images = tf.reshape(read_idx(sys.argv[1], 16), [-1, 28, 28, 1])
    labels = tf.cast(read_idx(sys.argv[2], 8), tf.int32)
    epoch = tf.function(Trainer().epoch)
    for number in range(1, epochs + 1):
        loss = float(epoch(images, labels, batch))
        print(f"epoch {number}/{epochs}  loss {loss:g}", flush=True)


if __name__ == "__main__":
    main()

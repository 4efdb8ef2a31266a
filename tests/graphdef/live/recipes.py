"""Runs the line that runnel gives for each other kind of file. Usage: recipes.py FOLDER RUNNEL"""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from cases import np, tf

ort: Any = importlib.import_module("onnxruntime")
keras = tf.keras
layers = keras.layers
IMAGES = np.random.default_rng(1).normal(size=(1, 6, 4, 3)).astype("float32")


def runnel(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.argv[2], *arguments, "--log", "error"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_runs(path: str, wanted: Any) -> None:
    """The model has one input and one output."""
    words = runnel("show", path).stdout.split()
    feed, fetch = (words[words.index(heading) + 1] for heading in ("Inputs", "Outputs"))
    result = runnel("run", path, "--feed", f"{feed}=images.npy", "--fetch", f"{fetch}=result.npy")
    if result.returncode:
        raise SystemExit(f"{path} does not run: {result.stderr}")
    np.testing.assert_allclose(np.load("result.npy"), wanted, rtol=1e-4, atol=1e-5)
    Path("result.npy").unlink()


def check(path: str, made: str, wanted: Any) -> None:
    """The file is refused with a line of Python, and what that writes gives `wanted`."""
    refusal = runnel("show", path)
    lines = refusal.stderr.splitlines()
    if refusal.returncode != 1 or len(lines) != 2 or "line of Python" not in lines[0]:
        raise SystemExit(f"{path} gets no line: {refusal.stderr}")
    shutil.rmtree("saved_model", ignore_errors=True)
    Path("model.onnx").unlink(missing_ok=True)
    exec(lines[1].strip(), {})
    check_runs(made, wanted)
    print(f"The line for {path} works")


def check_keras() -> None:
    """These layers hold random state, which freezing could not handle."""
    recurrent = [layers.Reshape([6, 12]), layers.LSTM(3, dropout=0.1, recurrent_dropout=0.1)]
    model = keras.Sequential([keras.Input([6, 4, 3]), layers.RandomFlip(), *recurrent])
    for path in ("model.keras", 'a "quoted" name.h5'):
        model.save(path)
        check(path, "saved_model", model(IMAGES))


def check_flatbuffers() -> None:
    convolution = layers.Conv2D(4, 3, activation="relu")
    model = keras.Sequential(
        [keras.Input([6, 4, 3]), convolution, layers.Flatten(), layers.Dense(2)]
    )
    wanted = model(IMAGES)
    Path("model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    check("model.tflite", "model.onnx", wanted)
    options = ort.SessionOptions()
    options.optimized_model_filepath = "model.ort"
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    ort.InferenceSession("model.onnx", options)
    check("model.ort", "model.onnx", wanted)


def check_checkpoint(use_resource: bool) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, IMAGES.shape, "x")
        y = x * v1.get_variable("w", [4, 3], use_resource=use_resource)
        session.run(v1.global_variables_initializer())
        wanted = session.run(y, {x: IMAGES})
        v1.train.Saver().save(session, "./model.ckpt")
    for path in ("model.ckpt.index", "checkpoint"):
        if ".meta file" not in runnel("show", path).stderr:
            raise SystemExit(f"{path} does not lead to the .meta file")
    check_runs("model.ckpt.meta", wanted)
    print("A checkpoint runs from its .meta file")


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        os.chdir(folder)
        np.save("images.npy", IMAGES)
        check_checkpoint(use_resource=False)
        check_checkpoint(use_resource=True)
        check_keras()
        check_flatbuffers()


if __name__ == "__main__":
    main()

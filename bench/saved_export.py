"""Has Keras export a small CNN and ResNet-50 as SavedModels, in the folder that is given."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

keras: Any = importlib.import_module("keras")


def small_cnn() -> Any:
    layers = keras.layers
    return keras.Sequential(
        [
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(64, activation="relu"),
            layers.Dense(10),
        ]
    )


def export(network: Any, shape: tuple[int, ...], folder: Path) -> None:
    images = keras.Input(shape, name="images")
    keras.Model(images, network(images)).export(folder, verbose=False)


keras.utils.set_random_seed(0)
resnet = keras.applications.ResNet50(weights=None, classifier_activation=None)
export(small_cnn(), (28, 28, 1), Path(sys.argv[1], "cnn"))
export(resnet, (224, 224, 3), Path(sys.argv[1], "resnet50"))

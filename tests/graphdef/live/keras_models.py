"""Freezes Keras models with random weights into cases. Usage: keras_models.py FOLDER [MODEL...]"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

from cases import np, tf, write_frozen

keras = tf.keras
layers = keras.layers
BATCH, STEPS, VOCABULARY = 2, 12, 50


def resnet50() -> Any:
    return keras.applications.ResNet50(weights=None, classifier_activation=None)


def mobilenet_v2() -> Any:
    return keras.applications.MobileNetV2(weights=None, classifier_activation=None)


def bidirectional_lstm() -> Any:
    tokens = keras.Input([None], dtype="int32")
    x = layers.Embedding(VOCABULARY, 16, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.LSTM(32, return_sequences=True))(x)
    x = layers.Bidirectional(layers.LSTM(24))(x)
    return keras.Model(tokens, layers.Dense(5, activation="softmax")(x))


def gru() -> Any:
    frames = keras.Input([None, 20])
    sequence, state = layers.GRU(48, return_sequences=True, return_state=True)(frames)
    last = layers.GRU(32, reset_after=False, go_backwards=True)(sequence)
    return keras.Model(frames, [sequence, state, layers.Dense(4)(last)])


def attention() -> Any:
    tokens = keras.Input([None, 64])
    attended = layers.MultiHeadAttention(4, 16, dropout=0.1)(tokens, tokens, use_causal_mask=True)
    x = layers.LayerNormalization()(tokens + attended)
    hidden = layers.Dense(64)(layers.Dense(128, activation="gelu")(x))
    return keras.Model(tokens, layers.LayerNormalization()(x + layers.Dropout(0.1)(hidden)))


def unet() -> Any:
    def block(x: Any, width: int) -> Any:
        x = layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(x))
        return layers.Conv2D(width, 3, padding="same", activation="relu")(layers.ReLU()(x))

    image = keras.Input([64, 64, 3])
    top = block(image, 8)
    middle = block(layers.MaxPooling2D()(top), 16)
    low = block(layers.AveragePooling2D(2)(middle), 32)
    x = block(layers.MaxPooling2D()(low), 32)
    x = block(layers.concatenate([layers.UpSampling2D()(x), low]), 32)
    x = block(layers.concatenate([layers.Conv2DTranspose(16, 3, 2, "same")(x), middle]), 16)
    x = block(layers.concatenate([layers.UpSampling2D(interpolation="bilinear")(x), top]), 8)
    return keras.Model(image, layers.Conv2D(2, 1, activation="sigmoid")(x))


def image_layers() -> Any:
    """Layers that the models above do not use."""
    image = keras.Input([20, 20, 4])
    x = layers.Rescaling(0.5, 0.1)(layers.Resizing(16, 18)(layers.Cropping2D(1)(image)))
    x = layers.SeparableConv2D(8, 3, dilation_rate=2, padding="same", activation="swish")(x)
    x = layers.GroupNormalization(2)(layers.Conv2D(8, 3, groups=2, activation="mish")(x))
    x = layers.PReLU()(layers.DepthwiseConv2D(2, 2, depth_multiplier=2)(layers.ZeroPadding2D()(x)))
    pooled = layers.GlobalMaxPooling2D()(x) + layers.GlobalAveragePooling2D()(x)
    flat = layers.Flatten()(layers.Permute([2, 1, 3])(layers.LeakyReLU()(x)))
    x = layers.concatenate([layers.UnitNormalization()(pooled), layers.Dense(8, "selu")(flat)])
    return keras.Model(image, layers.Dense(6, "hard_swish")(x))


def sequence_layers() -> Any:
    frames = keras.Input([STEPS, 6])
    x = layers.Conv1D(8, 3, padding="causal", dilation_rate=2, activation="elu")(frames)
    x = layers.Conv1DTranspose(8, 3, 2, activation="softplus")(layers.MaxPooling1D()(x))
    x = layers.SimpleRNN(8, return_sequences=True)(layers.UpSampling1D()(x))
    x = layers.Attention()([x, x]) + layers.AdditiveAttention()([x, x])
    x = layers.GroupQueryAttention(4, 4, 2)(x, layers.TimeDistributed(layers.Dense(8))(x))
    x = layers.ConvLSTM1D(3, 2)(layers.Reshape([-1, 4, 2])(x))
    return keras.Model(frames, layers.Dot(axes=1, normalize=True)([x, layers.Softmax()(x)]))


MODELS: list[Callable[[], Any]] = [
    resnet50,
    mobilenet_v2,
    bidirectional_lstm,
    gru,
    attention,
    unet,
    image_layers,
    sequence_layers,
]


def sample(tensor: Any, random: Any) -> Any:
    shape = [BATCH] + [size or STEPS for size in tensor.shape[1:]]
    if tensor.dtype != "int32":
        return random.normal(size=shape).astype("float32")
    tokens = random.integers(1, VOCABULARY, shape, dtype="int32")
    tokens[0, STEPS // 2 :] = 0
    return tokens


def enliven(model: Any, batch: Any, random: Any) -> None:
    """Fresh biases and statistics are 0 or 1, and deep models then forget their input."""
    for weight in model.trainable_weights:
        if weight.name in ("bias", "beta", "gamma", "alpha", "embeddings"):
            weight.assign_add(random.normal(0, 0.2, weight.shape).astype("float32"))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(batch, training=True)


def record(folder: Path, build: Callable[[], Any]) -> None:
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    model = build()
    source = model.inputs[0]
    enliven(model, sample(source, random), random)
    batch = sample(source, random)
    function = tf.function(lambda x: model(x, training=False)).get_concrete_function(
        tf.TensorSpec(source.shape, source.dtype, "x")
    )
    for lowered in (False, True):
        name = f"model_{build.__name__}{'_lowered' if lowered else ''}"
        for result in write_frozen(folder / name, function, [batch], lowered):
            if not np.abs(result[0] - result[1]).max() > 0.01 * np.abs(result).max():
                raise SystemExit(f"{name} hardly depends on its input, so it would prove nothing")


def main() -> None:
    print(f"TensorFlow {tf.__version__}, Keras {keras.__version__}")
    for build in MODELS:
        if build.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(f"Freezing {build.__name__}", flush=True)
            record(Path(sys.argv[1]), build)


if __name__ == "__main__":
    main()

"""The networks of the GPU benchmarks, in PyTorch, with seeded random weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Callable

import torch
from torch import nn
from torch.nn import functional

BATCH = "batch"
# The sizes of BERT-base and of GPT-2.
LAYERS, WIDTH, HEADS, VOCABULARY = 12, 768, 12, 50257


@dataclass(frozen=True)
class Network:
    """What makes the module, and the shape of each input, in which BATCH stands for any size."""

    make: Callable[[], Any]
    inputs: dict[str, tuple[int | str, ...]]

    def module(self, dtype: Any) -> Any:
        torch.manual_seed(0)
        return self.make().eval().requires_grad_(False).to(dtype)

    def feeds(self, batch: int, dtype: Any) -> dict[str, Any]:
        random = torch.Generator().manual_seed(1)
        return {
            name: torch.randn([batch if n == BATCH else n for n in shape], generator=random).to(
                dtype
            )
            for name, shape in self.inputs.items()
        }


class Gate(nn.Module):  # type: ignore[misc]
    """Five elementwise ops."""

    def forward(self, x: Any, z: Any) -> Any:
        return torch.sigmoid(x) * torch.tanh(z) + torch.relu(x) * z


class Product(nn.Module):  # type: ignore[misc]
    def forward(self, x: Any, z: Any) -> Any:
        return x @ z


def perceptron(sizes: list[int], activation: Any, last: Any) -> Any:
    layers = []
    for inputs, outputs in zip(sizes, sizes[1:]):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1], last())


def clothing_classifier() -> Any:
    """The network of examples/fashion."""
    layers = []
    for inputs, outputs in ((1, 16), (16, 32)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    head = perceptron([32 * 7 * 7, 64, 10], nn.ReLU, nn.Identity)
    return nn.Sequential(*layers, nn.Flatten(), *head)


def from_torchvision(name: str) -> Any:
    """The batch norms learn one random batch, which keeps the activations near 1, and are then
    folded into the convolutions, as they are for deployment."""
    import torchvision
    from torch.fx.experimental import optimization

    model = torchvision.models.get_model(name).train()
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = None
    with torch.no_grad():
        model(torch.randn(4, 3, 96, 96))
    return optimization.fuse(model.eval())


class TransformerLayer(nn.Module):  # type: ignore[misc]
    """Attention and a perceptron, each followed by a residual and a layer norm, as in BERT."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(WIDTH, WIDTH)
        self.key = nn.Linear(WIDTH, WIDTH)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.perceptron = perceptron([WIDTH, 4 * WIDTH, WIDTH], nn.GELU, nn.Identity)
        self.perceptron_norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Any, cache: Any = None) -> Any:
        batch, tokens = x.shape[:2]

        def split(heads: Any) -> Any:
            return heads.view(batch, tokens, HEADS, WIDTH // HEADS).transpose(1, 2)

        query, key, value = split(self.query(x)), split(self.key(x)), split(self.value(x))
        if cache is not None:
            key = torch.cat((cache[0], key), dim=2)
            value = torch.cat((cache[1], value), dim=2)
        heads = functional.scaled_dot_product_attention(query, key, value)
        x = self.attention_norm(x + self.mix(heads.transpose(1, 2).reshape(batch, tokens, WIDTH)))
        return self.perceptron_norm(x + self.perceptron(x))


def encoder() -> Any:
    return nn.Sequential(*(TransformerLayer() for _ in range(LAYERS)))


class DecoderStep(nn.Module):  # type: ignore[misc]
    """The logits of one token, given each layer's keys and values for the tokens before it."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = encoder()
        self.logits = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, x: Any, caches: Any) -> Any:
        for depth, layer in enumerate(self.layers):
            x = layer(x, caches[depth])
        return self.logits(x)


class TwoLayerLstm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.LSTM(input_size=128, hidden_size=256, num_layers=2)

    def forward(self, x: Any) -> Any:
        outputs, _ = self.cells(x)
        return outputs


NETWORKS = {
    "tiny": Network(partial(perceptron, [4, 4], nn.ReLU, nn.ReLU), {"x": (BATCH, 4)}),
    "chain100": Network(partial(perceptron, [16] * 34, nn.Tanh, nn.Tanh), {"x": (BATCH, 16)}),
    "elementwise": Network(Gate, {"x": (BATCH, BATCH), "z": (BATCH, BATCH)}),
    "matmul": Network(Product, {"x": (BATCH, BATCH), "z": (BATCH, BATCH)}),
    "mlp": Network(
        partial(perceptron, [784, 512, 512, 10], nn.ReLU, partial(nn.Softmax, dim=-1)),
        {"x": (BATCH, 784)},
    ),
    "cnn": Network(clothing_classifier, {"x": (BATCH, 1, 28, 28)}),
    "resnet50": Network(partial(from_torchvision, "resnet50"), {"x": (BATCH, 3, 224, 224)}),
    "mobilenet2": Network(partial(from_torchvision, "mobilenet_v2"), {"x": (BATCH, 3, 224, 224)}),
    "bert": Network(encoder, {"x": (BATCH, 128, WIDTH)}),
    "decode": Network(
        DecoderStep,
        {"x": (BATCH, 1, WIDTH), "caches": (LAYERS, 2, BATCH, HEADS, 255, WIDTH // HEADS)},
    ),
    "lstm": Network(TwoLayerLstm, {"x": (100, BATCH, 128)}),
}

"""Writes a language model of Llama's design as an ONNX decoder with a cache of keys and values.

There are two spellings, as on model hubs. The plain one has only standard ops. The fused one has
the com.microsoft ops that ONNX Runtime's model builder writes, and is the one that it runs fastest.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
POSITIONS = 2048


def read_weights(folder: Path) -> dict[str, Array]:
    """Reads the folder's bf16 safetensors as f32."""
    data = (folder / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            bits = np.frombuffer(data, np.uint16, (end - first) // 2, start + first)
            weights[name] = (bits.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    return weights


class Decoder:
    """With `narrow`, the matrices are stored in f16 and cast to f32."""

    def __init__(self, folder: Path, *, fused: bool, narrow: bool = False) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = read_weights(folder)
        self.fused, self.narrow = fused, narrow
        self.heads = self.config["num_attention_heads"]
        self.key_heads = self.config["num_key_value_heads"]
        self.size = self.config["hidden_size"] // self.heads
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}

    def op(self, kind: str, *inputs: str, outputs: tuple[str, ...] = (), **options: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, outputs or [name], name, **options))
        return outputs[0] if outputs else name

    def constant(self, name: str, value: Array) -> str:
        self.constants[name] = numpy_helper.from_array(value, name)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(f"ints{list(values)}", np.array(values, np.int64))

    def real(self, value: float) -> str:
        return self.constant(f"real{value}", np.array(value, np.float32))

    def matrix(self, name: str, value: Array) -> str:
        if not self.narrow:
            return self.constant(name, value)
        return self.op("Cast", self.constant(name, value.astype(np.float16)), to=TensorProto.FLOAT)

    def linear(self, x: str, name: str) -> str:
        return self.op("MatMul", x, self.matrix(name, self.weights[f"{name}.weight"].T))

    def norm(self, x: str, name: str) -> str:
        gain = self.constant(name, self.weights[f"{name}.weight"])
        epsilon = self.config["rms_norm_eps"]
        if self.fused:
            return self.op("SimplifiedLayerNormalization", x, gain, epsilon=epsilon, axis=-1)
        mean = self.op("ReduceMean", self.op("Pow", x, self.real(2)), self.ints(-1))
        root = self.op("Sqrt", self.op("Add", mean, self.real(epsilon)))
        return self.op("Mul", self.op("Div", x, root), gain)

    def describe_positions(self) -> list[str]:
        """What every layer's attention needs: the rotary tables, and the lengths or the mask."""
        rates = self.config["rope_theta"] ** (-np.arange(0, self.size, 2) / self.size)
        angles = np.outer(np.arange(POSITIONS), rates)
        tables = [self.constant(f.__name__, f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
        total = self.op("Shape", "attention_mask", start=1)
        if self.fused:
            seen = self.op("ReduceSum", "attention_mask", self.ints(1), keepdims=0)
            lengths = [self.op("Sub", seen, self.ints(1)), self.op("Squeeze", total)]
            return [self.op("Cast", x, to=TensorProto.INT32) for x in lengths] + tables
        zero, one = (self.constant(f"int{i}", np.array(i, np.int64)) for i in (0, 1))
        keys = self.op("Range", zero, self.op("Squeeze", total), one)
        queries = self.op("Unsqueeze", "position_ids", self.ints(1, 3))
        present = self.op("Unsqueeze", "attention_mask", self.ints(1, 2))
        earlier = self.op("LessOrEqual", keys, queries)
        visible = self.op("And", earlier, self.op("Cast", present, to=TensorProto.BOOL))
        rows = [self.op("Gather", table, "position_ids") for table in tables]
        rows = [self.op("Unsqueeze", self.op("Concat", x, x, axis=-1), self.ints(1)) for x in rows]
        return [self.op("Where", visible, self.real(0), self.real(-1e30)), *rows]

    def rotate(self, x: str, cos: str, sin: str) -> str:
        half, last = self.size // 2, self.ints(-1)
        low = self.op("Slice", x, self.ints(0), self.ints(half), last)
        high = self.op("Slice", x, self.ints(half), self.ints(self.size), last)
        turned = self.op("Concat", self.op("Neg", high), low, axis=-1)
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", turned, sin))

    def repeat_heads(self, x: str) -> str:
        copies = self.ints(1, 1, self.heads // self.key_heads, 1, 1)
        x = self.op("Expand", self.op("Unsqueeze", x, self.ints(2)), copies)
        return self.op("Reshape", x, self.ints(0, self.heads, -1, self.size))

    def attend(self, layer: int, qkv: list[str], positions: list[str]) -> str:
        past = [f"past_key_values.{layer}.{kind}" for kind in ("key", "value")]
        present = [f"present.{layer}.{kind}" for kind in ("key", "value")]
        if self.fused:
            return self.op(
                "GroupQueryAttention",
                *qkv,
                *past,
                *positions,
                outputs=(f"attention.{layer}", *present),
                domain="com.microsoft",
                num_heads=self.heads,
                kv_num_heads=self.key_heads,
                do_rotary=1,
            )
        mask, cos, sin = positions
        split = [self.op("Reshape", x, self.ints(0, 0, -1, self.size)) for x in qkv]
        q, k, v = (self.op("Transpose", x, perm=[0, 2, 1, 3]) for x in split)
        k, v = (
            self.repeat_heads(self.op("Concat", old, new, outputs=(name,), axis=2))
            for old, new, name in zip(past, (self.rotate(k, cos, sin), v), present, strict=True)
        )
        k = self.op("Transpose", k, perm=[0, 1, 3, 2])
        scores = self.op("MatMul", self.rotate(q, cos, sin), k)
        scores = self.op("Add", self.op("Mul", scores, self.real(self.size**-0.5)), mask)
        mixed = self.op("MatMul", self.op("Softmax", scores, axis=-1), v)
        joined = self.op("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.op("Reshape", joined, self.ints(0, 0, -1))

    def add_layers(self) -> None:
        table = self.weights["model.embed_tokens.weight"]
        self.weights.setdefault("lm_head.weight", table)
        h = self.op("Gather", self.matrix("model.embed_tokens", table), "input_ids")
        positions = self.describe_positions()
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            x = self.norm(h, f"{name}.input_layernorm")
            qkv = [self.linear(x, f"{name}.self_attn.{part}_proj") for part in "qkv"]
            mixed = self.attend(layer, qkv, positions)
            h = self.op("Add", h, self.linear(mixed, f"{name}.self_attn.o_proj"))
            x = self.norm(h, f"{name}.post_attention_layernorm")
            gate = self.linear(x, f"{name}.mlp.gate_proj")
            gate = self.op("Mul", gate, self.op("Sigmoid", gate))
            inner = self.op("Mul", gate, self.linear(x, f"{name}.mlp.up_proj"))
            h = self.op("Add", h, self.linear(inner, f"{name}.mlp.down_proj"))
        self.op("Identity", self.linear(self.norm(h, "model.norm"), "lm_head"), outputs=("logits",))

    def model(self) -> onnx.ModelProto:
        self.add_layers()
        declare, real = helper.make_tensor_value_info, TensorProto.FLOAT
        lengths = {"input_ids": "tokens", "attention_mask": "total"}
        if not self.fused:
            lengths["position_ids"] = "tokens"
        inputs = [declare(name, TensorProto.INT64, ["batch", n]) for name, n in lengths.items()]
        outputs = [declare("logits", real, ["batch", "tokens", self.config["vocab_size"]])]
        for layer in range(self.config["num_hidden_layers"]):
            for kind in ("key", "value"):
                past, total = (["batch", self.key_heads, n, self.size] for n in ("past", "total"))
                inputs.append(declare(f"past_key_values.{layer}.{kind}", real, past))
                outputs.append(declare(f"present.{layer}.{kind}", real, total))
        graph = helper.make_graph(
            self.nodes, "decoder", inputs, outputs, [*self.constants.values()]
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

"""runnel place on models that are far larger than the memory that it is given."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

from networks import Model, transformer
from program import EXAMPLES, ProgramTest, main

GIB = 1 << 30
ADDRESS_SPACE = 96 << 20
LLAMA = str(EXAMPLES / "placement" / "13_large.rnl")
LLAMA_WEIGHTS = 2 * 32000 * 4096 + 32 * (4 * 4096**2 + 3 * 4096 * 11008 + 2 * 4096) + 4096


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def field(number: int, body: bytes) -> bytes:
    """A short field of a protobuf message."""
    assert len(body) < 1 << 14
    return bytes([number << 3 | 2, len(body) & 127 | 128, len(body) >> 7]) + body


class Large(ProgramTest):
    def memory(self, model: str, *flags: str) -> Any:
        """A sanitizer reserves terabytes of addresses, and so runs with no limit."""
        program = Path(sys.argv[1]).resolve() / "runnel"
        is_sanitized = any(name in program.read_bytes() for name in (b"__asan_", b"__tsan_"))
        done = subprocess.run(
            [str(program), "place", model, "--json", "--threads=1", "--blas=builtin", *flags],
            cwd=self.folder,
            env={k: v for k, v in os.environ.items() if not k.startswith("RUNNEL_")},
            preexec_fn=None if is_sanitized else confine,
            capture_output=True,
            timeout=120,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        memory = json.loads(done.stdout)["totals"]["memory"]
        for device in memory:
            device.update({part["what"]: part["bytes"] for part in device["parts"]})
            self.assertEqual(device["bytes"], sum(part["bytes"] for part in device["parts"]))
            self.assertLessEqual(max([0] + [b for _, b in device["over_time"]]), device["bytes"])
        return memory

    def written(self, source: str, *flags: str) -> Any:
        (self.folder / "m.rnl").write_text(source)
        return self.memory("m.rnl", "--sim-gpus=h100", *flags)

    def test_seven_billion_weights_fit_in_f16_and_not_in_f32(self) -> None:
        halves = self.memory(LLAMA, "--sim-gpus=t4", "--define=dtype=f16")[1]
        self.assertEqual((halves["variables"], halves["fits"]), (2 * LLAMA_WEIGHTS, True))
        host, gpu = self.memory(LLAMA, "--sim-gpus=t4")
        self.assertEqual(host["variables"] + gpu["variables"], 4 * LLAMA_WEIGHTS)
        self.assertFalse(gpu["fits"])
        self.assertLessEqual(gpu["bytes"], 16 * GIB)
        self.assertEqual(gpu["needed_bytes"], self.memory(LLAMA, "--sim-gpus=a100")[1]["bytes"])

    def test_it_says_plainly_what_does_not_fit(self) -> None:
        self.assertIn(
            "does not fit GPU:0: it needs 25.4 GiB there, and the limit is 16 GiB",
            self.runnel("place", LLAMA),
        )
        self.assertIn(
            "does not fit /device:GPU:0, as it needs 25.4 GiB of 16 GiB",
            self.runnel("place", LLAMA, "--soft-placement=false", status=1),
        )
        self.assertIn(
            "does not fit CPU:0", self.runnel("place", LLAMA, "--sim-gpus=0", "--memory-limit=8G")
        )
        self.assertNotIn("does not fit", self.runnel("place", LLAMA, "--define=dtype=f16"))

    def test_seventy_billion_on_two_cards(self) -> None:
        sizes = "dtype=f16", "depth=80", "width=8192", "hidden=24576", "split=40"
        _, *gpus = self.memory(LLAMA, "--sim-gpus=h100,h100", *(f"--define={s}" for s in sizes))
        self.assertEqual([gpu["fits"] for gpu in gpus], [True, True])
        self.assertGreater(sum(gpu["variables"] for gpu in gpus), 2 * 70e9)

    def test_feeds_and_fetches(self) -> None:
        source = "input x: f32[n, 1024]; y = x * x"
        host, gpu = self.written(source, "--dim=n=4194304")
        self.assertEqual((host["feeds"], host["fetches"], gpu["working"]), (16 * GIB,) * 3)
        host, gpu = self.written(source, "--dim=n=4194304", "--resident")
        self.assertEqual((host["bytes"], gpu["feeds"], gpu["fetches"]), (0, 16 * GIB, 16 * GIB))
        self.assertFalse(self.written(source, "--dim=n=12582912", "--resident")[1]["fits"])

    def test_an_optimisers_state(self) -> None:
        source = "input x: f32[8, 32768]; var w = random_normal([32768, 32768])\n"
        gpu = self.written(source + "step = adam(reduce_sum(x @ w), 0.1)")[1]
        self.assertGreaterEqual(gpu["variables"], 3 * 4 * GIB)

    def test_only_what_decides_a_shape_or_a_branch_is_computed(self) -> None:
        gpu = self.written(
            "input mask: i32[8]; input x: f32[8, 32768]; input flag: bool\n"
            "var w = random_normal([32768, 32768]); var extra = 2\n"
            "h = (x @ w)[:reduce_sum(mask) - extra]\n"
            "def twice() { return h @ w }; def once() { return h }\n"
            "y = check_numerics(cond((reduce_max(mask) > 0) & flag, twice, once), 'y')",
            "--resident",
        )[1]
        self.assertGreaterEqual(gpu["variables"], 4 * GIB)
        self.assertEqual(gpu["fetches"], 6 * 32768 * 4)

    def test_a_loop_that_is_unrolled_whether_or_not_it_fits(self) -> None:
        source = (
            "input x: f32[1, 32768]; var w = random_normal([32768, 32768])\n"
            "def more(i, h) { return i < 3 }; def step(i, h) { return i + 1, tanh(h @ w) }\n"
            "_, y = while_loop(more, step, [0, x]); output y"
        )
        for limit, fits in ("8G", True), ("2G", False):
            gpu = self.written(source, f"--gpu-memory-limit={limit}")[1]
            self.assertEqual(gpu["fits"], fits)
            self.assertGreater(gpu["needed_bytes"], 4 * GIB)

    def test_weights_on_disk_and_what_is_folded_from_them(self) -> None:
        m = Model("f16")
        y = transformer(m, 1, 128, width=4096, depth=32)
        table = m.weight(32768, 32768)
        z = m.let(f"{m.input(1, 32768, dtype='f32')} @ cast({table}, f32)")
        scaled = m.let(f"{z} * cast(reduce_max({table}), f32)")
        model = m.save(self.folder, y, scaled)
        for flag, device in ("--sim-gpus=a100", 1), ("--disable=cuda", 0):
            self.assertGreater(self.memory(model, flag)[device]["constants"], 14 * GIB)

    def test_an_onnx_models_external_data(self) -> None:
        dims = b"\x08\x80\x80\x02" * 2  # 32768 by 32768
        location = field(13, field(1, b"location") + field(2, b"w.bin"))
        weights = field(5, dims + b"\x10\x01" + field(8, b"w") + location + b"\x70\x01")
        node = field(1, field(1, b"x") + field(1, b"w") + field(2, b"y") + field(4, b"MatMul"))
        matrix = field(2, field(1, b"\x08\x01"))
        graph = node + weights + field(11, field(1, b"x") + matrix)
        graph += field(12, field(1, b"y") + matrix)
        (self.folder / "m.onnx").write_bytes(b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11"))
        with (self.folder / "w.bin").open("wb") as file:
            file.truncate(4 * GIB)
        gpu = self.memory("m.onnx", "--sim-gpus=t4", "--shape=x=2,32768")[1]
        self.assertEqual(gpu["constants"], 4 * GIB)


if __name__ == "__main__":
    main()

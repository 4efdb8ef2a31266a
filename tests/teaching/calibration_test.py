"""The model of a GPU, against what an H100 measured. With CALIBRATION=1 it prints each ratio."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from networks import NETWORKS, Model
from program import EXAMPLES, ProgramTest, main

FACTOR = 1.4
SQUARE = str(EXAMPLES / "placement" / "6_size.rnl")

# Microseconds a run of the prototype, by batch and mode, with feeds and fetches on the card.
PROTOTYPE = {
    "tiny": {(1, "f32"): 13},
    "chain100": {(1, "f32"): 36},
    "mlp": {(1, "f32"): 15, (256, "f32"): 44},
    "cnn": {(1, "f32"): 24, (256, "f32"): 66},
    "resnet50": {
        (1, "f32"): 778,
        (1, "tf32"): 528,
        (1, "f16"): 339,
        (32, "f32"): 7819,
        (32, "tf32"): 2221,
        (32, "f16"): 1180,
    },
    "mobilenet2": {(1, "f32"): 302, (32, "f32"): 1331, (32, "f16"): 662},
    "bert": {
        (1, "f32"): 1166,
        (1, "tf32"): 622,
        (1, "f16"): 422,
        (32, "f32"): 17434,
        (32, "tf32"): 4015,
        (32, "f16"): 1814,
    },
    "decode": {(1, "f32"): 349, (1, "f16"): 272},
    "lstm": {(1, "f32"): 574, (64, "f32"): 2147},
}
# x @ x from host to host in release 0.1.0, on the card and on its host's 16 cores.
SQUARES = {
    8: (25, 0.2),
    128: (36, 16),
    256: (65, 51),
    512: (233, 909),
    1024: (893, 1430),
    2048: (3660, 10900),
}
# By bytes: the driver's upload and download of ordinary memory, and those of pinned memory. The
# largest upload of ordinary memory is that by four threads, as runnel makes it.
COPIES = {
    1 << 16: (14.7, 13.5, 9.0, 7.7),
    1 << 20: (78.5, 96.0, 27.3, 26.2),
    1 << 24: (1106.8, 968.1, 326.5, 310.2),
    1 << 28: (17803.5, 14557.0, 5063.3, 4873.0),
}


class Calibration(ProgramTest):
    def place(self, model: str, mode: str = "f32", *flags: str) -> Any:
        flags = ("--sim-gpus=h100", f"--tf32={mode == 'tf32'}", *flags)
        return json.loads(self.runnel("place", model, "--json", *flags))

    def microseconds(self, mode: str, build: Callable[[Model], str], whole: bool = False) -> float:
        """Of the card's work, or with `whole` of the run."""
        m = Model("f16" if mode == "f16" else "f32")
        plan = self.place(m.save(self.folder, build(m)), mode, "--resident")
        self.assertEqual(plan["copies"], [])
        busy: float = sum(node["seconds"] for node in plan["nodes"])
        return 1e6 * (plan["totals"]["seconds"] if whole else busy)

    def judge(
        self, ratios: dict[str, float], least_share: float = 1, worst: float = FACTOR
    ) -> None:
        """That share must be within FACTOR, and all within `worst`."""
        misses = {name: r for name, r in ratios.items() if max(r, 1 / r) > FACTOR}
        if os.environ.get("CALIBRATION"):
            print(f"\n{self.id()}: {len(ratios) - len(misses)} of {len(ratios)} within {FACTOR}")
            print(f"  from {min(ratios.values()):.2f} to {max(ratios.values()):.2f}")
            for name, ratio in ratios.items():
                print(f"  {ratio:5.2f} {'*' if name in misses else ' '} {name}")
        self.assertLessEqual(len(misses), (1 - least_share) * len(ratios), misses)
        self.assertLessEqual(max(max(r, 1 / r) for r in ratios.values()), worst, misses)


class Headlines(Calibration):
    def test_networks(self) -> None:
        ratios = {}
        for name, times in PROTOTYPE.items():
            for (batch, mode), measured in times.items():
                modelled = self.microseconds(mode, partial(NETWORKS[name], batch), whole=True)
                ratios[f"{name} {batch} {mode}"] = modelled / measured
        self.assertEqual(len(ratios), 25)
        self.judge(ratios)

    def test_products_from_host_to_host(self) -> None:
        plans = {n: self.place(SQUARE, "f32", f"--dim=n={n}") for n in SQUARES}
        self.judge({f"{n}": p["totals"]["seconds"] * 1e6 / SQUARES[n][0] for n, p in plans.items()})

    def test_cost_placement_picks_the_faster_side(self) -> None:
        for n, (on_card, on_host) in SQUARES.items():
            y = self.place(SQUARE, "f32", f"--dim=n={n}", "--placement=cost")["nodes"][1]
            self.assertEqual("GPU" in y["device"], on_card < on_host, y["reason"])

    def test_cost_placement_of_networks(self) -> None:
        """On the host's 16 cores these took 3 to 38 times the prototype's time, but the last a
        tenth of any GPU's time from host to host."""
        faster: list[tuple[Callable[[Model], str], bool]]
        faster = [(partial(NETWORKS[name], 256), True) for name in ("mlp", "cnn")]
        for name in "resnet50", "mobilenet2", "bert", "decode", "lstm":
            faster.append((partial(NETWORKS[name], 1), True))
        gate = formula("sigmoid({0}) * tanh({1}) + relu({0}) * {1}", (2048, 2048), (2048, 2048))
        for build, is_on_gpu in [*faster, (gate, False)]:
            m = Model("f32")
            plan = self.place(m.save(self.folder, build(m)), "f32", "--placement=cost")
            seconds = {"CPU": 0.0, "GPU": 0.0}
            for node in plan["nodes"]:
                seconds[node["device"].split(":")[1]] += node["seconds"]
            self.assertEqual(seconds["GPU"] > seconds["CPU"], is_on_gpu, build)

    def test_copies(self) -> None:
        """Each was timed with the wait after it."""
        (self.folder / "pinned.card").write_text("like = h100\nstaging_gbs = 1e6")
        (self.folder / "copy.rnl").write_text("input x: u8[n]; y = x + x")
        ratios = {}
        for size, times in COPIES.items():
            for card, measured in ("h100", times[:2]), ("pinned.card", times[2:]):
                plan = self.place("copy.rnl", "f32", f"--dim=n={size}", f"--sim-gpus={card}")
                for copy, time in zip(plan["copies"], measured):
                    ratios[f"{size} to {copy['to']}, {card}"] = (copy["seconds"] * 1e6 + 4) / time
        self.judge(ratios)

    def test_peak_products(self) -> None:
        ratios = {}
        peaks = ("f32", 4096, 51), ("tf32", 4096, 400), ("f16", 4096, 760), ("f32", 1000, 33)
        for mode, n, tflops in peaks:
            modelled = self.microseconds(mode, formula("{} @ {}", (n, n), (n, n)))
            ratios[f"{mode} {n}"] = modelled / (2e-6 * n**3 / tflops)
        self.judge(ratios)

    def test_launches_against_replay(self) -> None:
        ratios = {}
        for count, times in (10, (48, 14.6)), (100, (372.2, 93.8)), (1000, (3089.5, 893.1)):
            source = f"input x: f32[1]; y = x; for i in range({count}) {{ y = -y }}"
            (self.folder / "m.rnl").write_text(source)
            for replay, time in zip(("false", "true"), times):
                flags = "--resident", "--optimize=false", f"--gpu-replay={replay}"
                totals = self.place("m.rnl", "f32", *flags)["totals"]
                self.assertEqual((totals["launches"], totals["replays"]), (count, replay == "true"))
                ratios[f"{count}, replay {replay}"] = totals["seconds"] * 1e6 / time
        self.judge(ratios)

    def test_starting(self) -> None:
        """The clothing classifier's first answer took 0.92 s, or 3.3 s with no kernel cached."""
        totals = self.place(str(EXAMPLES / "fashion" / "model.rnl"))["totals"]
        cold = totals["warm_up_seconds"] + totals["compile_seconds"]
        self.judge({"cached": totals["warm_up_seconds"] / 0.92})
        self.assertTrue(totals["warm_up_seconds"] + 0.07 < cold < 3.3)


def windowed(m: Model, op: str) -> str:
    return m.let(f"{op}({m.input(64, 56, 56, 128)}, ksize=2, strides=2, padding='VALID')")


def one_row(inputs: int, outputs: int, m: Model) -> str:
    return m.dense(m.input(1, inputs), inputs, outputs)


def formula(text: str, *shapes: tuple[int, ...]) -> Callable[[Model], str]:
    return lambda m: m.let(text.format(*(m.input(*shape) for shape in shapes)))


BIG, ROWS = (8192, 8192), (65536, 768)
GATE = formula("sigmoid({0}) * tanh({1}) + relu({0}) * {1}", BIG, BIG)
OPS: dict[str, Callable[[Model], str]] = {
    "add": formula("{} + {}", BIG, BIG),
    "bias and relu": formula("relu({} + {})", BIG, (8192,)),
    "gelu": formula("gelu({})", BIG),
    "elementwise, rounded at each op": GATE,
    "softmax 128": formula("softmax({})", (524288, 128)),
    "softmax 8192": formula("softmax({})", BIG),
    "layer norm 768": formula("layer_norm({}, {}, {})", ROWS, (768,), (768,)),
    "layer norm 768 about 1e5, against f64": formula(
        "layer_norm({0}, {1}, {1})", (4096, 768), (768,)
    ),
    "max pool": lambda m: windowed(m, "max_pool"),
    "depthwise and bias": lambda m: m.conv(m.input(64, 56, 56, 128), (3, 128, 0)),
}
# These were timed only in 0.1.0 and in PyTorch.
PEER_OPS: dict[str, Callable[[Model], str]] = {
    "cast to f16": formula("cast({}, f16)", BIG),
    "sum of all": formula("reduce_sum({})", BIG),
    "sum of rows": formula("reduce_sum({}, axis=1)", BIG),
    "sum of columns": formula("reduce_sum({}, axis=0)", BIG),
    "mean of images": formula("reduce_mean({}, axis=[1, 2])", (64, 56, 56, 128)),
    "argmax": formula("argmax({}, axis=1)", BIG),
    "cumsum of rows": formula("cumsum({}, axis=1)", BIG),
    "cumsum of all": formula("cumsum({})", (8192 * 8192,)),
    "transpose": formula("transpose({}, [1, 0])", BIG),
    "transpose heads": formula("transpose({}, [0, 2, 1, 3])", (512, 128, 12, 64)),
    "concat": formula("concat([{}, {}], axis=1)", ROWS, ROWS),
    "pad": formula("pad({}, [[0, 0], [1, 1], [1, 1], [0, 0]])", (64, 56, 56, 128)),
    "gather": lambda m: m.let(f"gather({m.input(8192, 768)}, {m.input(65536, dtype='i64')})"),
    "top 10 of rows": formula("top_k({}, 10)[0]", BIG),
    "conv 3x3": lambda m: m.conv(m.input(64, 56, 56, 128), (3, 128, 128)),
}


class RawResults(Calibration):
    """Every other measurement. docs/placement.md says which of them were fitted. Of the ops that
    the prototype lacked, only the scans and top_k were."""

    def lines(self, name: str) -> list[str]:
        path = Path(os.environ.get("RUNNEL_SHARED", "")) / "gpu" / "h100" / name
        if not path.exists():
            self.skipTest("RUNNEL_SHARED does not hold the H100's results")
        return path.read_text().splitlines()

    def trials(self) -> list[Any]:
        return [json.loads(line) for line in self.lines("trial.jsonl")]

    def convolution(self, mode: str, sizes: tuple[int, ...], residual: bool = False) -> float:
        batch, side, inputs, window, stride, outputs = sizes

        def build(m: Model) -> str:
            result = -(-side // stride)
            extra = f" + {m.input(batch, result, result, outputs)}" if residual else ""
            x = m.input(batch, side, side, inputs)
            return m.conv(x, (window, inputs, outputs), stride, f"relu({{}}{extra})")

        return self.microseconds(mode, build)

    def layers(self) -> tuple[dict[str, float], dict[str, float]]:
        """Those of ResNet-50, and those of MobileNetV2, each by the route that runnel takes."""
        parts: list[dict[str, float]] = [{}]
        for trial in [trial for trial in self.trials() if "route" in trial][4:]:
            mode, *words = trial["route"].split()
            batch, side, _, inputs, window, _, stride, outputs = map(
                int, re.findall(r"\d+", " ".join(words[:7]))
            )
            if len(parts) == 1 and (window, inputs) == (3, 3):
                parts.append({})
            route = "product" if window == 1 or (mode == "f32" and inputs > 4) else "cudnn"
            route = "direct" if window > 1 and window * window * inputs <= 32 else route
            sizes = batch, side, inputs, window, stride, outputs
            modelled = self.convolution(mode, sizes, "residual" in words)
            parts[-1][trial["route"]] = modelled / trial[route]
        return parts[0], parts[1]

    def test_layers(self) -> None:
        fitted, held_out = self.layers()
        self.judge(fitted, 0.9, 2)
        self.judge(held_out, 0.8, 2)

    def test_layers_of_another_program(self) -> None:
        ratios = {}
        for line in self.lines("cudnn.txt"):
            found = re.match(r"(\w+) b(\d+) (\d)x\d(?:s(\d))?_(\d+)(?:-(\d+))?@(\d+): ", line)
            if not found:
                continue
            batch, window, stride, inputs, outputs, side = (int(n or 0) for n in found.groups()[1:])
            if found[1] == "f32" and window > 1 and inputs > 4:
                continue  # runnel takes patches there, which this program did not time
            times = dict(re.findall(r"(\w+)=([\d.]+)", line))
            measured = float(times["g_lt_bias_relu" if window == 1 else "d_legacy_bias_relu"])
            sizes = batch, side, inputs, window, stride or 1, outputs or inputs
            ratios[line.split(":")[0]] = self.convolution(found[1], sizes) / measured
        self.judge(ratios, 0.75, 2)

    def test_products(self) -> None:
        ratios = {}
        for trial in self.trials():
            sizes = [int(n) for n in re.findall(r"\d+", trial.get("name", ""))]
            if "3 f16" in trial:
                m, n, k = sizes
                for key, mode, depth in (
                    ("f32", "f32", k),
                    ("tf32", "tf32", k),
                    ("3 f16", "f16", 3 * k),
                ):
                    modelled = self.microseconds(mode, formula("{} @ {}", (m, depth), (depth, n)))
                    ratios[f"{trial['name']} {key}"] = modelled / trial[key][0]
            elif trial.get("name", "").startswith("one row"):
                n, k = sizes[:2]
                modelled = self.microseconds("f16", partial(one_row, k, n))
                ratios[trial["name"]] = modelled / trial["torch"]
        self.judge(ratios, 0.85, 2)

    def test_attention(self) -> None:
        ratios = {}
        for trial in self.trials():
            found = re.match(r"attention( f16)? (\d+)x(\d+)", trial.get("name", ""))
            if found:
                heads = int(found[2]), 12, int(found[3]), 64
                build = formula("attention({}, {}, {})", heads, heads, heads)
                modelled = self.microseconds("f16" if found[1] else "f32", build)
                ratios[trial["name"]] = modelled / trial["ours"]
        self.judge(ratios, 0.8, 2.5)

    def test_our_other_kernels(self) -> None:
        ratios = {}
        for trial in self.trials():
            name = trial.get("name", "")
            if name.replace(" f16", "") in OPS:
                build = OPS[name.replace(" f16", "")]
                mode = "f16" if " f16" in name else "f32"
                ratios[name] = self.microseconds(mode, build) / trial["ours"]
        self.judge(ratios)

    def test_ops_that_the_prototype_lacked(self) -> None:
        """Against the faster of 0.1.0 and PyTorch."""
        ratios = {}
        for trial in map(json.loads, self.lines("ops.jsonl")):
            if trial["name"] in PEER_OPS:
                best = min(kernels["busy"] for kernels in trial["kernels"].values())
                ratios[trial["name"]] = self.microseconds("f32", PEER_OPS[trial["name"]]) / best
        self.judge(ratios, 0.8, 2)


if __name__ == "__main__":
    main()

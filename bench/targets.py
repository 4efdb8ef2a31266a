"""The ratios that runnel is held to, at two threads."""

from __future__ import annotations

from dataclasses import dataclass

THREADS = 2

# The faster peer's time for a run, over runnel's.
SPEED = {
    "tiny": 6.0,
    "chain100": 4.0,
    "elementwise": 1.8,
    "matmul1000": 0.95,
    "mlp_1": 1.0,
    "mlp_256": 0.97,
    "cnn_1": 1.3,
    "cnn_256": 1.2,
    "resnet50": 1.1,
    "mobilenet2": 1.15,
    "encoder": 1.05,
}
REAL_MODEL_SPEED = 1 / 1.2

# ONNX Runtime's time on a network's int8 form, over runnel's, and runnel's error over its.
QUANTIZED_SPEED = {"minilm": 1.3, "encoder": 1.3, "resnet50": 1.1, "mobilenet2": 1.1}
QUANTIZED_ERROR = 1.25

# The drop-in's speed over libtensorflow's on `tiny`, and over that of runnel.h on the networks.
DROP_IN_TINY = 4.0
DROP_IN_NETWORKS = 1 / 1.05
# libtensorflow's time from start to first answer, over runnel's.
SAVED_MODEL_START = {"cnn": 10, "resnet50": 3}


@dataclass(frozen=True)
class Target:
    """The peer's cost is at least `ratio` times runnel's."""

    workload: str
    cost: str
    peer: str
    ratio: float


OTHERS = [
    Target("matmul1000", "run", "cblas_sgemm", 0.95),
    Target("cnn_1", "start", "ONNX Runtime", 5),
    Target("resnet50", "start", "ONNX Runtime", 1.5),
    Target("cnn_1", "memory", "ONNX Runtime", 3),
    Target("resnet50", "memory", "ONNX Runtime", 1.2),
    Target("cnn_256", "memory", "libtensorflow", 4),
]


def is_start_reported(workload: str, threads: int) -> bool:
    return threads == THREADS and any(t.workload == workload and t.cost == "start" for t in OTHERS)

"""A small tensor runtime for CPUs and NVIDIA GPUs.

>>> import runnel
>>> session = runnel.Session(runnel.parse("input x: f32[n]; y = x * 2"))
>>> session.run("y", {"x": [1, 2]})
array([2., 4.], dtype=float32)
"""

from runnel import _native
from runnel._error import Error
from runnel._graph import Graph, Value, decode, load, parse
from runnel._report import Report
from runnel._session import Device, Session
from runnel._tensor import Tensor

__version__: str = _native.version
__all__ = [
    "Device",
    "Error",
    "Graph",
    "Report",
    "Session",
    "Tensor",
    "Value",
    "decode",
    "load",
    "parse",
]

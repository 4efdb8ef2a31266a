"""Prints polynomials.h's coefficients, highest power first. Needs NumPy and mpmath."""

from __future__ import annotations

import importlib
import math
from typing import Any, Callable

import numpy as np

mp: Any = importlib.import_module("mpmath").mp
Function = Callable[[Any], Any]


def fit_f32(
    target: Function, weight: Function, low: float, high: float, terms: int
) -> tuple[list[str], float]:
    """Minimises the largest weighted error by Lawson's reweighted least squares.

    Coefficients are rounded to f32 from the lowest power up, and the rest fitted again each time,
    so that they make up for the rounding.
    """
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, math.pi, 2000))
    weights = np.array([float(weight(mp.mpf(x))) for x in points])
    rest = np.array([float(target(mp.mpf(x))) for x in points]) * weights
    basis = np.vander(points, terms, increasing=True) * weights[:, None]
    found: list[float] = []
    for power in range(terms):
        columns, emphasis = basis[:, power:], np.ones(len(points))
        for _ in range(100):
            root = np.sqrt(emphasis)
            solution = np.linalg.lstsq(columns * root[:, None], rest * root, rcond=None)[0]
            emphasis *= np.abs(columns @ solution - rest) + 1e-18
            emphasis /= emphasis.sum()
        found.insert(0, float(np.float32(solution[0])))
        rest -= found[0] * basis[:, power]
    return [f"{c:.9g}F" for c in found], float(np.abs(rest).max())


def fit_f64(
    target: Function, weight: Function, low: float, high: float, terms: int
) -> tuple[list[str], float]:
    """Weighted least squares at Chebyshev's points, which is close to minimax."""
    angles = np.linspace(0, math.pi, 3 * terms)
    points = [mp.mpf((low + high) / 2 + (high - low) / 2 * math.cos(a)) for a in angles]
    basis = mp.matrix([[weight(x) * x**power for power in reversed(range(terms))] for x in points])
    wanted = mp.matrix([weight(x) * target(x) for x in points])
    found = [float(c) for c in mp.lu_solve(basis, wanted)]
    return [repr(c) for c in found], float(mp.norm(basis * mp.matrix(found) - wanted, mp.inf))


def scaled_erfc(u: Any) -> Any:
    """erfc(x) exp(x^2) / t, where u + 1/2 = t = 2 / (2 + x)."""
    x = 2 / (u + 0.5) - 2
    return mp.erfc(x) * mp.exp(x * x) / (u + 0.5)


def odd(function: Function) -> Function:
    """The p for which an odd function is x + x^3 p(x^2)."""
    return lambda s: (function(mp.sqrt(s)) / mp.sqrt(s) - 1) / s


def log_rest(f: Any) -> Any:
    return (mp.log1p(f) - f + f * f / 2) / f**3


def erfc_beyond_1(d: Any) -> Any:
    return mp.erfc(d + 1)


TINY = 1e-6
# Each has its target, which is what is left of a function once its leading terms are taken out, its
# weight, and for f32 and f64 the two ends of its range and its number of terms.
POLYNOMIALS: dict[str, tuple[Function, Function, Any, Any]] = {
    "exp": (lambda r: (mp.expm1(r) - r) / r**2, abs, (-0.3467, 0.3467, 5), (-0.3467, 0.3466, 11)),
    "log": (log_rest, lambda f: f * f, (-0.293, 0.4143, 8), (-0.293, 0.4143, 20)),
    "sin": (odd(mp.sin), abs, (TINY, 0.63, 3), (TINY, 0.63, 6)),
    "cos": (lambda s: (mp.cos(mp.sqrt(s)) - 1) / s, abs, (TINY, 0.63, 4), (TINY, 0.63, 7)),
    "atan": (odd(mp.atan), abs, (TINY, 1, 8), (TINY, 1, 20)),
    "erf": (lambda s: odd(mp.erf)(s) * s, lambda _: 1, (TINY, 1, 7), (TINY, 1, 12)),
    "log_erfc": (lambda d: mp.log(erfc_beyond_1(d)), erfc_beyond_1, (0, 3, 7), (0, 5, 19)),
    "erfc": (scaled_erfc, lambda u: 1 / scaled_erfc(u), (-0.34, 0.5, 10), (-0.433, 0.5, 26)),
}


def main() -> None:
    mp.dps = 100
    for name, (target, weight, single, double) in POLYNOMIALS.items():
        for real, suffix, (found, error) in (
            ("float", "f32", fit_f32(target, weight, *single)),
            ("double", "f64", fit_f64(target, weight, *double)),
        ):
            print(f"/* error {error:.1e} */")
            print(f"static const {real} {name}_terms_{suffix}[] = {{{', '.join(found)}}};")


if __name__ == "__main__":
    main()

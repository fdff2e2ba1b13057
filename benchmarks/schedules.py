"""What calling a schedule costs, against the same formula written by hand.

The targets are at most 3× `math` on one number, and at most 1.5× NumPy on an array.
"""

import math
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import dwindle as dw

H = 100_000
SIZES = (100, 10_000, 1_000_000)


def stretched(k: int) -> float:
    """The stretched exponential, safe from overflow, with `math`."""
    x = (min(k, H) - 1) / H
    m = math.expm1(-math.exp(min((0.5 - x) / 0.1, 4.0)))
    return max(0.0, 0.1 + m * m / (1.0 + (1.0 + m) ** 2) - 0.1 * x)


def stretched_array(k: Any) -> Any:
    """The same with NumPy."""
    x = (np.minimum(k, H) - 1) / H
    m = np.expm1(-np.exp(np.minimum((0.5 - x) / 0.1, 4.0)))
    return np.maximum(0.0, 0.1 + m * m / (1.0 + (1.0 + m) ** 2) - 0.1 * x)


CASES: list[tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (dw.polynomial_decay(1, 0.6), lambda k: 1.0 / k**0.6, lambda k: 1.0 / k**0.6),
    (
        dw.harmonic_decay(1, 30),
        lambda k: 30.0 / (30.0 + k - 1),
        lambda k: 30.0 / (30.0 + k - 1),
    ),
    (
        dw.exponential_decay(0.9, 0.9999, 0.01),
        lambda k: max(0.01, 0.9 * 0.9999 ** (k - 1)),
        lambda k: np.maximum(0.01, 0.9 * 0.9999 ** (k - 1)),
    ),
    (
        dw.step_decay(0.9, 0.5, 10_000, 0.01),
        lambda k: max(0.01, 0.9 * 0.5 ** ((k - 1) // 10_000)),
        lambda k: np.maximum(0.01, 0.9 * 0.5 ** ((k - 1) // 10_000)),
    ),
    (
        dw.linear_decay(1, 0.1, H),
        lambda k: 1.0 - 0.9 * min((k - 1) / H, 1.0),
        lambda k: 1.0 - 0.9 * np.minimum((k - 1) / H, 1.0),
    ),
    (
        dw.cosine_decay(1, 0.1, H),
        lambda k: 0.1 + 0.45 * (1.0 + math.cos(math.pi * min((k - 1) / H, 1.0))),
        lambda k: 0.1 + 0.45 * (1.0 + np.cos(np.pi * np.minimum((k - 1) / H, 1.0))),
    ),
    (dw.stretched_exponential_decay(H), stretched, stretched_array),
    (
        dw.join(dw.linear_decay(0, 1, 50), dw.linear_decay(1, 0.1, H)),
        lambda k: (k - 1) / 50 if k <= 50 else 1.0 - 0.9 * min((k - 51) / H, 1.0),
        lambda k: np.where(k <= 50, (k - 1) / 50, 1.0 - 0.9 * np.minimum((k - 51) / H, 1.0)),
    ),
]


def seconds(functions: list[Callable[[Any], Any]], k: Any, calls: int) -> list[float]:
    """Time one call of each function, taking turns so that all meet the same noise."""
    timers = [
        timeit.Timer("f(k)", "f, k = given", time.process_time, {"given": (function, k)})
        for function in functions
    ]
    rounds = [[timer.timeit(calls) / calls for timer in timers] for _ in range(15)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    """Print the table."""
    headings = ["schedule", "one number", "× `math`", *(f"× NumPy, {n:,} values" for n in SIZES)]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    for schedule, by_math, by_numpy in CASES:
        assert math.isclose(schedule(5000), by_math(5000))
        ours, theirs = seconds([schedule, by_math], 5000, 50_000)
        cells = [type(schedule).__name__, f"{ours * 1e9:.0f} ns", f"{ours / theirs:.2f}"]
        for size in SIZES:
            counts = np.arange(1, size + 1)
            assert np.allclose(schedule(counts), by_numpy(counts))
            ours, theirs = seconds([schedule, by_numpy], counts, max(1, 500_000 // (size + 500)))
            cells.append(f"{ours / theirs:.2f}")
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

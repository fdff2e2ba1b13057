"""The two passes over the equations: looking one step ahead, and sweeping in place."""

from typing import Any, NamedTuple

import numpy as np

from dwindle.jit import kernel
from dwindle.solvers.equations import EPS, Equations, Floats, Ints

# A row must beat the present one by this share of the value, or tied rows would swap for ever.
TIE = 4 * EPS
# Smaller numbers are close to underflow, and have lost their relative precision.
TINY = 1e-290
# About this many entries are visited in one call of a kernel, so that Ctrl-C is heard.
CHUNK = 20_000_000


class Outlook(NamedTuple):
    """What one step of looking ahead from some values shows."""

    advantages: Floats  # by row: its backed-up value less its state's value
    sizes: Floats  # by row: the sum of the magnitudes of the terms in its advantage
    policy: Ints  # by state: the best row

    def settled(self, values: Floats, precision: float) -> bool:
        """Whether each state's equation holds to `precision`, relative to its own terms."""
        scale = self.sizes[self.policy] + np.abs(values)
        return bool((np.abs(self.advantages[self.policy]) <= precision * scale + TINY).all())


def look_ahead(equations: Equations, values: Floats, policy: Ints | None = None) -> Outlook:
    """Find every row's advantage and the greedy policy, which keeps to `policy` on a tie."""
    e = equations
    greedy = (e.first[:-1] if policy is None else policy).copy()
    advantages, sizes = np.empty((2, len(e.leaks)))
    _look_ahead(
        *(e.first, e.offsets, e.targets, e.weights, e.leaks, e.rewards, e.stakes),
        *(values, advantages, sizes, greedy),
    )
    return Outlook(advantages, sizes, greedy)


def sweep(equations: Equations, values: Floats, precision: float, budget: int) -> bool:
    """Back up `values` in place, forwards and backwards in turn, at most `budget` times each way.

    Returns whether they settled: no value moved by more than `precision` of itself.
    """
    e = equations
    chunk = max(1, CHUNK // (2 * len(e.weights) + 2 * len(e.leaks)))
    arrays = (e.first, e.offsets, e.targets, e.weights, e.rewards, values)
    return any(
        _sweep(*arrays, precision, min(chunk, budget - done)) for done in range(0, budget, chunk)
    )


@kernel
def _look_ahead(
    first: Any, offsets: Any, targets: Any, weights: Any, leaks: Any, rewards: Any, stakes: Any,
    values: Any, advantages: Any, sizes: Any, policy: Any,
) -> None:  # fmt: skip
    for state in range(len(values)):
        here = values[state]
        best, most = first[state], -np.inf
        for row in range(first[state], first[state + 1]):
            # Differences between neighbours round far less than the values themselves would.
            advantage = rewards[row] - leaks[row] * here
            size = stakes[row] + leaks[row] * abs(here)
            for k in range(offsets[row], offsets[row + 1]):
                step = weights[k] * (values[targets[k]] - here)
                advantage += step
                size += abs(step)
            advantages[row] = advantage
            sizes[row] = size
            if advantage > most:
                best, most = row, advantage
        if most > advantages[policy[state]] + TIE * (sizes[best] + abs(here)):
            policy[state] = best


@kernel
def _sweep(
    first: Any, offsets: Any, targets: Any, weights: Any, rewards: Any, values: Any,
    precision: float, rounds: int,
) -> bool:  # fmt: skip
    n = len(values)
    for turn in range(2 * rounds):
        moved = False
        for i in range(n):
            state = n - 1 - i if turn % 2 else i
            best = -np.inf
            for row in range(first[state], first[state + 1]):
                value = rewards[row]
                for k in range(offsets[row], offsets[row + 1]):
                    value += weights[k] * values[targets[k]]
                best = value if value > best else best
            moved |= abs(best - values[state]) > precision * abs(best) + TINY
            values[state] = best
        if not moved:
            return True
    return False

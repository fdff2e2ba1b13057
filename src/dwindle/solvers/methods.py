"""Ways to find the best values. Each yields ever better answers, until one is proved good enough.

All of them assume that some policy ends, and that a policy that does not loses without bound.
A discount sees to that, and at γ = 1 `undiscounted.py` does.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dwindle.errors import DwindleError
from dwindle.solvers.backups import TINY, look_ahead, sweep
from dwindle.solvers.chains import policy_values
from dwindle.solvers.equations import Equations, Floats, Ints
from dwindle.solvers.graphs import made_to_end

Answer = tuple[Floats, Ints]
Record = Callable[[Floats, Ints], None]
# Given values, how far their equations may be from holding, as a share of each value.
Precision = Callable[[Floats], float]

MAX_ITERATIONS = 100_000
# Models with up to this many entries cost so little that they are always solved to rounding.
SMALL = 50_000
# Sweeps cannot be relied on to move values by less than this share.
FINEST = 2e-15


def automatic(equations: Equations, precision: Precision, record: Record) -> Iterator[Answer]:
    """Try what is fastest on well-mixed models, then on grids, then what works on any."""
    e = equations
    if len(e.weights) > SMALL:
        yield from _extrapolate(e, precision)
    values = _pessimistic(e)
    budget = _sweep_budget(e)
    if len(e.weights) <= SMALL:
        sweep(e, values, FINEST, budget)
    elif sweep(e, values, 1e-3, budget):
        for finer in (1, 0.01):
            if not sweep(e, values, max(FINEST, finer * precision(values)), budget):
                break
            yield values, made_to_end(e, look_ahead(e, values).policy)
    yield best_from(e, made_to_end(e, look_ahead(e, values).policy), values)


def value_iteration(equations: Equations, precision: Precision, record: Record) -> Iterator[Answer]:
    """Start from zeros, and back up every state from the values of the iteration before."""
    values, policy, finer = np.zeros(equations.n_states), None, 1.0
    for _ in range(MAX_ITERATIONS):
        outlook = look_ahead(equations, values, policy)
        policy = outlook.policy
        values = values + outlook.advantages[policy]
        record(values, policy)
        wanted = max(FINEST, finer * precision(values))
        if outlook.settled(values, wanted):
            yield values, made_to_end(equations, look_ahead(equations, values, policy).policy)
            if wanted == FINEST:
                return
            finer /= 10
    raise DwindleError(
        f"value iteration had not converged after {MAX_ITERATIONS:,} iterations; "
        "use the default method, or a lower gamma"
    )


def policy_iteration(
    equations: Equations, precision: Precision, record: Record
) -> Iterator[Answer]:
    """Start from each state's first action; evaluate exactly, improve, and repeat."""
    for answer in _improve(equations, made_to_end(equations, equations.first[:-1]), None, 0):
        record(*answer)
    yield answer


METHODS = {
    "auto": automatic,
    "value_iteration": value_iteration,
    "policy_iteration": policy_iteration,
}


def best_from(equations: Equations, policy: Ints, guess: Floats | None = None) -> Answer:
    """Improve a policy that ends until it is the best, or until it finds a loop that gains."""
    for answer in _improve(equations, policy, guess, _sweep_budget(equations) // 8):  # noqa: B007
        pass
    return answer


def _improve(
    equations: Equations, policy: Ints, guess: Floats | None, sweeps: int
) -> Iterator[Answer]:
    """Policy iteration, with `sweeps` after each evaluation to carry good news further."""
    values = policy_values(equations, policy, guess=guess)
    record = values
    for _ in range(MAX_ITERATIONS):
        yield values, policy
        if not np.isfinite(values).all():
            return
        outlook = look_ahead(equations, values, policy)
        better, ahead = outlook.policy, values.copy()
        if np.array_equal(better, policy):
            return
        if sweeps:
            sweep(equations, ahead, FINEST, sweeps)
            better = look_ahead(equations, ahead, better).policy
        improved = policy_values(equations, better, guess=ahead)
        # A true improvement sets a record somewhere. Without one, only rounding told rows apart.
        margin = 8 * FINEST * (np.abs(values) + outlook.sizes[policy]) + TINY
        if not (improved > -np.inf).all() or not (improved > record + margin).any():
            return
        values, policy, record = improved, better, np.maximum(record, improved)
    raise DwindleError(f"policy iteration had not converged after {MAX_ITERATIONS:,} iterations")


def _sweep_budget(equations: Equations) -> int:
    """As many sweeps as cost about the same as a few exact evaluations."""
    return 16 + 2 * math.isqrt(equations.n_states)


def _pessimistic(equations: Equations) -> Floats:
    """Values to sweep from. Good news crosses a model in one sweep, and bad news only creeps."""
    e = equations
    worst = min(0.0, float(np.maximum.reduceat(e.rewards, e.first[:-1]).min()))
    return np.full(e.n_states, worst / max(float(e.leaks.min()), 1 / e.n_states))


def _extrapolate(equations: Equations, precision: Precision) -> Iterator[Answer]:
    """Modified policy iteration that jumps along the direction in which errors fade slowest.

    Where states mix well, that direction is all that is left after a few steps. Where they do
    not, the residual soon stops shrinking, and this gives up.
    """
    e = equations
    values, slowest = np.zeros(e.n_states), np.ones(e.n_states)
    uneven = e.leaks.min() < e.leaks.max()
    policy, before = None, np.inf
    for turn in range(100):
        outlook = look_ahead(e, values, policy)
        policy = outlook.policy
        step = outlook.advantages[policy]
        residual = np.abs(step).max()
        if outlook.settled(values, precision(values)):
            yield values, made_to_end(e, policy)
        if residual >= (0.5 if turn > 2 else 4) * before:
            return
        before = residual
        moves = e.matrix[policy]
        for _ in range(8):
            values = values + step
            step = moves @ step
            if uneven:
                slowest = moves @ slowest
        fading = (slowest - moves @ slowest).sum() if uneven else e.leaks[0] * e.n_states
        if not fading > 1e-12 * slowest.sum():
            return
        values += step.sum() / fading * slowest
        slowest = slowest / slowest.max()

"""Ways to find the best values. Each yields ever better answers, until one is proved good enough.

All of them assume that some policy ends, and that a policy that does not loses without bound.
A discount sees to that, and at γ = 1 `undiscounted.py` does.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dwindle.errors import DwindleError
from dwindle.solvers.backups import FINEST, TINY, Precision, look_ahead, sweep
from dwindle.solvers.chains import policy_values
from dwindle.solvers.equations import Answer, Equations, Floats, Ints
from dwindle.solvers.extrapolation import extrapolate, spreads_fast
from dwindle.solvers.graphs import made_to_end

Record = Callable[[Floats, Ints], None]

MAX_ITERATIONS = 100_000
# Models with up to this many entries cost so little that they are always solved to rounding.
SMALL = 50_000
# A first pass of sweeps stops at this precision.
ROUGH = 1e-4
# An added chance of ending, which keeps any policy's equations within reach of sparse methods.
HASTE = 1e-10


def automatic(equations: Equations, precision: Precision, record: Record) -> Iterator[Answer]:
    """Try what is fastest on well-mixed models, then on grids, then what works on any."""
    e = equations
    large = len(e.weights) > SMALL
    values = (yield from extrapolate(e, precision)) if large and spreads_fast(e) else None
    if values is None:
        values, budget = _pessimistic(e), _sweep_budget(e)
        # The first, rough pass finds the size of the values, on which the precision depends.
        if sweep(e, values, ROUGH if large else FINEST, budget) and large:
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
        step = outlook.advantages[policy]
        values = values + step
        record(values, policy)
        wanted = max(FINEST, finer * precision(values))
        # A tiny value that still grows is judged by its own size; one that fades to 0 cannot be.
        sizes = np.abs(values) + outlook.sizes[policy]
        if (
            np.abs(step)
            <= wanted * np.where(np.sign(step) == np.sign(values), sizes, sizes.max()) + TINY
        ).all():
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
    try:
        values = policy_values(equations, policy, guess=guess)
    except DwindleError:
        if equations.leaks.min() >= HASTE:
            raise
        # Among tied rows it chose ones that dawdle. A slight discount prefers those that end.
        weights, leaks = equations.weights * (1 - HASTE), equations.leaks * (1 - HASTE) + HASTE
        _, policy = best_from(replace(equations, weights=weights, leaks=leaks), policy, guess)
        values = policy_values(equations, policy, guess=guess)
    highest = values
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
        try:
            improved = policy_values(equations, better, guess=ahead)
        except DwindleError:
            return  # it dawdles beyond measure; the proof will tell if the last one was good enough
        # A true improvement sets a record somewhere. Without one, only rounding told rows apart.
        margin = 8 * FINEST * (np.abs(values) + outlook.sizes[policy]) + TINY
        if not (improved > -np.inf).all() or not (improved > highest + margin).any():
            return
        values, policy, highest = improved, better, np.maximum(highest, improved)
    raise DwindleError(f"policy iteration had not converged after {MAX_ITERATIONS:,} iterations")


def _sweep_budget(equations: Equations) -> int:
    """As many rounds of sweeps as cost about the same as a few exact evaluations."""
    return 8 + math.isqrt(equations.n_states)


def _pessimistic(equations: Equations) -> Floats:
    """Values to sweep from. Good news crosses a model in one sweep, and bad news only creeps."""
    e = equations
    worst = min(0.0, float(np.maximum.reduceat(e.rewards, e.first[:-1]).min()))
    return np.full(e.n_states, worst / max(float(e.leaks.min()), 1 / e.n_states))

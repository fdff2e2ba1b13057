"""`solve` against QuantEcon's modified policy iteration, and its memory on a million states.

Run with: python benchmarks/solving.py
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import dwindle as dw
from dwindle.spaces import indexer_for

GAMMA, ERROR = 0.99, 1e-6


def build(*arrays: Any) -> dw.MDP:
    """Make a model from probabilities, next states, rewards and endings by state and action."""
    arrays = np.broadcast_arrays(*arrays)
    states, actions, outcomes = arrays[0].shape
    pairs = np.arange(states * actions, dtype=np.int32).repeat(outcomes)
    columns = [array.ravel() for array in arrays]
    return dw.MDP.from_flat(indexer_for(states), indexer_for(actions), pairs, *columns, start=0)


def grid(side: int, straight: float, step_cost: bool, goal: int | None = None) -> dw.MDP:
    """A square on which a move goes `straight` with some probability, and else to either side."""
    goal = side * side - 1 if goal is None else goal
    rows, columns = np.divmod(np.arange(side * side, dtype=np.int32), side)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    landing = np.stack(
        [(rows + r).clip(0, side - 1) * side + (columns + c).clip(0, side - 1) for r, c in moves], 1
    )
    landing[goal] = goal
    next_states = landing[:, (np.arange(4)[:, None] + [0, 1, -1]) % 4]
    arrived = next_states == goal
    rewards = np.where(arrived | step_cost, -1.0 if step_cost else 1.0, 0.0)
    rewards[goal] = 0
    aside = (1 - straight) / 2
    return build(np.array([straight, aside, aside]), next_states, rewards, arrived)


def random_model(states: int, outcomes: int = 3) -> dw.MDP:
    """Four actions, each with a few random outcomes."""
    rng = np.random.default_rng(0)
    shape = (states, 4, outcomes)
    next_states = rng.integers(states, size=shape, dtype=np.int32)
    chances = rng.dirichlet(np.ones(outcomes), shape[:2])
    return build(chances, next_states, rng.random((states, 4, 1)), False)


def quantecon_solver(model: dw.MDP) -> Callable[[], Any]:
    """QuantEcon's fastest method from its best start. Goals here absorb, so endings can go."""
    from quantecon.markov import DiscreteDP

    pairs = np.arange(model.possible.size)
    parts = (model.probabilities.copy(), model.next_states.copy(), model.offsets.astype(np.int32))
    moves = sparse.csr_matrix(parts, shape=(len(pairs), model.n_states))
    rewards = np.add.reduceat(model.probabilities * model.rewards, model.offsets[:-1])
    problem = DiscreteDP(rewards, moves, GAMMA, *np.divmod(pairs, model.n_actions))
    zeros = np.zeros(model.n_states)
    return partial(problem.modified_policy_iteration, zeros, epsilon=ERROR, max_iter=100_000)


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least CPU time of four runs, which leaves out compiling, and the result."""
    times = []
    for _ in range(4):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def solve_a_million(make: Callable[[], dw.MDP]) -> tuple[float, float]:
    """Seconds to solve, and this process's peak memory in GB, building the model included."""
    model = make()
    start = time.process_time()
    dw.solve(model, GAMMA)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return time.process_time() - start, peak / 1e9


def main() -> None:
    """Print the two tables."""
    side = 317
    # QuantEcon is at its best when the first action, up, leads towards the goal.
    models = {
        "grid, slip 0.2, +1 at top left": partial(grid, side, 0.8, step_cost=False, goal=0),
        "grid, slip 0.2, +1 at top right": partial(grid, side, 0.8, step_cost=False, goal=side - 1),
        "grid, slip 0.2, +1 at bottom right": partial(grid, side, 0.8, step_cost=False),
        "grid, slip 0.2, −1 a move to top left": partial(grid, side, 0.8, step_cost=True, goal=0),
        "grid, slip 2/3, +1 at top left": partial(grid, side, 1 / 3, step_cost=False, goal=0),
        "grid, slip 2/3, +1 at bottom right": partial(grid, side, 1 / 3, step_cost=False),
        "random": partial(random_model, 100_000),
        "random, deterministic": partial(random_model, 100_000, outcomes=1),
    }
    print(f"| 10⁵ states, γ = {GAMMA} | dwindle | QuantEcon | speed-up | error bound |")
    print("| --- | --- | --- | --- | --- |")
    for name, make in models.items():
        model = make()
        ours, best = fastest(partial(dw.solve, model, GAMMA))
        theirs, result = fastest(quantecon_solver(model))
        assert best.error_bound <= ERROR and np.abs(best.v - result.v).max() <= 2 * ERROR
        figures = f"{ours:.3f} s | {theirs:.3f} s | {theirs / ours:.1f}× | {best.error_bound:.0e}"
        print(f"| {name} | {figures} |", flush=True)

    print("\n| 10⁶ states | solve | peak memory |\n| --- | --- | --- |")
    large = {"grid": partial(grid, 1000, 0.8, True), "random": partial(random_model, 10**6)}
    for name, make in large.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(solve_a_million, make).result()
        print(f"| {name} | {seconds:.1f} s | {peak:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()

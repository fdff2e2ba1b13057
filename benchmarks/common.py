"""What the benchmarks share: timing in turns, test models and table output."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import scipy.sparse

import dwindle as dw


def best_times(jobs: Mapping[str, Callable[[], Any]], repeats: int = 5) -> dict[str, float]:
    """Time jobs in turns, so that noise falls on all alike, and keep each one's best."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def random_model(states: int, actions: int, outcomes: int = 3, seed: int = 0) -> dw.MDP:
    """Make a model that never ends, with random successors and rewards."""
    rng = np.random.default_rng(seed)
    pairs = states * actions
    chances = rng.dirichlet(np.ones(outcomes), pairs).ravel()
    places = np.repeat(np.arange(pairs), outcomes), rng.integers(states, size=pairs * outcomes)
    transitions = scipy.sparse.csr_array((chances, places), shape=(pairs, states))
    return dw.MDP.from_arrays(transitions, rng.normal(size=(states, actions)))


def print_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """Print Markdown, a row at a time."""
    names = list(header)
    print("\n| " + " | ".join(names) + " |\n|" + " --- |" * len(names))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def rate(per_second: float) -> str:
    """Write a rate in millions or thousands."""
    return f"{per_second / 1e6:.3g}M" if per_second >= 1e6 else f"{per_second / 1e3:.3g}k"

"""How long models take to build, and observations to find their row: python benchmarks/models.py"""

import functools
import math
import timeit
from collections.abc import Iterator

import numpy as np
from common import best_times, print_table
from gymnasium import spaces

import dwindle as dw
from dwindle.spaces import indexer_for

SIZES = (10_000, 100_000, 1_000_000)
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
SPACES = {
    "Discrete": (spaces.Discrete(500), None, 123),
    "Tuple of 3": (spaces.Tuple([spaces.Discrete(32)] * 3), None, (12, 3, 0)),
    "MultiDiscrete of 4": (spaces.MultiDiscrete([5] * 4), None, np.arange(4)),
    "Box of 4, in bins": (spaces.Box(-1, 1, (4,)), 10, np.zeros(4, np.float32)),
    "Growing, a tuple of 4": (None, None, (0, 1, 2, 3)),
    "Growing, an array of 4": (None, None, np.arange(4)),
}


def from_grid(side: int) -> dw.MDP:
    """Draw a slippery square, with 3 outcomes a move."""
    return dw.MDP.from_grid(["." * side] * (side - 1) + ["S" + "." * (side - 2) + "G"], slip=0.2)


def from_function(side: int) -> dw.MDP:
    """Explore a square whose edges wrap around, with 2 outcomes a move."""

    def outcomes(state: tuple[int, int], move: tuple[int, int]) -> list[tuple]:
        following = (state[0] + move[0]) % side, (state[1] + move[1]) % side
        return [(0.8, following, -1, following == (0, 0)), (0.2, state, -1, False)]

    return dw.MDP.from_function(outcomes, start=(1, 1), actions=MOVES)


def building() -> Iterator[list[str]]:
    """Time each builder at each size."""
    for build in (from_grid, from_function):
        jobs = {str(size): functools.partial(build, math.isqrt(size)) for size in SIZES}
        seconds = best_times(jobs, repeats=2).values()
        yield [f"`{build.__name__}`", *(f"{each:.2g} s" for each in seconds)]


def indexing() -> Iterator[list[str]]:
    """Time finding one observation's row in each kind of space."""
    for name, (space, bins, observation) in SPACES.items():
        find = functools.partial(indexer_for(space, bins).index, observation)
        yield [name, f"{min(timeit.repeat(find, number=50_000)) / 50_000 * 1e9:.0f} ns"]


if __name__ == "__main__":
    print_table(["Builder", *(f"{size:,} states" for size in SIZES)], building())
    print_table(["Space", "Finding a row"], indexing())

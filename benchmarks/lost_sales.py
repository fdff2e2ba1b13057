"""Lost sales with a lead time, built two ways: python benchmarks/lost_sales.py

Each way runs in a process of its own, which reports its time and its peak memory.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
import scipy.sparse
from common import print_table
from scipy.stats import poisson

import dwindle as dw

MOST_STOCK, MOST_ORDERED, PENALTY = 25, 10, 4
CHANCE = poisson(5).pmf(range(MOST_STOCK + 1)).tolist()
SELLS_OUT = poisson(5).sf(range(-1, MOST_STOCK)).tolist()
# The mean shortfall, given that the stock sells out.
SHORT = [
    poisson(5).expect(lambda x, n=n: x - n, lb=n) / SELLS_OUT[n] for n in range(MOST_STOCK + 1)
]


def outcomes(state: tuple[int, ...], order: int) -> Iterator[tuple]:
    """List a period's outcomes. The state is the stock, then the orders on their way."""
    stock, arriving, *later = state
    for demand in range(stock):
        left = stock - demand
        yield CHANCE[demand], (min(left + arriving, MOST_STOCK), *later, order), -left, False
    yield SELLS_OUT[stock], (arriving, *later, order), -PENALTY * SHORT[stock], False


def from_function(lead_time: int) -> dw.MDP:
    """Search from an empty shop."""
    return dw.MDP.from_function(outcomes, actions=range(MOST_ORDERED + 1), start=(0,) * lead_time)


def from_arrays(lead_time: int) -> dw.MDP:
    """Build the sparse matrix in NumPy, a level of stock at a time."""
    orders = MOST_ORDERED + 1
    pipelines, blocks, rewards = orders ** (lead_time - 1), [], []
    arriving, moved_up = np.divmod(np.arange(pipelines * orders), pipelines)
    for stock in range(MOST_STOCK + 1):
        left = np.arange(stock, -1, -1)
        chances = np.array([*CHANCE[:stock], SELLS_OUT[stock]])
        targets = np.minimum(left + arriving[:, None], MOST_STOCK) * pipelines + moved_up[:, None]
        parts = (
            np.tile(chances, len(targets)),
            targets.ravel(),
            np.arange(len(targets) + 1) * len(left),
        )
        blocks.append(
            scipy.sparse.csr_array(parts, shape=(len(targets), (MOST_STOCK + 1) * pipelines))
        )
        rewards.append(-chances @ left - PENALTY * SHORT[stock] * SELLS_OUT[stock])
    by_pair = np.repeat(rewards, pipelines * orders).reshape(-1, orders)
    return dw.MDP.from_arrays(scipy.sparse.vstack(blocks, format="csr"), by_pair, start=0)


def measure(way: str) -> None:
    """Warm up on a short lead time, and then time a long one."""
    build = globals()[way]
    dw.solve(build(3))
    began = time.perf_counter()
    model = build(5)
    built = time.perf_counter()
    value = dw.solve(model).value
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{built - began:.2f} s|{time.perf_counter() - built:.2f} s|{peak:.2f} GB|{value:.6f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        ways = ("from_function", "from_arrays")
        # Memory that a virtual machine has never touched is slow, so each way keeps its best.
        runs = [
            [way, *subprocess.check_output([sys.executable, __file__, way], text=True).split("|")]
            for way in ways * 3
        ]
        best = (
            min((x for x in runs if x[0] == way), key=lambda x: float(x[1][:-2])) for way in ways
        )
        header = "380,666 states", "building", "solving", "peak memory", "value"
        print_table(header, ([cell.strip() for cell in row] for row in best))

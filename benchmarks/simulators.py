"""Q-learning on users' plain Python simulators, beside numba written by hand around each step."""

import sys

import gymnasium
import hand_loops
import numpy as np
from common import best_times, print_table, rate
from user_simulators import SIMULATORS

import dwindle as dw

STEPS, PYTHON_STEPS = 3_000_000, 30_000
LEARNER = dw.QLearning(epsilon=hand_loops.EPSILON, learning_rate=hand_loops.ALPHA)
CONTROL = {
    "CartPole-v1": [(6, -2.4, 2.4), (6, -2, 2), (12, -0.21, 0.21), (12, -2, 2)],
    "MountainCar-v0": 20,
    "Acrobot-v1": 6,
}


def rates(env: object, port: hand_loops.Port | None = None, **options: object) -> dict[str, float]:
    """Give the steps a second of each way, warm, counting all of `dw.train`."""
    jobs = {
        "dwindle": lambda: dw.train(env, LEARNER, steps=STEPS, seed=0, compiled=True, **options),
        "stepped": lambda: dw.train(
            env, LEARNER, steps=PYTHON_STEPS, seed=0, compiled=False, **options
        ),
    }
    if port is not None:
        by_hand, bare = hand_loops.q_learning(port), hand_loops.bare(port)
        jobs |= {"by hand": lambda: by_hand(STEPS), "bare": lambda: bare(STEPS)}
    times = best_times(jobs, repeats=4)
    return {name: (PYTHON_STEPS if name == "stepped" else STEPS) / times[name] for name in jobs}


def main() -> None:
    """Print both tables. Arguments name the simulators to run; else all are."""
    names, ways = sys.argv[1:] or list(SIMULATORS), ("dwindle", "by hand", "bare", "stepped")
    found = np.array(
        [
            [x[way] for way in ways]
            for name in names
            for x in [rates(SIMULATORS[name](), hand_loops.PORTS[name])]
        ]
    )
    rows = zip(
        [*names, "geometric mean"], [*found, np.exp(np.log(found).mean(axis=0))], strict=True
    )
    print_table(
        ["simulator", *ways, "÷ by hand", "÷ bare", "÷ stepped"],
        ([name, *map(rate, row), *(f"{x:.2f}" for x in row[0] / row[1:])] for name, row in rows),
    )
    control = ((name, rates(gymnasium.make(name), bins=bins)) for name, bins in CONTROL.items())
    print_table(
        ["binned task", "dwindle", "stepped", "÷ stepped"],
        (
            [name, rate(x["dwindle"]), rate(x["stepped"]), f"{x['dwindle'] / x['stepped']:.0f}"]
            for name, x in control
        ),
    )


if __name__ == "__main__":
    main()

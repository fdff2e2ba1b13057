"""The default over features: python benchmarks/features.py [PART ...]

The parts are returns, time, scales, queues, held-out and epsilon.
`time` needs Stable-Baselines3, and `held-out` Box2D. The default was tuned on seeds below 100.
"""

import functools
import sys
import time
from typing import Any

import gymnasium
import numpy as np
from common import print_table
from gymnasium.wrappers import TransformObservation, TransformReward
from mixed_problems import PROBLEMS

import dwindle as dw

SEEDS = range(1000, 1010)
# The budget, and the return to reach.
TASKS = {
    "CartPole-v1": (50_000, 475),
    "MountainCar-v0": (120_000, -110),
    "Acrobot-v1": (100_000, -100),
    "Pendulum-v1": (100_000, -200),
}
# The settings of RL Baselines3 Zoo.
_NAMES = (
    *("learning_rate", "batch_size", "buffer_size", "gamma", "target_update_interval"),
    *("train_freq", "gradient_steps", "exploration_fraction", "exploration_final_eps"),
)
ZOO = {
    "CartPole-v1": (2.3e-3, 64, 100_000, 0.99, 10, 256, 128, 0.16, 0.04),
    "MountainCar-v0": (4e-3, 128, 10_000, 0.98, 600, 16, 8, 0.2, 0.07),
}
SERVICE = (0.08, 0.15, 0.35)


def real_return(agent: dw.Agent, name: str) -> float:
    """Score on Gymnasium's own steps: any wrapper keeps dwindle from using its equations."""
    return dw.evaluate(agent, TransformReward(gymnasium.make(name), float)).episode_return


def returns() -> None:
    """Score at the budget, and at half of it."""
    rows = []
    for name, (steps, goal) in TASKS.items():
        whole, half = (
            np.array([real_return(dw.train(name, steps=n, seed=seed), name) for seed in SEEDS])
            for n in (steps, steps // 2)
        )
        figures = goal, np.median(whole), whole.min(), (whole >= goal).sum(), np.median(half)
        rows.append([name, f"{steps:,}", *(f"{x:.0f}" for x in figures)])
    header = (
        "task",
        "steps",
        "goal",
        "median",
        "worst",
        "seeds of 10 at the goal",
        "at half the steps",
    )
    print_table(header, rows)


def timing() -> None:
    """Time a whole call of each, on one thread."""
    import torch
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    rows = []
    for name, settings in ZOO.items():
        steps, began = TASKS[name][0], time.perf_counter()
        network = {"policy_kwargs": {"net_arch": [256, 256]}, "learning_starts": 1000}
        DQN("MlpPolicy", name, seed=0, **network, **dict(zip(_NAMES, settings, strict=True))).learn(
            steps
        )
        theirs = time.perf_counter() - began
        for _ in range(2):  # The second is warm.
            began = time.perf_counter()
            dw.train(name, steps=steps, seed=0)
        ours = time.perf_counter() - began
        rows.append([name, f"{ours:.2f} s", f"{theirs:.0f} s", f"{theirs / ours:.0f}×"])
    print_table(["task", "dwindle", "DQN", "ratio"], rows)


def scales() -> None:
    """Train and score with the first reading, or the rewards, in other units."""

    def changed(name: str, factor: float, shift: float, reward: float) -> gymnasium.Env:
        env = TransformReward(gymnasium.make(name), lambda paid: reward * paid)
        first = np.arange(env.observation_space.shape[0]) == 0
        space = gymnasium.spaces.Box(-np.inf, np.inf, first.shape, np.float64)
        return TransformObservation(
            env, lambda x: x * np.where(first, factor, 1) + shift * first, space
        )

    def score(name: str, change: tuple[float, ...], seed: int) -> float:
        agent = dw.train(env := changed(name, *change), steps=TASKS[name][0], seed=seed)
        return dw.evaluate(agent, env, episodes=20).episode_return / change[2]

    changes = {
        "as it is": (1, 0, 1),
        "× 1000": (1000, 0, 1),
        "+ 1000": (1, 1000, 1),
        "rewards × 1000": (1, 0, 1000),
    }
    print_table(
        ["median of 3 seeds", *changes],
        (
            [
                name,
                *(
                    f"{np.median([score(name, x, s) for s in SEEDS[:3]]):.0f}"
                    for x in changes.values()
                ),
            ]
            for name in TASKS
        ),
    )


def route(queues: tuple[int, ...], chosen: int, rng: np.random.Generator) -> tuple[Any, int, bool]:
    """One event: a job arrives and joins the chosen queue, or a server finishes one."""
    event, cost, after = rng.random() - 0.42, sum(queues), list(queues)
    if event < 0:
        cost += 100 * (after[chosen] == 15)
        after[chosen] = min(after[chosen] + 1, 15)
    else:
        served = 0 if event < SERVICE[0] else 1 if event < SERVICE[0] + SERVICE[1] else 2
        after[served] = max(after[served] - 1, 0)
    return tuple(after), -cost, False


def queues() -> None:
    """Route jobs to three queues for 100,000 steps. Costs are exact long-run averages."""
    simulator = dw.Simulator(route, start=(0, 0, 0), actions=3)
    model = dw.MDP.from_simulator(simulator)

    def cost(policy: Any) -> float:
        return -dw.evaluate(policy, model, average=True).value

    rule = cost(lambda state: min(range(3), key=lambda i: (state[i] + 1) / SERVICE[i]))
    rows = [
        ["the optimum", f"{cost(dw.solve(model, average=True)):.2f}", ""],
        ["the shortest expected delay", f"{rule:.2f}", ""],
    ]
    ways = {
        "a table": {},
        "features": {"features": dw.Tiles()},
        "features, `average=True`": {"features": dw.Tiles(), "average": True},
    }
    for name, options in ways.items():
        costs = np.array(
            [cost(dw.train(simulator, steps=100_000, seed=seed, **options)) for seed in SEEDS]
        )
        rows.append([name, f"{np.median(costs):.2f}", str((costs < rule).sum())])
    print_table(["policy", "median cost", "seeds of 10 that beat the rule"], rows)


def held_out() -> None:
    """Run the problems that were fixed before any tuning, for 100,000 steps."""
    rows = []
    for name, make in PROBLEMS.items():
        simulator, rule = make()
        value = functools.partial(dw.evaluate, env=simulator, gamma=0.99, episodes=100)
        ours = np.array([value(dw.train(simulator, steps=100_000, seed=x)).value for x in SEEDS])
        bar = value(rule).value
        rows.append([name, f"{bar:,.1f}", f"{np.median(ours):,.1f}", str((ours > bar).sum())])
    lander = "LunarLander-v3"
    ours = np.array(
        [dw.evaluate(dw.train(lander, steps=100_000, seed=x), lander).episode_return for x in SEEDS]
    )
    rows.append([lander, "200", f"{np.median(ours):.0f}", str((ours > 200).sum())])
    print_table(["problem", "the rule, or goal", "median", "seeds of 10 above it"], rows)


def epsilon() -> None:
    """Vary ε alone. A cell is the median return, and how many seeds reach the goal."""
    fades = {
        "the default": dw.ReplayQ().epsilon,
        "0": 0,
        "0.1": 0.1,
        "`linear_decay(1, 0.05)`": dw.linear_decay(1, 0.05),
        "`stretched_exponential_decay()`": dw.stretched_exponential_decay(),
        "`per_state(polynomial_decay(1, 0.2))`": dw.QLearning().epsilon,
    }

    def cell(name: str, fade: Any) -> str:
        steps, goal = TASKS[name]
        study = dw.compare(
            name,
            [dw.ReplayQ(epsilon=fade)],
            steps=steps,
            seeds=10,
            seed=SEEDS[0],
            checkpoints=1,
            score_episodes=100,
        )
        found = study.runs["greedy_return"]
        return f"{found.median():.0f} ({(found >= goal).sum()})"

    print_table(
        ["ε", *TASKS],
        ([label, *(cell(name, fade) for name in TASKS)] for label, fade in fades.items()),
    )


if __name__ == "__main__":
    parts = {
        "returns": returns,
        "time": timing,
        "scales": scales,
        "queues": queues,
        "held-out": held_out,
        "epsilon": epsilon,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()

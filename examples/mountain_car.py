"""Sutton and Barto's Figure 10.2: SARSA on eight tilings learns to drive out of the valley.

python examples/mountain_car.py
"""

import matplotlib.pyplot as plt
import numpy as np

import dwindle as dw


def steps_by_episode(step_size: float, runs: int, episodes: int = 500) -> np.ndarray:
    """Average each episode's length. Values that start at 0 are optimistic, so ε can be 0."""
    learner = dw.Sarsa(gamma=1, epsilon=0, learning_rate=step_size)
    options = {
        "features": dw.Tiles(tilings=8, tiles=8),
        "max_episode_steps": 10**6,
        "compiled": True,
    }
    agents = (
        dw.train("MountainCar-v0", learner, episodes=episodes, seed=seed, **options)
        for seed in range(runs)
    )
    return np.mean([agent.history["length"] for agent in agents], axis=0)


if __name__ == "__main__":
    figure, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for step_size in (0.1, 0.2, 0.5):
        ax.semilogy(steps_by_episode(step_size, runs=100), label=f"α = {step_size}/8")
    ax.set(xlabel="episode", ylabel="steps, the mean of 100 runs", ylim=(100, 1000))
    ax.set_yticks([100, 200, 400, 1000], ["100", "200", "400", "1000"], minor=False)
    ax.minorticks_off()
    ax.legend(frameon=False)
    figure.savefig("mountain-car.png", dpi=110)

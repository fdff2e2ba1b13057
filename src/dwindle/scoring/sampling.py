"""Scoring a policy by playing episodes."""

import contextlib
import math
from typing import Any

import numpy as np

from dwindle.errors import MAX_REWARD, DwindleError
from dwindle.problems import Problem
from dwindle.scoring.policies import actor
from dwindle.solvers.equations import Floats


def sample_episodes(
    policy: Any, problem: Problem, gamma: float, masks: bool, limit: int, episodes: int, seed: int
) -> Floats:
    """For each episode: its discounted return, plain return, length, and whether it was cut off.

    In a two-player game the policy plays both sides, and returns are those of the first to move.
    """
    act = actor(policy, problem, masks)
    rows = []
    with problem.open(max_episode_steps=limit) as env:
        for episode in range(episodes):
            observation, info = env.reset(seed=None if episode else seed)
            value = total = 0.0
            discount, sign, length = 1.0, 1, 0
            terminated = truncated = False
            while not (terminated or truncated or length == limit):
                observation, reward, terminated, truncated, info = env.step(act(observation, info))
                earned = sign * _checked(reward, problem)
                value += discount * earned
                total += earned
                discount *= gamma
                length += 1
                if info.get("opponent_next"):
                    sign = -sign
            rows.append((value, total, length, not terminated))
    return np.array(rows, float)


def _checked(reward: Any, problem: Problem) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if abs(reward) <= MAX_REWARD:
            return float(reward)
    raise DwindleError(
        f"{problem.name} gave the reward {reward!r}; "
        f"rewards must be numbers of at most {MAX_REWARD:g} in size"
    )


def confidence_interval(samples: Floats) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    from scipy.special import stdtrit

    n = len(samples)
    if n == 1:
        return -math.inf, math.inf
    half = stdtrit(n - 1, 0.975) * samples.std(ddof=1) / math.sqrt(n)
    return float(samples.mean() - half), float(samples.mean() + half)

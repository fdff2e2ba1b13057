"""An environment whose task ends at a horizon."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium

from dwindle.objectives import Objective
from dwindle.problems.inspection import Env
from dwindle.problems.problem import Problem


class WithHorizon(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Terminates at the horizon, and pays the final value. It may observe (t, observation)."""

    def __init__(self, env: Env, objective: Objective, observes_time: bool) -> None:
        super().__init__(env)
        self._objective, self._observes_time, self._t = objective, observes_time, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start at t = 0."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._t = 0
        return (0, observation) if self._observes_time else observation, info

    def resume(self, state: Any, t: int) -> None:
        """Carry a simulator on from the middle of an episode."""
        self._t = t
        self.env.get_wrapper_attr("resume")(state, t)

    def step(self, action: Any) -> Any:
        """Take a step, and end the task if it was the last."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._t += 1
        if self._t == self._objective.horizon and not terminated:
            # A final value is that of the player whose turn it would be.
            final = self._objective.final_value(observation) * (
                -1 if info.get("opponent_next") else 1
            )
            reward, info = (
                float(reward) + self._objective.gamma * final,
                info | {"final_value": final},
            )
            terminated, truncated = True, False
        observation = (self._t, observation) if self._observes_time else observation
        return observation, reward, terminated, truncated, info


@contextlib.contextmanager
def opened(
    problem: Problem,
    objective: Objective,
    limit: int,
    render_mode: str | None = None,
    observes_time: bool = False,
) -> Iterator[Env]:
    """Open a problem's environment, which ends at any horizon."""
    with problem.open(limit, render_mode) as env:
        yield WithHorizon(env, objective, observes_time) if objective.horizon else env

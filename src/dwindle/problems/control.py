"""Gymnasium's classic control as simulators of our own, where the two are known to agree."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs import classic_control
from gymnasium.wrappers import DiscretizeAction

from dwindle.errors import DwindleError
from dwindle.problems import equations
from dwindle.problems.copying import faithful_copy
from dwindle.problems.inspection import Env, is_watched, layers, time_limit, why_changed
from dwindle.problems.simulator import Simulator
from dwindle.spaces.build import action_indexer_for

_TASKS: dict[type, type[equations.Task]] = {
    classic_control.CartPoleEnv: equations.CartPole,
    classic_control.MountainCarEnv: equations.MountainCar,
    classic_control.Continuous_MountainCarEnv: equations.ContinuousMountainCar,
    classic_control.PendulumEnv: equations.Pendulum,
    classic_control.AcrobotEnv: equations.Acrobot,
}
_DYNAMICS = ("step", "reset", "_get_obs", "_get_ob", "_terminal", "_dsdt")
_CHECKED_STEPS = 40


class ControlTwin(Simulator):
    """Follows `env`'s attributes as they are at each step."""

    def __init__(self, env: Env, kind: type[equations.Task]) -> None:
        self._env, self._task = env, kind(env.unwrapped)
        actions = action_indexer_for(env.action_space)
        super().__init__(
            self._task.step,
            start=self._task.start,
            actions=actions,
            max_episode_steps=time_limit(env),
        )

    def observe(self, state: Any) -> Any:
        """Give the readings, as a tuple."""
        return self._task.observe(state)

    def argument_for(self, action: Any) -> Any:
        """Give a continuous action as one float."""
        for layer in layers(self._env):
            action = layer.action(action) if isinstance(layer, DiscretizeAction) else action
        is_continuous = isinstance(self._env.unwrapped.action_space, spaces.Box)
        return float(np.ravel(action)[0]) if is_continuous else action

    def draw(
        self, state: Any, action: Any, rng: np.random.Generator, t: int
    ) -> tuple[Any, float, bool]:
        """Take a step."""
        return super().draw(state, self.argument_for(action), rng, t)

    def why_untrusted(self) -> str:
        """Play an episode on both, lest another version of Gymnasium has other equations."""
        return "" if self._agrees else "its steps differ from the equations that dwindle has for it"

    @functools.cached_property
    def _agrees(self) -> bool:
        env, rng, actions = faithful_copy(self._env), np.random.default_rng(0), self.action_index
        state, theirs, ours = self.draw_start(rng), [env.reset(seed=0)[0]], []
        ours.append(self.observe(state))
        for number in range(_CHECKED_STEPS):
            action = actions.label(number // 3 % actions.size)
            observation, reward, ended, _, _ = env.step(action)
            state, *outcome = self.draw(state, action, rng, 0)
            theirs += [observation, (reward, ended)]
            ours += [self.observe(state), outcome]
            if ended or outcome[1]:
                break
        return np.allclose(np.hstack(ours), np.hstack(theirs), rtol=1e-6, atol=1e-7)


def control_twin(env: Env) -> ControlTwin | str | None:
    """Give a classic control task's twin, or why it has none; None for any other environment."""
    known = next((cls for cls in _TASKS if isinstance(env.unwrapped, cls)), None)
    if known is None or is_watched(env):
        return None
    if reason := why_changed(env, known, _DYNAMICS, [DiscretizeAction]):
        return reason
    try:
        return ControlTwin(env, _TASKS[known])
    except DwindleError:  # Its actions cannot be listed, which is refused where they are needed.
        return None

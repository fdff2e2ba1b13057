"""Stable-Baselines3's DQN, exploring by a schedule."""

from typing import Any, NoReturn

from stable_baselines3 import DQN

from dwindle.adapters.checks import step_schedule
from dwindle.errors import DwindleError
from dwindle.schedules import ScheduleLike


class ScheduledDQN(DQN):
    """A DQN whose ε after n environment steps is `epsilon` at k = n + 1, capped at 1.

    An omitted horizon becomes the length of the first `learn`. The schedule is saved with the
    model; `ScheduledDQN.load(path, epsilon=…)` replaces it, or adds one to a plain DQN.
    """

    def __init__(self, *args: Any, epsilon: "ScheduleLike | None" = None, **kwargs: Any) -> None:
        for name in kwargs:
            if name.startswith("exploration_"):
                raise DwindleError(f"{name} has no effect beside epsilon; remove it")
        self.epsilon: Any = epsilon
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        # `load` runs this too, and DQN's version always installs its own linear schedule.
        if self.epsilon is None:
            raise DwindleError(
                "ScheduledDQN needs a schedule; add epsilon=dw.stretched_exponential_decay()"
            )
        self.epsilon = step_schedule(self.epsilon)
        super()._setup_model()
        self.exploration_schedule = self._current_epsilon
        self.exploration_fraction = _NotLinear()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        total, callback = super()._setup_learn(*args, **kwargs)
        self.epsilon = step_schedule(self.epsilon).on_clock("per_step")
        self.epsilon = self.epsilon.for_role("epsilon", total, "steps")
        # DQN sets its rate only after a step, which would leave the first action greedy.
        self.exploration_rate = self._current_epsilon()
        return total, callback

    def _current_epsilon(self, _progress_remaining: float = 1.0) -> float:
        return min(self.epsilon(self.num_timesteps + 1), 1.0)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "exploration_schedule"]


class _NotLinear:
    """Stops a model loaded by plain `DQN.load` from training on with DQN's own schedule."""

    def __lt__(self, progress: float) -> NoReturn:
        raise DwindleError(
            "this model explores by a schedule that DQN.load drops; "
            "to train it further, load it with dwindle.adapters.ScheduledDQN.load"
        )

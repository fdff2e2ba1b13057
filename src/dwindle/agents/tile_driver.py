"""Driving a learner over features, where a row is a slot in the ring of observations."""

from typing import Any

from dwindle.agents.driver import Driver
from dwindle.engine import tables
from dwindle.engine.kernels import placing_kernel
from dwindle.engine.tile_state import TileState
from dwindle.errors import DwindleError
from dwindle.spaces.masks import checked_mask


class TileDriver(Driver):
    """Under a horizon, an observation is (t, observation)."""

    is_tiled = True
    state: TileState

    def prepare(self) -> None:
        """Do all that must come before a kernel runs."""
        super().prepare()
        if self.state.state_index.parts:
            self.state.lay_tiles()
        self.state.ring["is_average"] = bool(self.state.objective.average)
        self._prepared = self.state, self.state.revision

    def row(self, observation: Any, mask: Any, before: int = -1) -> int:
        """Put an observation in its slot, with its legal actions."""
        state = self.state
        t, observation = observation if state.objective.horizon else (None, observation)
        reading = state.state_index.read(observation, t)
        if not (state.is_laid and self._schedules and self._prepared == (state, state.revision)):
            self.prepare()
        state.store["reading"][:] = reading
        state.store["mask"][:] = True if mask is None else checked_mask(mask, state.actions)
        return placing_kernel()(self._address, before, mask is not None)

    def _supply(self, status: int) -> None:
        if status == tables.NEEDS_SCALES:
            return self.state.measure_scales(relearns=self.learner.needs_features)
        if status == tables.DIVERGED:
            self.state.ring["has_diverged"] = False
            raise DwindleError(
                f"the values diverged at step {self.ticks('steps'):,}, far past anything that the "
                "rewards could add up to; lower learning_rate or gamma, or use a SARSA learner"
            )
        return super()._supply(status)

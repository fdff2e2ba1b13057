"""Training on a simulator: compiled where that works, and in Python for any step where not."""

from typing import Any

import numpy as np

from dwindle.agents.checks import check_step
from dwindle.agents.driver import Driver
from dwindle.agents.loops import SteppedLoop
from dwindle.engine import tables
from dwindle.engine.simulating import SIMULATED, lay_out
from dwindle.engine.store import address_of
from dwindle.problems import Simulator
from dwindle.problems.compiled import (
    ADDS,
    FRAMES,
    HORIZON,
    STEPS_TO_REPAY,
    TABLE,
    CompiledSimulator,
    compile_simulator,
)
from dwindle.spaces import Indexer, LabelIndexer, limits
from dwindle.spaces.timed import untimed

TOO_SHORT = "the run is too short to repay compiling"
# Handing over to Python and back costs about as much as this many steps there.
_STEPS_A_HANDOVER = 100


class SimulatorLoop:
    """Both sides take the very same steps, so they can take turns at any point.

    `wait` is the number of steps to take in Python before compiling.
    """

    def __init__(
        self,
        driver: Driver,
        simulator: Simulator,
        actions: Indexer,
        stepped: SteppedLoop,
        env: Any,
        limit: int,
        wait: int,
    ) -> None:
        self._driver, self._simulator, self._actions = driver, simulator, actions
        self._stepped, self._env, self._limit = stepped, env, limit
        self._compiled: CompiledSimulator | None = None
        self._is_in_python, self._obstacle = True, TOO_SHORT
        self._python_steps: float = wait
        self._patience, self._handed_over_at = 1, driver.ticks("steps")
        self._revision: object = None
        self._steps_gained = 0  # the compiled steps, less those that were handed back
        check_step(driver.learner, 0, False, False, simulator.alternating)
        if not wait and self._compile():
            driver.kernels.run_on(SIMULATED)  # Compiling now keeps it out of the timing.

    @property
    def why_stepped(self) -> str:
        """Why most steps are taken in Python; "" if they are not."""
        return self._obstacle if self._compiled is None or self._steps_gained < 0 else ""

    def advance(self, steps: int, episodes: int) -> None:
        """Train on."""
        ticks = self._driver.ticks
        while (before := ticks("steps")) < steps and ticks("episodes") < episodes:
            if self._python_steps > 0:
                self._leave_kernel()
                self._stepped.advance(int(min(steps, before + self._python_steps)), episodes)
                self._python_steps -= ticks("steps") - before
            elif self._compiled is None:
                self._compile()
            elif not self._compiled.program.is_current:
                # What changed once may change again, so Python has a turn before compiling anew.
                self._leave_kernel()
                self._compiled, self._python_steps = None, STEPS_TO_REPAY
                self._obstacle = "a value that the simulator reads from outside has changed"
            else:
                self._run(self._compiled, steps, episodes)

    def close(self) -> None:
        """Leave the agent whole, though Ctrl-C came in the middle of a turn."""
        if self._compiled is not None and not self._is_in_python:
            self._driver.state.run["position"] = -1
            index = untimed(self._driver.state.state_index)
            if isinstance(index, LabelIndexer) and self._table.size > index.size:
                self._compiled.add_labels(self._table, index)

    def _compile(self) -> bool:
        state, objective = self._driver.state, self._driver.objective
        found = compile_simulator(
            self._simulator, self._actions, untimed(state.state_index), objective.final_values
        )
        if isinstance(found, str):
            self._obstacle, self._python_steps = found, np.inf
            return False
        self._compiled = found
        has_timed_rows = bool(objective.horizon) and not self._driver.is_tiled
        self._store = lay_out(
            found,
            has_timed_rows * (objective.horizon or 0) or 1,
            self._simulator.alternating,
            not objective.average,
        )
        self._store["episodes"][0] = self._limit, bool(objective.horizon), has_timed_rows, False, -1
        return True

    def _run(self, compiled: CompiledSimulator, steps: int, episodes: int) -> None:
        driver, before = self._driver, self._driver.ticks("steps")
        status = tables.NEEDS_PYTHON
        if not self._is_in_python or self._enter_kernel(compiled):
            status = self._call(compiled, steps, episodes)
            while status == tables.NEEDS_ROW and self._grow():
                status = self._call(compiled, steps, episodes)
        now = driver.ticks("steps")
        self._steps_gained += now - before
        if status != tables.DONE:
            given_up = int(self._store["link"]["status"][0])
            is_known = status == tables.NEEDS_PYTHON and given_up
            self._obstacle = (
                compiled.obstacle(given_up) if is_known else "its states keep needing Python"
            )
            has_paid = now - self._handed_over_at > _STEPS_A_HANDOVER
            self._python_steps = self._patience = 1 if has_paid else 2 * self._patience
            self._handed_over_at = now + self._patience
            self._steps_gained -= self._patience

    def _call(self, compiled: CompiledSimulator, steps: int, episodes: int) -> int:
        driver, store = self._driver, self._store
        state, link = driver.state, store["link"][0]
        driver.prepare()
        index, times = untimed(state.state_index), int(link["times"])
        if type(index) is LabelIndexer and index.grows:
            compiled.table_for(index)  # A callback may have added states.
            self._table.allow(min(state.capacity // times, index.room))
        if compiled.program.addresses.get("legal"):
            if self._revision != (state, state.revision):  # Python has changed some mask.
                store["has_mask"][:] = False
            state.note_masks()
            self._revision = state, state.revision
            if len(store["has_mask"]) < state.capacity:
                store.extend("has_mask", state.capacity, keep=len(store["has_mask"]))
        link["mask"], state.store["mask"][:] = address_of(state.store["mask"]), True
        try:
            state.run["position"] = link["frame"] if self._stepped.row >= 0 else -1
            return driver.call(driver.kernels.run_on(SIMULATED), store.address, steps, episodes)
        finally:
            now = link["row"] + state.run["length"] * (times > 1)
            self._stepped.row = int(now) if state.run["position"] >= 0 else -1
            self.close()

    def _grow(self) -> bool:
        """Allocate more rows, unless the table is at a limit, which Python will name."""
        state = self._driver.state
        index, times = untimed(state.state_index), state.objective.horizon or 1
        fits = (state.state_index.size + times) * state.actions <= limits.MAX_PAIRS
        if can_grow := type(index) is LabelIndexer and index.size < index.room and fits:
            state.fit_rows(times)
        return can_grow

    def _enter_kernel(self, compiled: CompiledSimulator) -> bool:
        self._stepped.take_over()
        core, row, link = self._env.unwrapped, self._stepped.row, self._store["link"][0]
        if not compiled.put(self._store["memory"], core.np_random, *[core.state] * (row >= 0)):
            return False
        self._table = compiled.table_for(untimed(self._driver.state.state_index))
        horizon = self._driver.objective.horizon or 0
        self._store["memory"][[TABLE, ADDS, HORIZON]] = self._table.address, True, horizon
        link["frame"], link["row"] = FRAMES[0], row - row % link["times"]
        self._is_in_python = False
        return True

    def _leave_kernel(self) -> None:
        if not self._is_in_python and self._compiled is not None:
            frame = int(self._store["link"]["frame"][0])
            state = self._compiled.take(self._store["memory"], frame, self._env.unwrapped.np_random)
            if self._stepped.row >= 0:
                self._env.resume(state, int(self._driver.state.run["length"]))
            self._stepped.take_over()
            self._is_in_python = True

"""Running the compiled search: giving it room, and turning what it finds into a listing."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from dwindle.compiler import Unsupported
from dwindle.compiler.keys import KeyTable
from dwindle.compiler.layout import Layout
from dwindle.models import search_program as at
from dwindle.models.checks import check_size, still_growing
from dwindle.models.listing import Listing, Runs
from dwindle.models.outcomes import in_order
from dwindle.pacing import Report
from dwindle.spaces import Indexer, LabelIndexer, limits
from dwindle.spaces.listed import fixed_labels

_COLUMNS = {at.PROBABILITIES: "f8", at.NEXT_STATES: "i4", at.REWARDS: "f8", at.ENDINGS: "?"}
#: Set once this process has compiled a search, after which another costs less.
HAS_RUN = threading.Event()


def search(
    outcomes: Callable[..., Any], actions: Any, starts: list[Any], max_states: int, report: Report
) -> Listing | None:
    """List a model, or give None if Python must. `actions` is an indexer or a function."""
    try:
        compiled = at.SearchProgram(outcomes, actions, starts)
    except Unsupported:
        return None
    HAS_RUN.set()
    met, layout = LabelIndexer(grows=True), compiled.states
    firsts = [*{met.index(state): layout.encode(state) for state in starts}.values()]
    if None in firsts or len(firsts) > max_states:
        return None
    run = _Run(compiled, met, np.array(firsts, np.int64), max_states)
    return run.listing(actions) if run.finishes(report) else None


class _Run:
    def __init__(
        self, compiled: at.SearchProgram, met: Indexer, starts: np.ndarray, max_states: int
    ) -> None:
        self._compiled, self._starts, self._max_states = compiled, starts, max_states
        self._states = KeyTable(compiled.program, compiled.states, "states")
        self._actions = KeyTable(compiled.program, compiled.actions, "actions")
        self._states.catch_up(met.labels[:])
        self._memory = memory = compiled.program.new_memory()
        memory[[at.STATES, at.ACTIONS]] = self._states.address, self._actions.address
        memory[at.QUEUED] = len(starts)
        self._arrays = {name: np.empty(0, dtype) for name, dtype in _COLUMNS.items()} | {
            at.QUEUE: np.column_stack([np.arange(len(starts)), starts]),
            at.IS_QUEUED: np.ones(len(starts), bool),
            at.RUNS: np.empty((0, 3), np.int32),
        }
        for lacking in (at.STATES, at.OUTCOME_ROOM, at.PAIR_ROOM):
            self._make_room(lacking)

    def finishes(self, report: Report) -> bool:
        """Search to the end, unless a state needs Python."""
        memory, states, actions = self._memory, self._states, self._actions
        while (done := int(memory[at.DONE])) < memory[at.QUEUED]:
            states.allow(len(self._arrays[at.IS_QUEUED]), keep=True)
            actions.allow(min(2 * actions.size + 64, limits.MAX_ACTIONS + 1), keep=True)
            memory[at.LACKS] = 0
            self._compiled.program.call("search", memory)
            check_size(states.size, actions.size)
            if lacking := int(memory[at.LACKS]):
                self._refuse_past_limit(lacking)
                self._make_room(lacking)
            elif memory[at.DONE] == done:
                return False
            report(int(memory[at.DONE]))
        return bool(memory[at.OUTCOMES])

    def listing(self, given_actions: Any) -> Listing:
        """Hand the outcomes over."""
        compiled, memory, arrays = self._compiled, self._memory, self._arrays
        words = np.vstack([self._starts, self._states.new_labels(len(self._starts))])
        del self._states, arrays[at.QUEUE]
        states, rows = _settled(compiled.states, words)
        if isinstance(actions := given_actions, Indexer):
            columns = np.array(compiled.actions.decode(self._actions.new_labels()))
        else:
            actions, columns = _settled(compiled.actions, self._actions.new_labels())
        owners, chosen, counts = arrays.pop(at.RUNS)[: memory[at.PAIRS]].T
        runs = Runs(rows[owners] * actions.size + columns[chosen], counts.astype(np.int64))
        outcomes = [arrays.pop(name)[: memory[at.OUTCOMES]] for name in _COLUMNS]
        return in_order(states, actions, rows, runs, outcomes)

    def _refuse_past_limit(self, lacking: int) -> None:
        memory, states, outcomes = self._memory, self._states.size, int(self._memory[at.OUTCOMES])
        if lacking == at.STATES and states >= self._max_states:
            states += 1
        elif lacking == at.OUTCOME_ROOM and memory[at.OUTCOME_ROOM] >= limits.MAX_OUTCOMES:
            outcomes = limits.MAX_OUTCOMES + 1
        else:
            return
        near = self._compiled.states.decode(self._arrays[at.QUEUE][None, memory[at.DONE], 1:])
        raise still_growing(states, outcomes, near[0])

    def _make_room(self, lacking: int) -> None:
        memory, size = self._memory, self._states.size
        if lacking == at.STATES:
            names, room = [at.QUEUE, at.IS_QUEUED], min(max(4 * size, 1024), self._max_states)
        elif lacking == at.OUTCOME_ROOM:
            # Room costs nothing until it is used, and a copy does, so it grows in long strides.
            names, room = [*_COLUMNS], min(max(20 * memory[lacking], 250_000), limits.MAX_OUTCOMES)
            memory[lacking] = room
        elif lacking == at.PAIR_ROOM:
            names, room = [at.RUNS], max(8 * memory[lacking], 2**17)
            memory[lacking] = room
        else:
            return
        for name in names:
            old = self._arrays[name]
            self._arrays[name] = new = np.zeros((room, *old.shape[1:]), old.dtype)
            new[: len(old)], memory[name] = old, new.ctypes.data


def _settled(layout: Layout, words: np.ndarray) -> tuple[Indexer, np.ndarray]:
    """Index labels as `LabelIndexer.settled` does, and give the row of each."""
    met, order = LabelIndexer(grows=True), layout.order(words)
    labels = layout.decode(words if order is None else words[order], plain=True)
    if order is not None and not isinstance(labels[0], tuple):
        return fixed_labels(labels), np.argsort(order)
    met.extend(labels, layout.is_own_key)
    if order is None:
        return (index := met.settled()), index.rows_of(met)
    met.grows = False
    return met, np.argsort(order)

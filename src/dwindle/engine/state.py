"""All that a learner has learnt: its arrays, grown to fit the states that have a row."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dwindle.engine.arrays import ArraySpec, Growing, PerPair, PerState
from dwindle.engine.store import ArrayStore
from dwindle.errors import DwindleError
from dwindle.objectives import Objective
from dwindle.spaces import Indexer, limits
from dwindle.spaces.timed import TimedIndexer


class LearnerState:
    """One learner's arrays as Python sees them. `initialise(store, first_pair)` fills new rows.

    Attributes:
        capacity: The rows allocated.
        ranked_rows: The rows whose greedy actions are up to date, which kernels may use.
        revision: Counts the times that Python has written Q or the legal actions.
        masks_from: Stands for the model whose legal actions are held, until they are changed.
        objective: What it learns to maximise, but for the learner's own discount.
        is_stationary: Under a horizon, the problem is known to be the same at all times.
        open_in: The digest of the model that the open episode is in.
    """

    def __init__(
        self,
        specs: Mapping[str, ArraySpec],
        state_index: Indexer,
        actions: int,
        initialise: Callable[[ArrayStore, int], None],
    ) -> None:
        self.specs, self.state_index, self.actions = specs, state_index, actions
        self._initialise = initialise
        self.store = ArrayStore(specs, actions)
        self.run: Any = self.store["run"][0]
        self.setup: Any = self.store["setup"][0]
        self.setup["actions"], self.run["position"], self.run["level"] = actions, -1, math.nan
        self.capacity = self.ranked_rows = self.revision = 0
        self.masks_from: object = None
        self.objective, self.is_stationary = Objective(), False
        self.open_in: str | None = None
        self.fit_rows()

    @property
    def addressable(self) -> int:
        """How many different states a rule may be given."""
        return self.state_index.size

    @property
    def has_learnt(self) -> bool:
        """Whether any pair has been updated."""
        return bool(self.table("pairs")["visits"].any())

    def fit_rows(self, more: int = 0) -> None:
        """Make room for every state that has a row, and for so many more rows."""
        states, old, actions = self.state_index.size + more, self.capacity, self.actions
        if states <= old and old:
            return
        self._check_size()
        spare = min(max(2 * old, 64), self.state_index.limit, limits.MAX_PAIRS // actions)
        capacity = max(states, spare * self.state_index.grows)
        for name, spec in self.specs.items():
            if spec.kind in (PerState, PerPair):
                self.store.extend(name, spec.length(capacity, actions), spec.length(old, actions))
        self.store["legal"][old * actions :] = True
        self._initialise(self.store, old * actions)
        self.setup["headroom"] = 0
        self.legal_flags = self.store["legal"].data  # A memoryview is quicker to slice.
        self.capacity = capacity

    def _check_size(self) -> None:
        if (rows := self.state_index.size) * self.actions > limits.MAX_PAIRS:
            kind = "states and times" if isinstance(self.state_index, TimedIndexer) else "states"
            raise DwindleError(
                f"{rows:,} {kind} × {self.actions:,} actions is past the limit of "
                f"{limits.MAX_PAIRS:,} pairs; use coarser {kind} or fewer actions"
            )

    def continue_from(self, other: "LearnerState") -> None:
        """Take over what `other` knows of its problem."""
        self.open_in, self.objective, self.is_stationary = (
            other.open_in,
            other.objective,
            other.is_stationary,
        )

    def table(self, name: str) -> np.ndarray:
        """View an array that has one item for each pair as states × actions."""
        self.fit_rows()
        return self.store[name].reshape(-1, self.actions)[: self.state_index.size]

    def live(self, name: str) -> np.ndarray:
        """View the part of an array that is in use."""
        self.fit_rows()
        spec = self.specs[name]
        if spec.kind is Growing:
            return self.store[name][: self.store.used(name)]
        return self.store[name][: spec.length(self.state_index.size, self.actions)]

    def put(self, name: str, items: np.ndarray) -> None:
        """Fill an array of a new state with a copy of what `live` gave."""
        if self.specs[name].kind is Growing:
            self.store.fill(name, items)
        else:
            self.store[name][: len(items)] = items

    def changed(self) -> None:
        """Note that Python is about to write Q or the legal actions."""
        self.ranked_rows = 0
        self.note_masks()

    def note_masks(self) -> None:
        """Note that the legal actions are about to change, if only in a kernel."""
        self.masks_from = None
        self.revision += 1

    def set_legal(self, rows: Any, legal: Any) -> None:
        """Replace the legal actions of some rows."""
        self.changed()
        self.table("legal")[rows] = legal

"""A model's outcomes as a builder lists them, before `MDP` checks and packs them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwindle.arrays import Ints
from dwindle.models.grid import Grid
from dwindle.spaces import Indexer


class Runs(NamedTuple):
    """In place of each outcome's pair: pairs, each once, and how many outcomes in a row each has.

    The outcomes' arrays must then have their final dtypes, and are the model's to change.
    """

    pairs: Ints
    counts: Ints


class Listing(NamedTuple):
    """The first seven fields are the arguments of `MDP.from_flat`."""

    state_index: Indexer
    action_index: Indexer
    pairs: Any  # an array, or `Runs`
    probabilities: ArrayLike
    next_states: ArrayLike
    rewards: ArrayLike
    terminated: ArrayLike
    usual_start: Any = None  # the start probabilities, unless the user gives a start
    grid: Grid | None = None
    observed: ArrayLike | None = None
    times: ArrayLike | None = None
    event_rate: float | None = None
    source: str = ""  # the file that it was read from, for messages
    tail_cut: float = 0.0

    def with_actions(self, actions: Indexer) -> "Listing":
        """Renumber the columns of `Runs`, for an indexer that has all of these actions."""
        owners, columns = np.divmod(self.pairs.pairs, self.action_index.size)
        pairs = owners * actions.size + actions.rows_of(self.action_index)[columns]
        return self._replace(action_index=actions, pairs=self.pairs._replace(pairs=pairs))

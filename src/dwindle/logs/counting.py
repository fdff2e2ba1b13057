"""The counted model of a log: how often each outcome followed each state and action."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dwindle.errors import DwindleError
from dwindle.logs.reading import Log
from dwindle.spaces.limits import MAX_ACTIONS, MAX_PAIRS
from dwindle.tables import MISSING


@dataclass
class Counts:
    """`visits` is states × actions. The rest have one entry for each distinct outcome, sorted."""

    visits: np.ndarray
    pairs: np.ndarray
    next_rows: np.ndarray
    terminated: np.ndarray
    times: np.ndarray
    rewards: np.ndarray  # their mean
    squares: np.ndarray  # the mean of their squares

    @property
    def probabilities(self) -> np.ndarray:
        """Each outcome's share of its pair's visits."""
        return np.asarray(self.times / self.visits.ravel()[self.pairs])

    @property
    def gaps(self) -> np.ndarray:
        """The outcomes that go on, but to a state in which the log never acts."""
        return np.asarray(~self.terminated & (self.visits.sum(axis=1)[self.next_rows] == 0))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average a figure of the outcomes over each pair; 0 for a pair never logged."""
        sums = np.bincount(self.pairs, self.probabilities * values, self.visits.size)
        return sums.reshape(self.visits.shape)


def count(log: Log) -> Counts:
    """Count the outcomes of a log."""
    n_states, n_actions = len(log.states), len(log.actions)
    if n_states * n_actions > MAX_PAIRS or n_actions > MAX_ACTIONS:
        raise DwindleError(
            f"{log.name} has {n_states:,} states × {n_actions:,} actions, past the limit of "
            f"{MAX_PAIRS:,} pairs or {MAX_ACTIONS:,} actions; leave times and ids out of them, "
            "and round measurements"
        )
    steps = log.steps
    keys = steps.rows.astype(np.int64) * n_actions + steps.columns
    keys = (keys * (n_states + 1) + steps.next_rows - MISSING) * 2 + steps.terminated
    codes, keys = pd.factorize(keys, sort=True)
    times = np.bincount(codes)
    pairs, next_rows = np.divmod(keys >> 1, n_states + 1)
    visits = np.bincount(pairs, times, n_states * n_actions).astype(np.int64)
    return Counts(
        visits.reshape(n_states, n_actions),
        pairs,
        next_rows + MISSING,
        (keys & 1).astype(bool),
        times,
        np.bincount(codes, steps.rewards) / times,
        np.bincount(codes, steps.rewards**2) / times,
    )

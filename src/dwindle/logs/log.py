"""A log once it is read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dwindle.logs.layout import Layout
from dwindle.logs.passes import on_two_threads


@dataclass
class Transitions:
    """One entry for each step, in rows and columns of the Q table."""

    rows: np.ndarray
    columns: np.ndarray
    rewards: np.ndarray
    next_rows: np.ndarray  # MISSING after an ending whose next state was not logged
    terminated: np.ndarray
    truncated: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Transitions":
        """The steps that an index array, a mask or a slice chooses."""
        return Transitions(*on_two_threads(lambda array: array[chosen], vars(self).values()))


@dataclass
class Log:
    """A log's transitions, with the labels that their rows and columns stand for."""

    name: str
    layout: Layout
    states: list[Any]
    actions: list[Any]
    steps: Transitions
    rows_read: int

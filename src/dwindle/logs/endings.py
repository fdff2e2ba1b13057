"""Telling the end of an episode from the end of its record, or asking where that cannot be done."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import bdtrc

from dwindle.errors import DwindleError
from dwindle.logs.log import Transitions
from dwindle.tables import Table

_OFTEN = 3
# All sites' records stop on one weekday, which makes its rows last more often, but not this often.
_LARGE_SHARE = 0.2
_TOO_UNLIKELY = 1e-3


def terminal_mask(states: list[Any], terminal_states: Iterable[Any]) -> np.ndarray:
    """Mark the states that the user calls terminal, each given as a label or as its text."""
    if isinstance(terminal_states, str) or not isinstance(terminal_states, Iterable):
        raise DwindleError(f"terminal_states must be a list, such as [{terminal_states!r}]")
    row_of: dict[Any, int] = {str(state): row for row, state in enumerate(states)}
    row_of.update((state, row) for row, state in enumerate(states))
    terminal = np.zeros(len(states), bool)
    for state in terminal_states:
        label = tuple(state) if isinstance(state, list | np.ndarray) else state
        if (row := row_of.get(label, row_of.get(str(label)))) is None:
            raise DwindleError(f"terminal state {state!r} is not in the log, as {states[0]!r} is")
        terminal[row] = True
    return terminal


def check_last_rows(
    table: Table, steps: Transitions, last: np.ndarray, usable: np.ndarray, n_actions: int
) -> None:
    """Ask what the rows with no next state are, unless they look like any other row."""
    rows, others = np.flatnonzero(last), usable & ~last
    if not len(rows):
        return
    if others.any():
        share = len(rows) / np.count_nonzero(usable)
        low = steps.rewards.min(where=others, initial=np.inf)
        high = steps.rewards.max(where=others, initial=-np.inf)
        unusual = np.count_nonzero((steps.rewards[rows] < low) | (steps.rewards[rows] > high))
        pairs = steps.rows * n_actions + steps.columns
        visits = np.zeros(pairs.max() + 1, np.int64)
        np.add.at(visits, pairs if usable.all() else pairs[usable], 1)
        seen, lasts = np.unique(pairs[rows], return_counts=True)
        often = (lasts >= _OFTEN) & (lasts >= _LARGE_SHARE * visits[seen])
        chance = bdtrc(lasts[often] - 1, visits[seen[often]], share).min(initial=1.0)
        odd_rewards = unusual >= _OFTEN and share**unusual < _TOO_UNLIKELY
        if not odd_rewards and chance * np.count_nonzero(visits) >= _TOO_UNLIKELY:
            return
    raise table.error(
        int(last.argmax()),
        "this row has no next state, and such rows look like endings; if the episode is over "
        "there give last_rows='terminated', or if only the record stops, 'truncated' (--last-rows)",
    )


def check_dead_ends(name: str, states: list[Any], arrivals: np.ndarray) -> None:
    """Ask about a state that is often arrived at and never left, in a log with no ending flag."""
    often = np.flatnonzero(arrivals >= _OFTEN)
    if len(often):
        named = [states[row] for row in often[np.argsort(-arrivals[often], kind="stable")[:10]]]
        raise DwindleError(
            f"{name} has no column of endings, and state {named[0]!r} is reached "
            f"{arrivals.max():,} times but never left; if episodes end there give "
            f"terminal_states={named} (--terminal-state), and if the log only has gaps, "
            "terminal_states=[] (--no-terminal-states)"
        )

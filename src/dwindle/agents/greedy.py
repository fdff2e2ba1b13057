"""The greedy policy: among the best legal actions, the most updated, then the first."""

import numpy as np

from dwindle.agents.brain import Brain


def greedy(
    brain: Brain, rows: np.ndarray | None, masks: np.ndarray | None, allowed: np.ndarray | None
) -> np.ndarray:
    """Choose a column for each of `rows`, where -1 is a state never seen. Nothing is compiled."""
    pairs = brain.table("pairs")
    tables = [brain.values(), pairs["visits"], brain.table("legal")]
    if allowed is not None:
        tables.append(allowed)
    if rows is not None:
        tables = [_take(table, rows) for table in tables]
    # With actions along the first axis NumPy reduces whole rows at once, several times faster.
    values, visits, legal, *advised = (np.ascontiguousarray(table.T) for table in tables)
    legal = legal | ~legal.any(axis=0) if masks is None else np.ascontiguousarray(masks.T, bool)
    if advised:
        # Where nothing can be advised, the action taken most often elsewhere is the safest guess.
        known = (advised[0] & legal).any(axis=0)
        legal = np.where(known, advised[0] & legal, legal)
        values = np.where(known, values, pairs["visits"].sum(axis=0)[:, None])
    values = np.where(legal, values, -np.inf)
    best = values == values.max(axis=0)
    # One maximum settles both tie-breaks: the count in the high digits, the place in the low.
    last = brain.actions - 1
    keys = best * (visits * brain.actions + np.arange(last + 1, 0, -1)[:, None])
    return last - (keys.max(axis=0) - 1) % brain.actions


def _take(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Take rows, with zeros for a state never seen."""
    if len(table) == 0:
        return np.zeros((len(rows), table.shape[1]), table.dtype)
    taken = table[rows]
    taken[rows < 0] = 0
    return taken

"""The greedy policy: among the best legal actions, the most updated, then the first.

This is plain NumPy, so that a loaded agent predicts without compiling. Arrays here have actions
along the first axis, where NumPy reduces them several times faster.
"""

import numpy as np

from dwindle.agents.brain import Brain


def best_columns(values: np.ndarray, visits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Apply the rule to one state's actions, or to actions × states."""
    values = np.where(legal, values, -np.inf)
    counts = np.where(values == values.max(axis=0), visits, -1)
    return counts.argmax(axis=0)


def greedy(
    brain: Brain, rows: np.ndarray | None, masks: np.ndarray | None, allowed: np.ndarray | None
) -> np.ndarray:
    """Choose a column for each of `rows`, where -1 is a state never seen."""
    all_visits = brain.table("pairs")["visits"]
    values, visits = _take(brain.values(), rows), _take(all_visits, rows)
    legal = _take(brain.table("legal"), rows) if masks is None else _take(masks, None)
    legal = legal | ~legal.any(axis=0)
    if allowed is not None:
        # Where nothing can be advised, the action taken most often elsewhere is the safest guess.
        advised = _take(allowed, rows) & legal
        known = advised.any(axis=0)
        legal = np.where(known, advised, legal)
        values = np.where(known, values, all_visits.sum(axis=0)[:, None])
    return best_columns(values, visits, legal)


def _take(table: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """Take rows and turn them on their side, with zeros for a state never seen."""
    if rows is None:
        return np.ascontiguousarray(table.T)
    taken = np.zeros((table.shape[1], len(rows)), table.dtype)
    seen = rows >= 0
    taken[:, seen] = table[rows[seen]].T
    return taken

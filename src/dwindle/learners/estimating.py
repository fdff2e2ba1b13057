"""The best estimate of Q from counted outcomes: smooth the counts, then solve the model."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from dwindle.solvers.equations import EPS, Equations, Floats, Ints
from dwindle.solvers.methods import METHODS

if TYPE_CHECKING:
    from dwindle.agents.brain import Brain

# Thin counts often show a loop with no way out. A slight discount keeps its value finite, and makes
# a move toward the goal better than standing still.
MAX_GAMMA = 1 - 1e-6
PSEUDO_COUNTS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)
_PRECISION = 1e-8


def pseudo_count(pairs: Ints, counts: Floats) -> float:
    """Choose what to add to each outcome's count, by how well it predicts a step left out.

    That is next to nothing where chances are lopsided, and much where a pair's outcomes tend to be
    equally likely, as with dice.
    """
    totals, kinds = np.bincount(pairs, counts)[pairs], np.bincount(pairs)[pairs]
    telling = (counts > 1) & (kinds > 1)
    counts, totals, kinds = counts[telling], totals[telling], kinds[telling]

    def log_likelihood(added: float) -> float:
        return float((counts * np.log((counts - 1 + added) / (totals - 1 + kinds * added))).sum())

    return max(PSEUDO_COUNTS, key=log_likelihood)


def best_estimate(brain: "Brain", gamma: float) -> Floats:
    """Compute a flat Q in which an untried action is worth the worst tried one of its state."""
    table = brain.table("pairs")
    states, actions = table.shape
    outcomes = brain.live("outcomes")
    pairs = outcomes["state"].astype(np.int64) * actions + outcomes["action"]
    weights = outcomes["count"] + pseudo_count(pairs, outcomes["count"])
    chances = weights / np.bincount(pairs, weights)[pairs]
    paid = np.bincount(pairs, chances * outcomes["reward_sum"] / outcomes["count"], table.size)
    # A pair that another learner updated, and that has no counts yet, keeps its value.
    counted = brain.live("tallies")["count"] > 0
    rewards = np.where(counted, paid, table["q"].ravel())
    tried = counted.reshape(table.shape) | (table["visits"] > 0)
    onward = min(gamma, MAX_GAMMA) * chances * (outcomes["sign"] > 0)
    moves = csr_array((onward, (pairs, outcomes["next_state"])), shape=(table.size, states))

    values = _state_values(moves, rewards, tried & brain.table("legal"))
    q = (rewards + moves @ values).reshape(table.shape)
    worst = np.where(tried.any(axis=1), q.min(axis=1, where=tried, initial=np.inf), values)
    return np.where(tried, q, worst[:, None]).ravel()


def _state_values(moves: csr_array, rewards: Floats, choices: np.ndarray) -> Floats:
    """Solve over `choices`. A state with none, if arrived at, is as bad as the worst or as 0."""
    states, actions = choices.shape
    if not choices.any():
        return np.zeros(states)
    unknown: np.ndarray = np.logical_not(choices.any(axis=1))
    rows = choices.copy()
    rows[unknown, 0] = True
    pairs = np.flatnonzero(rows)
    owners = pairs // actions
    known = ~unknown[owners]
    matrix = moves[pairs]
    matrix.data *= np.repeat(known, np.diff(matrix.indptr))
    paid = rewards[pairs] * known
    rounding = (2 * int(np.diff(matrix.indptr).max()) + 8) * EPS
    leaks = 1 - matrix.sum(axis=1)
    equations = Equations.from_matrix(owners, matrix, leaks, paid, np.abs(paid), rounding)
    values = _solve(equations)
    arrived = np.zeros(states, bool)
    arrived[matrix.indices] = True
    if values.min() < 0 and (arrived & unknown).any():
        values = _solve(equations.paying(paid + values.min() * (arrived & unknown)[owners]))
    return values


def _solve(equations: Equations) -> Floats:
    # Unlike `solve`, this proves no bound: the counts are far less exact, and it must not refuse.
    precision = _PRECISION * float(equations.leaks.min())
    answers = METHODS["auto"](equations, lambda values: precision, lambda values, policy: None)
    return next(iter(answers))[0]

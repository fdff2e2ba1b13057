"""A policy from the counted model that leaves the logged behaviour only on good evidence.

As in safe policy improvement with baseline bootstrapping (Laroche, Trichelair and Tachet des
Combes, 2019), an action with too few visits cannot displace the logged one. One with enough must
also be better by more than the noise in the two estimates.
"""

import numpy as np

from dwindle.errors import MAX_REWARD, DwindleError
from dwindle.logs.counting import Counts
from dwindle.logs.log import Log
from dwindle.models import MDP
from dwindle.solvers import solve
from dwindle.spaces import indexer_for
from dwindle.spaces.labels import brief


def trusted_actions(visits: np.ndarray, min_visits: int) -> np.ndarray:
    """In each state, the most logged action and any other that was logged often enough."""
    return np.asarray((visits > 0) & (visits >= np.minimum(_most(visits), min_visits)))


def worst_value(counts: Counts, gamma: float) -> float:
    """The value given to what the log says nothing of: its worst mean reward, without end."""
    worst = float(counts.mean(counts.rewards)[counts.visits > 0].min())
    horizon = 1 / (1 - gamma) if gamma < 1 else int(counts.visits.sum())
    return max(min(worst, worst * horizon), -MAX_REWARD / 2)


def improve(
    log: Log, counts: Counts, gamma: float, trusted: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Q, and the actions among which to be greedy on it."""
    model = _Model(log, counts, gamma)
    # Where the log shares its visits among actions, none of them is a departure from it.
    usual = trusted & (2 * counts.visits >= _most(counts.visits))
    values = model.best_values(trusted)
    q = model.q(values)
    if not (_best(q, trusted) & ~usual).any():
        return q, usual
    doubt = np.where(trusted & ~usual, margin * model.standard_errors(values), 0.0)
    cautious = model.q(model.best_values(trusted, doubt)) - doubt
    allowed = usual | _best(cautious, trusted)
    return model.q(model.best_values(allowed)), allowed


def _most(visits: np.ndarray) -> np.ndarray:
    return np.asarray(visits.max(axis=1, keepdims=True))


def _best(q: np.ndarray, among: np.ndarray) -> np.ndarray:
    q = np.where(among, q, -np.inf)
    return np.asarray(among & (q == q.max(axis=1, keepdims=True)))


class _Model:
    def __init__(self, log: Log, counts: Counts, gamma: float) -> None:
        self._log, self._counts, self._gamma = log, counts, gamma
        self._worst = worst_value(counts, gamma)

    def best_values(self, allowed: np.ndarray, penalty: np.ndarray | None = None) -> np.ndarray:
        """Each state's best value using only the allowed actions, each paying its penalty."""
        counts, (n_states, n_actions) = self._counts, allowed.shape
        kept, gaps = allowed.ravel()[counts.pairs], counts.gaps
        rewards = counts.rewards + self._gamma * self._worst * gaps
        if penalty is not None:
            rewards -= penalty.ravel()[counts.pairs]
        model = MDP.from_flat(
            indexer_for(n_states),
            indexer_for(n_actions),
            counts.pairs[kept],
            counts.probabilities[kept],
            counts.next_rows[kept].clip(0),
            rewards[kept].clip(-MAX_REWARD, MAX_REWARD),
            (counts.terminated | gaps)[kept],
        )
        try:
            values = solve(model, gamma=self._gamma).v
        except DwindleError as error:
            raise self._unsolvable("its counted model has no reliable solution") from error
        values = np.where(allowed.any(axis=1), values, self._worst)
        if not (finite := np.isfinite(values)).all():
            state = self._log.states[finite.argmin()]
            raise self._unsolvable(f"the rewards from state {brief(state)} can add up without end")
        return values

    def q(self, values: np.ndarray) -> np.ndarray:
        """Each logged pair's mean reward and discounted next value."""
        q = self._counts.mean(self._counts.rewards + self._after(values))
        return np.where(self._counts.visits > 0, q, self._worst)

    def standard_errors(self, values: np.ndarray) -> np.ndarray:
        """The noise in each pair's lead over its state's most logged action."""
        counts = self._counts
        spread = counts.rewards + self._after(values) - self.q(values).ravel()[counts.pairs]
        squares = counts.mean(spread**2 + (counts.squares - counts.rewards**2).clip(0))
        visits = counts.visits.clip(1)
        variance = squares * visits / (visits - 1).clip(1)
        logged = np.take_along_axis(variance, visits.argmax(axis=1, keepdims=True), axis=1)
        # A few visits can miss a rare bad outcome, so no action counts as steadier than the usual.
        return np.asarray(np.sqrt(np.maximum(variance, logged) / visits + logged / _most(visits)))

    def _after(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._counts.terminated, 0.0, self._gamma * values[self._counts.next_rows])

    def _unsolvable(self, reason: str) -> DwindleError:
        return DwindleError(
            f"{self._log.name}: at gamma={self._gamma}, {reason}; use a lower gamma"
        )

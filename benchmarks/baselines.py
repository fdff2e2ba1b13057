"""Q-learning as people write it by hand, all with α = 1/n^0.6, ε = 0.1 and γ = 0.99."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import dwindle as dw

GAMMA, EPSILON, EXPONENT = 0.99, 0.1, 0.6


@numba.njit
def _plain_loop(
    offsets: np.ndarray,
    cumulative: np.ndarray,
    next_states: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    starts: np.ndarray,
    actions: int,
    limit: int,
    steps: int,
) -> np.ndarray:
    np.random.seed(0)
    q = np.zeros((len(starts), actions))
    n = np.zeros((len(starts), actions))
    s, length = np.searchsorted(starts, np.random.random()), 0
    for _ in range(steps):
        a = np.random.randint(actions) if np.random.random() < EPSILON else np.argmax(q[s])
        i, u = offsets[s * actions + a], np.random.random()
        while i < offsets[s * actions + a + 1] - 1 and cumulative[i] < u:
            i += 1
        after = next_states[i]
        target = rewards[i] if terminated[i] else rewards[i] + GAMMA * q[after].max()
        n[s, a] += 1
        q[s, a] += n[s, a] ** -EXPONENT * (target - q[s, a])
        s, length = after, length + 1
        if terminated[i] or length == limit:
            s, length = np.searchsorted(starts, np.random.random()), 0
    return q


def _cumulative(model: dw.MDP) -> tuple[np.ndarray, np.ndarray]:
    running = np.cumsum(model.probabilities)
    before = np.concatenate(([0], running))[model.offsets[:-1]]
    starts = np.cumsum(model.start)
    return running - np.repeat(before, np.diff(model.offsets)), starts / starts[-1]


def plain_numba(model: dw.MDP, limit: int) -> Callable[[int], Any]:
    """Make the plain numba loop: one function over the model's flat arrays."""
    cumulative, starts = _cumulative(model)
    arrays = model.offsets, cumulative, model.next_states, model.rewards, model.terminated, starts
    return lambda steps: _plain_loop(*arrays, model.n_actions, limit, steps)


def jax_scan(model: dw.MDP, limit: int) -> Callable[[int], Any]:
    """Make a JAX `scan` over the model, with its random numbers drawn beforehand in blocks."""
    import jax
    import jax.numpy as jnp

    cumulative, starts = _cumulative(model)
    counts = np.diff(model.offsets)
    padded = model.offsets[:-1, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    columns = cumulative, model.next_states, model.rewards, model.terminated
    chances, nexts, rewards, ends = (jnp.asarray(column[padded]) for column in columns)
    actions, block, first = model.n_actions, 10_000, jnp.asarray(starts)

    def step(carry: Any, drawn: Any) -> Any:
        q, n, s, length = carry
        explore, random_action, u, restart = drawn
        a = jnp.where(explore, random_action, jnp.argmax(q[s]))
        pair = s * actions + a
        i = jnp.sum(chances[pair, :-1] < u)
        after, ended = nexts[pair, i], ends[pair, i]
        target = rewards[pair, i] + jnp.where(ended, 0.0, GAMMA * q[after].max())
        n = n.at[s, a].add(1)
        q = q.at[s, a].add(n[s, a] ** -EXPONENT * (target - q[s, a]))
        over = ended | (length + 1 == limit)
        return (q, n, jnp.where(over, restart, after), jnp.where(over, 0, length + 1)), None

    @jax.jit
    def run_block(carry: Any, key: Any) -> Any:
        u = jax.random.uniform(key, (4, block))
        drawn = u[0] < EPSILON, (u[1] * actions).astype(int), u[2], jnp.searchsorted(first, u[3])
        return jax.lax.scan(step, carry, drawn)[0]

    def run(steps: int) -> Any:
        zeros = jnp.zeros((model.n_states, actions))
        carry = zeros, zeros, jnp.int32(model.start.argmax()), jnp.int32(0)
        for key in jax.random.split(jax.random.key(0), max(1, steps // block)):
            carry = run_block(carry, key)
        return carry[0].block_until_ready()

    return run


class TutorialAgent:
    """The NumPy agent of the tutorials."""

    def __init__(self, states: int, actions: int) -> None:
        self.q, self.n = np.zeros((states, actions)), np.zeros((states, actions))
        self.rng = np.random.default_rng(0)

    def act(self, s: int) -> int:
        """Choose ε-greedily."""
        if self.rng.random() < EPSILON:
            return int(self.rng.integers(self.q.shape[1]))
        return int(np.argmax(self.q[s]))

    def update(self, s: int, a: int, r: float, after: int, ended: bool, cut: bool) -> None:
        """Make the Q-learning update."""
        self.n[s, a] += 1
        target = r if ended else r + GAMMA * np.max(self.q[after])
        self.q[s, a] += self.n[s, a] ** -EXPONENT * (target - self.q[s, a])


def own_loop(agent: Any, env: Any, steps: int) -> None:
    """Step an environment with anything that has `act` and `update`."""
    s, _ = env.reset(seed=0)
    for _ in range(steps):
        a = agent.act(s)
        after, r, ended, cut, _ = env.step(a)
        agent.update(s, a, r, after, ended, cut)
        s = env.reset()[0] if ended or cut else after


def bare_steps(env: Any, actions: list[Any]) -> None:
    """Step an environment through actions drawn beforehand: the limit without a model."""
    env.reset(seed=0)
    for action in actions:
        _, _, ended, cut, _ = env.step(action)
        if ended or cut:
            env.reset()

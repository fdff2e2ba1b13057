import itertools
from collections import Counter

import gymnasium
import numpy as np
import pytest
from scipy.stats import binom

import dwindle as dw

RULES = [{"natural": n, "sab": s} for n, s in itertools.product([False, True], repeat=2)]


def outcomes(model, state, action):
    """Return the chance of each (observation, reward, terminated)."""
    chances, pair = Counter(), 2 * state + action
    for k in range(model.offsets[pair], model.offsets[pair + 1]):
        following = model.next_states[k]
        seen = model.states[following if model.observed is None else model.observed[following]]
        chances[seen, model.rewards[k], model.terminated[k]] += model.probabilities[k]
    return chances


def assert_drawn_from(counts, chances):
    assert counts.keys() <= chances.keys()
    seen, p = np.array([counts[key] for key in chances]), np.array(list(chances.values()))
    low, high = binom.interval(1 - 1e-6, counts.total(), np.minimum(p, 1))
    assert ((low <= seen) & (seen <= high)).all()


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("hand", [[1, 10], [1, 5, 5], [1, 6], [10, 8]])
def test_each_move_agrees_with_the_real_environment(rules, hand):
    env = gymnasium.make("Blackjack-v1", **rules).unwrapped
    model = dw.MDP.from_gymnasium(env)
    env.reset(seed=0)
    for showing, action in [(1, 0), (6, 0), (10, 1)]:
        counts = Counter()
        for hidden in np.minimum(env.np_random.integers(1, 14, 1500), 10).tolist():
            env.player, env.dealer = list(hand), [showing, hidden]
            before = env._get_obs()
            counts[env.step(action)[:3]] += 1
        state = model.states.index(before)
        if hand == [1, 10] and model.observed is not None:
            state = np.flatnonzero(model.observed == state)[-1]
        assert_drawn_from(counts, outcomes(model, state, action))


def test_the_deal_agrees_with_the_real_environment():
    env = gymnasium.make("Blackjack-v1")
    model = dw.MDP.from_gymnasium(env)
    env.reset(seed=0)
    chances = dict(zip(model.states, np.bincount(model.observed, model.start), strict=True))
    assert_drawn_from(Counter(env.reset()[0] for _ in range(10_000)), chances)
    naturals = model.start[model.state_index.size :].sum()
    assert naturals == pytest.approx(2 * 1 / 13 * 4 / 13)


@pytest.mark.parametrize(("gamma", "value"), [(0.99, -0.0430261899), (1, -0.0431131054)])
def test_the_optimal_value(gamma, value):
    assert dw.solve("Blackjack-v1", gamma=gamma).value == pytest.approx(value, abs=1e-9)


def test_training_is_compiled_and_sees_only_observations():
    learner = dw.QLearning(gamma=1, learning_rate=dw.polynomial_decay(1, 0.85), epsilon=0.5)
    agent = dw.train("Blackjack-v1", learner, steps=3_000_000, seed=0)
    assert agent.compiled
    assert agent.q.shape == (32 * 11 * 2, 2)
    assert (agent.predict((20, 10, 0)), agent.predict((12, 10, 0))) == (0, 1)
    assert dw.evaluate(agent, "Blackjack-v1").regret < 0.003

"""Problems of the kinds that users bring, from their definition to a scored policy."""

import enum
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import dwindle as dw
from dwindle.problems import load_object

INVENTORY = Path(__file__).parents[2] / "examples" / "inventory.py"


def greedy_episodes(agent, env_id, episodes=20):
    """Step Gymnasium itself, and return each episode's length and whether it terminated."""
    env, results = gymnasium.make(env_id), []
    for seed in range(episodes):
        observation, steps, terminated, truncated = env.reset(seed=seed)[0], 0, False, False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(agent.predict(observation))
            steps += 1
        results.append((steps, terminated))
    return np.array(results).T


def test_binned_mountain_car_reaches_the_flag():
    learner = dw.SarsaLambda(
        gamma=0.99,
        learning_rate=dw.per_step(dw.linear_decay(0.2, 0)),
        epsilon=0,
        initial_q=0,
        trace_decay=0.9,
    )
    agent = dw.train("MountainCar-v0", learner, steps=200_000, bins=20, seed=0)
    assert greedy_episodes(agent, "MountainCar-v0")[1].mean() >= 0.9


def test_binned_cart_pole_balances():
    learner = dw.QLearning(
        gamma=0.99,
        learning_rate=dw.harmonic_decay(0.5, 300),
        epsilon=dw.linear_decay(1, 0.05),
        initial_q=0,
    )
    bins = [1, (3, -1.5, 1.5), (6, -0.21, 0.21), (8, -1.5, 1.5)]
    agent = dw.train("CartPole-v1", learner, steps=150_000, bins=bins, seed=0)
    lengths, _ = greedy_episodes(agent, "CartPole-v1")
    assert lengths.mean() > 195


def shop_values():
    """Return the optimum and the reorder rule's value by plain iteration, without dwindle."""
    day, demand = load_object(f"{INVENTORY}:day"), load_object(f"{INVENTORY}:DEMAND")

    def worth(values, stock, order):
        days = (day(stock, order, asked) for asked in range(5))
        return sum(
            p * (gain + 0.95 * values[left]) for p, (left, gain) in zip(demand, days, strict=True)
        )

    best = rule = [0.0] * 11
    for _ in range(400):
        best = [max(worth(best, s, order) for order in range(11 - s)) for s in range(11)]
        rule = [worth(rule, s, 6 - s if s < 3 else 0) for s in range(11)]
    return best[0], rule[0]


def test_the_inventory_is_solved_learnt_both_ways_and_beats_the_reorder_rule():
    model, simulator = f"{INVENTORY}:model", f"{INVENTORY}:simulator"
    rule = load_object(f"{INVENTORY}:reorder_rule")
    optimum, rule_value = shop_values()
    assert dw.solve(model, gamma=0.95).value == pytest.approx(optimum, abs=1e-5)
    assert dw.evaluate(rule, model, gamma=0.95).value == pytest.approx(rule_value, abs=1e-5)
    sampled = dw.evaluate(rule, simulator, gamma=0.95, episodes=300, seed=0)
    assert sampled.value == pytest.approx(rule_value, abs=3)

    learner = dw.QLearning(
        gamma=0.95, learning_rate=dw.harmonic_decay(1, 30), epsilon=0.3, initial_q=0
    )
    for env in (model, simulator):
        agent = dw.train(env, learner, steps=200_000, seed=0)
        assert agent.compiled
        assert rule_value < 0.95 * optimum < dw.evaluate(agent, model).value


class Echo(gymnasium.Env):
    """Pays for an action that repeats the observation, in a space too large to allocate."""

    observation_space = spaces.Dict(
        shown=spaces.MultiDiscrete([2, 2], start=[5, -1]), site=spaces.Discrete(10**12)
    )
    action_space = spaces.MultiDiscrete([2, 2], start=[5, -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {"shown": self.np_random.integers(0, 2, 2) + np.array([5, -1]), "site": 10**11}
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.seen, float((action == self.seen["shown"]).all()), True, False, {}


def test_structured_spaces_train_predict_and_reload(tmp_path):
    agent = dw.train(Echo, dw.QLearning(learning_rate=1, epsilon=1), episodes=300, seed=0)
    agent.save(tmp_path / "echo.npz")
    for twin in (agent, dw.Agent.load(tmp_path / "echo.npz")):
        assert twin.predict({"site": 10**11, "shown": [6, -1]}).tolist() == [6, -1]
        twin.predict({"site": 3, "shown": [5, 0]}, default=None)
        assert twin.q.shape == (4, 4)


class Door(enum.Enum):
    LEFT = 0
    RIGHT = 1


def test_enum_labels_are_saved_and_training_carries_on(tmp_path):
    def step(state, action, rng):
        assert isinstance(action, Door)
        return state, float(action is state), True

    doors = dw.Simulator(step, start=lambda rng: Door(rng.integers(2)), actions=Door)
    learner = dw.QLearning(learning_rate=1, epsilon=1)
    dw.train(doors, learner, episodes=50, seed=0).save(tmp_path / "doors.npz")
    agent = dw.Agent.load(tmp_path / "doors.npz")
    agent.train(doors, episodes=50)
    assert [agent.predict(door) for door in Door] == list(Door)
    assert (agent.q.shape, agent.visits.sum()) == ((2, 2), 100)

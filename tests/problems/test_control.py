"""Our equations of classic control against Gymnasium's environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import DiscretizeAction, TransformReward

import dwindle as dw
from dwindle.problems import resolve

CASES = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"kinematics_integrator": "semi-implicit", "_sutton_barto_reward": True}),
    ("CartPole-v1", {"gravity": 3.0, "length": 0.8, "masspole": 0.3, "force_mag": 4, "tau": 0.05}),
    ("MountainCar-v0", {}),
    ("MountainCar-v0", {"force": 0.01, "goal_velocity": 0.02, "max_speed": 0.05}),
    ("MountainCarContinuous-v0", {}),
    ("MountainCarContinuous-v0", {"power": 0.02, "max_action": 0.5}),
    ("Pendulum-v1", {}),
    ("Pendulum-v1", {"g": 4.0, "m": 0.7, "l": 1.3, "max_torque": 1.1, "max_speed": 3}),
    ("Acrobot-v1", {}),
    ("Acrobot-v1", {"book_or_nips": "nips", "torque_noise_max": 0.5, "AVAIL_TORQUE": [-9, 0, 7]}),
]


def make(name, attributes=()):
    env = gymnasium.make(name)
    vars(env.unwrapped).update(attributes)
    return DiscretizeAction(env, 5) if isinstance(env.action_space, gymnasium.spaces.Box) else env


@pytest.mark.parametrize(("name", "attributes"), CASES)
def test_each_step_is_gymnasiums(name, attributes):
    env, chooser = make(name, attributes), np.random.default_rng(0)
    twin = resolve(env).simulator
    for seed in range(8):
        rng = np.random.default_rng(seed)
        state, theirs = twin.draw_start(rng), env.reset(seed=seed)[0]
        assert twin.observe(state) == pytest.approx(theirs, abs=2e-7)
        for action in chooser.integers(env.action_space.n, size=20).repeat(10).tolist():
            state, reward, ended = twin.draw(state, action, rng, 0)
            theirs, their_reward, they_ended, _, _ = env.step(action)
            assert twin.observe(state) == pytest.approx(theirs, rel=2e-7, abs=1e-9)
            assert (reward, ended) == (pytest.approx(their_reward, rel=1e-9), they_ended)
            if ended:
                break
            # Last digits would grow, so each step starts from Gymnasium's state.
            state = (*map(float, env.unwrapped.state), *state[len(env.unwrapped.state) :])


@pytest.mark.parametrize(
    ("name", "bins"),
    [
        ("CartPole-v1", [2, (3, -1, 1), 8, (6, -2, 2)]),
        ("MountainCar-v0", 12),
        ("Pendulum-v1", 5),
        ("MountainCarContinuous-v0", 9),
    ],
)
def test_binned_training_is_the_same_both_ways(name, bins):
    fast, slow = (
        dw.train(make(name), dw.QLearning(), steps=1500, bins=bins, seed=2, compiled=x)
        for x in (True, False)
    )
    assert fast.compiled and not slow.compiled
    assert np.array_equal(fast.visits, slow.visits) and fast.q == pytest.approx(slow.q, rel=1e-9)


def test_anything_that_may_change_the_steps_is_stepped(monkeypatch):
    class Windy(gymnasium.envs.classic_control.MountainCarEnv):
        def step(self, action):
            return super().step(2)

    wrapped = TransformReward(gymnasium.make("MountainCar-v0"), abs)
    for env, reason in ((Windy(), "own step"), (wrapped, "TransformReward")):
        with pytest.raises(dw.DwindleError, match=reason):
            dw.train(env, dw.QLearning(), steps=10, bins=4, compiled=True)
    monkeypatch.setattr(gymnasium.envs.classic_control.pendulum, "DEFAULT_X", 1.0)
    with pytest.raises(dw.DwindleError, match="differ from the equations"):
        dw.train(make("Pendulum-v1"), dw.QLearning(), steps=10, bins=4, compiled=True)

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import dwindle as dw
from dwindle.engine import schedule_tables

PLAIN = dw.QLearning(epsilon=0.1, learning_rate=0.1, initial_q=0)
COIN = dw.MDP.from_outcomes([[[(0.5, 0, 0.0, True), (0.5, 0, 1.0, True)]]])
both_loops = pytest.mark.parametrize("compiled", [True, False])


@both_loops
def test_a_seed_repeats_a_run_and_starts_vary(compiled):
    first, again, other = (
        dw.train("Taxi-v4", PLAIN, episodes=100, seed=seed, compiled=compiled, max_episode_steps=1)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first.q, again.q)
    assert not np.array_equal(first.q, other.q)
    assert first.visits.any(axis=1).sum() > 70


def test_without_a_seed_runs_differ():
    first, second = (dw.train("windy-random", PLAIN, steps=500) for _ in range(2))
    assert not np.array_equal(first.q, second.q)


@both_loops
def test_a_run_that_never_ends_is_cut_at_1000_steps(compiled):
    stuck = dw.QLearning(epsilon=0, learning_rate=0)
    agent = dw.Agent(stuck, 48, 4, seed=0)
    agent.set_tables(np.tile([1.0, 0, 0, 0], (48, 1)), np.zeros((48, 4), int))
    agent.train("CliffWalking-v1", episodes=2, compiled=compiled)
    assert (agent.steps, agent.truncations) == (2000, 2)


@both_loops
def test_a_given_time_limit_replaces_the_environments(compiled):
    wander = dw.QLearning(epsilon=1)
    options = {"episodes": 5, "seed": 0, "compiled": compiled, "masks": False}
    assert dw.train("Taxi-v4", wander, **options).history["length"].max() == 200
    longer = dw.train("Taxi-v4", wander, max_episode_steps=300, **options)
    assert longer.history["length"].max() == 300


def test_the_compiled_loop_samples_each_outcome_at_its_chance():
    chances = np.array([0.5, 0.001, 0.249, 0.05, 0.2])
    fan = [[[(p, state + 1, 0.0, False) for state, p in enumerate(chances)]]]
    model = dw.MDP.from_outcomes(fan + [[[(1.0, 0, 0.0, True)]]] * 5, start=0)
    episodes = 1_000_000
    counts = dw.train(model, PLAIN, episodes=episodes, seed=0).visits[1:, 0]
    assert (abs(counts - episodes * chances) < 4 * np.sqrt(episodes * chances)).all()


def test_a_pair_with_very_many_outcomes_is_sampled_right():
    states = 400
    fan = [[[((s + 1) / (states * (states + 1) / 2), s, s, True) for s in range(states)]]]
    model = dw.MDP.from_outcomes(fan + [[[(1.0, 0, 0.0, True)]]] * (states - 1), start=0)
    agent = dw.train(model, PLAIN, episodes=200_000, seed=0)
    assert agent.total_reward / agent.episodes == pytest.approx(2 * (states - 1) / 3, abs=1)


def test_history_merges_neighbours_however_training_is_split():
    learner = dataclasses.replace(PLAIN, epsilon=dw.linear_decay(1, 0, 2**19))
    early = dw.train(COIN, learner, episodes=2**17, seed=0)
    first_rows = early.history
    assert first_rows["episode"].tolist() == list(range(1, 2**17 + 1))
    merged = early.train(COIN, episodes=2**17 + 5).history
    assert merged.equals(dw.train(COIN, learner, episodes=2**18 + 5, seed=0).history)
    assert len(merged) == 2**16 + 2
    assert merged["episode"].iloc[[0, 1, -2, -1]].tolist() == [4, 8, 2**18 + 4, 2**18 + 5]
    for column in ("episode_return", "length", "epsilon"):
        means = first_rows[column].to_numpy().reshape(-1, 4).mean(axis=1)
        assert np.allclose(merged[column][: 2**15], means)
    assert merged["epsilon"].iloc[-1] == pytest.approx(1 - (2**18 + 4) / 2**19)


@both_loops
def test_callbacks_come_on_time_and_can_stop(compiled):
    seen = []

    def watch(agent):
        seen.append(agent.episodes)
        return len(seen) == 3

    options = {"seed": 0, "compiled": compiled}
    agent = dw.train("corridor", PLAIN, episodes=100, callback=watch, every=7, **options)
    assert seen == [7, 14, 21]
    assert np.array_equal(agent.q, dw.train("corridor", PLAIN, episodes=21, **options).q)


def test_a_callback_may_replace_the_learner():
    def calm_down(agent):
        agent.learner = dataclasses.replace(agent.learner, epsilon=0.5)

    agent = dw.train(COIN, PLAIN, steps=4, callback=calm_down, every=[2])
    assert agent.history["epsilon"].tolist() == [0.1, 0.1, 0.5, 0.5]


@pytest.mark.parametrize(("unit", "clock"), [("steps", "per_step"), ("episodes", "per_episode")])
def test_an_omitted_horizon_becomes_the_first_budget(unit, clock):
    fade = dw.stretched_exponential_decay()
    agent = dw.train("corridor", dw.QLearning(epsilon=fade, learning_rate=fade), **{unit: 50})
    agent.train("corridor", **{unit: 70})
    expected = getattr(dw, clock)(dw.stretched_exponential_decay(50))
    assert agent.learner.epsilon == agent.learner.learning_rate == expected


def test_an_omitted_horizon_needs_a_budget_in_its_unit():
    with pytest.raises(dw.DwindleError, match="horizon"):
        dw.Agent(dw.QLearning(epsilon=dw.linear_decay()), 2, 2).act(0)
    with pytest.raises(dw.DwindleError, match="horizon"):
        dw.train("corridor", dw.QLearning(epsilon=dw.per_step(dw.linear_decay())), episodes=5)


def test_only_update_ticks_the_clocks():
    agent = dw.Agent(dw.QLearning(epsilon=dw.per_state(dw.polynomial_decay(1, 1))), 2, 2)
    agent.act(0), agent.predict(0)
    assert agent.epsilon(0) == 1
    agent.update(0, 0, 0.0, 1, False)
    assert (agent.epsilon(0), agent.epsilon(1)) == (0.5, 1)


def test_a_python_schedule_is_called_once_for_each_k():
    calls = []

    def rate(k):
        calls.append(k)
        return 1 / k

    mine, built_in = (
        dw.train("corridor", dataclasses.replace(PLAIN, learning_rate=s), steps=200_000, seed=0)
        for s in (rate, dw.harmonic_decay(1, 1))
    )
    assert len(calls) == len(set(calls)) >= mine.visits.max()
    assert np.array_equal(mine.q, built_in.q)


def test_pages_of_a_schedule_can_be_dropped_and_filled_again(monkeypatch):
    learner = dataclasses.replace(PLAIN, learning_rate=dw.polynomial_decay(1, 0.6))
    roomy = dw.train("corridor", learner, steps=400_000, seed=0)
    monkeypatch.setitem(schedule_tables._PAGES_KEPT, "per_pair", 5)
    assert np.array_equal(roomy.q, dw.train("corridor", learner, steps=400_000, seed=0).q)


@both_loops
def test_a_schedule_is_refused_only_at_a_value_that_the_run_reaches(compiled):
    learner = dw.QLearning(epsilon=dw.per_step(lambda k: 0.1 if k <= 50 else -3))
    assert dw.train("corridor", learner, steps=50, compiled=compiled).steps == 50
    with pytest.raises(dw.DwindleError, match="-3 at k = 51") as caught:
        dw.train("corridor", learner, steps=60, compiled=compiled)
    assert caught.value.agent.steps == 50


@pytest.mark.parametrize("fault", [KeyboardInterrupt, RuntimeError])
def test_an_exception_carries_the_agent(fault):
    class Breaks(gym.Wrapper):
        left = 90

        def step(self, action):
            self.left -= 1
            if self.left < 0:
                raise fault
            return super().step(action)

    with pytest.raises(fault) as caught:
        dw.train(Breaks(gym.make("FrozenLake-v1")), PLAIN, steps=1000)
    assert caught.value.agent.steps == caught.value.agent.visits.sum() == 90


def test_an_open_episode_is_closed_unless_the_same_model_carries_on():
    agent = dw.train("windy", dw.Sarsa(), steps=5, seed=0)
    assert agent.train("windy", steps=5).episodes == 0
    assert agent.train("windy-random", steps=5).history["length"].tolist() == [10]
    assert agent.train("windy-random", steps=5, compiled=False).episodes == 2
    assert agent.train("windy-random", steps=5, compiled=False).truncations == 3


@both_loops
def test_masks_are_followed_by_default_and_remembered(compiled):
    legal = dw.MDP.from_gymnasium(gym.make("Taxi-v4")).legal
    agent = dw.train("Taxi-v4", PLAIN, steps=3000, seed=0, compiled=compiled)
    assert not agent.visits[~legal].any()
    assert all(legal[s, agent.predict(s)] for s in np.flatnonzero(agent.visits.any(axis=1)))
    assert agent.train("Taxi-v4", steps=3000, masks=False, compiled=compiled).visits[~legal].any()


@both_loops
def test_states_and_actions_are_matched_by_label(compiled):
    model = dw.MDP.from_function(
        lambda s, a: [(1.0, "b", {"x": 1, "y": 2, "z": 3}[a], s == "b")],
        start="a",
        actions=lambda s: ["x", "y", "z"] if s == "b" else ["x", "y"],
    )
    agent = dw.Agent(dw.QLearning(gamma=1, epsilon=1, learning_rate=1), ["b", "a"], ["z", "x", "y"])
    agent.train(model, steps=300, compiled=compiled)
    assert agent.q.tolist() == [[3, 1, 2], [0, 4, 5]]


def test_exploring_starts_reach_every_pair():
    model = dw.MDP.from_outcomes(
        [[[(1.0, s, -a, True)] for a in range(3)] for s in range(4)], start=0
    )
    greedy = dataclasses.replace(PLAIN, epsilon=0)
    assert dw.train(model, greedy, episodes=1200, seed=0, exploring_starts=True).visits.min() > 60


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("corridor", {}, "one budget"),
        ("corridor", {"steps": 1, "episodes": 1}, "one budget"),
        ("corridor", {"steps": -5}, "-5"),
        ("corridor", {"steps": 1.5}, "1.5"),
        ("corridor", {"steps": 5, "seed": -1}, "seed"),
        ("corridor", {"steps": 5, "every": 2}, "callback"),
        ("corridor", {"steps": 5, "max_episode_steps": 0}, "max_episode_steps"),
        ("corridor", {"steps": 5, "gamma": 0.9}, "belong to the learner"),
        ("CartPole-v1", {"steps": 5, "features": False}, "bins"),
        (
            gym.make("Taxi-v4", fickle_passenger=True),
            {"steps": 5, "compiled": True},
            "must be stepped",
        ),
    ],
)
def test_bad_options_name_their_cause(env, options, cause):
    with pytest.raises(dw.DwindleError, match=cause):
        dw.train(env, PLAIN, **options)


@both_loops
def test_other_spaces_are_refused(compiled):
    agent = dw.train("FrozenLake8x8-v1", PLAIN, steps=5)
    with pytest.raises(dw.DwindleError, match="64 states are not the 16"):
        agent.train("FrozenLake-v1", steps=5, compiled=compiled)


def test_an_action_that_cannot_be_taken_is_not_tried_even_without_masks():
    def actions(state):
        return ["stop"] if state else ["go", "stop"]

    model = dw.MDP.from_function(lambda s, a: [(1, 1, 1, a == "stop")], start=0, actions=actions)
    simulator = dw.Simulator(lambda s, a, rng: (1, 1, a == "stop"), start=0, actions=actions)
    for env in (model, simulator):
        agent = dw.train(env, dw.QLearning(epsilon=1), steps=200, masks=False, compiled=False)
        assert np.count_nonzero(agent.visits) == 3


def test_only_true_stops_training():
    assert dw.train("corridor", PLAIN, steps=50, callback=lambda agent: agent.q).steps == 50
    assert dw.train("corridor", PLAIN, steps=50, callback=lambda a: a.visits.sum() > 6).steps == 7


def test_evaluating_on_the_environment_being_stepped_teaches_nothing_false():
    chain = dw.MDP.from_outcomes(
        [[[(1.0, min(s + 1, 4), s == 4, s == 4)]] for s in range(5)], start=0
    )
    env = chain.as_env()
    agent = dw.train(
        env,
        dw.QLearning(gamma=0.5, learning_rate=1),
        steps=700,
        compiled=False,
        every=7,
        callback=lambda agent: dw.evaluate(agent, env, exact=False, episodes=2),
    )
    assert agent.q.ravel().tolist() == [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1]


def test_a_refused_call_sets_no_horizon():
    agent = dw.Agent(dw.QLearning(epsilon=dw.linear_decay()), 5, 2)
    with pytest.raises(dw.DwindleError):
        agent.train("windy", episodes=10)
    assert agent.train("corridor", episodes=30).learner.epsilon.horizon == 30


def test_another_thread_saves_whole_steps(tmp_path):
    agent = dw.train("corridor", dw.MonteCarlo(), steps=1)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(agent.train, "corridor", steps=3_000_000) for _ in range(2)]
        while not all(run.done() for run in runs):
            agent.save(tmp_path / "a.npz")
            saved = dw.Agent.load(tmp_path / "a.npz")
            assert saved.total_reward == -saved.steps


def test_held_steps_are_learnt_before_another_learner_takes_over():
    agent = dw.Agent(dw.MonteCarlo(gamma=1, epsilon=lambda k: 0.5, initial_q=0), 3, 1)
    agent.update(0, 0, 2.0, 1, False)
    agent.learner = dw.QLearning(initial_q=7)
    assert agent.q.ravel().tolist() == [2, 7, 7]

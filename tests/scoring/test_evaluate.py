import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse

import dwindle as dw
from dwindle.cli.evaluate import score_fields
from dwindle.objectives import Objective
from dwindle.problems import resolve
from dwindle.scoring import ExactScorer

LEFT, RIGHT = 0, 1


def right(state):
    return RIGHT


@pytest.mark.parametrize(
    "policy", [right, dict.fromkeys(range(4), RIGHT), [RIGHT] * 5, np.ones(5, int)]
)
def test_a_rule_in_any_form(policy):
    score = dw.evaluate(policy, "corridor", 0.9)
    assert score.exact and score.interval is None
    assert (score.value, score.regret) == (approx(-4.056058, abs=1e-6), 0)
    # Four moves, each of which takes 1 / 0.8 tries.
    assert (score.episode_return, score.episode_length) == approx((-5, 5))


def test_a_rule_that_never_arrives():
    score = dw.evaluate({0: LEFT}, "corridor", 0.9, max_episode_steps=30)
    assert (score.value, score.regret) == approx((-10, 10 - 4.056058))
    assert (score.episode_return, score.episode_length, score.cut_off) == (-30, 30, 1)
    assert "100.0% cut off at 30" in dict(score_fields(score))["episode length"]
    assert dw.evaluate({0: LEFT}, "corridor", 1).regret == inf


@pytest.mark.parametrize("size", [2, 13])
def test_a_huge_time_limit_costs_nothing(size):
    ring = [[[(1, (s + 1) % size, float(s == 0), False)]] for s in range(size)]
    limit = size * 10**12 + 1
    score = dw.evaluate([0] * size, dw.MDP.from_outcomes(ring, start=0), max_episode_steps=limit)
    assert (score.episode_return, score.episode_length) == (10**12 + 1, limit)


@pytest.mark.parametrize(
    ("name", "wins"), [("FrozenLake-v1", 0.7401648978), ("FrozenLake8x8-v1", 0.8629553800)]
)
def test_episode_return_keeps_to_the_registered_time_limit(name, wins):
    assert dw.evaluate(dw.solve(name), name).episode_return == approx(wins, abs=1e-9)


def test_a_rule_is_asked_only_where_it_goes():
    def rule(state):
        assert state < 4
        return RIGHT

    assert dw.evaluate(rule, "corridor", 1).value == approx(-5)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: RIGHT}, "reaches state 1 and has no action"),
        (lambda state: 7, "in state 0 the policy takes 7"),
        (lambda state: None, "takes None"),
        ([RIGHT] * 3, "list of 3 actions"),
        ("agent.npz", "Agent.load"),
        (3, "a policy is"),
        (np.zeros((5, 2)), "give its argmax"),
    ],
)
def test_a_faulty_rule(policy, message):
    with pytest.raises(dw.DwindleError, match=message):
        dw.evaluate(policy, "corridor")


def test_an_impossible_action():
    model = dw.MDP.from_outcomes(
        {"a": {"go": [(1, "b", 0, False)]}, "b": {"stop": [(1, "b", 1, True)]}}, start="a"
    )
    with pytest.raises(dw.DwindleError, match="state 'b' and takes 'go', which is not possible"):
        dw.evaluate(lambda state: "go", model)


def test_a_random_rule_is_noticed_and_can_be_sampled():
    rng = np.random.default_rng(0)

    def coin(state):
        return int(rng.integers(4))

    with pytest.raises(dw.DwindleError, match="exact=False"):
        dw.evaluate(coin, "FrozenLake8x8-v1")
    low, high = dw.evaluate(coin, "FrozenLake-v1", exact=False, episodes=2000).interval
    assert low < dw.solve("FrozenLake-v1", epsilon=1).value < high


def test_policies_are_matched_by_label():
    outcomes = {
        "a": {"quit": [(1, "a", 1, True)], "go": [(1, "b", 0, False)]},
        "b": {"quit": [(1, "b", 8, True)], "go": [(1, "a", 0, False)]},
    }
    reordered = {state: dict(reversed(row.items())) for state, row in reversed(outcomes.items())}
    best = dw.solve(dw.MDP.from_outcomes(outcomes, start="a"), 0.5)
    for exact in (True, False):
        assert dw.evaluate(best, dw.MDP.from_outcomes(reordered, start="a"), exact=exact).value == 4


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("made_for", "scored_on"),
    [("Taxi-v4", "FrozenLake-v1"), ("FrozenLake8x8-v1", "FrozenLake-v1"), ("corridor", "windy")],
)
def test_a_policy_for_another_environment_is_refused(made_for, scored_on, exact):
    with pytest.raises(dw.DwindleError, match="another environment"):
        dw.evaluate(dw.solve(made_for), scored_on, exact=exact)


def test_an_agent_is_scored_as_it_predicts():
    agent = dw.train("FrozenLake-v1", dw.QLearning(gamma=0.9), steps=3000, seed=0)
    score = dw.evaluate(agent, "FrozenLake-v1")
    assert score.gamma == 0.9
    assert score.value == dw.evaluate(agent.predict, "FrozenLake-v1", 0.9).value


def test_a_perfect_masked_table_is_worth_the_optimum():
    env = gym.make("Taxi-v4", is_rainy=True)
    best = dw.solve(env)
    agent = dw.Agent(dw.QLearning(), env.observation_space, env.action_space)
    agent.set_tables(np.where(best.model.legal, best.q, 0), best.model.legal.astype(int))
    assert dw.evaluate(agent, env).value == approx(2.2476293236)
    assert dw.evaluate(agent, env, masks=False).value < -50


@pytest.mark.parametrize("name", ["Blackjack-v1", "Taxi-v4", "FrozenLake-v1"])
def test_sampling_agrees_with_the_model(name):
    best = dw.solve(name, 0.95)
    exact = dw.evaluate(best, name)
    sampled = dw.evaluate(best, gym.make(name), exact=False, episodes=1000)
    low, high = sampled.interval
    assert sampled.value == approx(exact.value, abs=high - low)
    assert sampled.episode_length == approx(exact.episode_length, rel=0.1)


def test_without_a_model_it_samples_and_says_so():
    coin = dw.Simulator(
        lambda s, a, rng: (s, float(rng.random() < 0.3), True), start=0, actions=[0]
    )
    score = dw.evaluate(lambda state: 0, coin, episodes=2000, seed=1)
    assert (score.exact, score.optimal, score.regret) == (False, None, None)
    assert score.sampled_episodes == 2000
    low, high = score.interval
    assert high - low == approx(2 * 1.96 * (0.3 * 0.7 / 2000) ** 0.5, rel=0.05)
    assert score.value == approx(0.3, abs=0.04)
    assert "sampled from 2,000 episodes" in dict(score_fields(score))["policy value"]
    assert dw.evaluate(lambda state: 0, coin, episodes=2000, seed=1).value == score.value
    assert dw.evaluate(lambda state: 0, coin, episodes=2000, seed=2).value != score.value
    assert dw.evaluate(lambda state: 0, coin, exact=True).value == approx(0.3)
    with pytest.raises(dw.DwindleError, match="cannot be scored exactly"):
        dw.evaluate(lambda state: 0, "CartPole-v1", exact=True)


class TakeTurns(gym.Env):
    """The first player collects 1, then the second collects 5."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.turn = 0
        return 0, {}

    def step(self, action):
        self.turn += 1
        return 1, [1, 5][self.turn - 1], self.turn == 2, False, {"opponent_next": True}


def test_the_opponents_rewards_count_against_the_first_player():
    score = dw.evaluate(lambda state: 0, TakeTurns(), 0.5, episodes=2)
    assert (score.value, score.episode_return) == (1 - 0.5 * 5, -4)


@pytest.mark.parametrize("reward", [float("nan"), None, "1"])
def test_a_sampled_reward_must_be_a_number(reward):
    env = gym.wrappers.TransformReward(TakeTurns(), lambda _: reward)
    with pytest.raises(dw.DwindleError, match="gave the reward"):
        dw.evaluate(lambda state: 0, env)


def test_a_binned_agent_brings_its_own_bins():
    env = gym.make("MountainCar-v0")
    agent = dw.Agent(dw.QLearning(), env.observation_space, env.action_space, bins=4)
    score = dw.evaluate(agent, "MountainCar-v0", episodes=2, max_episode_steps=250)
    assert (score.episode_return, score.cut_off) == (-250, 1)


@pytest.mark.parametrize(
    ("rewards", "expected"), [((10, 6), 0.1), ((2, -30), 0.1), ((0, -4), 0.1), ((0, 0), 0)]
)
def test_the_regret_that_counts_as_solved(rewards, expected):
    bandit = dw.MDP.from_outcomes([[[(1, 0, reward, True)] for reward in rewards]])
    assert ExactScorer(resolve(bandit), Objective(stated_gamma=0.9), True, 1).solved_within(
        0.05
    ) == approx(expected)


def test_threads_share_a_scorer():
    scorer = ExactScorer(resolve("windy-random"), Objective(stated_gamma=1), True, 1)
    solutions = [dw.solve("windy-random", gamma).to_policy() for gamma in (0.1, 0.5, 1)] * 20
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(scorer.value, solutions))
    assert values == [scorer.value(solution) for solution in solutions]
    assert values[2] == approx(-15038 / 729)


def test_scores_and_solutions_can_be_pickled():
    best = pickle.loads(pickle.dumps(dw.solve("corridor", 1)))
    score = pickle.loads(pickle.dumps(dw.evaluate(best, "corridor")))
    assert score.to_dict()["episode_length"] == approx(5)


def test_command(cli, tmp_path):
    path = tmp_path / "corridor.npz"
    dw.train("corridor", dw.QLearning(gamma=0.9), episodes=500, seed=0).save(path)
    result = cli("evaluate", path, "corridor", "--json").json
    assert (result["value"], result["regret"]) == (approx(-4.056058, abs=1e-6), 0)
    assert "-5 (exact)" in cli("evaluate", path, "corridor", "--gamma", 1).out
    assert "95% interval" in cli("evaluate", path, "corridor", "--sample", "--episodes", 9).out
    for arguments in [
        (tmp_path / "absent.npz", "corridor"),
        (path, "Taxi-v4"),
        (path, "CartPole-v1"),
    ]:
        refused = cli("evaluate", *arguments)
        assert (refused.status, refused.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("limit", [5000, 10**5, 10**13])
def test_episodes_that_end_rarely_are_followed_to_any_limit(limit):
    chance = 2.0**-30 if limit > 10**5 else 2.0**-14
    P = {s: {0: [(1 - chance, (s + 1) % 11, 2, False), (chance, 0, 2, True)]} for s in range(11)}
    model = dw.MDP.from_outcomes(P, start=0)
    score = dw.evaluate(lambda state: 0, model, max_episode_steps=limit)
    left = np.exp(limit * np.log1p(-chance))
    assert score.cut_off == approx(left, rel=1e-9)
    assert score.episode_length == approx((1 - left) / chance, rel=1e-6)
    assert score.episode_return == approx(2 * score.episode_length)


def test_a_large_well_mixed_model_agrees_with_plain_iteration():
    n, rng = 30_000, np.random.default_rng(0)
    places = np.repeat(np.arange(n), 3), rng.integers(n, size=3 * n)
    moves = sparse.csr_array((rng.dirichlet(np.ones(3), n).ravel(), places), shape=(n, n))
    rewards, here, earned = rng.normal(size=n), np.full(n, 1 / n), []
    for _ in range(1000):
        earned.append((here * rewards).sum())
        here = here @ moves
    score = dw.evaluate(np.zeros(n, int), dw.MDP.from_arrays(moves, rewards[:, None]), 0.95)
    assert score.value == approx((earned * 0.95 ** np.arange(1000)).sum(), rel=1e-10)
    assert (score.episode_return, score.episode_length) == approx((sum(earned), 1000), rel=1e-10)


@pytest.mark.parametrize(
    "make",
    [
        partial(dw.MDP.from_function, lambda s, a: [(1, s + 1, -1, s == 3)]),
        partial(dw.Simulator, lambda s, a, rng: (s + 1, -1, s == 3)),
    ],
)
def test_with_masks_off_sampling_keeps_to_the_possible_actions(make):
    env = make(start=0, actions=lambda state: ["walk"] if state else ["enter"])
    agent = dw.Agent(dw.QLearning(gamma=1), None, ["enter", "walk"])
    agent.update(0, "enter", 0, 0, True, False)
    assert dw.evaluate(agent, env, masks=False, exact=False, episodes=1).value == -4


@pytest.mark.parametrize("env", ["CartPole-v1", "Taxi-v4"])
def test_a_sampled_rule_must_take_an_action_of_the_problem(env):
    with pytest.raises(dw.DwindleError, match="the policy takes 9, which is not an action"):
        dw.evaluate(lambda state: 9, env, exact=False)


def test_swapped_arguments_are_named():
    with pytest.raises(dw.DwindleError, match="swap the two"):
        dw.evaluate(gym.make("Taxi-v4"), dw.solve("Taxi-v4"))


def test_a_series_is_read_by_its_labels():
    policy = pd.Series([LEFT, RIGHT, RIGHT, RIGHT, RIGHT], index=[4, 3, 2, 1, 0])
    assert dw.evaluate(policy, "corridor", 1).value == approx(-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_infinite_optimum_gives_no_regret_of_zero(sign):
    endless = dw.MDP.from_outcomes([[[(1, 0, sign, False)], [(1, 0, 9 * sign, False)]]])
    score = dw.evaluate({0: 0}, endless, gamma=1)
    assert (score.value, score.optimal, score.regret) == (sign * inf, sign * inf, None)
    assert "gamma below 1" in score.note
    with pytest.raises(dw.DwindleError, match="gamma below 1"):
        dw.compare(endless, gamma=1, steps=10)

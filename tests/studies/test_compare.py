import math
import threading

import gymnasium
import numpy as np
import pandas as pd
import pytest

import dwindle as dw

LEARNER = dw.QLearning(gamma=0.9, learning_rate=0.5, epsilon=0.1, initial_q=0)
OTHER = dw.Sarsa(gamma=0.9, learning_rate=0.1, epsilon=0.3, initial_q=0)
# In the corridor at γ = 0.9 moving right is worth this, and moving left -1 / (1 - 0.9).
BEST, LEFT = -4.056058, -10


def compare(learners=LEARNER, env="corridor", **options):
    return dw.compare(env, learners, **{"steps": 200, "seeds": 3, "workers": 1} | options)


def test_figures_of_a_problem_with_no_choice():
    # Every episode is three steps that pay 1, 2 and 4.
    steps = [[[(1, 1, 1, False)]], [[(1, 2, 2, False)]], [[(1, 0, 4, True)]]]
    chain = dw.MDP.from_outcomes(steps, start=0)
    runs = compare(env=chain, steps=10, checkpoints=[2, 7, 8], seeds=1).runs
    expected = {
        "checkpoint": [2, 7, 8, 10],
        "step": [2, 7, 8, 10],
        "episode": [0, 2, 2, 3],
        "value": [1 + 0.9 * 2 + 0.81 * 4] * 4,
        "regret": [0] * 4,
        "online_return": [3, 7, 7, 7],
        "episode_return": [math.nan, 7, math.nan, 7],
        "episode_length": [math.nan, 3, math.nan, 3],
    }
    for column, values in expected.items():
        assert runs[column].tolist() == pytest.approx(values, nan_ok=True), column


def test_fixed_policies_are_scored_exactly():
    policies = {"left": [0] * 5, "right": dict.fromkeys(range(5), 1)}
    study = compare(policies, gamma=0.9, seeds=6)
    left, right = study.summary.loc["left"], study.summary.loc["right"]
    assert (study.verdict, study.ranking) == ("right", ["right", "left"])
    assert left[["regret", "regret_low", "regret_high"]].tolist() == pytest.approx(
        [BEST - LEFT] * 3
    )
    assert (left["solved"], left["steps_to_solve"], left["online_return"]) == (0, math.inf, -1000)
    assert right[["regret", "solved", "online_return"]].tolist() == pytest.approx([0, 1, -5])


def test_an_infinite_regret_ranks_last_and_leaves_no_nan():
    learner = dw.QLearning(gamma=1, learning_rate=0.5, epsilon=0.1)
    study = compare({"stuck": lambda state: 0, "learner": learner}, steps=2000, seeds=8)
    assert study.summary["regret"].to_dict() == {"learner": 0, "stuck": math.inf}
    assert study.verdict == "learner"
    assert not study.summary.isna().any(axis=None)


def test_equally_good_settings_all_stay_in_the_running():
    settings = {"a": LEARNER, "best": dw.solve("corridor", gamma=0.9), "left": lambda state: 0}
    study = compare(settings, steps=5000, seeds=10)
    assert study.verdict is None
    assert set(study.contenders) == {"a", "best"}


def test_too_few_seeds_name_no_winner_and_say_so():
    study = compare({"left": lambda state: 0, "a": LEARNER}, steps=5000, seeds=5)
    assert study.verdict is None
    assert "at least 6 seeds" in study.explanation


def test_steps_to_solve_wait_until_a_run_stays_solved():
    study = compare(steps=400, checkpoints=4)
    study.figures["solved"] = np.array([[[1, 0, 1, 1], [1, 1, 1, 1], [1, 1, 1, 0]]], bool)
    assert study.summary["steps_to_solve"].item() == 300
    assert study.summary["solved"].item() == pytest.approx(2 / 3)


def test_the_tolerance_sets_what_counts_as_solved():
    left = {"left": lambda state: 0}
    assert compare(left, gamma=0.9, tolerance=0.1).solved_within == pytest.approx(
        2 * compare(left, gamma=0.9).solved_within
    )


def test_runs_depend_on_neither_names_nor_company_nor_checkpoints():
    alone = compare({"a": LEARNER}, checkpoints=1)
    beside = compare({"first": OTHER, "renamed": LEARNER}, seeds=5)
    earned = alone.figures["online_return"][0, :, -1]
    assert earned.tolist() == beside.figures["online_return"][1, :3, -1].tolist()
    assert len(set(earned)) == 3
    assert not set(earned) & set(compare(seed=1).figures["online_return"][0, :, -1])


def test_a_run_can_be_trained_again():
    study = compare({"a": LEARNER, "b": LEARNER}, "FrozenLake-v1", steps=5000)
    agent = study.agent("b", run=2)
    last = study.runs.query("name == 'b' and run == 2").iloc[-1]
    assert agent.episodes == last["episode"]
    assert dw.evaluate(agent, "FrozenLake-v1").value == last["value"]


def test_the_python_call_repeats_the_study():
    fading = dw.Sarsa(gamma=0.9, epsilon=dw.stretched_exponential_decay())
    soft = dw.QLearning(gamma=0.9, exploration=dw.Softmax(0.5))
    study = compare({"it's": soft, "b": fading}, checkpoints=[5, 50], seed=4, masks=False)
    names = {}
    exec(study.command, names)
    pd.testing.assert_frame_equal(names["study"].runs, study.runs)


def test_a_list_of_learners_is_named_by_what_differs():
    slower = dw.QLearning(gamma=0.9, learning_rate=0.25, epsilon=0.1, initial_q=0)
    assert list(compare([LEARNER, slower, slower]).settings) == [
        "α = 0.5",
        "α = 0.25",
        "α = 0.25 (2)",
    ]


def test_with_no_learners_it_compares_the_usual_schedules():
    study = dw.compare("corridor", gamma=0.9, seeds=1)
    assert len(study.summary) == 8
    assert {learner.gamma for learner in study.settings.values()} == {0.9}


def test_learners_with_different_discounts_are_scored_at_one():
    learners = [LEARNER, dw.QLearning(gamma=0.5)]
    with pytest.raises(dw.DwindleError, match="give gamma="):
        compare(learners)
    assert compare(learners, gamma=0.9).optimal == pytest.approx(BEST)


def test_without_a_model_it_ranks_by_sampled_return():
    def step(state, action, rng):
        return 0, action + rng.normal(0, 0.1), True

    simulator = dw.Simulator(step, start=0, actions=[0, 1])
    study = compare({"zero": lambda state: 0, "learner": LEARNER}, simulator, seeds=8)
    assert study.verdict == "learner"
    assert study.summary["value"].tolist() == pytest.approx([1, 0], abs=0.05)
    assert (study.exact, study.optimal) == (False, None)
    assert "regret" not in study.summary


def test_scoring_does_not_disturb_an_environment_object():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: r - 0.01)
    often, once = (compare(env=env, checkpoints=n, score_episodes=2) for n in (10, 1))
    assert not often.exact
    for column in ("episode", "online_return", "value"):
        assert often.figures[column][..., -1].tolist() == once.figures[column][..., -1].tolist()


def test_an_environment_that_cannot_be_copied_is_refused():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), float)
    env.lock = threading.Lock()
    with pytest.raises(dw.DwindleError, match="give a function that makes it"):
        compare(env=env)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learners": {}}, "as a dict"),
        ({"learners": "sarsa"}, "as a dict"),
        ({"learners": {0.5: LEARNER}}, "must be text"),
        ({"learners": {"\ud800": LEARNER}}, "must be text"),
        ({"learners": {"a": dw.Sarsa}}, "not its class"),
        ({"learners": {"a": 0.1}}, "neither a learner nor a policy"),
        ({"learners": {"a": dw.harmonic_decay()}}, "put a schedule in a learner"),
        ({"learners": {"a": dw.Sarsa(epsilon=dw.per_episode(dw.linear_decay()))}}, "^a: .*horizon"),
        ({"learners": {"a": dw.Sarsa(learning_rate=lambda k: -1)}}, "^a: "),
        ({"episodes": 5}, "not both"),
        ({"steps": 0}, "steps must be"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": 10**9}, "at most 200,000 runs"),
        ({"seeds": 10**5, "steps": 10**4, "checkpoints": 10**4}, "fewer seeds or checkpoints"),
        ({"seed": -1}, "seed must be"),
        ({"gamma": 1.5}, "gamma must be"),
        ({"tolerance": math.nan}, "tolerance must be"),
        ({"metric": "regrett"}, "did you mean regret"),
        ({"checkpoints": [500]}, "at most 200"),
        ({"checkpoints": range(1, 10**12)}, "number of checkpoints"),
        ({"workers": 0}, "workers must be"),
        ({"cluster": "anything"}, "not both"),
        ({"cluster": 3, "workers": None}, "a Dask client"),
        ({"measures": {"regret": len}}, "cannot be named"),
        ({"measures": {"q": 3}}, "must be a function"),
        ({"measures": {"q": lambda agent: agent.q}}, "one number"),
    ],
)
def test_bad_input_is_refused_in_a_line(options, message):
    with pytest.raises(dw.DwindleError, match=message) as caught:
        compare(**options)
    assert "\n" not in str(caught.value)

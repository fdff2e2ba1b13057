import pickle
from collections import Counter

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import dwindle as dw
from dwindle import MDP, DwindleError
from dwindle.spaces import RangeIndexer

MACHINE = {
    "new": {"run": [(0.75, "new", 2, False), (0.25, "worn", 2, False)]},
    "worn": {"run": [(1.0, "scrap", 1, True)], "mend": [(1.0, "new", -3, False)]},
}


def one_pair(*outcomes, **options):
    return MDP.from_outcomes({"here": {"go": list(outcomes)}}, **options)


def test_labels_legal_actions_and_the_default_start():
    model = MDP.from_outcomes(MACHINE)
    assert (model.states, model.actions) == (["new", "worn", "scrap"], ["run", "mend"])
    assert model.legal.tolist() == [[True, False], [True, True], [False, False]]
    assert model.offsets.tolist() == [0, 2, 2, 3, 4, 4, 4]
    assert model.next_states.tolist() == [0, 1, 2, 0]
    assert model.start.tolist() == [0.5, 0.5, 0]


def test_numbered_states_keep_their_numbers_in_any_order():
    model = MDP.from_outcomes({1: {1: [(1, 0, 5, True)], 0: [(1, 0, 3, True)]}, 0: {}})
    assert (model.states, model.actions, model.rewards.tolist()) == ([0, 1], [0, 1], [3, 5])


def test_a_repeated_next_state_keeps_both_rewards_and_zero_chances_go():
    model = one_pair((0.5, "here", 1, False), (0, "never", np.nan, False), (0.5, "here", 3, False))
    assert (model.states, model.rewards.tolist()) == (["here"], [1, 3])
    assert dw.solve(model, gamma=0.5).value == pytest.approx(4)


def test_rows_that_sum_to_one_within_rounding_are_made_exact():
    model = one_pair(*[(0.333333, None, 0, True)] * 3)
    assert model.probabilities.tolist() == pytest.approx([1 / 3] * 3, abs=1e-16)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.9, "here", 0, False)], "sum to 0.9,"),
        ([(0, "here", 0, False)], "sum to 0,"),
        ([(1.2, "here", 0, False), (-0.2, "here", 0, False)], "probability -0.2"),
        ([(np.nan, "here", 0, False)], "probability nan"),
        ([(np.inf, "here", 0, False)], "sum to inf"),
        ([(1, "here", np.nan, False)], "reward is nan"),
        ([(1, "here", -np.inf, False)], "reward is -inf"),
        ([(1, "here", False, -1)], "terminated is -1"),
        ([(1, "there", 0, False)], "leads to 'there', which has no actions"),
        ([(1, np.nan, 0, False)], "NaN"),
        ([(1, "here", 0)], r"\(probability, next, reward, terminated\)"),
        ([("here", 1, 0, False)], r"\(probability, next, reward, terminated\)"),
        ([(1, "here", 10**400, False)], r"\(probability, next, reward, terminated\)"),
    ],
)
def test_a_fault_is_named_with_its_state_and_action(outcomes, message):
    with pytest.raises(DwindleError, match=f"^state 'here', action 'go': .*{message}"):
        one_pair(*outcomes)


@pytest.mark.parametrize("table", [{}, [], [[]], [[[]]], None, "model.csv", [3]])
def test_what_is_no_table_of_outcomes_is_refused(table):
    with pytest.raises(DwindleError, match=r"no outcomes|dicts or lists"):
        MDP.from_outcomes(table)


@pytest.mark.parametrize(
    "options",
    [
        {"start": "worn"},
        {"start_probabilities": {"worn": 1}},
        {"start_probabilities": np.array([0, 1, 0])},
    ],
)
def test_the_start_is_a_label_a_dict_or_an_array(options):
    assert MDP.from_outcomes(MACHINE, **options).start.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "old"}, "not a state: 'old'"),
        ({"start": "scrap"}, "'scrap' has no actions"),
        ({"start": "new", "start_probabilities": [1, 0, 0]}, "not both"),
        ({"start_probabilities": {"new": 0.5}}, "sum 0.5"),
        ({"start_probabilities": [2, -1, 0]}, "least is -1"),
        ({"start_probabilities": [np.nan] * 3}, "nan"),
        ({"start_probabilities": [1]}, "3 numbers"),
        ({"max_episode_steps": 0}, "at least 1"),
    ],
)
def test_a_wrong_start_or_limit_is_refused(options, message):
    with pytest.raises(DwindleError, match=message):
        MDP.from_outcomes(MACHINE, **options)


def test_flat_outcomes_may_come_in_any_order_and_are_copied():
    rewards = np.array([30.0, 10, 20, 11])
    model = MDP.from_flat(
        RangeIndexer(3), RangeIndexer(1), [2, 0, 1, 0], [1, 0.5, 1, 0.5], [0] * 4, rewards, [0] * 4
    )
    rewards[:] = 0
    assert (model.offsets.tolist(), model.rewards.tolist()) == ([0, 2, 3, 4], [10, 11, 20, 30])


@pytest.mark.parametrize(("states", "actions"), [(10**7 + 1, 1), (10**7, 11), (1, 10**5)])
def test_a_model_past_the_limits_is_refused_before_allocating(states, actions):
    with pytest.raises(DwindleError, match="past the limit"):
        MDP.from_flat(RangeIndexer(states), RangeIndexer(actions), [0], [1], [0], [0], [True])


def test_a_model_cannot_be_changed_even_after_pickling():
    model = MDP.from_outcomes(MACHINE)
    for twin in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="read-only"):
            twin.rewards[0] = 9
        with pytest.raises(AttributeError):
            twin.max_episode_steps = 9


def test_the_environment_draws_outcomes_and_starts_by_their_chances():
    env = MDP.from_outcomes(MACHINE, start_probabilities={"new": 0.8, "worn": 0.2}).as_env()
    env.reset(seed=np.int64(0))
    counts = Counter((env.reset()[0], *env.step("run")[:3]) for _ in range(10_000))
    assert {outcome: n / 10_000 for outcome, n in counts.items()} == pytest.approx(
        {
            ("new", "new", 2, False): 0.6,
            ("new", "worn", 2, False): 0.2,
            ("worn", "scrap", 1, True): 0.2,
        },
        abs=0.02,
    )


def test_the_environment_masks_refuses_and_truncates():
    env = MDP.from_outcomes(MACHINE, start="new", max_episode_steps=1).as_env()
    with pytest.raises(DwindleError, match="reset"):
        env.step("run")
    mask = env.reset(seed=0)[1]["action_mask"]
    assert (mask.tolist(), env.action_space.sample(mask)) == ([1, 0], "run")
    with pytest.raises(DwindleError, match="state 'new', action 'mend'"):
        env.step("mend")
    assert env.step("run")[2:4] == (False, True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "source",
    ["windy", "windy-random", "corridor", "Taxi-v4", "Blackjack-v1", MDP.from_grid("S#\n.G")],
)
def test_environments_pass_gymnasiums_checker(source):
    check_env(
        MDP.from_gymnasium(source).as_env("ansi"), skip_render_check=True, skip_close_check=True
    )

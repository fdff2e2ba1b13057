import dataclasses
import enum
import itertools
import random

import numpy as np
import pytest

import dwindle as dw
from dwindle import MDP, DwindleError


def gamble(capital, stake):
    return [
        (0.4, capital + stake, float(capital + stake == 4), capital + stake == 4),
        (0.6, capital - stake, 0.0, capital == stake),
    ]


def stakes(capital):
    return range(1, min(capital, 4 - capital) + 1)


def test_the_gamblers_problem_has_the_values_of_bold_play():
    model = MDP.from_function(gamble, start=1, actions=stakes)
    assert (model.states, model.actions) == ([0, 1, 2, 3, 4], [1, 2])
    assert model.legal.sum(axis=1).tolist() == [0, 1, 2, 1, 0]
    assert dw.solve(model, gamma=1).v[1:4] == pytest.approx([0.4 * 0.4, 0.4, 0.4 + 0.6 * 0.4])


def test_every_start_is_explored():
    def stop(state, action):
        yield 1, None, state, True

    model = MDP.from_function(stop, start_probabilities={8: 0.25, 4: 0.75}, actions=["stop"])
    assert (model.states, dw.solve(model).value) == ([4, 8], pytest.approx(5))


def test_a_state_first_met_as_an_ending_is_explored_if_it_also_goes_on():
    def outcomes(state, action):
        return [(0.5, 1, 0, True), (0.5, 1, 0, False)] if state == 0 else [(1, 2, 6, True)]

    assert dw.solve(
        MDP.from_function(outcomes, start=0, actions=1), gamma=1
    ).value == pytest.approx(3)


class Move(enum.Enum):
    WALK = 1
    JUMP = 2


@dataclasses.dataclass
class Walker:
    at: int


def test_objects_changed_in_place_and_enum_actions():
    def outcomes(walker, move):
        walker.at += move.value
        return [(1, walker, -1, walker.at >= 4)]

    start = Walker(0)
    model = MDP.from_function(outcomes, start=start, actions=Move)
    best = dw.solve(model, gamma=1)
    assert (start, model.n_states, best.value, best.predict(start)) == (Walker(0), 6, -2, Move.JUMP)
    assert dw.evaluate(lambda walker: Move(1 + (walker.at == 2)), model, gamma=1).value == -3


def test_arrays_as_states_reach_the_function_as_arrays():
    def outcomes(state, action):
        following = np.minimum(state + np.eye(2, dtype=int)[action], 2)
        return [(1, following, -1, following.sum() == 4)]

    model = MDP.from_function(outcomes, start=np.zeros(2, int), actions=2)
    assert model.states == list(itertools.product(range(3), repeat=2))


@pytest.mark.parametrize(
    "sampler",
    [
        lambda rng, state: [(1.0, rng.randrange(3), 0.0, False)],
        lambda rng, state: [(1.0, 0, rng.random(), False)],
        lambda rng, state: [(1.0, state + rng.random(), 0.0, False)],
        lambda rng, state: [(1.0, 0, 0.0, rng.random() < 0.01)],
        lambda rng, state: (rng.randrange(3), 0.0, False),
        lambda rng, state: ("abcd", 0.0, False),
    ],
)
def test_a_sampler_is_noticed(sampler):
    rng = random.Random(0)
    with pytest.raises(DwindleError, match=r"state .*Simulator"):
        MDP.from_function(lambda state, action: sampler(rng, state), start=0, actions=2)


def test_an_endless_model_is_stopped():
    with pytest.raises(DwindleError, match=r"still growing at 1,001 states.*max_states"):
        MDP.from_function(lambda s, a: [(1, s + 1, 0, False)], start=0, actions=1, max_states=1000)


@pytest.mark.parametrize(
    ("start", "following"),
    [((), lambda s: (*s, "a" * len(s))), (2, lambda s: s * s), ((), lambda s: (s,))],
)
def test_a_state_that_swells_without_end_is_stopped(start, following):
    with pytest.raises(DwindleError, match=r"no history|nested too deeply"):
        MDP.from_function(lambda s, a: [(1, following(s), 0, False)], start=start, actions=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": None}, "needs start"),
        ({"outcomes": {}}, "must be a function"),
        ({"outcomes": lambda s, a: None}, "state 1, action 1: expected a list"),
        ({"outcomes": lambda s, a: itertools.repeat((0.5, 1, 0, False))}, "cut off their tail"),
        ({"outcomes": lambda s, a: [(1, 1, np.nan, True)]}, "state 1, action 1: the reward is nan"),
        ({"actions": lambda s: itertools.count()}, "more than 65,535 actions"),
        ({"actions": lambda s: None}, "must be a list"),
        ({"actions": lambda s: []}, "no start has an action"),
        ({"actions": lambda s: [1] if s == 1 else []}, "leads to 2, which has no actions"),
        ({"actions": lambda s: [1, 1]}, "listed twice"),
    ],
)
def test_faults_are_named(options, message):
    with pytest.raises(DwindleError, match=message):
        MDP.from_function(**{"outcomes": gamble, "start": 1, "actions": stakes} | options)


def test_the_users_own_exception_keeps_its_type():
    def outcomes(state, action):
        yield 1, state + "a", 0, False

    with pytest.raises(TypeError, match="unsupported operand"):
        MDP.from_function(outcomes, start=0, actions=1)


def test_a_remainder_that_rounds_below_zero_is_no_outcome():
    outcomes = [(0.8, 0, 1, False), (0.2, 0, 6, False), (1 - 0.8 - 0.2, 1, 9, False)]
    model = MDP.from_function(lambda state, action: outcomes, start=0, actions=1)
    assert model.states == [0]
    assert dw.solve(model, gamma=0.5).value == pytest.approx(4)


def test_an_outcome_without_its_list_is_shown_whole():
    with pytest.raises(DwindleError, match=r"expected a list .* found \(1, 0, 5, False\)"):
        MDP.from_function(lambda state, action: (1, state, 5, False), start=0, actions=1)


def test_a_step_function_is_refused_by_its_arguments():
    with pytest.raises(DwindleError, match=r"of \(state, action\), but it takes \(s, a, rng\)"):
        MDP.from_function(lambda s, a, rng: (s, 0, False), start=0, actions=1)

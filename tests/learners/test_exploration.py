import math

import numpy as np
import pytest

import dwindle as dw

DRAWS = 20_000


def shares(learner, q, mask=None, visits=None):
    agent = dw.Agent(learner, 1, len(q), seed=0)
    agent.set_tables([q], [visits or [0] * len(q)])
    return np.bincount([agent.act(0, mask) for _ in range(DRAWS)], minlength=len(q)) / DRAWS


def softmax(temperature):
    return dw.QLearning(exploration=dw.Softmax(temperature))


@pytest.mark.parametrize(
    ("learner", "q", "mask", "expected"),
    [
        (dw.QLearning(epsilon=0), [1, 0, 1], None, [0.5, 0, 0.5]),
        (dw.QLearning(epsilon=0), [0, 5e-9], None, [0, 1]),
        (dw.QLearning(epsilon=0.3), [1, 0, 0], None, [0.8, 0.1, 0.1]),
        (dw.QLearning(epsilon=0.4), [9, 2, 1], [0, 1, 1], [0, 0.8, 0.2]),
        (dw.QLearning(epsilon=lambda k: 1.1), [1, 0], None, [0.5, 0.5]),
        (softmax(2), [0, 2 * math.log(3)], None, [0.25, 0.75]),
        (softmax(1), [1e15, 1e15, 0], None, [0.5, 0.5, 0]),
        (softmax(1), [-1e100, 1e100], None, [0, 1]),
        (softmax(1), [1e100, -1e6, -1e6], [0, 1, 1], [0, 0.5, 0.5]),
        (softmax(0), [1, 0, 1], None, [0.5, 0, 0.5]),
        (softmax(5e-324), [0, 1e-300], None, [0, 1]),
        (softmax(1e18), [-1e6, 1e6], None, [0.5, 0.5]),
    ],
)
def test_action_probabilities(learner, q, mask, expected):
    found = shares(learner, q, mask)
    assert found == pytest.approx(expected, abs=0.015)
    assert not found[np.equal(expected, 0)].any()


def test_ucb_tries_every_legal_action_first():
    found = shares(dw.QLearning(exploration="ucb"), [9, 0, 0, 0], [1, 1, 1, 0], [5, 0, 0, 0])
    assert found == pytest.approx([0, 0.5, 0.5, 0], abs=0.015)


@pytest.mark.parametrize(("lead", "expected"), [(2.85, [0, 1]), (2.87, [1, 0])])
def test_ucb_weighs_a_lead_against_the_bonus(lead, expected):
    # 2 · (√(ln 100 / 1) − √(ln 100 / 99)) = 3.8606; the second action's value is −1.
    learner = dw.QLearning(exploration=dw.UCB(2))
    assert shares(learner, [lead, -1], visits=[99, 1]).tolist() == expected


def test_expected_sarsa_targets_the_softmax_policy():
    learner = dw.ExpectedSarsa(gamma=1, learning_rate=1, exploration=dw.Softmax(1))
    agent = dw.Agent(learner, 2, 2, seed=0)
    agent.set_tables([[0, 0], [0, math.log(3)]], np.zeros((2, 2), int))
    agent.update(0, 0, 0.0, 1, False)
    assert agent.q[0, 0] == pytest.approx(0.75 * math.log(3))


def test_the_text_form_reads_back():
    way = dw.Softmax(dw.per_step(dw.harmonic_decay(2, 10)))
    assert dw.QLearning(exploration=repr(way)).exploration == way
    assert dw.QLearning(exploration="ucb(2)").exploration == dw.UCB(2)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"gamma": 1.5}, "gamma.*1.5"),
        ({"gamma": float("nan")}, "gamma.*nan"),
        ({"learning_rate": -0.1}, "-0.1"),
        ({"epsilon": 2}, "epsilon.*2"),
        ({"epsilon": "harmonic_decy"}, "harmonic_decay"),
        ({"epsilon": dw.per_pair(dw.harmonic_decay())}, "per_pair"),
        ({"epsilon": 0.123, "exploration": dw.UCB()}, "only one"),
        ({"exploration": "sofmax"}, "softmax"),
        ({"initial_q": float("inf")}, "initial_q"),
    ],
)
def test_a_bad_setting_is_refused_at_once(fields, cause):
    with pytest.raises(dw.DwindleError, match=cause):
        dw.QLearning(**fields)

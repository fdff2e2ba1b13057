"""Schedules drive the compiled loop."""

import pytest

import dwindle as dw


@pytest.mark.parametrize(
    ("rate", "values"),
    [
        ("cosine_decay(0.8, 0, 2)", [0.8, 0.4, 0, 0]),
        ("step_decay(0.8, 0.5, 2)", [0.8, 0.8, 0.4, 0.4]),
        ("join(linear_decay(0, 0.5, 2), harmonic_decay(0.5))", [0, 0.25, 0.5, 0.25]),
    ],
)
def test_the_compiled_loop_uses_each_value_in_turn(rate, values):
    one_step = dw.MDP.from_outcomes({0: {0: [(1.0, 0, 1.0, True)]}})
    agent = dw.train(one_step, dw.QLearning(learning_rate=rate), steps=4, compiled=True)
    expected = 0.0
    for value in values:
        expected += value * (1 - expected)
    assert agent.q[0, 0] == pytest.approx(expected)

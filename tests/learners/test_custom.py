import dataclasses

import pytest

import dwindle as dw

SETTINGS = {"epsilon": 0.2, "learning_rate": 0.3, "initial_q": 0}
BONUS = 0.0


def greedy(reward, discount, next_values, next_policy):
    return reward + BONUS + discount * next_values.max()


def test_a_greedy_target_is_q_learning_under_masks():
    mine, built_in = (
        dw.train("Taxi-v4", learner, steps=20_000, seed=0)
        for learner in (dw.CustomLearner(greedy, **SETTINGS), dw.QLearning(**SETTINGS))
    )
    assert mine.compiled
    assert mine.q.tobytes() == built_in.q.tobytes()


def test_a_changed_global_is_not_run_stale(monkeypatch):
    def first_value():
        return dw.train("corridor", dw.CustomLearner(greedy, **SETTINGS), steps=1, seed=0).q.sum()

    assert first_value() == pytest.approx(-0.3)
    monkeypatch.setitem(globals(), "BONUS", 11.0)
    assert first_value() == pytest.approx(3)


def test_a_target_that_is_no_number_stops_training_with_the_agent_whole():
    learner = dw.CustomLearner(lambda r, d, values, policy: r / (values.min() == 0), **SETTINGS)
    with pytest.raises(dw.DwindleError, match="NaN or an infinity") as caught:
        dw.train("corridor", learner, steps=1000, seed=0)
    agent = caught.value.agent
    assert agent.visits.sum() == agent.steps > 0
    assert abs(agent.q).max() <= 1


def test_a_function_that_cannot_compile_or_has_other_arguments_is_refused():
    with pytest.raises(dw.DwindleError, match="next_values, next_policy"):
        dw.CustomLearner(lambda reward: reward)
    learner = dw.CustomLearner(lambda r, d, values, policy: dataclasses.astuple(r))
    with pytest.raises(dw.DwindleError, match="numba cannot compile"):
        dw.train("corridor", learner, steps=1)


def test_a_loaded_agent_predicts_and_asks_for_its_target(tmp_path):
    dw.train("corridor", dw.CustomLearner(greedy, **SETTINGS), steps=2000).save(tmp_path / "a.npz")
    agent = dw.Agent.load(tmp_path / "a.npz")
    assert agent.predict(0) == 1
    with pytest.raises(dw.DwindleError, match="target was a Python function"):
        agent.train("corridor", steps=1)

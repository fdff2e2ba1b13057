"""Schedules made of a user's function, or of other schedules."""

import math

import numpy as np
import pytest

import dwindle as dw
from dwindle.schedules import as_schedule

pytestmark = pytest.mark.filterwarnings("error")


def test_a_function_is_called_once_for_each_k_with_an_int():
    calls = []
    schedule = as_schedule(lambda k: calls.append(k) or 1 / k)
    assert schedule.tabulate(4, 2).tolist() == [0.25, 0.2]
    assert schedule(np.array([[2.0]])).tolist() == [[0.5]]
    assert calls == [4, 5, 2]
    assert {type(k) for k in calls} == {int}
    assert not schedule.storable


def test_a_table_marks_failures_and_a_call_reports_them():
    results = {1: np.float32(0.5), 2: "0.5", 3: None, 4: 10**400, 5: [0.5], 6: 1j, 8: 1}
    schedule = as_schedule(lambda k: results[k])
    np.testing.assert_array_equal(schedule.tabulate(1, 8), [0.5, *[math.nan] * 6, 1])
    for k in range(2, 7):
        with pytest.raises(dw.DwindleError, match=f"at k = {k}"):
            schedule([1, k])
    with pytest.raises(KeyError):
        schedule(7)


@pytest.mark.parametrize("value", [-0.1, math.nan, math.inf])
def test_a_function_must_give_a_usable_number(value):
    with pytest.raises(dw.DwindleError, match=f"gave {value} at k = 3"):
        as_schedule(lambda k: value)(3)


def test_a_table_is_silent_where_numpy_would_warn():
    assert as_schedule(lambda k: 1 / np.exp(k)).tabulate(1000, 1).tolist() == [0]


def test_a_functions_own_type_error_is_not_disguised():
    with pytest.raises(TypeError, match="len"):
        as_schedule(len)(1)


def test_each_part_of_a_join_counts_from_one():
    schedule = dw.join(dw.linear_decay(0, 1), 0.7, dw.polynomial_decay(), boundaries=[2, 3])
    expected = np.array([0, 0.5, 0.7, 1, 0.5])
    assert [schedule(k) for k in range(1, 6)] == expected.tolist()
    for order in ([0, 1, 2, 3, 4], [4, 0, 2, 2, 3], [[0, 3], [2, 4]], 2):
        np.testing.assert_array_equal(schedule(np.array(order) + 1), expected[order])


def test_horizons_stand_in_for_boundaries():
    inner = dw.join(dw.linear_decay(0, 1, 10), dw.cosine_decay(1, 0.5, 20))
    assert dw.join(inner, 0.1) == dw.join(inner, 0.1, boundaries=30)
    assert dw.join(inner, 0.1)([11, 21, 31]).tolist() == pytest.approx([1, 0.75, 0.1])


def test_a_function_in_a_join_sees_only_its_own_turn():
    calls = []
    schedule = dw.join(1, lambda k: calls.append(k) or 0.5, 0, boundaries=[2, 4])
    assert schedule.tabulate(1, 6).tolist() == [1, 1, 0.5, 0.5, 0, 0]
    assert calls == [1, 2]
    assert not schedule.storable
    with pytest.raises(dw.DwindleError, match="gave None"):
        dw.join(1, lambda k: None, boundaries=1)([1, 2])


@pytest.mark.parametrize(
    ("parts", "boundaries", "message"),
    [
        ([1], [], "2 to 100"),
        ([1] * 101, range(1, 101), "2 to 100"),
        ([1, 0], None, "add the ticks"),
        ([1, 0], [5, 6], "one boundary fewer"),
        ([1, 0], 0, "at least 1"),
        ([1, 0.5, 0], [5, 5], "must rise"),
        (["per_step(harmonic_decay)", 0], 5, r"per_step\(join"),
    ],
)
def test_a_bad_join_is_refused(parts, boundaries, message):
    with pytest.raises(dw.DwindleError, match=message):
        dw.join(*parts, boundaries=boundaries)

"""Properties of random schedules, and fuzzing of the parser."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dwindle as dw

pytestmark = pytest.mark.filterwarnings("error")

shares = st.floats(0, 1)
values = shares | st.floats(0, 1e18)
positives = st.floats(1e-12, 1) | st.floats(1e-12, 1e18)
rates = st.floats(1e-12, 1)
ticks = st.integers(1, 300) | st.integers(1, 2**62)

curves = st.one_of(
    st.builds(dw.constant, shares),
    st.builds(dw.polynomial_decay, values, st.floats(0, 16)),
    st.builds(dw.harmonic_decay, values, positives),
    st.builds(dw.exponential_decay, values, rates, values),
    st.builds(dw.step_decay, values, rates, ticks, values),
    st.builds(dw.linear_decay, values, values, ticks),
    st.builds(dw.cosine_decay, values, values, ticks),
    st.builds(dw.stretched_exponential_decay, ticks, shares, positives, values, values),
)
joins = st.builds(lambda a, b, at: dw.join(a, b, boundaries=at), curves, curves, ticks)
clocks = st.sampled_from([lambda s: s, dw.per_episode, dw.per_step, dw.per_state])
schedules = st.builds(lambda clock, schedule: clock(schedule), clocks, curves | joins)
many = settings(max_examples=200)


@many
@given(schedules)
def test_text_and_pickle_give_the_same_schedule(schedule):
    assert {dw.parse_schedule(repr(schedule)), pickle.loads(pickle.dumps(schedule))} == {schedule}


@many
@given(schedules, st.lists(ticks, min_size=1, max_size=5))
def test_numbers_and_arrays_agree_and_are_usable(schedule, counts):
    one_by_one = [schedule(k) for k in counts]
    assert all(0 <= value < math.inf for value in one_by_one)
    tolerance = 1e-12 * max(1, schedule(1), *one_by_one)
    assert schedule(counts).tolist() == pytest.approx(one_by_one, abs=tolerance)


@many
@given(schedules, ticks, st.integers(1, 69))
def test_a_tables_bits_depend_only_on_k(schedule, first, cut):
    pieces = [schedule.tabulate(first, cut), schedule.tabulate(first + cut, 70 - cut)]
    assert np.concatenate(pieces).tobytes() == schedule.tabulate(first, 70).tobytes()


@given(curves, ticks)
def test_a_curve_moves_one_way(schedule, first):
    table = schedule.tabulate(first, 50)
    changes, rounding = np.diff(table), 1e-14 * max(1, table.max())
    assert (changes <= rounding).all() or (changes >= -rounding).all()


@given(st.integers(1, 1000), shares, st.floats(0.2, 1), shares)
def test_the_stretched_exponential_is_its_literal_formula(k, a, b, c):
    x = (k - 1) / 1000
    literal = max(0, 1.1 - 1 / math.cosh(math.exp((a - x) / b)) - c * x)
    assert dw.stretched_exponential_decay(1000, a, b, c)(k) == pytest.approx(literal, abs=1e-14)


@given(schedules, st.sampled_from(["epsilon", "learning_rate"]), st.none() | ticks)
def test_any_schedule_can_be_audited(schedule, role, budget):
    found = dw.audit(schedule, role, budget)
    assert found.reason in str(found)
    assert found.converges or found.advice
    assert 0 <= found.facts.get("mean", 0) <= 1 + 1e-9


def reads_or_refuses(text):
    try:
        schedule = dw.parse_schedule(text)
    except dw.DwindleError as error:
        assert "\n" not in str(error)
    else:
        assert dw.parse_schedule(repr(schedule)) == schedule


names = st.sampled_from(["join", "per_step", "linear_decay", "step_decay", "constant", "x"])
atoms = st.sampled_from(["0", "1", "5", "-1", "0.5", "1e400", "None", "True", "[]", "1j", "..."])
keywords = st.sampled_from(["", "", "", "boundaries=", "horizon=", "schedule=", "*", "**"])


def calls(inner):
    arguments = st.lists(st.tuples(keywords, inner).map("".join), max_size=3).map(", ".join)
    return st.builds("{}({})".format, names, arguments) | inner.map("[{}]".format)


@settings(max_examples=400)
@given(st.text() | st.recursive(names | atoms, calls, max_leaves=6))
def test_any_text_is_read_or_refused(text):
    reads_or_refuses(text)


@many
@given(
    schedules.map(repr), st.integers(0, 200), st.integers(0, 3), st.text("(),=-e.[]9 ", max_size=2)
)
def test_damaged_text_is_read_or_refused(text, position, removed, added):
    position %= len(text)
    reads_or_refuses(text[:position] + added + text[position + removed :])

"""The values of each curve, and what calling a schedule accepts."""

import copy
import dataclasses
import doctest
import importlib
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import dwindle as dw
from dwindle.schedules import as_schedule

pytestmark = pytest.mark.filterwarnings("error")
stretched = dw.stretched_exponential_decay

VALUES = [
    (stretched(100_000), 1, 1.1),
    (stretched(100_000), 25_001, 1.0749897614114029),
    (stretched(100_000), 40_001, 0.92859611612434267),
    (stretched(100_000), 50_001, 0.4019457263361146),
    (stretched(100_000), 60_001, 0.1040509649037964),
    (stretched(100_000), 100_000, 2.3704075757379005e-5),
    (stretched(100_000), 10**12, 2.3704075757379005e-5),
    (stretched(100_000, a=0.7), 100_000, 0.0012393447217752802),
    (stretched(100_000, a=0.7), 1, 1.1),
    (stretched(100_000, b=0.3), 1, 1.089961906384608),
    (stretched(100_000, c=0.7), 100_000, 0),
    (stretched(100_000, minimum=0.05), 100_000, 0.05),
    (stretched(1000, b=0.0005), 502, 0.058988448111090619),
    (stretched(1000, b=0.0005), 1, 1.1),
    (dw.polynomial_decay(), 8, 1 / 8),
    (dw.polynomial_decay(0.5, 0.6), 32, 1 / 16),
    (dw.harmonic_decay(), 8, 1 / 8),
    (dw.harmonic_decay(0.5, 30), 91, 1 / 8),
    (dw.exponential_decay(), 3, 0.9801),
    (dw.exponential_decay(1, 0.5, 0.01), 10**9, 0.01),
    (dw.linear_decay(horizon=4), 2, 0.75),
    (dw.linear_decay(0.2, 1, 4), 4, 0.8),
    (dw.cosine_decay(1, 0.2, 300), 101, 0.8),
    (dw.step_decay(0.8, 0.5, 10), 10, 0.8),
    (dw.step_decay(0.8, 0.5, 10), 11, 0.4),
    (dw.step_decay(0.8, 0.5, 10, 0.15), 31, 0.15),
    (dw.constant(0.3), 77, 0.3),
]


@pytest.mark.parametrize(("schedule", "k", "expected"), VALUES, ids=repr)
def test_values_on_numbers_arrays_and_tables(schedule, k, expected):
    numbers = [schedule(k), schedule(float(k)), schedule(np.int64(k))]
    assert {type(value) for value in numbers} == {float}
    found = [*numbers, schedule(np.array([k]))[0], schedule.tabulate(k, 1)[0]]
    assert found == pytest.approx([expected] * 5, rel=1e-11, abs=0)


@pytest.mark.parametrize("curve", [dw.linear_decay, dw.cosine_decay])
@pytest.mark.parametrize(("initial", "last"), [(0.9, 0.3), (1, 0.1), (1e-8, 0.7)])
def test_both_ends_are_exact(curve, initial, last):
    schedule, counts = curve(initial, last, 7), [1, 8, 10**15]
    assert [schedule(k) for k in counts] == schedule(counts).tolist() == [initial, last, last]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint64, np.float16, np.float32])
def test_arrays_keep_their_shape_and_come_back_as_float64(dtype):
    counts = np.array([[1, 2], [4, 127]], dtype=dtype)
    values = dw.harmonic_decay(1, 200)(counts)
    assert values.dtype == np.float64
    assert values.tolist() == [[1, 200 / 201], [200 / 203, 200 / 326]]


@pytest.mark.parametrize("schedule", ["0.1", "join(1, 0, boundaries=3)", lambda k: 1])
def test_an_empty_array_gives_an_empty_array(schedule):
    schedule = as_schedule(schedule)
    assert schedule(np.arange(0)).shape == schedule.tabulate(1, 0).shape == (0,)


BAD_COUNTS = [0, -1, 0.5, math.nan, math.inf, 10**400, True, None, "3", 1j, [1, 0], [[1], [1, 2]]]


@pytest.mark.parametrize("k", [*BAD_COUNTS, [2.0, math.nan], [2.0, math.inf]], ids=type)
def test_a_bad_count_is_refused(k):
    with pytest.raises(dw.DwindleError, match=r"\bk\b"):
        dw.polynomial_decay()(k)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: dw.constant(-0.1), "-0.1"),
        (lambda: dw.polynomial_decay(math.nan), "initial"),
        (lambda: dw.polynomial_decay(1, -0.6), "exponent"),
        (lambda: dw.harmonic_decay(1, 0), "scale"),
        (lambda: dw.exponential_decay(1, 1.01), "rate"),
        (lambda: dw.exponential_decay(1, "0.9"), "rate"),
        (lambda: dw.step_decay(every=0), "every"),
        (lambda: dw.linear_decay(1, 0, 2.5), "horizon"),
        (lambda: dw.cosine_decay(1, -1), "last"),
        (lambda: stretched(0), "horizon"),
        (lambda: stretched(0.5, 0.1, 0.1), "horizon"),
        (lambda: stretched(a=50), "'s a "),
        (lambda: stretched(b=0), "'s b "),
        (lambda: as_schedule(None), "None"),
        (lambda: as_schedule(True), "True"),
    ],
)
def test_a_bad_parameter_is_named(make, cause):
    with pytest.raises(dw.DwindleError, match=cause):
        make()


def test_schedules_are_values():
    schedule = dw.per_step(dw.linear_decay(1, 0, 1e3))
    twins = [pickle.loads(pickle.dumps(schedule)), copy.deepcopy(schedule)]
    assert {*twins, dw.per_step("linear_decay(1.0, 0, 1000)")} == {schedule}
    assert schedule != dw.linear_decay(1, 0, 1000) != dw.cosine_decay(1, 0, 1000)
    with pytest.raises(dataclasses.FrozenInstanceError):
        schedule.last = 0.5


def test_a_constant_is_its_number():
    assert {dw.constant(0.1), dw.per_state(0.1), as_schedule("0.1"), 0.1} == {0.1}
    assert (repr(dw.constant(0.1)), float(dw.constant(0.1))) == ("0.1", 0.1)
    assert dw.constant(0.1) != dw.constant(0.2)


def test_an_uncalled_curve_takes_its_defaults():
    assert as_schedule(dw.harmonic_decay) == dw.harmonic_decay(1, 1)


@pytest.mark.parametrize("module", ["curves", "joining", "reading", "convergence"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"dwindle.schedules.{module}"))
    assert attempted and not failed


def test_schedules_alone_import_nothing_heavy():
    script = """
import sys, dwindle as dw
dw.audit(dw.per_step("join(linear_decay(0, 1, 5), cosine_decay)"), "epsilon", 100)
dw.adapters.sb3_schedule(0.1, 10)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"numba", "gymnasium", "pandas", "matplotlib", "scipy", "torch", "jax"}
    assert heavy.isdisjoint(loaded)


def test_a_long_table_has_no_seams():
    assert dw.harmonic_decay().tabulate(5, 20_000).tolist() == [1 / k for k in range(5, 20_005)]

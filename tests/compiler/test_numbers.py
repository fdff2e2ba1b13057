"""Arithmetic against Python's and NumPy's own, on every mix of classes."""

import itertools
import math
import operator

import numpy as np
import pytest
from compiler.harness import GAVE_UP, assert_agrees, compiled

WHOLE = [0, 1, -1, 2, 7, -7, 12, True, False, np.int64(3), np.int64(-4), np.True_, np.False_]
REAL = [0.0, -0.0, 0.5, -2.5, 3.0, 1e300, np.float64(1.5), np.float64(0), math.inf]
HUGE = [2**53 + 1, -(2**63), 2**63 - 1, 2**62, np.int64(2**62), 3, -1]
ON_ALL = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.lt, operator.ge, operator.eq, operator.ne, min, max, divmod),
]
ON_WHOLE = [operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift]


@pytest.mark.parametrize("op", [*ON_ALL, *ON_WHOLE, operator.pow, np.minimum, np.maximum])
@pytest.mark.parametrize("numbers", [WHOLE, WHOLE + REAL], ids=["whole", "mixed"])
def test_binary_operators_give_pythons_value_and_class(op, numbers):
    numbers = [x for x in numbers if op not in (np.minimum, np.maximum) or repr(x) != "-0.0"]
    assert_agrees(lambda x, y: op(x, y), list(itertools.product(numbers, repeat=2)), 0.4)


@pytest.mark.parametrize("op", ON_ALL)
def test_whole_numbers_never_wrap_or_round(op):
    assert_agrees(lambda x, y: op(x, y), list(itertools.product(HUGE, repeat=2)), 0.05)


@pytest.mark.parametrize(
    "function",
    [
        *(operator.neg, operator.pos, operator.invert, operator.not_, abs, int, float, bool, round),
        *(math.floor, math.ceil, math.sqrt, math.exp, math.log, math.sin, math.isinf, math.trunc),
        *(math.factorial, np.abs, np.sign, np.floor, np.ceil, np.square, np.round, np.float64),
        lambda x: np.clip(x, -1, 2),
        lambda x: np.clip(x, 0.5, 2),
        lambda x: x is True,
        lambda x: isinstance(x, int),
        lambda x: math.comb(12, x),
        lambda x: (1, 2.5, 3)[x],
        lambda x: sum(range(x)),
    ],
)
def test_functions_of_one_number(function):
    assert_agrees(lambda x: function(x), [(x,) for x in WHOLE + REAL], 0.6)


@pytest.mark.parametrize("cls", [float, np.float64])
def test_round_is_pythons_for_a_float_and_numpys_for_its_own(cls):
    rng = np.random.default_rng(0)
    halves = (rng.integers(-5000, 5000, 3000) + 0.5) / 10.0 ** rng.integers(0, 4, 3000)
    numbers = [*halves, *rng.normal(0, 50, 500), 2.675, 25.0, -35.0]
    samples = [(cls(x), digits) for x in numbers for digits in (-1, 0, 1, 2, 3)]
    assert_agrees(lambda x, digits: round(x, digits), samples)
    assert_agrees(lambda x: round(x, -1), [(x,) for x in range(-40, 40)])


def test_sum_rounds_as_this_python_does():
    rng = np.random.default_rng(1)
    classes = [float, float, float, int, np.float64]
    samples = [
        tuple(classes[rng.integers(5)](x) for x in rng.normal(0, 10.0 ** rng.integers(0, 9, 6)))
        for _ in range(500)
    ]
    assert_agrees(lambda *numbers: sum(numbers), samples)


def test_a_whole_number_past_64_bits_is_left_to_python():
    power = compiled(lambda n: 3**n % 7, [(1,)])
    assert power((5,)) == 5 and power((50,)) is GAVE_UP

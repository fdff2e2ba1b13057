"""Compiled draws against NumPy's: the same values and classes, from the same bits."""

import enum

import numpy as np
import pytest
from compiler.harness import GAVE_UP, compiled

CHANCES = np.array([[0.2, 0.0, 0.8], [0.5, 0.25, 0.25]])
MANY = np.full(20, 0.05)
Side = enum.Enum("Side", "LEFT RIGHT")
SIDES = list(Side)


def shuffled(rng, n):
    cards = [1, 2, 3, n]
    rng.shuffle(cards)
    return tuple(cards)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: (rng.random(), rng.uniform(-n, 2), tuple(rng.random(2))),
        lambda rng, n: (rng.integers(n), rng.integers(-3, n, endpoint=True), rng.integers(2**40)),
        lambda rng, n: (rng.integers(2**31 - n), rng.integers(2**32), *rng.integers(n, size=3)),
        lambda rng, n: (rng.poisson(n - 1), rng.poisson(0.3), tuple(rng.poisson([1, n]))),
        lambda rng, n: (rng.binomial(n, 0.3), rng.binomial(50 * n, 0.6), rng.geometric(1 / n)),
        lambda rng, n: (rng.normal(n, 2), rng.standard_normal(), rng.lognormal(sigma=0.1)),
        lambda rng, n: (rng.exponential(n), rng.gamma(n / 4, 2), rng.beta(n, 0.5), rng.weibull(n)),
        lambda rng, n: (rng.triangular(0, 1, n + 1), rng.negative_binomial(n, 0.4)),
        lambda rng, n: rng.hypergeometric(n, 5, 4),
        lambda rng, n: (
            rng.choice(n),
            rng.choice([1, 2.5]),
            rng.choice([n, 2, 3]),
            rng.choice(SIDES),
        ),
        lambda rng, n: (rng.choice(3, p=CHANCES[n % 2]), rng.choice(20, p=MANY)),
        lambda rng, n: rng.choice([-1, 1], p=[1 / n, 1 - 1 / n]),
        lambda rng, n: (
            str(rng.choice(["a", "b"])),
            rng.choice(range(n)),
            *rng.choice([4, 5], size=2),
        ),
        lambda rng, n: tuple(rng.choice([(0, 1), (1, 0), (2, 2)])),
        lambda rng, n: rng.choice([x for x in range(n) if x % 3 == 0]),
        lambda rng, n: (any(rng.random() < 0.3 for _ in range(n)), rng.permutation(n)[0]),
        lambda rng, n: tuple(rng.normal(0, np.array([1.0, n]))),
        shuffled,
    ],
)
def test_draws_are_numpys(draw):
    call = compiled(draw, [(1,)], takes_rng=True)
    ours, theirs = np.random.default_rng(3), np.random.default_rng(3)
    for n in list(range(1, 16)) * 20:
        assert repr(call((n,), ours)) == repr(draw(theirs, n))
    assert ours.bit_generator.state == theirs.bit_generator.state


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.integers(x),
        lambda rng, x: rng.poisson(x),
        lambda rng, x: rng.normal(0, x),
        lambda rng, x: rng.binomial(3, x),
        lambda rng, x: rng.choice(2, p=[x, 0.5]),
    ],
)
def test_what_numpy_refuses_is_left_to_it(draw):
    with pytest.raises(ValueError, match=r"high|lam|scale|p |robabilities"):
        draw(np.random.default_rng(0), -1)
    assert compiled(draw, [(1,)], takes_rng=True)((-1,), np.random.default_rng(0)) is GAVE_UP

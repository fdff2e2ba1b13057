"""The compiled search gives the model that Python's does."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import dwindle as dw
from dwindle.models import compiled_search, function
from dwindle.problems import digest

PMF = [math.exp(-3) * 3**k / math.factorial(k) for k in range(12)]


class Cell(NamedTuple):
    place: float
    kind: str


def stock(state, order):
    held, coming = state
    for demand in range(held):
        yield PMF[demand], (min(held - demand + coming, 11), order), demand - held, False
    yield 1 - sum(PMF[:held]), (coming, order), -4.0, False


def walk(cell, move):
    if cell.place > 2:
        return [(1, "out", 5, True)]
    moved = Cell(round(cell.place + {"slow": 0.1, "fast": 0.3}[move], 1), move)
    return [(0.9, moved, -1, False), (0.1, None, -9, True), (0, Cell(-1, "never"), 0, False)]


def season(seats, price, t):
    chance = math.exp(-price / (100 + t))
    return [(chance, seats - 1, price, seats == 1), (1 - chance, seats, 0, False)]


def events(jobs, speed):
    yield 2.0 * (jobs < 9), jobs + 1, 0
    if jobs:
        yield speed, jobs - 1, 1


def moves(cell):
    yield "slow"
    if cell.place < 1:
        yield "fast"


BUILDERS = [
    lambda: dw.MDP.from_function(stock, actions=[3, 0, 5], start=(0, 0)),
    lambda: dw.MDP.from_function(
        stock,
        actions=lambda x: range(9 - x[1], -1, -2),
        start_probabilities={(9, 0): 0.5, (0, 1): 0.5},
    ),
    lambda: dw.MDP.from_function(walk, actions=moves, start=Cell(0, "slow")),
    lambda: dw.MDP.from_function(season, actions=[80, 120], start=5, horizon=9),
    lambda: dw.MDP.from_rates(
        events, actions=[1, 2.5], reward_rate=lambda jobs, speed: -jobs - speed, start=0
    ),
]


@pytest.mark.parametrize("build", BUILDERS)
def test_both_searches_give_one_model(build, monkeypatch):
    monkeypatch.setattr(function, "_OUTCOMES_TO_REPAY", (10**9, 10**9))
    slow, results, real = build(), [], compiled_search.search
    monkeypatch.setattr(function, "_OUTCOMES_TO_REPAY", (0, 0))
    monkeypatch.setattr(
        compiled_search, "search", lambda *x: results.append(real(*x)) or results[0]
    )
    fast = build()
    assert results[0] is not None
    assert repr(list(fast.states)) == repr(list(slow.states)) and digest(fast) == digest(slow)


def test_a_late_error_is_pythons_own():
    def outcomes(n, action):
        return [(1.0, n + 1, 1 / (50_000 - n), False)]

    with pytest.raises(ZeroDivisionError):
        dw.MDP.from_function(outcomes, actions=1, start=0)


def test_an_endless_search_stops_at_its_limit_and_shows_progress():
    seen = []
    with pytest.raises(dw.DwindleError, match="still growing at 1,000,001 states"):
        dw.MDP.from_function(
            lambda n, a: [(1.0, n + 1, 0, False)], actions=1, start=0, progress=seen.append
        )
    assert np.max(seen) > 900_000

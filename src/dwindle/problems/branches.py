"""A stand-in for `rng` that takes one branch of each draw, so that replays cover them all.

This file runs as Python, and is also compiled along with a step that compiles.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dwindle.compiler.library import replaces
from dwindle.compiler.library.draws import options_of
from dwindle.errors import DwindleError
from dwindle.spaces.labels import unshared

#: An unbounded law is cut where less than this remains, and a path where it is less likely.
TAIL, LEAST_CHANCE = 1e-12, 1e-16
MOST_BRANCHES, _MOST_DRAWS = 200_000, 10_000
_WEIGHTS, _COIN, _INTEGERS, _BINOMIAL, _POISSON, _GEOMETRIC = range(6)
_GOLDEN = (math.sqrt(5) - 1) / 2
_NUMBERS, _WHOLE = (int, float, np.integer, np.floating), (int, np.integer)
_SEQUENCES = (list, tuple, np.ndarray)
LISTABLE = "integers, choice, binomial, poisson, geometric, and random() compared with thresholds"

replaces(unshared, folds=False)(lambda state: state)  # A compiled state cannot be changed.


def each_path(function: Callable[..., Any], state: Any, *rest: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the chance and the results of `function(state, rng, *rest)` on each path of its draws.

    A chance that is negative is that of a path which was cut, and its result means nothing.
    """
    rng, cut, count = Branches([], [], [], [], [], [0], [1.0, 0.0]), 0.0, 0
    while True:
        rng.counts[0], rng.totals[0] = 0, 1.0
        rng.ranges.clear()
        result = function(unshared(state), rng, *rest)
        if rng.counts[0] != len(rng.taken):
            raise _hidden_state()
        if rng.totals[0] < LEAST_CHANCE:
            cut += rng.totals[0]
        else:
            yield rng.totals[0], *result
        count += 1
        if count > MOST_BRANCHES:
            raise _too_many()
        if not rng.next_path():
            break
    if cut + rng.totals[1] > 0:
        yield -cut - rng.totals[1], *result


@dataclass(frozen=True)
class Branches:
    """The draws of the present path, in order.

    Attributes:
        asked: Each draw's law and parameters, its first value, and where its `chances` begin.
        taken: Each draw's place in `chances`.
        ends: Where each draw's `chances` end.
        ranges: For each `random()` so far, the least and the most that it may be.
        counts: The draws made in this replay.
        totals: The chance of this path so far, and that of all tails cut off.
    """

    asked: list[tuple[int, float, float, int, int]]
    taken: list[int]
    ends: list[int]
    chances: list[float]
    ranges: list[float]
    counts: list[int]
    totals: list[float]

    def next_path(self) -> bool:
        """Move the last draw that has another branch on to it."""
        taken, ends, chances = self.taken, self.ends, self.chances
        while taken:
            place = taken[-1] + 1
            while place < ends[-1] and chances[place] == 0:
                place += 1
            if place < ends[-1]:
                taken[-1] = place
                return True
            taken.pop()
            ends.pop()
            first = self.asked.pop()[4]
            while len(chances) > first:
                chances.pop()
        return False

    def draw(self, law: int, a: float, b: float, weights: Any = ()) -> int:
        """Give this path's value of a law."""
        number = self.counts[0]
        self.counts[0] = number + 1
        if number == len(self.taken):
            self._open(law, a, b, weights)
        asked, place = self.asked[number], self.taken[number]
        if asked[0] != law or asked[1] != a or asked[2] != b:
            raise _hidden_state()
        self.totals[0] *= self.chances[place]
        return asked[3] + place - asked[4]

    def _open(self, law: int, a: float, b: float, weights: Any) -> None:
        if len(self.taken) > _MOST_DRAWS:
            raise _too_many()
        chances, first, least = self.chances, len(self.chances), 0
        if law in (_WEIGHTS, _COIN):
            for weight in weights:
                chances.append(float(weight))
        elif law == _INTEGERS:
            if b - a > MOST_BRANCHES:
                raise _too_many()
            for _ in range(int(b - a)):
                chances.append(1 / (b - a))
            least = int(a)
        else:
            least = self._tabulate(law, a, b)
        place, end = first, len(chances)
        if self.totals[0] < LEAST_CHANCE:
            # The path is cut, but its call must still end: it goes on as if at random.
            rest = len(self.taken) * _GOLDEN % 1
            while place < end - 1 and rest >= chances[place]:
                rest, place = rest - chances[place], place + 1
            end, chances[place] = place + 1, 1.0
        while chances[place] == 0:
            place += 1
        self.asked.append((law, a, b, least, first))
        self.taken.append(place)
        self.ends.append(end)

    def _tabulate(self, law: int, a: float, b: float) -> int:
        """List a law's chances outward from its mode, by their ratios. Give its least value."""
        mode = (
            int(a) if law == _POISSON else 1 if law == _GEOMETRIC else min(int((a + 1) * b), int(a))
        )
        below: list[float] = []
        weight, least = 1.0, mode
        while (
            least > (law == _GEOMETRIC) and weight > 1e-24 and b < 1 and len(below) <= MOST_BRANCHES
        ):
            least -= 1
            weight /= _ratio(law, a, b, least)
            below.append(weight)
        below.reverse()
        weights, weight = below, 1.0
        while weight > 1e-24 and len(weights) <= 3 * MOST_BRANCHES:
            weights.append(weight)
            weight *= _ratio(law, a, b, least + len(weights) - 1)
        if weight > 1e-24:
            raise _too_many()
        total = tail = 0.0
        for weight in weights:
            total += weight
        while law != _BINOMIAL and tail + weights[-1] < TAIL * total:
            tail += weights.pop()
        self.totals[1] += self.totals[0] * tail / total
        for weight in weights:
            self.chances.append(weight / total)
        return least

    def integers(
        self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False
    ) -> Any:
        """Branch on each whole number in the range."""
        low, high = (0, low) if high is None else (low, high)
        return _sized(_integer, size, self, int(low), int(high) + endpoint)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """Branch on each count."""
        return _sized(_binomial, size, self, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Branch on each count, but for the tail."""
        return _sized(_poisson, size, self, lam, 0)

    def geometric(self, p: Any, size: Any = None) -> Any:
        """Branch on each count, but for the tail."""
        return _sized(_geometric, size, self, p, 0)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        """Branch on each option."""
        if not replace:
            raise _unlistable("choice without replacement")
        count = int(a) if isinstance(a, _WHOLE) else len(a)
        if p is not None and not (len(p) == count and min(p) >= 0 and abs(sum(p) - 1) < 1e-8):
            raise ValueError("choice needs a probability for each option, and they must sum to 1")
        places = _sized(_place, size, self, count, _Weights(p))
        return places if isinstance(a, _WHOLE) else options_of(a)[places]

    def random(self, size: Any = None) -> Any:
        """Give a number that branches when it is compared."""
        return self.uniform(0.0, 1.0, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Give a number that branches when it is compared."""
        if size is not None:
            return np.array([self._uniform(low, high) for _ in range(_count(size))], object)
        return self._uniform(low, high)

    def _uniform(self, low: Any, high: Any) -> "UniformDraw":
        self.ranges.append(0.0)
        self.ranges.append(1.0)
        return UniformDraw(self, len(self.ranges) - 2, float(high - low), float(low))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(name)
        raise _unlistable(f"rng.{name}")


@dataclass(frozen=True)
class UniformDraw:
    """`scale` · u + `shift`, where u is known only to lie in a range, which comparisons narrow."""

    rng: Branches
    place: int
    scale: float
    shift: float

    __array_ufunc__ = None  # NumPy's numbers then leave their operators to this class.

    def __lt__(self, bound: Any) -> Any:
        if isinstance(bound, np.ndarray):
            return np.array([self < float(each) for each in bound])
        if isinstance(bound, UniformDraw) and bound.place == self.place:  # as in searchsorted
            scale, shift = self.scale - bound.scale, self.shift - bound.shift
            return UniformDraw(self.rng, self.place, scale, shift) < 0
        if self.scale == 0:
            return self.shift < _number(bound)
        ranges, threshold = self.rng.ranges, (_number(bound) - self.shift) / self.scale
        low, high = ranges[self.place], ranges[self.place + 1]
        is_below = threshold > low
        # A sliver is what rounding leaves, as where chances that should sum to 1 fall just short.
        if threshold - low > 1e-300 and high - threshold > 4e-16 * high:
            share = (threshold - low) / (high - low)
            is_below = (
                self.rng.draw(_COIN, share, 0.0, (share, (high - threshold) / (high - low))) == 0
            )
            ranges[self.place + is_below] = threshold
        return is_below == (self.scale > 0)

    def __gt__(self, bound: Any) -> Any:
        return -self < -bound

    def __le__(self, bound: Any) -> Any:
        return self < bound if self.scale else self.shift <= bound

    def __ge__(self, bound: Any) -> Any:
        return -self <= -bound

    def __add__(self, other: Any) -> "UniformDraw":
        return UniformDraw(self.rng, self.place, self.scale, self.shift + _number(other))

    def __mul__(self, other: Any) -> "UniformDraw":
        return UniformDraw(
            self.rng, self.place, self.scale * _number(other), self.shift * _number(other)
        )

    def __neg__(self) -> "UniformDraw":
        return self * -1

    def __sub__(self, other: Any) -> "UniformDraw":
        return self + -_number(other)

    def __rsub__(self, other: Any) -> "UniformDraw":
        return -self + other

    def __truediv__(self, other: Any) -> "UniformDraw":
        return self * (1 / _number(other))

    __radd__, __rmul__ = __add__, __mul__

    def __int__(self) -> int:
        whole = math.floor(min(self.shift, self.shift + self.scale))
        while self.scale and self > whole + 1:
            whole += 1
        return whole + (whole < 0 and (self.scale != 0 or self.shift != whole))

    def __float__(self) -> NoReturn:
        raise continuous_draw()

    def __hash__(self) -> NoReturn:
        raise continuous_draw()


@dataclass(frozen=True)
class _Weights:
    """Keeps a list of chances from passing for a parameter with one value for each draw."""

    chances: Any


def _count(size: Any) -> int:
    return size[0] if isinstance(size, tuple) and len(size) == 1 else size


def _sized(one: Callable[..., Any], size: Any, rng: Branches, a: Any, b: Any) -> Any:
    if isinstance(a, _SEQUENCES):
        others = b if isinstance(b, _SEQUENCES) else [b] * len(a)
        return np.array([one(rng, x, y) for x, y in zip(a, others, strict=True)])
    if size is None:
        return one(rng, a, b)
    return np.array([one(rng, a, b) for _ in range(_count(size))])


def _integer(rng: Branches, low: int, high: int) -> Any:
    if low >= high:
        raise ValueError("integers needs low below high")
    return np.int64(rng.draw(_INTEGERS, float(low), float(high)))


def _place(rng: Branches, count: int, weights: _Weights) -> int:
    if weights.chances is None:
        return int(_integer(rng, 0, count))
    return rng.draw(_WEIGHTS, float(count), float(weights.chances[0]), weights.chances)


def _binomial(rng: Branches, n: Any, p: Any) -> int:
    if not (n >= 0 and 0 <= _number(p) <= 1):
        raise ValueError("binomial needs n of 0 or more, and p from 0 to 1")
    return rng.draw(_BINOMIAL, float(int(n)), float(p))


def _poisson(rng: Branches, lam: Any, _: Any) -> int:
    if not _number(lam) >= 0:
        raise ValueError("poisson needs lam of 0 or more")
    return rng.draw(_POISSON, float(lam), 0.0)


def _geometric(rng: Branches, p: Any, _: Any) -> int:
    if not 0 < _number(p) <= 1:
        raise ValueError("geometric needs p above 0, and at most 1")
    return rng.draw(_GEOMETRIC, float(p), 0.0)


def _ratio(law: int, a: float, b: float, count: int) -> float:
    """Give the chance of `count` + 1 over that of `count`."""
    if law == _POISSON:
        return a / (count + 1)
    if law == _GEOMETRIC:
        return 1 - a
    return (a - count) * b / ((count + 1) * (1 - b)) if count < a else 0.0


def _number(value: Any) -> float:
    if not isinstance(value, _NUMBERS):
        raise continuous_draw()
    return float(value)


def continuous_draw() -> DwindleError:
    """The error for a `random()` that is put to any other use than a comparison."""
    return _unlistable("a uniform draw that is used as a number")


def _unlistable(draw: str) -> DwindleError:
    return DwindleError(f"{draw} cannot be listed; an exact model covers {LISTABLE}")


def _hidden_state() -> DwindleError:
    return DwindleError(
        "given the same state and draws, the function did something else, so it has hidden state; "
        "keep in the state all that it depends on, and draw only from rng"
    )


def _too_many() -> DwindleError:
    return DwindleError(
        f"its draws have too many branches, more than {MOST_BRANCHES:,} in one step; "
        "use fewer draws, such as one binomial in place of many coins"
    )

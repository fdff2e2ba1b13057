"""A stand-in for `rng` that takes one branch of each draw, so that replays cover them all.

This file runs as Python, and is also compiled along with a step that compiles.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dwindle.compiler.library import replaces
from dwindle.compiler.library.draws import Weights, options_of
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
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        """Branch on each whole number in the range."""
        if dtype is not int and dtype is not np.int64:
            raise _unlistable("integers with a dtype")
        low, high = (0, low) if high is None else (low, high)
        return _sized(_integer_up_to if endpoint else _integer, size, self, low, high)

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
        places = _sized(_place, size, self, count, Weights(p))
        return places if isinstance(a, _WHOLE) else options_of(a)[places]

    def random(self, size: Any = None) -> Any:
        """Give a number that branches when it is compared."""
        return self.uniform(0.0, 1.0, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Give a number that branches when it is compared."""
        return _sized(_uniform, size, self, low, high)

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
        return self._compared(bound, 1, False)

    def __le__(self, bound: Any) -> Any:
        return self._compared(bound, 1, True)

    def __gt__(self, bound: Any) -> Any:
        return self._compared(bound, -1, False)

    def __ge__(self, bound: Any) -> Any:
        return self._compared(bound, -1, True)

    def _compared(self, bound: Any, side: int, or_equal: bool) -> Any:
        if isinstance(bound, np.ndarray):
            return np.array([self._is_below(each, side, or_equal) for each in bound])
        return self._is_below(bound, side, or_equal)

    def _is_below(self, bound: Any, side: int, or_equal: bool) -> Any:
        """Say whether `side` times this is below `side` times the bound."""
        if isinstance(bound, UniformDraw) and bound.place == self.place:  # as in searchsorted
            scale, gap = self.scale - bound.scale, bound.shift - self.shift
        else:
            scale, gap = self.scale, _number(bound) - self.shift
        if scale == 0:
            answer = side * gap > 0 or (or_equal and gap == 0)
        else:
            answer = self._is_under(float(gap / scale)) == (side * scale > 0)
        # NumPy's flags add and invert otherwise than Python's.
        return np.bool_(answer) if isinstance(scale + gap, np.generic) else bool(answer)

    def _is_under(self, threshold: float) -> bool:
        ranges = self.rng.ranges
        low, high = ranges[self.place], ranges[self.place + 1]
        # A sliver is what rounding leaves, as where chances that should sum to 1 fall just short.
        if not (threshold - low > 1e-300 and high - threshold > 4e-16 * high):
            return threshold > low
        shares = (threshold - low) / (high - low), (high - threshold) / (high - low)
        is_under = self.rng.draw(_COIN, shares[0], 0.0, shares) == 0
        ranges[self.place + is_under] = threshold
        return is_under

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
        return whole + bool(whole < 0 and (self.scale != 0 or self.shift != whole))

    def __float__(self) -> NoReturn:
        raise continuous_draw()

    def __hash__(self) -> NoReturn:
        raise continuous_draw()


def _sized(one: Callable[..., Any], size: Any, rng: Branches, a: Any, b: Any) -> Any:
    """Draw once, or an array, as NumPy broadcasts the parameters."""
    is_many = isinstance(a, _SEQUENCES) or isinstance(b, _SEQUENCES)
    if size is None and not is_many:
        return one(rng, a, b)
    if isinstance(size, _WHOLE) and not is_many:
        return np.array([_as_numpy(one(rng, a, b)) for _ in range(size)])
    return _broadcast(one, size, rng, a, b)


def _broadcast(one: Callable[..., Any], size: Any, rng: Branches, a: Any, b: Any) -> Any:
    shape = np.broadcast_shapes(np.shape(a), np.shape(b)) if size is None else size
    firsts, seconds = (np.broadcast_to(x, shape).flat for x in (a, b))
    drawn = [_as_numpy(one(rng, x, y)) for x, y in zip(firsts, seconds, strict=True)]
    return np.array(drawn).reshape(shape)


@replaces(_broadcast, folds=False)
def _along_a_list(one: Callable[..., Any], size: Any, rng: Branches, a: Any, b: Any) -> Any:
    assert size is None
    firsts = a if isinstance(a, _SEQUENCES) else [a] * len(b)
    seconds = b if isinstance(b, _SEQUENCES) else [b] * len(a)
    return np.array([one(rng, x, y) for x, y in zip(firsts, seconds, strict=True)])


def _as_numpy(drawn: Any) -> Any:
    return drawn * np.float64(1) if isinstance(drawn, UniformDraw) else drawn


def _uniform(rng: Branches, low: Any, high: Any) -> UniformDraw:
    rng.ranges.append(0.0)
    rng.ranges.append(1.0)
    return UniformDraw(rng, len(rng.ranges) - 2, float(_number(high) - low), float(_number(low)))


def _integer(rng: Branches, low: Any, high: Any) -> Any:
    low, high = int(_number(low)), int(_number(high))
    if low >= high:
        raise ValueError("integers needs low below high")
    return np.int64(rng.draw(_INTEGERS, float(low), float(high)))


def _integer_up_to(rng: Branches, low: Any, high: Any) -> Any:
    return _integer(rng, low, high + 1)


def _place(rng: Branches, count: int, weights: Weights) -> int:
    if weights.values is None:
        return int(_integer(rng, 0, count))
    return rng.draw(_WEIGHTS, float(count), float(weights.values[0]), weights.values)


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


def _number(value: Any) -> Any:
    if not isinstance(value, _NUMBERS):
        raise continuous_draw()
    return value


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

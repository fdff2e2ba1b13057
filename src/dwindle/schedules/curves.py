"""The built-in curves. Each is a class named as users call it, with its formula written once."""

# ruff: noqa: D102 (overrides are documented on Schedule)

import math
from dataclasses import dataclass
from typing import Any

from dwindle.errors import check_count, check_number
from dwindle.schedules.base import Schedule, Tail, number_text

# Parameters within these bounds cannot overflow at any count.
SMALLEST, LARGEST = 1e-12, 1e18
MAX_EXPONENT = 16


class _Curve(Schedule):
    def _check(self, *names: str, low: float = 0, high: float = LARGEST) -> None:
        for name in names:
            value = check_number(f"{type(self).__name__}'s {name}", getattr(self, name), low, high)
            self._set(**{name: abs(value)})  # abs turns -0.0 into 0.0

    def _check_count(self, name: str) -> None:
        self._set(**{name: check_count(f"{type(self).__name__}'s {name}", getattr(self, name))})


class _CurveWithHorizon(_Curve):
    horizon: Any

    def __post_init__(self) -> None:
        if self.horizon is not None:
            self._check_count("horizon")

    @property
    def needs_horizon(self) -> bool:
        return self.horizon is None

    @property
    def span(self) -> int | None:
        return self.horizon

    def with_horizon(self, ticks: int) -> Schedule:
        return self._changed(horizon=ticks) if self.needs_horizon else self

    def tail(self) -> Tail:
        ticks = self.horizon or 10**9
        return Tail(self.with_horizon(ticks)(ticks + 1))


class _GeometricCurve(_Curve):
    rate: float
    minimum: float

    def __post_init__(self) -> None:
        self._check("initial", "minimum")
        self._check("rate", low=SMALLEST, high=1)

    def tail(self) -> Tail:
        return Tail(self(1) if self.rate == 1 else self.minimum)


@dataclass(frozen=True, repr=False, eq=False)
class constant(_Curve):
    """The same value at every k. It equals that number, and is written as it.

    >>> constant(0.1) == 0.1
    True
    """

    value: float

    def __post_init__(self) -> None:
        self._set(value=abs(check_number("a schedule's value", self.value, 0, LARGEST)))

    def formula(self, k: Any, xp: Any) -> Any:
        return self.value + 0 * k

    def tail(self) -> Tail:
        return Tail(self.value)

    @property
    def is_constant(self) -> bool:
        return True

    def _text(self) -> str:
        return number_text(self.value)

    def __float__(self) -> float:
        return self.value

    def __eq__(self, other: object) -> bool:
        return self.value == (other.value if isinstance(other, constant) else other)

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True, repr=False)
class polynomial_decay(_Curve):
    """initial / k^exponent

    >>> polynomial_decay(1, 0.5)(4)
    0.5
    """

    initial: float = 1.0
    exponent: float = 1.0

    def __post_init__(self) -> None:
        self._check("initial")
        self._check("exponent", high=MAX_EXPONENT)

    def formula(self, k: Any, xp: Any) -> Any:
        return self.initial / k**self.exponent

    def tail(self) -> Tail:
        if self.initial == 0 or self.exponent == 0:
            return Tail(self.initial)
        return Tail(0.0, self.exponent, self.initial)


@dataclass(frozen=True, repr=False)
class harmonic_decay(_Curve):
    """initial · scale / (scale + k − 1), which has halved after `scale` ticks.

    >>> harmonic_decay(1, 30)(31)
    0.5
    """

    initial: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        self._check("initial")
        self._check("scale", low=SMALLEST)

    def formula(self, k: Any, xp: Any) -> Any:
        return self.initial * self.scale / (k - 1.0 + self.scale)

    def tail(self) -> Tail:
        return Tail(0.0, 1.0, self.initial * self.scale) if self.initial else Tail(0.0)


@dataclass(frozen=True, repr=False)
class exponential_decay(_GeometricCurve):
    """max(minimum, initial · rate^(k − 1))

    >>> exponential_decay(1, 0.5, minimum=0.2)([1, 2, 3, 4]).tolist()
    [1.0, 0.5, 0.25, 0.2]
    """

    initial: float = 1.0
    rate: float = 0.99
    minimum: float = 0.0

    def formula(self, k: Any, xp: Any) -> Any:
        return xp.maximum(self.minimum, self.initial * xp.pow(self.rate, k - 1))


@dataclass(frozen=True, repr=False)
class step_decay(_GeometricCurve):
    """max(minimum, initial · rate^⌊(k − 1) / every⌋): a drop after each `every` ticks.

    >>> step_decay(1, 0.5, every=2)([1, 2, 3, 4, 5]).tolist()
    [1.0, 1.0, 0.5, 0.5, 0.25]
    """

    initial: float = 1.0
    rate: float = 0.5
    every: int = 1000
    minimum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count("every")

    def formula(self, k: Any, xp: Any) -> Any:
        return xp.maximum(self.minimum, self.initial * xp.pow(self.rate, (k - 1) // self.every))


@dataclass(frozen=True, repr=False)
class linear_decay(_CurveWithHorizon):
    """A straight line from `initial` to `last`, which it holds from k = horizon + 1.

    The horizon is the training's budget unless given. With `last` above `initial` it is a warm-up.

    >>> linear_decay(1, 0.5, 2)([1, 2, 3, 4]).tolist()
    [1.0, 0.75, 0.5, 0.5]
    """

    initial: float = 1.0
    last: float = 0.0
    horizon: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("initial", "last")

    def formula(self, k: Any, xp: Any) -> Any:
        return _between(self.initial, self.last, xp.minimum((k - 1.0) / self.horizon, 1.0))


@dataclass(frozen=True, repr=False)
class cosine_decay(_CurveWithHorizon):
    """Half a cosine wave from `initial` to `last`, which it holds from k = horizon + 1.

    The horizon is the training's budget unless given.

    >>> cosine_decay(1, 0, 100)([1, 51, 101]).tolist()
    [1.0, 0.5, 0.0]
    """

    initial: float = 1.0
    last: float = 0.0
    horizon: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("initial", "last")

    def formula(self, k: Any, xp: Any) -> Any:
        done = 0.5 - 0.5 * xp.cos(math.pi * xp.minimum((k - 1.0) / self.horizon, 1.0))
        return _between(self.initial, self.last, done)


@dataclass(frozen=True, repr=False)
class stretched_exponential_decay(_CurveWithHorizon):
    """Dwell on exploring, fall smoothly, then exploit.

    max(minimum, 1.1 − sech(exp((a − x) / b)) − c·x), where x = (min(k, horizon) − 1) / horizon.
    `a` is the share of training spent exploring, `b` the width of the fall and `c` the tilt of
    both tails. It starts near 1.1, which an agent caps at 1, and ends near 0.1 − c. The horizon
    is the training's budget unless given.

    >>> stretched_exponential_decay(1000)([1, 501, 1000]).round(4).tolist()
    [1.1, 0.4019, 0.0001]
    """

    horizon: int | None = None
    a: float = 0.5
    b: float = 0.1
    c: float = 0.1
    minimum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("a", high=1)
        self._check("b", low=SMALLEST)
        self._check("c", "minimum")

    def formula(self, k: Any, xp: Any) -> Any:
        x = (xp.minimum(k, self.horizon) - 1.0) / self.horizon
        # 1 − sech(u) in a form that neither overflows nor cancels. From u = e⁴ on, it is 1.
        m = xp.expm1(-xp.exp(xp.minimum((self.a - x) / self.b, 4.0)))
        return xp.maximum(self.minimum, m * m / (1.0 + (1.0 + m) ** 2) + (0.1 - self.c * x))

    def default_clock(self, role: str) -> str:
        return "per_episode"


def _between(initial: float, last: float, done: Any) -> Any:
    # A weighted mean is exact at both ends. Working in `done` itself spares an array.
    rest = (1.0 - done) * initial
    done *= last
    done += rest
    return done


CURVES: tuple[type[Schedule], ...] = (
    constant,
    polynomial_decay,
    harmonic_decay,
    exponential_decay,
    step_decay,
    linear_decay,
    cosine_decay,
    stretched_exponential_decay,
)

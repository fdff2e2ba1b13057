"""Functions of numbers."""

import math
import operator
import sys
from typing import Any

import numpy as np

from dwindle.compiler.library.registry import replaces
from dwindle.compiler.numbers import libm, promoted, to_single

# By their names in `math` and in the C library.
ELEMENTARY = (
    *("sqrt", "exp", "expm1", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos"),
    *("atan", "atan2", "sinh", "cosh", "tanh", "erf", "erfc", "fabs", "copysign", "fmod", "pow"),
)
_BOOLS, _PYTHONS = (bool, np.bool_), (int, float)
_POWERS_OF_TEN = tuple(10.0**digits for digits in range(23))
# From 3.12, `sum` compensates for the rounding of Python's own floats.
_SUM_COMPENSATES, _SUM_COMPENSATES_INTS = sys.version_info >= (3, 12), sys.version_info >= (3, 14)


def _elementary(name: str) -> Any:
    return lambda *numbers: libm(name, *numbers)


for _name in ELEMENTARY:
    replaces(getattr(math, _name))(_elementary(_name))


def single(x: float) -> float:
    """Round to single precision."""
    return float(np.float32(x))


replaces(single)(to_single)


@replaces(math.log)
def _log(x: Any, base: Any = None) -> Any:
    return libm("log", x) if base is None else libm("log", x) / libm("log", base)


@replaces(math.floor)
def _floor(x: Any) -> Any:
    return int(libm("floor", x))


@replaces(math.ceil)
def _ceil(x: Any) -> Any:
    return int(libm("ceil", x))


@replaces(math.trunc)
def _trunc(x: Any) -> Any:
    assert isinstance(x, _PYTHONS)
    return int(x)


@replaces(math.hypot)
def _hypot(x: Any, y: Any) -> Any:
    return libm("hypot", x, y)


@replaces(math.radians)
def _radians(x: Any) -> Any:
    return float(x) * (math.pi / 180)


@replaces(math.degrees)
def _degrees(x: Any) -> Any:
    return float(x) * (180 / math.pi)


@replaces(math.isnan)
def _is_nan(x: Any) -> Any:
    return bool(x != x)


@replaces(math.isinf)
def _is_infinite(x: Any) -> Any:
    return bool(x == math.inf or x == -math.inf)


@replaces(math.isfinite)
def _is_finite(x: Any) -> Any:
    return bool(-math.inf < x < math.inf)


@replaces(math.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    assert rel_tol >= 0 and abs_tol >= 0 and math.isfinite(a) and math.isfinite(b)
    return bool(abs(float(a) - float(b)) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@replaces(math.factorial)
def _factorial(n: Any) -> Any:
    assert n >= 0
    product = 1
    for factor in range(n):
        product *= factor + 1
    return product


@replaces(math.comb)
def _combinations(n: Any, k: Any) -> Any:
    n, k = operator.index(n), operator.index(k)
    assert n >= 0 and k >= 0
    ways = int(k <= n)
    for taken in range(min(k, n - k)):
        ways = ways * (n - taken) // (taken + 1)
    return ways


@replaces(math.prod)
def _product(values: Any, *, start: Any = 1) -> Any:
    for value in list(values):
        start = start * value
    return start


@replaces(sum)
def _sum(values: Any, start: Any = 0) -> Any:
    total, error = start, 0.0
    for value in list(values):
        after = total + value
        if _SUM_COMPENSATES and _is_plain_float(total):
            if not _is_plain_float(after):
                after, error = (total + error if error else total) + value, 0.0
            elif isinstance(value, float) or _SUM_COMPENSATES_INTS:
                large, small = (total, value) if abs(total) >= abs(value) else (value, total)
                error += (large - after) + small
        total = after
    if _SUM_COMPENSATES and _is_plain_float(total) and error and math.isfinite(error):
        return total + error
    return total


def _is_plain_float(x: Any) -> Any:
    return isinstance(x, float) and not isinstance(x, np.floating)


@replaces(abs)
def _absolute(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.abs(x)
    return -x if x < 0 else x + False


@replaces(divmod)
def _divide(x: Any, y: Any) -> Any:
    return x // y, x % y


@replaces(pow)
def power(base: Any, exponent: Any) -> Any:
    """Give `base ** exponent`."""
    assert not isinstance(promoted(base, exponent), np.bool_)  # NumPy would give 8 bits.
    result = promoted(promoted(1, base), exponent)
    if isinstance(result, float) or exponent < 0:
        assert not isinstance(result, np.integer)
        return promoted(libm("pow", base, exponent), result)
    for _ in range(int(exponent)):
        result *= base
    return result


def zero_or_one(flag: Any) -> bool:
    """Take what stands for `terminated`."""
    assert flag == 0 or flag == 1
    return bool(flag)


def inverted(x: Any) -> Any:
    """Give `~x`."""
    return x ^ True if isinstance(x, np.bool_) else x ^ -1


@replaces(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    assert not isinstance(number, np.bool_)
    if ndigits is None:
        return int(libm("rint", number))
    if isinstance(number, np.generic):
        return round_as_numpy(number, ndigits)
    if ndigits < 0:
        unit = int(_POWERS_OF_TEN[-ndigits])
        units, rest = divmod(abs(number), unit)
        rounded = (units + (2 * rest > unit or (2 * rest == unit and units % 2 == 1))) * unit
        return (
            libm("copysign", rounded, number)
            if isinstance(number, float)
            else (-rounded if number < 0 else rounded)
        )
    if not isinstance(number, float):
        return number + 0
    # Python rounds the exact value, so a half that the product's own rounding made is no tie.
    scale = _POWERS_OF_TEN[ndigits]
    scaled = number * scale
    assert abs(scaled) < 2.0**52
    whole, error = libm("rint", scaled), libm("fma", number, scale, -scaled)
    if abs(scaled - whole) == 0.5 and error:
        whole = libm("floor", scaled) + (error > 0)
    return libm("copysign", whole / scale, number)


def round_as_numpy(number: Any, decimals: Any) -> Any:
    """Scale, round and scale back."""
    if not isinstance(number, float):
        assert decimals >= 0 and not isinstance(number, _BOOLS)
        return np.int64(number)
    scale = _POWERS_OF_TEN[abs(decimals)]
    if decimals < 0:
        return np.float64(libm("rint", number / scale) * scale)
    return np.float64(libm("rint", number * scale) / scale)

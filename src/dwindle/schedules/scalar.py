"""NumPy's names for plain floats, so that one formula serves both numbers and arrays."""

from math import cos, exp, expm1, pow

__all__ = ["cos", "exp", "expm1", "maximum", "minimum", "pow"]


# These take half the time of the built-in min and max.
def minimum(first: float, second: float) -> float:
    """Return the smaller number."""
    return first if first < second else second


def maximum(first: float, second: float) -> float:
    """Return the larger number."""
    return first if first > second else second

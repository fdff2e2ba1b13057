"""A schedule as a function of optax's step count."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from dwindle.adapters.checks import check_scale, step_schedule
from dwindle.errors import DwindleError
from dwindle.schedules import ScheduleLike


class _JaxFunctions:
    """jax.numpy, with a power that is accurate in float32."""

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    @staticmethod
    def pow(rate: float, exponent: Any) -> Any:
        # Rounding a rate near 1 to float32 would compound; its logarithm rounds harmlessly.
        return jnp.exp(exponent * math.log(rate))


def optax_schedule(schedule: ScheduleLike, *, scale: float = 1.0) -> Callable[[Any], Any]:
    """Make an optax schedule that works under `jit`: `scale` × the schedule at k = count + 1."""
    curve, factor, functions = step_schedule(schedule), check_scale(scale), _JaxFunctions()
    curve.check_horizon()
    if not curve.storable:
        raise DwindleError(
            f"JAX cannot trace the Python function in {curve!r}; "
            "use built-in schedules, or write it with jax.numpy and give it to optax directly"
        )

    def rate(count: Any) -> Any:
        # As a float, k cannot wrap round where optax's int32 count saturates.
        return factor * curve.formula(jnp.asarray(count, dtype=float) + 1, functions)

    try:
        rate(0)
    except OverflowError as error:
        raise DwindleError(
            f"optax counts in int32; keep the horizons of {curve!r} below 2**31"
        ) from error
    return rate

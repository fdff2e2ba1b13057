"""`solve`: from anything that has a model to a solution in the user's labels."""

import math
from typing import Any

from dwindle.errors import DwindleError, check_number, unknown_name, warn
from dwindle.problems import resolve
from dwindle.solvers.methods import METHODS
from dwindle.solvers.observations import by_observation
from dwindle.solvers.optimum import optimise
from dwindle.solvers.solution import Solution

DEFAULT_GAMMA = 0.99


def solve(
    env: Any,
    gamma: float = DEFAULT_GAMMA,
    *,
    epsilon: float = 0.0,
    method: str = "auto",
    tolerance: float | None = None,
    masks: bool = True,
) -> Solution:
    """Find the best policy of a known model and its values, with no time limit.

    The values are within `.error_bound` of the truth and the policy earns them, or this raises.

    Args:
        env: An environment in any form that has a model.
        gamma: The discount, from 0 to 1.
        epsilon: Find the best policy that takes a random legal action with this probability.
        method: "auto", the fastest, or the textbook "value_iteration" or "policy_iteration".
        tolerance: The largest error bound to accept. Left out, it is 1e-8 of the largest value,
            or up to 1e-6 of it where rounding allows no better.
        masks: Choose only among the actions that the environment's masks allow.
    """
    gamma = check_number("gamma", gamma, 0, 1)
    epsilon = check_number("epsilon", epsilon, 0, 1)
    if not isinstance(method, str) or method not in METHODS:
        raise unknown_name("method", str(method), METHODS)
    if tolerance is not None and not check_number("tolerance", tolerance, -math.inf, math.inf) > 0:
        raise DwindleError(f"tolerance must be above 0, not {tolerance}")
    problem = resolve(env)
    model = problem.model
    if model is None:
        raise DwindleError(
            f"cannot solve {problem.name}: {problem.why_no_model}; train an agent on it instead"
        )
    optimum = optimise(model, gamma, masks, epsilon, method, tolerance)
    if model.observed is not None:
        optimum = by_observation(model, optimum, gamma, masks, epsilon, tolerance)
    if math.isinf(optimum.value):
        warn("the best value is infinite, so very different policies tie; use a gamma below 1")
    return Solution(model, optimum, gamma, epsilon, method)

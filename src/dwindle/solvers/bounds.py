"""A proof of how far values can be from the truth, whichever way they were found.

If no row gains on values u, no policy earns more than u. If a policy that ends gains on values l
in every state, it earns at least l. So we look for u and l close above and below the answer, and
check both claims with every rounding error counted against us.
"""

import numpy as np

from dwindle.solvers.backups import TINY, look_ahead
from dwindle.solvers.chains import policy_values
from dwindle.solvers.equations import EPS, Equations, Floats, Ints
from dwindle.solvers.methods import best_from


def error_bound(equations: Equations, values: Floats, policy: Ints, wanted: float) -> float:
    """Bound the distance from `values` to the best values, and to those that `policy` earns.

    The proofs are tried from the cheapest, until one reaches `wanted`.
    """
    e = equations
    if not np.isfinite(values).all():
        return np.inf
    if not e.stakes.any() and not values.any():
        return 0.0
    outlook = look_ahead(e, values)
    doubt = e.rounding * outlook.sizes + TINY
    gains = outlook.advantages + doubt  # no row gains more than this
    losses = doubt[policy] - outlook.advantages[policy]  # the policy loses no more than this
    largest = float(np.abs(values).max())

    bound = np.inf
    if e.leaks.all():
        # The classic residual / (1 − γ): u and l are the values moved by a constant.
        bound = _stretch(gains, losses, e.leaks * (1 - e.rounding), policy)
    if bound > wanted and values.max() <= 0:
        # Where every step costs, the values themselves measure the time that is left.
        time_left = largest / 1024 - values
        bound = min(bound, _stretch(gains, losses, _drops(e, time_left), policy) * time_left.max())
    if bound > wanted:
        bound = min(bound, _accumulated(e, gains, losses, policy))
    # The last term covers the sums that turn these values into q and the value of the start.
    return float(bound * (1 + 8 * EPS) + e.rounding * (largest + e.stakes[policy].max()))


def _drops(equations: Equations, heights: Floats) -> Floats:
    """For each row, at least how much `heights` is expected to fall over its step."""
    outlook = look_ahead(equations.paying(np.zeros(len(equations.leaks))), heights)
    return -outlook.advantages - equations.rounding * outlook.sizes


def _stretch(gains: Floats, losses: Floats, drops: Floats, policy: Ints) -> float:
    """The least factor by which the drops cover every gain and loss; inf if none does."""
    if not drops[policy].min() > 0:
        return np.inf
    falling = drops > 0
    factor = max(0.0, (losses / drops[policy]).max())
    if falling.all():
        return float(max(factor, (gains / drops).max()))
    factor = max(factor, (gains[falling] / drops[falling]).max())
    return float(factor) if (gains <= 2 * factor * drops)[~falling].all() else np.inf


def _accumulated(equations: Equations, gains: Floats, losses: Floats, policy: Ints) -> float:
    """The most that the gains can add up to under any policy, or the losses under this one.

    These are the values of the same model with the gains or losses as rewards. A margin on each
    reward absorbs the error in solving that model, so that its solution passes the check.
    """
    e = equations
    margin = 1e-9 * max(np.abs(gains[policy]).max(), np.abs(losses).max())
    for _ in range(4):
        above, _ = best_from(e.paying(gains + 1e-9 * np.abs(gains) + margin), policy)
        payments = np.zeros(len(gains))
        payments[policy] = losses + 1e-9 * np.abs(losses) + margin
        below = policy_values(e.paying(payments), policy)
        bound = float(np.abs([above, below]).max())
        if not np.isfinite(bound):
            break
        if (_drops(e, above) >= gains).all() and (_drops(e, below)[policy] >= losses).all():
            return bound
        margin = max(100 * margin, 1e-12 * bound)
    return np.inf

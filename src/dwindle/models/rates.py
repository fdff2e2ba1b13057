"""Models in continuous time, by uniformisation (Puterman, section 11.5).

Steps come at the rate Λ of the busiest pair. An event of rate λ has the chance λ / Λ, and otherwise
nothing happens. A step's reward is given per unit of time, so the mean of a step is the answer.
"""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from dwindle.errors import MAX_REWARD, DwindleError
from dwindle.models.checks import place
from dwindle.models.function import check_function, list_function, listed_outcomes
from dwindle.models.listing import Listing
from dwindle.spaces.labels import brief


def list_rates(
    events: Callable[[Any, Any], Any], reward_rate: Callable[[Any, Any], Any] | None, *rest: Any
) -> Listing:
    """List every state that can be reached. The `rest` is as for `list_function`."""
    check_function("events", events, "state", "action")
    if reward_rate is not None:
        check_function("reward_rate", reward_rate, "state", "action")

    def outcomes(state: Any, action: Any) -> list[Any]:
        given = listed_outcomes(events(state, action))
        try:
            listed = [(rate, after, reward, False) for rate, after, reward in given]
        except (TypeError, ValueError):
            raise DwindleError(
                f"{place(state, action)}: events must list (rate, next, reward), not {brief(given)}"
            ) from None
        for rate, *_ in listed:
            if not (isinstance(rate, numbers.Real) and 0 <= float(rate) <= MAX_REWARD):
                raise DwindleError(
                    f"{place(state, action)}: the rate is {brief(rate)}; "
                    "it must be a finite number, and not negative"
                )
        # The last outcome is that nothing happens. For now it holds the reward rate.
        return [*listed, (0.0, state, reward_rate(state, action) if reward_rate else 0.0, False)]

    listing = list_function(outcomes, *rest)
    pairs, rates, paid = (
        np.repeat(*listing.pairs),
        *map(np.array, (listing.probabilities, listing.rewards)),
    )
    idle = np.diff(pairs, append=-1) != 0
    totals = np.bincount(pairs, rates)
    event_rate = float(totals.max()) or 1.0
    rates[idle] = event_rate - totals[pairs[idle]]
    running = np.bincount(pairs[idle], paid[idle])[pairs]
    return listing._replace(
        probabilities=rates / event_rate,
        rewards=running + np.where(idle, 0.0, event_rate * paid),
        event_rate=event_rate,
    )

"""Models whose outcomes or actions depend on the time: a state of the model is (t, state)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dwindle.models.function import (
    is_action_function,
    legal_actions,
    list_function,
    listed_outcomes,
    needs_horizon,
    with_time,
)
from dwindle.models.listing import Listing
from dwindle.pacing import Report
from dwindle.spaces import LabelIndexer
from dwindle.spaces.build import action_indexer_for


class At(NamedTuple):
    """A state at a time. Messages show it by these names."""

    t: int
    state: Any


def list_in_time(
    function: Callable[..., Any],
    actions: Any,
    starts: list[Any],
    max_states: int,
    horizon: int | None,
    progress: bool | Report | None,
) -> Listing:
    """List every state at each time when it can be reached, or just once if nothing takes t."""
    outcomes, timed = with_time("outcomes", function, "state", "action")
    legal, timed_actions = (
        with_time("actions", actions, "state") if is_action_function(actions) else (None, False)
    )
    if not (timed or timed_actions):
        return list_function(function, actions, starts, max_states, progress)
    if not horizon:
        raise needs_horizon("outcomes" if timed else "actions")
    fixed = None if legal else action_indexer_for(actions)
    listed = [] if fixed is None else [fixed.label(column) for column in range(fixed.size)]

    def actions_at(at: At) -> list[Any]:
        if at.t == horizon:
            return []
        return listed if legal is None else legal_actions(legal, at.state, at.t)

    def outcomes_at(at: At, action: Any) -> Any:
        given = listed_outcomes(outcomes(at.state, action, at.t))
        try:
            return [
                (p, None if end and after is None else At(at.t + 1, after), reward, end)
                for p, after, reward, end in given
            ]
        except (TypeError, ValueError):
            return given  # It will be refused by name.

    listing = list_function(
        outcomes_at, actions_at, [At(0, x) for x in starts], max_states, progress
    )
    return _by_time(listing if fixed is None else listing.with_actions(fixed))


def _by_time(listing: Listing) -> Listing:
    """Sort the states by time, and take the time out of their labels."""
    labels = [listing.state_index.label(row) for row in range(listing.state_index.size)]
    times, met = np.array([t for t, _ in labels]), LabelIndexer(grows=True)
    met.limit = len(labels)
    rows = [met.index(state) for _, state in labels]
    states, order = met.settled(), np.argsort(times, kind="stable")
    places = np.argsort(order)
    owners, columns = np.divmod(listing.pairs.pairs, actions := listing.action_index.size)
    return listing._replace(
        state_index=states,
        pairs=listing.pairs._replace(pairs=places[owners] * actions + columns),
        next_states=places.astype(np.int32)[np.asarray(listing.next_states)],
        observed=states.rows_of(met)[rows][order],
        times=times[order],
    )

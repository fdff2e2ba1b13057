"""What makes a model valid. Every fault is reported with the state and action that hold it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwindle.errors import DwindleError, check_number
from dwindle.spaces import Indexer, limits
from dwindle.spaces.labels import brief

# Wide enough for float32 and for thirds typed with six digits; sums are then made exact.
SUM_TOLERANCE = 1e-5


def check_size(n_states: int, n_actions: int, n_outcomes: int = 0) -> None:
    """Refuse a model past the size limits; call it before allocating."""
    for name, count, limit in (
        ("states", n_states, limits.MAX_STATES),
        ("actions", n_actions, limits.MAX_ACTIONS),
        ("pairs of state and action", n_states * n_actions, limits.MAX_PAIRS),
        ("outcomes", n_outcomes, limits.MAX_OUTCOMES),
    ):
        if count > limit:
            raise DwindleError(
                f"the model has {count:,} {name}, past the limit of {limit:,}; "
                "make it coarser, or sample it with a Simulator"
            )


def still_growing(states: int, outcomes: int, near: Any) -> DwindleError:
    """The error for a search that has reached its limit."""
    return DwindleError(
        f"the model is still growing at {states:,} states and {outcomes:,} outcomes, past its "
        f"limit, near {brief(near)}; bound the state, raise max_states, or train on a Simulator"
    )


def place(state: Any, action: Any) -> str:
    """Name a pair at the head of an error message."""
    return f"state {brief(state)}, action {brief(action)}"


def listed_terminals(terminal_states: Any) -> list[Any]:
    """Return the user's terminal states as a list, refusing one state given bare."""
    if isinstance(terminal_states, str) or not isinstance(terminal_states, Iterable):
        raise DwindleError(f"terminal_states must be a list, such as [{terminal_states!r}]")
    return list(terminal_states)


class ModelSpaces:
    """A model's states and actions, for sizes and for naming the one at fault."""

    def __init__(self, states: Indexer, actions: Indexer, observed: NDArray[Any] | None) -> None:
        self.states, self.actions, self.observed = states, actions, observed
        self.n_states = states.size if observed is None else len(observed)
        if states.grows or actions.grows:
            raise DwindleError(f"a model must list its states, at most {limits.MAX_STATES:,}")
        check_size(self.n_states, actions.size)

    def label(self, state: Any) -> Any:
        """Return the label under which a state is observed."""
        return self.states.labels[state if self.observed is None else self.observed[state]]

    def state(self, label: Any) -> int:
        """Return the first state that is observed as `label`."""
        row = self.states.find(label)
        return row if self.observed is None else int(np.argmax(self.observed == row))

    def fault(self, pair: Any, problem: str) -> DwindleError:
        """Make the error for one pair."""
        state, action = divmod(int(pair), self.actions.size)
        return DwindleError(f"{place(self.label(state), self.actions.labels[action])}: {problem}")


def usable_masks(
    spaces: ModelSpaces, masks: ArrayLike, possible: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return the masks as booleans, if they leave an action wherever one is possible."""
    allowed = np.array(masks, np.bool_)
    if allowed.shape != possible.shape:
        raise DwindleError(f"the masks must have shape {possible.shape}, not {allowed.shape}")
    stuck = possible.any(axis=1) & ~(possible & allowed).any(axis=1)
    if stuck.any():
        raise DwindleError(
            f"the mask of state {brief(spaces.label(stuck.argmax()))} allows nothing"
        )
    return allowed


def start_distribution(
    spaces: ModelSpaces, possible: NDArray[np.bool_], start: Any, probabilities: Any
) -> NDArray[np.float64]:
    """Return each state's chance of starting an episode."""
    live = np.asarray(possible.any(axis=1))
    if start is not None and probabilities is not None:
        raise DwindleError("give start or start_probabilities, not both")
    if start is not None:
        chances = _by_label(spaces, [(start, 1.0)])
    elif probabilities is None:
        chances = live / live.sum()
    elif hasattr(probabilities, "items"):
        chances = _by_label(spaces, probabilities.items())
    else:
        chances = _by_row(spaces, probabilities)
    if not ((chances >= 0).all() and abs(chances.sum() - 1) <= SUM_TOLERANCE):
        raise DwindleError(
            f"the start probabilities must be at least 0 and sum to 1, but the least is "
            f"{chances.min():g} and the sum {chances.sum():.10g}; check where episodes start"
        )
    if (stuck := (chances > 0) & ~live).any():
        label = brief(spaces.label(stuck.argmax()))
        raise DwindleError(f"the start {label} has no actions; start in a state that has some")
    return chances / chances.sum()


def _by_label(spaces: ModelSpaces, items: Any) -> NDArray[np.float64]:
    chances = np.zeros(spaces.n_states)
    for label, chance in items:
        try:
            state = spaces.state(label)
        except DwindleError as error:
            several = isinstance(label, list | dict | np.ndarray)
            mend = "; for several starts, give start_probabilities" if several else ""
            raise DwindleError(f"the start is not a state: {error}{mend}") from None
        chances[state] += check_number("a start probability", chance, 0, 1 + SUM_TOLERANCE)
    return chances


def _by_row(spaces: ModelSpaces, probabilities: Any) -> NDArray[np.float64]:
    try:
        return np.array(probabilities, np.float64).reshape(spaces.n_states)
    except (TypeError, ValueError):
        raise DwindleError(
            f"start_probabilities must be a dict by state or {spaces.n_states:,} numbers, "
            f"not {brief(probabilities)}"
        ) from None

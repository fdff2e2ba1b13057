"""What predicting, scoring, playing, plotting and exporting ask of a policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dwindle.arrays import Flags, Floats
from dwindle.errors import DwindleError
from dwindle.models import MDP
from dwindle.objectives import Objective
from dwindle.problems import Problem
from dwindle.spaces import Indexer

# From a stepped environment's observation, its info and the time to the action to take.
Actor = Callable[[Any, dict[str, Any], int], Any]

NO_ACTION = -1


class Choices(NamedTuple):
    """What a policy does in each state of a model.

    `actions` is by state, or times × states. Besides a column, an entry may be NO_ACTION, or
    `coin(k)` for a draw with the chances in row k of `coins`.
    """

    actions: NDArray[np.integer]
    coins: Floats = np.empty((0, 0))


def coin(number: Any) -> Any:
    """Turn a row of `Choices.coins` into its entry in `Choices.actions`, or back."""
    return -2 - number


class Policy(ABC):
    """A map from states to actions or their chances, matched to a problem by their labels."""

    #: The objective that it was made for, if any.
    objective: Objective | None = None
    #: Whether it was made to follow an environment's action masks.
    uses_masks = True
    #: Whether it was made to keep within limits, which the plain optimum ignores.
    is_limited = False

    @abstractmethod
    def choices_on(
        self, model: MDP, allowed: Flags | None, horizon: int | None, everywhere: bool = False
    ) -> Choices:
        """Choose in the states that it reaches, or as far as it can `everywhere`."""

    @abstractmethod
    def actor(
        self, problem: Problem, masks: bool, horizon: int | None, rng: np.random.Generator
    ) -> Actor:
        """Give the function that acts in the problem's stepped environment."""

    @abstractmethod
    def chances(self, state: Any, actions: Indexer) -> dict[Any, float]:
        """Give the chance of each action in one state; none if it has no answer there."""

    def fixed(self) -> "Policy":
        """Give a policy that stays as this one is now, though its agent may learn on."""
        return self

    def unseen_on(self, model: MDP) -> Flags:
        """Mark the model's states in which the policy only guesses, having never acted there."""
        return np.zeros(model.n_states, bool)

    def is_unseen(self, observation: Any, t: int) -> bool:
        """Say the same of one observation."""
        return False


def places_of(own: Indexer, actions: Indexer) -> NDArray[np.int64] | None:
    """Find a problem's column for each of a policy's; None where they are the same."""
    if own == actions:
        return None
    places = actions.rows_of(own)
    if (places < 0).any():
        raise DwindleError(
            f"the policy has an action {own.label(int(places.argmin()))!r} that "
            "this environment lacks; was it made for another environment?"
        )
    return places


def other_horizon(horizon: int | None) -> DwindleError:
    """The error for a policy that depends on the time, under another objective."""
    return DwindleError(
        f"the policy was made for a horizon of {horizon:,}, "
        "so it serves no other objective; wrap its predict in a rule to choose t yourself"
    )

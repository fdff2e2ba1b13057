"""What a learner and a way to explore give the engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dwindle.engine.memory import Memory, Tables
from dwindle.engine.native import inline


class Step(NamedTuple):
    """One transition, in rows and columns. Its clocks tick after the rule has seen it."""

    state: int
    action: int
    pair: int
    reward: float
    next_state: int
    # 0 at an ending, -1 where the opponent moves next, else 1; the discount is this times γ.
    sign: int
    discount: float
    # The learning rate of this update.
    rate: float


@inline
def pair_updates(t: Tables, pair: int) -> int:
    """Count the updates that a pair has had."""
    return t.pairs[pair].visits


@inline
def nothing_held(t: Tables, last_value: float) -> None:
    """End a trajectory for a rule that keeps nothing from one step to the next."""


@dataclass(frozen=True, eq=False)
class Rule:
    """How a learner learns, as `inline` functions over its tables."""

    step: Callable[[Tables, Step], None]
    # Called where a trajectory stops, with the policy's value of its last state; 0 at an ending.
    close: Callable[[Tables, float], None] = nothing_held
    # The count on a per-pair clock.
    count: Callable[[Tables, int], int] = pair_updates
    # Whether `step` reads the next state's action probabilities from `t.policy`.
    reads_policy: bool = False
    memory: Mapping[str, Memory] = field(default_factory=dict)
    # False where the functions come from outside this package, so that edits could go unseen.
    cacheable: bool = True

    @property
    def holds_steps(self) -> bool:
        """Whether anything is left to do where a trajectory stops."""
        return self.close is not nothing_held


class Explorer(NamedTuple):
    """How a learner acts, given a state and the scheduled level of exploration."""

    # Picks an action from 64 random bits.
    choose: Callable[[Tables, int, float, np.uint64], int]
    # Writes each action's probability into `t.policy`.
    weigh: Callable[[Tables, int, float], None]

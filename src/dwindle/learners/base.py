"""What every learner has, and the fields that most of them share."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dwindle.engine.memory import Store
from dwindle.engine.rule import Explorer, Rule
from dwindle.errors import MAX_REWARD, DwindleError
from dwindle.learners import defaults
from dwindle.learners.exploration import EPSILON_GREEDY, Exploration, as_exploration
from dwindle.learners.recipe import Recipe, Scheduled, checked, number, scheduled
from dwindle.schedules import Schedule, ScheduleLike

if TYPE_CHECKING:
    from dwindle.agents.brain import Brain


@dataclass(frozen=True, kw_only=True, repr=False)
class Learner(Recipe):
    """An immutable recipe for learning. An `Agent` holds what is learnt."""

    rule: ClassVar[Rule]
    # Whether a negative discount, for the opponent's turn, leaves the rule sound.
    two_player: ClassVar[bool] = True

    gamma: float = number(0.99, 0, 1)

    @property
    def schedules(self) -> dict[str, Schedule]:
        """The schedules of "learning_rate" and "epsilon", where the learner uses them."""
        settings = self.settings()
        return {role: settings[role] for role in ("learning_rate", "epsilon") if role in settings}

    @property
    def explorer(self) -> Explorer:
        """How it acts."""
        return EPSILON_GREEDY

    def compiled_rule(self) -> Rule:
        """Give the rule to compile."""
        return self.rule

    def kernel_settings(self) -> dict[str, tuple[str, Any]]:
        """List the type and value of each field that kernels read."""
        return {
            field.name: (field.metadata["dtype"], getattr(self, field.name))
            for field in dataclasses.fields(self)
            if "dtype" in field.metadata
        }

    def start(self, store: Store, first_pair: int) -> None:
        """Give the pairs from `first_pair` on their first values, where zeros will not do."""

    def adopt(self, store: Store) -> None:
        """Fill the rule's own arrays from a `pairs` table that was learnt in another way."""

    def estimate(self, brain: "Brain") -> np.ndarray | None:
        """Compute the flat Q to report and predict by, if that is not the one it acts on."""
        return None


@dataclass(frozen=True, kw_only=True, repr=False)
class ExploringLearner(Learner):
    """A learner that explores by `epsilon`, or by `exploration` in its place."""

    epsilon: ScheduleLike = scheduled(defaults.EPSILON, "epsilon")
    exploration: Exploration | str | None = checked(None, as_exploration)
    initial_q: float = number(0.0, -MAX_REWARD, MAX_REWARD)

    def __post_init__(self) -> None:
        super().__post_init__()
        default: Any = type(self).epsilon
        if self.exploration and self.epsilon not in (default, default.for_role("epsilon")):
            raise DwindleError("exploration takes the place of epsilon; give only one of them")

    def settings(self) -> dict[str, Any]:
        """List every field that is in effect, with its value."""
        settings = super().settings()
        del settings["epsilon" if self.exploration else "exploration"]
        return settings

    def in_role(self, role: str) -> Scheduled:
        """Find the schedule that takes a role's clocks."""
        if role == "epsilon" and isinstance(self.exploration, Exploration):
            return self.exploration.in_role(role)
        return super().in_role(role)

    @property
    def explorer(self) -> Explorer:
        """How it acts."""
        return getattr(self.exploration, "explorer", EPSILON_GREEDY)

    def start(self, store: Store, first_pair: int) -> None:
        """Start new pairs at `initial_q`."""
        if self.initial_q:
            store["pairs"]["q"][first_pair:] = self.initial_q


@dataclass(frozen=True, kw_only=True, repr=False)
class TargetLearner(ExploringLearner):
    """A learner that moves Q toward a target by `learning_rate`."""

    learning_rate: ScheduleLike = scheduled(defaults.LEARNING_RATE, "learning_rate")

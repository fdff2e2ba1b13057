"""SARSA (Rummery and Niranjan, 1994; Sutton and Barto, section 6.4).

Q(s, a) ← Q(s, a) + α · (r + γ · Q(s′, a′) − Q(s, a))
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.values import value_of
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.config import scheduled
from dwindle.learners.trail import TrailTables, hold, update_held
from dwindle.schedules import ScheduleLike


@inline
def _update(t: TrailTables, step: Transition) -> None:
    update_held(t, value_of(t, step.state, step.action))
    hold(t, step)


@dataclass(frozen=True, kw_only=True, repr=False)
class Sarsa(TargetLearner):
    """The target is r + γ · Q(s′, a′), where a′ is the action really taken next.

    A step is held until the next one supplies a′. Where none follows on, the target is the
    expected one.
    """

    name = "sarsa"
    rule = UpdateRule(_update, close=update_held, takes_features=True)

    learning_rate: ScheduleLike = scheduled(defaults.GENTLE_RATE, "learning_rate")
    epsilon: ScheduleLike = scheduled(defaults.ON_POLICY_EPSILON, "epsilon")

"""SARSA (Rummery and Niranjan, 1994)."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.recipe import scheduled
from dwindle.learners.trail import TRAIL, hold, settle
from dwindle.schedules import ScheduleLike


@inline
def _step(t: Tables, step: Step) -> None:
    settle(t, t.pairs[step.pair].q)
    hold(t, step)


@dataclass(frozen=True, kw_only=True, repr=False)
class Sarsa(TargetLearner):
    """The target is r + γ · Q(s′, a′), where a′ is the action really taken next.

    A step is held until the next one supplies a′. Where none follows on, the target is the
    expected one.
    """

    name = "sarsa"
    rule = Rule(_step, close=settle, memory=TRAIL)

    learning_rate: ScheduleLike = scheduled(defaults.GENTLE_RATE, "learning_rate")
    epsilon: ScheduleLike = scheduled(defaults.ON_POLICY_EPSILON, "epsilon")

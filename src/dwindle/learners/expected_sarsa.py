"""Expected SARSA (van Seijen and others, 2009)."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.engine.values import expected_value, nudge
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.recipe import scheduled
from dwindle.schedules import ScheduleLike


@inline
def _step(t: Tables, step: Step) -> None:
    target = step.reward + step.discount * expected_value(t, step.next_state)
    nudge(t, step.state, step.action, step.rate, target)


@dataclass(frozen=True, kw_only=True, repr=False)
class ExpectedSarsa(TargetLearner):
    """Learns the values of its own exploring policy: the target is r + γ · Σ π(a′|s′) Q(s′, a′)."""

    name = "expected_sarsa"
    rule = Rule(_step, reads_policy=True)

    learning_rate: ScheduleLike = scheduled(defaults.GENTLE_RATE, "learning_rate")
    epsilon: ScheduleLike = scheduled(defaults.ON_POLICY_EPSILON, "epsilon")

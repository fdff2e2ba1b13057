"""Expected SARSA (van Seijen and others, 2009; Sutton and Barto, section 6.6).

Q(s, a) ← Q(s, a) + α · (r + γ · Σ π(a′ | s′) Q(s′, a′) − Q(s, a))
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.tables import Tables
from dwindle.engine.values import expected_value, td_update
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.config import scheduled
from dwindle.schedules import ScheduleLike


@inline
def _update(t: Tables, step: Transition) -> None:
    target = step.reward + step.discount * expected_value(t, step.next_state)
    td_update(t, step.state, step.action, step.rate, target)


@dataclass(frozen=True, kw_only=True, repr=False)
class ExpectedSarsa(TargetLearner):
    """Learns the values of its own exploring policy: the target is r + γ · Σ π(a′|s′) Q(s′, a′)."""

    name = "expected_sarsa"
    rule = UpdateRule(_update, reads_policy=True, takes_features=True)

    learning_rate: ScheduleLike = scheduled(defaults.GENTLE_RATE, "learning_rate")
    epsilon: ScheduleLike = scheduled(defaults.ON_POLICY_EPSILON, "epsilon")

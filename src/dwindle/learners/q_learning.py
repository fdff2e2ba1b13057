"""Q-learning (Watkins, 1989; Sutton and Barto, section 6.5).

Q(s, a) ← Q(s, a) + α · (r + γ · max Q(s′, ·) − Q(s, a))
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.tables import Tables
from dwindle.engine.values import best_value, td_update
from dwindle.learners.base import TargetLearner


@inline
def greedy_target(t: Tables, step: Transition) -> float:
    """Compute r + γ · max Q(s′, ·)."""
    return step.reward + step.discount * best_value(t, step.next_state)


@inline
def q_learning_update(t: Tables, step: Transition) -> None:
    """Move Q(s, a) toward the greedy target."""
    td_update(t, step.state, step.action, step.rate, greedy_target(t, step))


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(TargetLearner):
    """Learns the optimal values however it explores: the target is r + γ · max Q(s′, ·)."""

    name = "q_learning"
    rule = UpdateRule(q_learning_update, takes_features=True)

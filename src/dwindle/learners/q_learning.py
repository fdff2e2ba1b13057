"""Q-learning (Watkins, 1989)."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.engine.values import nudge
from dwindle.learners.base import TargetLearner


@inline
def greedy_target(t: Tables, step: Step) -> float:
    """Compute r + γ · max Q(s′, ·)."""
    return step.reward + step.discount * t.states[step.next_state].best


@inline
def q_learning_step(t: Tables, step: Step) -> None:
    """Move Q(s, a) toward the greedy target."""
    nudge(t, step.state, step.action, step.rate, greedy_target(t, step))


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(TargetLearner):
    """Learns the optimal values however it explores: the target is r + γ · max Q(s′, ·)."""

    name = "q_learning"
    rule = Rule(q_learning_step)

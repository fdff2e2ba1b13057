"""Watkins's Q(λ) with replacing traces z (Watkins, 1989; Sutton and Barto, section 12.10).

δ = r + γ · max Q(s′, ·) − Q(s, a)
z ← 0 if a is not greedy;  z(s, a) ← 1;  Q ← Q + α · δ · z;  z ← γ · λ · z
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.values import best_value, value_of
from dwindle.learners.base import TargetLearner
from dwindle.learners.config import number
from dwindle.learners.q_learning import greedy_target
from dwindle.learners.traces import TraceTables, update_traced


@inline
def _update(t: TraceTables, step: Transition) -> None:
    if value_of(t, step.state, step.action) < best_value(t, step.state):
        t.traces.used = 0
    update_traced(t, step, greedy_target(t, step))


@inline
def _close(t: TraceTables, last_value: float) -> None:
    t.traces.used = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class QLambda(TargetLearner):
    """Q-learning whose error reaches back to the last action that was not greedy.

    It fades by γ · `trace_decay` (λ) a step.
    """

    name = "q_lambda"
    rule = UpdateRule(_update, close=_close, takes_features=True)

    trace_decay: float = number(0.5, 0, 1)

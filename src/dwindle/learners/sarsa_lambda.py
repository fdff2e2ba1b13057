"""SARSA(λ) with replacing traces z (Singh and Sutton, 1996; Sutton and Barto, section 12.7).

δ = r + γ · Q(s′, a′) − Q(s, a)
z(s, a) ← 1;  Q ← Q + α · δ · z;  z ← γ · λ · z
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.values import value_of
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.config import number, scheduled
from dwindle.learners.traces import TraceTables, update_traced
from dwindle.learners.trail import TrailTables, hold
from dwindle.schedules import ScheduleLike


class _Tables(TrailTables, TraceTables):
    settings: "SarsaLambda"


@inline
def _release(t: _Tables, next_value: float) -> None:
    if t.trail.used:
        held = t.trail[0]
        update_traced(t, held, held.reward + held.discount * next_value)
        t.trail.used = 0


@inline
def _update(t: _Tables, step: Transition) -> None:
    _release(t, value_of(t, step.state, step.action))
    hold(t, step)


@inline
def _close(t: _Tables, last_value: float) -> None:
    _release(t, last_value)
    t.traces.used = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class SarsaLambda(TargetLearner):
    """SARSA whose error also reaches earlier pairs, fading by γ · `trace_decay` (λ) a step."""

    name = "sarsa_lambda"
    rule = UpdateRule(_update, close=_close, takes_features=True)

    learning_rate: ScheduleLike = scheduled(defaults.MULTI_STEP_RATE, "learning_rate")
    trace_decay: float = number(0.5, 0, 1)

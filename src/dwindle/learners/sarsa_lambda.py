"""SARSA(λ) with replacing traces (Singh and Sutton, 1996)."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.recipe import number, scheduled
from dwindle.learners.traces import TRACES, spread
from dwindle.learners.trail import TRAIL, hold
from dwindle.schedules import ScheduleLike


@inline
def _release(t: Tables, next_value: float) -> None:
    if t.used.trail:
        held = t.trail[0]
        spread(t, held, held.reward + held.discount * next_value)
        t.used.trail = 0


@inline
def _step(t: Tables, step: Step) -> None:
    _release(t, t.pairs[step.pair].q)
    hold(t, step)


@inline
def _close(t: Tables, last_value: float) -> None:
    _release(t, last_value)
    t.used.traces = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class SarsaLambda(TargetLearner):
    """SARSA whose error also reaches earlier pairs, fading by γ · `trace_decay` (λ) a step."""

    name = "sarsa_lambda"
    rule = Rule(_step, close=_close, memory=TRAIL | TRACES)

    learning_rate: ScheduleLike = scheduled(defaults.MULTI_STEP_RATE, "learning_rate")
    trace_decay: float = number(0.5, 0, 1)

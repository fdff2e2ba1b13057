"""Watkins's Q(λ), with replacing traces."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.learners.base import TargetLearner
from dwindle.learners.q_learning import greedy_target
from dwindle.learners.recipe import number
from dwindle.learners.traces import TRACES, spread


@inline
def _step(t: Tables, step: Step) -> None:
    if t.pairs[step.pair].q < t.states[step.state].best:
        t.used.traces = 0
    spread(t, step, greedy_target(t, step))


@inline
def _close(t: Tables, last_value: float) -> None:
    t.used.traces = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class QLambda(TargetLearner):
    """Q-learning whose error reaches back to the last action that was not greedy.

    It fades by γ · `trace_decay` (λ) a step.
    """

    name = "q_lambda"
    rule = Rule(_step, close=_close, memory=TRACES)

    trace_decay: float = number(0.5, 0, 1)

"""Prioritized sweeping (Moore and Atkeson, 1993)."""

import math
from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.learners.base import ExploringLearner
from dwindle.learners.counted import COUNTED, back_up, count_step
from dwindle.learners.queue import QUEUE, pop, push
from dwindle.learners.recipe import number, whole


@inline
def _revise(t: Tables, state: int, action: int) -> None:
    before = t.states[state].best
    back_up(t, state, action)
    change = abs(t.states[state].best - before)
    if change > t.settings.threshold * abs(before):
        push(t, state, change)


@inline
def _step(t: Tables, step: Step) -> None:
    count_step(t, step)
    _revise(t, step.state, step.action)
    for _ in range(t.settings.planning_steps):
        if t.used.queue == 0:
            break
        link = t.arrivals[pop(t)].newest
        while link:
            outcome = t.outcomes[link - 1]
            _revise(t, outcome.state, outcome.action)
            link = outcome.fellow


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(ExploringLearner):
    """Plans on counted outcomes, backward from the states whose values changed most.

    After each step it takes up to `planning_steps` such states and backs up the pairs that lead to
    them. A change smaller than `threshold` times the value is not passed on.
    """

    name = "prioritized_sweeping"
    rule = Rule(_step, memory=COUNTED | QUEUE)

    planning_steps: int = whole(5, 0, 10_000)
    threshold: float = number(1e-4, 0, math.inf)

"""On-policy Monte Carlo control (Sutton and Barto, section 5.4)."""

from dataclasses import dataclass

import numpy as np

from dwindle.engine.memory import Memory, Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.engine.values import pair_of
from dwindle.learners.base import TargetLearner
from dwindle.learners.recipe import scheduled, switch
from dwindle.learners.trail import TRAIL, hold, settle
from dwindle.schedules import ScheduleLike, polynomial_decay


@inline
def _step(t: Tables, step: Step) -> None:
    hold(t, step)
    # A repeat passes its reward on to earlier steps, but is no update of its own.
    repeat = t.on_trail[step.pair] & (not t.settings.every_visit)
    t.trail[t.used.trail - 1].rate = 0.0 if repeat else step.rate
    t.pairs[step.pair].visits -= repeat
    t.on_trail[step.pair] = True


@inline
def _close(t: Tables, last_value: float) -> None:
    for place in range(t.used.trail):
        t.on_trail[pair_of(t, t.trail[place].state, t.trail[place].action)] = False
    settle(t, last_value)


@dataclass(frozen=True, kw_only=True, repr=False)
class MonteCarlo(TargetLearner):
    """The target is the return from a pair's first visit in the episode, or from every visit.

    A truncated episode's return ends with the policy's expected value of its last state.
    """

    name = "monte_carlo"
    rule = Rule(
        _step,
        close=_close,
        memory=TRAIL | {"on_trail": Memory("pair", np.dtype(bool), episodic=True)},
    )

    learning_rate: ScheduleLike = scheduled(polynomial_decay(1, 1), "learning_rate")
    every_visit: bool = switch(False)

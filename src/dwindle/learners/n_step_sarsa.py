"""n-step SARSA (Sutton and Barto, section 7.2)."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.engine.values import nudge
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.recipe import scheduled, whole
from dwindle.learners.trail import TRAIL, hold, put, settle
from dwindle.schedules import ScheduleLike


@inline
def _step(t: Tables, step: Step) -> None:
    if t.used.trail >= t.settings.n:
        total = t.pairs[step.pair].q
        for place in range(t.used.trail - 1, -1, -1):
            total = t.trail[place].reward + t.trail[place].discount * total
        oldest = t.trail[0]
        nudge(t, oldest.state, oldest.action, oldest.rate, total)
        t.used.trail -= 1
        for place in range(t.used.trail):
            put(t, place, t.trail[place + 1])
    hold(t, step)


@dataclass(frozen=True, kw_only=True, repr=False)
class NStepSarsa(TargetLearner):
    """The target is the next `n` rewards, then the value of the pair taken after them."""

    name = "n_step_sarsa"
    rule = Rule(_step, close=settle, memory=TRAIL)

    learning_rate: ScheduleLike = scheduled(defaults.MULTI_STEP_RATE, "learning_rate")
    n: int = whole(3, 1, 100_000)

"""n-step SARSA (Sutton and Barto, section 7.2).

G = r₁ + γ · r₂ + … + γⁿ⁻¹ · rₙ + γⁿ · Q(sₙ, aₙ)
Q(s, a) ← Q(s, a) + α · (G − Q(s, a))
"""

from dataclasses import dataclass

from dwindle.engine.native import inline
from dwindle.engine.rule import Transition, UpdateRule
from dwindle.engine.values import td_update, value_of
from dwindle.learners import defaults
from dwindle.learners.base import TargetLearner
from dwindle.learners.config import scheduled, whole
from dwindle.learners.trail import TrailTables, hold, put, update_held
from dwindle.schedules import ScheduleLike


class _Tables(TrailTables):
    settings: "NStepSarsa"


@inline
def _update(t: _Tables, step: Transition) -> None:
    if t.trail.used >= t.settings.n:
        total = value_of(t, step.state, step.action)
        for place in range(t.trail.used - 1, -1, -1):
            total = t.trail[place].reward + t.trail[place].discount * total
        oldest = t.trail[0]
        td_update(t, oldest.state, oldest.action, oldest.rate, total)
        t.trail.used -= 1
        for place in range(t.trail.used):
            put(t, place, t.trail[place + 1])
    hold(t, step)


@dataclass(frozen=True, kw_only=True, repr=False)
class NStepSarsa(TargetLearner):
    """The target is the next `n` rewards, then the value of the pair taken after them."""

    name = "n_step_sarsa"
    rule = UpdateRule(_update, close=update_held, takes_features=True)

    learning_rate: ScheduleLike = scheduled(defaults.MULTI_STEP_RATE, "learning_rate")
    n: int = whole(3, 1, 100_000)

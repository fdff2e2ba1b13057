"""Dyna-Q (Sutton, 1990), on a model that counts outcomes and so suits random problems too."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.randomness import below, draw
from dwindle.engine.rule import Rule, Step
from dwindle.learners.base import TargetLearner
from dwindle.learners.counted import COUNTED, back_up, count_step
from dwindle.learners.q_learning import q_learning_step
from dwindle.learners.recipe import whole


@inline
def _step(t: Tables, step: Step) -> None:
    q_learning_step(t, step)
    count_step(t, step)
    for _ in range(t.settings.planning_steps):
        remembered = t.outcomes[below(draw(t), t.used.outcomes)]
        back_up(t, remembered.state, remembered.action)


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(TargetLearner):
    """Q-learning that, after each step, backs up `planning_steps` random pairs from its model."""

    name = "dyna_q"
    rule = Rule(_step, memory=COUNTED)

    planning_steps: int = whole(10, 0, 100_000)

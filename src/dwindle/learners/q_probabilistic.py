"""Q-learning on counted outcomes, after the learner of that name in the C++ library relearn."""

from dataclasses import dataclass

from dwindle.engine.memory import Tables
from dwindle.engine.native import inline
from dwindle.engine.rule import Rule, Step
from dwindle.learners.base import ExploringLearner
from dwindle.learners.counted import COUNTED, back_up, count_step


@inline
def _step(t: Tables, step: Step) -> None:
    count_step(t, step)
    back_up(t, step.state, step.action)


@dataclass(frozen=True, kw_only=True, repr=False)
class QProbabilistic(ExploringLearner):
    """Needs no learning rate: it sets Q(s, a) to mean r + γ · Σ P̂(s′) · max Q(s′, ·)."""

    name = "q_probabilistic"
    rule = Rule(_step, memory=COUNTED)

"""How good a policy is: exactly where there is a model, and by sampling where there is none."""

from dwindle.scoring.score import Score
from dwindle.scoring.scorer import Scorer, evaluate

__all__ = ["Score", "Scorer", "evaluate"]

"""Known models: every outcome of every action, with its probability."""

from dwindle.models.grid import Grid
from dwindle.models.mdp import MDP

__all__ = ["MDP", "Grid"]

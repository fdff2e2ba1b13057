"""Comparing and tuning settings over many seeds."""

from dwindle.studies.comparing import compare
from dwindle.studies.study import Study
from dwindle.studies.tuning import Tuned, tune

__all__ = ["Study", "Tuned", "compare", "tune"]

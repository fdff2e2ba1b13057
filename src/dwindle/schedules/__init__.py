"""Schedules: pure functions of a count k = 1, 2, 3, …, for exploration and learning rates."""

from dwindle.schedules.base import Schedule, ScheduleLike
from dwindle.schedules.clocks import per_episode, per_pair, per_state, per_step
from dwindle.schedules.curves import (
    constant,
    cosine_decay,
    exponential_decay,
    harmonic_decay,
    linear_decay,
    polynomial_decay,
    step_decay,
    stretched_exponential_decay,
)
from dwindle.schedules.joining import join
from dwindle.schedules.reading import as_schedule, parse_schedule

__all__ = [
    "Schedule",
    "ScheduleLike",
    "as_schedule",
    "constant",
    "cosine_decay",
    "exponential_decay",
    "harmonic_decay",
    "join",
    "linear_decay",
    "parse_schedule",
    "per_episode",
    "per_pair",
    "per_state",
    "per_step",
    "polynomial_decay",
    "step_decay",
    "stretched_exponential_decay",
]

"""The four clocks, which say what a schedule's k counts."""

from dwindle.schedules.base import Schedule, ScheduleLike
from dwindle.schedules.reading import as_schedule


def per_episode(schedule: ScheduleLike) -> Schedule:
    """Count finished episodes. This is the default for ε."""
    return as_schedule(schedule).on_clock("per_episode")


def per_step(schedule: ScheduleLike) -> Schedule:
    """Count all transitions."""
    return as_schedule(schedule).on_clock("per_step")


def per_state(schedule: ScheduleLike) -> Schedule:
    """Count the transitions from the state in which the agent acts."""
    return as_schedule(schedule).on_clock("per_state")


def per_pair(schedule: ScheduleLike) -> Schedule:
    """Count the updates of one state and action. This is the default for the learning rate."""
    return as_schedule(schedule).on_clock("per_pair")


CLOCKS = (per_episode, per_step, per_state, per_pair)

"""A schedule as a function of Stable-Baselines3's remaining progress."""

from dataclasses import dataclass

from dwindle.adapters.checks import check_scale, step_schedule
from dwindle.errors import check_count
from dwindle.schedules import Schedule, ScheduleLike


@dataclass(frozen=True)
class ProgressSchedule:
    """Maps `progress_remaining`, which runs from 1 to 0, to a schedule's value."""

    schedule: Schedule
    total_timesteps: int
    scale: float

    def __call__(self, progress_remaining: float) -> float:
        """Return the value after the steps that this progress stands for."""
        # The last rollout can overshoot, and progress below 0 is then simply a later step.
        steps = round((1 - float(progress_remaining)) * self.total_timesteps)
        return self.scale * self.schedule(steps + 1)


def sb3_schedule(
    schedule: ScheduleLike, total_timesteps: int, *, scale: float = 1.0
) -> ProgressSchedule:
    """Make a `learning_rate` (or `clip_range`) for any Stable-Baselines3 algorithm.

    After n environment steps it is `scale` × the schedule at k = n + 1. `total_timesteps` is the
    length of the training, as given to `learn`, and fills an omitted horizon.
    """
    total = check_count("total_timesteps", total_timesteps)
    return ProgressSchedule(step_schedule(schedule).with_horizon(total), total, check_scale(scale))

"""What every adapter asks of its arguments."""

from dwindle.errors import DwindleError, check_number
from dwindle.schedules import Schedule, ScheduleLike, as_schedule
from dwindle.schedules.curves import LARGEST


def step_schedule(schedule: ScheduleLike) -> Schedule:
    """Return the schedule, unless it is on a clock that frameworks do not keep."""
    schedule = as_schedule(schedule)
    if schedule.clock not in (None, "per_step"):
        raise DwindleError(
            f"a framework counts steps, so {schedule!r} cannot run there; "
            f"remove {schedule.clock}, and give any horizon in steps"
        )
    return schedule


def check_scale(scale: float) -> float:
    """Return the factor on a schedule's values as a float."""
    return check_number("scale", scale, 0, LARGEST)

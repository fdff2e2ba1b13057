"""Which counts to look at, so that a curve of any length is drawn or summed quickly."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dwindle.schedules.base import Schedule

USUAL_TICKS = 1000


def sample_counts(ticks: int, points: int) -> NDArray[np.int64]:
    """Return every k up to `ticks` if there are at most `points`, else about that many.

    Half are evenly spaced and half by equal ratios, as most curves change fastest at first.
    """
    if ticks <= points:
        return np.arange(1, ticks + 1)
    spread = [space(1.0, float(ticks), points // 2) for space in (np.linspace, np.geomspace)]
    counts = np.concatenate(spread).astype(np.int64)
    return np.union1d(np.minimum(counts, ticks), [ticks])


def ticks_to_show(schedules: Iterable[Schedule]) -> int:
    """Return the longest horizon among the schedules, or a usual length if none has one."""
    return max((schedule.span for schedule in schedules if schedule.span), default=USUAL_TICKS)

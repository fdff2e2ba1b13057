"""A user's own Python function as a schedule."""

# ruff: noqa: D102 (overrides are documented on Schedule)

import array
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dwindle.errors import DwindleError
from dwindle.schedules import scalar
from dwindle.schedules.base import Schedule


@dataclass(frozen=True, repr=False)
class FunctionSchedule(Schedule):
    """Calls a pure function of k, with one Python int at a time."""

    function: Callable[[int], float] = field(hash=False)

    def formula(self, k: Any, xp: Any) -> Any:
        if xp is scalar:
            return self._checked_value(int(k))
        # Tables are filled ahead of the run, which may never reach the k that fails.
        values = array.array("d", [math.nan]) * len(k)
        function = self.function
        for position, count in enumerate(k.astype(np.int64).tolist()):
            try:  # noqa: SIM105 (contextlib.suppress would cost more than the call)
                values[position] = function(count)
            except Exception:
                pass
        return np.frombuffer(values)

    def tail(self) -> None:
        return None

    @property
    def storable(self) -> bool:
        return False

    def _values(self, counts: Any) -> Any:
        return self._values_one_by_one(counts)

    def _checked_value(self, k: int) -> float:
        value = self.function(k)
        try:
            if 0 <= value < math.inf:
                return array.array("d", [value])[0]
        except (TypeError, ValueError, OverflowError):
            pass
        raise DwindleError(
            f"the schedule {self!r} gave {value!r:.60} at k = {k}; "
            "it must return a finite number of 0 or more"
        )

    def _text(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"<function {name.strip('<>')}>"

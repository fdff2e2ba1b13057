"""How much of a problem a log covers, and how far the fitted policy departs from it."""

from typing import Any

import numpy as np

from dwindle.errors import warn
from dwindle.logs.counting import Counts
from dwindle.logs.log import Log


def coverage(log: Log, counts: Counts, policy: np.ndarray, min_visits: int) -> dict[str, Any]:
    """The report kept in `agent.notes["coverage"]`."""
    visits = counts.visits
    acted_in, enough = visits.any(axis=1), visits >= min_visits
    recommended = visits[np.arange(len(visits)), policy]
    mixed = _mixed_endings(counts)
    report = {
        "rows": len(log.usable),
        "transitions": int(visits.sum()),
        "endings": int(counts.times[counts.terminated].sum()),
        "states": int(acted_in.sum()),
        "actions": len(log.actions),
        "pairs_logged": int(np.count_nonzero(visits)),
        "min_visits": min_visits,
        "pairs_with_enough_visits": int(enough.sum()),
        "states_with_a_choice": int((enough.sum(axis=1) > 1).sum()),
        "states_changed": int((acted_in & (recommended < visits.max(axis=1))).sum()),
        "states_never_left": len(np.unique(counts.next_rows[counts.gaps])),
        "mixed_endings": len(mixed),
        "columns": log.layout.roles(),
    }
    if len(mixed) and not log.layout.truncated:
        row, column = divmod(int(counts.pairs[mixed[0]]), len(log.actions))
        warn(
            f"{log.name}: action {log.actions[column]!r} from state {log.states[row]!r} "
            f"to {log.states[counts.next_rows[mixed[0]]]!r} sometimes ends the episode and "
            "sometimes goes on; if some endings are time-outs, mark them in a truncated column"
        )
    if not report["states_with_a_choice"]:
        warn(
            f"{log.name}: no state has two actions logged {min_visits} times or more, so "
            "the policy keeps to the most logged; log more, use coarser states, or lower min_visits"
        )
    return report


def _mixed_endings(counts: Counts) -> np.ndarray:
    """The outcomes that are logged both as an ending and not; sorting has made them neighbours."""
    return np.flatnonzero((np.diff(counts.pairs) == 0) & (np.diff(counts.next_rows) == 0))

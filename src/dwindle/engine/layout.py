"""The arrays that every learner has, and the reasons for which a kernel hands back to Python."""

import numpy as np

from dwindle.engine.memory import Memory, record
from dwindle.engine.rule import Rule

# A kernel checks for all of these before it changes anything, so the step can be tried again.
DONE, NEEDS_RATE, NEEDS_LEVEL, NEEDS_ROOM, NO_LEGAL_ACTION = 0, -1, -2, -3, -4

PAIR = record(q="f8", visits="i8")

CORE = {
    "run": Memory(
        "agent",
        record(
            steps="i8",
            episodes="i8",
            act_stream="u8",
            update_stream="u8",
            environment_stream="u8",
            # The open episode: its length and return, the row last arrived at, and on the
            # compiled path the model's own state, which is -1 otherwise.
            length="i8",
            episode_return="f8",
            next_state="i8",
            position="i8",
            finished_return="f8",
            truncations="i8",
            # The exploration level last acted on: ε, a temperature or a confidence scale.
            level="f8",
            # Episodes that a history row spans, as a power of two.
            doublings="i8",
        ),
    ),
    "setup": Memory(
        "agent",
        record(
            actions="u2",
            rate_clock="u1",
            level_clock="u1",
            # Steps that are sure to fit the lists, and the count whose value was missing.
            headroom="i8",
            wanted="i8",
        ),
        saved=False,
    ),
    "pairs": Memory("pair", PAIR),
    "legal": Memory("pair", np.dtype(bool)),
    "state_visits": Memory("state", np.dtype("i8")),
    # Derived from `pairs` and `legal` by values.rank. `runner_up` is at least every value below
    # the best; `leader` is the one best action, or -1 where several tie.
    "states": Memory(
        "state",
        record(best="f8", runner_up="f8", leader="i4", ties="u2", legal_count="u2"),
        saved=False,
    ),
    # For each state, its best actions and then, from the middle on, its legal actions.
    "choices": Memory("pair", np.dtype("u2"), width=2, saved=False),
    "policy": Memory("action", np.dtype("f8"), saved=False),
    "rate_pages": Memory("given", np.dtype("i8"), saved=False),
    "level_pages": Memory("given", np.dtype("i8"), saved=False),
    "history": Memory(
        "list", record(episode="i8", step="i8", episode_return="f8", length="f8", epsilon="f8")
    ),
}


def for_rule(rule: Rule, settings: np.dtype) -> dict[str, Memory]:
    """List all the arrays of one learner. The core comes first, for kernels that need no more."""
    arrays = CORE | dict(rule.memory)
    lists = [name for name, memory in arrays.items() if memory.per == "list"]
    return arrays | {
        "used": Memory("agent", record(**dict.fromkeys(lists, "i8")), saved=False),
        "settings": Memory("agent", settings, saved=False),
    }

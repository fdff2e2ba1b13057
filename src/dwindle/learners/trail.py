"""Steps held until their returns are known. Each keeps the learning rate of its own visit."""

from dwindle.engine.memory import Memory, Tables, record
from dwindle.engine.native import inline
from dwindle.engine.rule import Step
from dwindle.engine.values import nudge

TRAIL = {
    "trail": Memory(
        "list",
        record(reward="f8", discount="f8", rate="f8", state="u4", action="u2"),
        episodic=True,
    )
}


@inline
def put(t: Tables, place: int, step: Step) -> None:
    """Write a step, or a copy of a held one, into the trail."""
    held = t.trail[place]
    held.state, held.action = step.state, step.action
    held.reward, held.discount, held.rate = step.reward, step.discount, step.rate


@inline
def hold(t: Tables, step: Step) -> None:
    """Add a step to the end of the trail."""
    put(t, t.used.trail, step)
    t.used.trail += 1


@inline
def settle(t: Tables, last_value: float) -> None:
    """Move every held pair, oldest first, toward its return, which ends in `last_value`."""
    total = last_value
    for place in range(t.used.trail - 1, -1, -1):
        held = t.trail[place]
        total = held.reward + held.discount * total
        held.reward = total
    for place in range(t.used.trail):
        held = t.trail[place]
        nudge(t, held.state, held.action, held.rate, held.reward)
    t.used.trail = 0

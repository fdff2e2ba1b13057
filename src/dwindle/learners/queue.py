"""A priority queue of states: a binary heap in which a state's priority can be raised."""

from dwindle.engine.memory import Memory, Tables, record
from dwindle.engine.native import inline

QUEUE = {
    "queue": Memory("list", record(priority="f8", state="u4")),
    "queued": Memory("state", record(place="u4"), links={"place": "queue"}),
}


@inline
def _put(t: Tables, place: int, state: int, priority: float) -> None:
    entry = t.queue[place - 1]
    entry.state, entry.priority = state, priority
    t.queued[state].place = place


@inline
def push(t: Tables, state: int, priority: float) -> None:
    """Queue a state, or add to its priority if it is waiting already."""
    place = t.queued[state].place + 0
    if place:
        priority += t.queue[place - 1].priority
    else:
        t.used.queue += 1
        place = t.used.queue
    while place > 1 and t.queue[place // 2 - 1].priority < priority:
        parent = t.queue[place // 2 - 1]
        _put(t, place, parent.state, parent.priority)
        place //= 2
    _put(t, place, state, priority)


@inline
def pop(t: Tables) -> int:
    """Take the most urgent state from a queue that is not empty."""
    top = t.queue[0].state
    t.used.queue -= 1
    size = t.used.queue
    state, priority = t.queue[size].state, t.queue[size].priority
    place = 1
    while 2 * place <= size:
        child = 2 * place
        child += child < size and t.queue[child].priority > t.queue[child - 1].priority
        if t.queue[child - 1].priority <= priority:
            break
        _put(t, place, t.queue[child - 1].state, t.queue[child - 1].priority)
        place = child
    _put(t, place, state, priority)
    t.queued[top].place = 0
    return top

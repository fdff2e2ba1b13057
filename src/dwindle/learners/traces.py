"""Replacing eligibility traces, in a short list so that their cost ignores the table's size."""

from dwindle.engine.memory import Memory, Tables, record
from dwindle.engine.native import inline
from dwindle.engine.rule import Step
from dwindle.engine.values import nudge, pair_of, set_value

# A trace is dropped once it has faded below this.
FAINTEST = 1e-4

TRACES = {
    "traces": Memory("list", record(weight="f8", rate="f8", state="u4", action="u2"), episodic=True)
}


@inline
def spread(t: Tables, step: Step, target: float) -> None:
    """Update a step's pair, and the pairs before it by their traces, each at its own last rate."""
    error = target - t.pairs[pair_of(t, step.state, step.action)].q
    fade = t.settings.trace_decay * step.discount
    kept = 0
    for place in range(t.used.traces):
        trace = t.traces[place]
        if trace.state != step.state or trace.action != step.action:
            value = t.pairs[pair_of(t, trace.state, trace.action)].q
            set_value(t, trace.state, trace.action, value + trace.rate * trace.weight * error)
            kept = _keep(t, kept, trace, trace.weight * fade)
    nudge(t, step.state, step.action, step.rate, target)
    t.used.traces = _keep(t, kept, step, fade)


@inline
def _keep(t: Tables, kept: int, source: Step, weight: float) -> int:
    trace = t.traces[kept]
    trace.state, trace.action = source.state, source.action
    trace.rate, trace.weight = source.rate, weight
    return kept + (abs(weight) >= FAINTEST)

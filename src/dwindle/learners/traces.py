"""Replacing eligibility traces, in a short list so that their cost ignores the table's size."""

from typing import Protocol

from dwindle.engine.arrays import Growing, Record, UInt16, UInt32, array
from dwindle.engine.native import inline
from dwindle.engine.rule import Transition
from dwindle.engine.tables import Settings, Tables
from dwindle.engine.values import add_to_value, replace_trace, td_update, value_of
from dwindle.learners.trail import HeldStep

# A trace is dropped once it has faded below this.
FAINTEST = 1e-4


class Trace(Record):
    """A pair's eligibility z(s, a), and the α of its last visit."""

    weight: float
    rate: float
    state: UInt32
    action: UInt16


class _TraceSettings(Settings, Protocol):
    @property
    def trace_decay(self) -> float: ...


class TraceTables(Tables):
    """The traces of the open episode."""

    settings: _TraceSettings
    traces: Growing[Trace] = array(episodic=True)


@inline
def update_traced(t: TraceTables, step: Transition | HeldStep, target: float) -> None:
    """Update a step's pair, and the pairs before it by their traces, each at its own last rate."""
    error = target - value_of(t, step.state, step.action)
    fade = t.settings.trace_decay * step.discount
    kept = 0
    for place in range(t.traces.used):
        trace = t.traces[place]
        if replace_trace(t, trace.state, trace.action, step.state, step.action):
            add_to_value(t, trace.state, trace.action, trace.rate * trace.weight * error)
            kept = _keep(t, kept, trace, trace.weight * fade)
    td_update(t, step.state, step.action, step.rate, target)
    t.traces.used = _keep(t, kept, step, fade)


@inline
def _keep(t: TraceTables, kept: int, source: Transition | HeldStep | Trace, weight: float) -> int:
    trace = t.traces[kept]
    trace.state, trace.action = source.state, source.action
    trace.rate, trace.weight = source.rate, weight
    return kept + (abs(weight) >= FAINTEST)

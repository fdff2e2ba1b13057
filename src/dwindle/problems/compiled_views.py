"""What an agent sees of a state, in compiled code: its readings, or its row among bins."""

import itertools
from typing import Any

from dwindle.compiler import Unsupported
from dwindle.compiler.context import Context
from dwindle.compiler.numbers import as_whole
from dwindle.compiler.sequences import unpacked
from dwindle.compiler.values import (
    Known,
    Number,
    Value,
    known,
    parts,
    struct,
)
from dwindle.spaces import Indexer, LabelIndexer, TupleIndexer
from dwindle.spaces.labels import key_of
from dwindle.spaces.readings import LARGEST_READING, parts_of, reading_of
from dwindle.spaces.scalars import BinIndexer


def flat_reading(context: Context, state: Value) -> Value:
    """Flatten a state as `Readings.read` does."""

    def of(option: Value) -> Value:
        if isinstance(option.type, Known):
            return known(tuple(map(reading_of, parts_of(key_of(option.type.value)))))
        if isinstance(option.type, Number):
            return struct(tuple, [context.call(_within_range, option)])
        inner = (parts(flat_reading(context, part)) for part in parts(option))
        return struct(tuple, itertools.chain(*inner))

    return context.cases(state, of)


def _within_range(number: Any) -> float:
    assert -LARGEST_READING <= float(number) <= LARGEST_READING
    return float(number)


def binned_row(context: Context, index: Indexer, observation: Value) -> str:
    """Find the row as the indexer does."""
    code = context.code
    if type(index) is BinIndexer:
        return as_whole(context, context.call(_bin, known(tuple(index.edges)), observation))
    if type(index) is LabelIndexer:
        return as_whole(context, context.call(tuple.index, known(tuple(index.labels)), observation))
    if not isinstance(index, TupleIndexer):
        raise Unsupported("these bins make a table too large to allocate")
    row = "0"
    for part, value in zip(
        index.parts, unpacked(context, observation, len(index.parts)), strict=True
    ):
        row = code.op("add", code.op("mul", row, part.size), binned_row(context, part, value))
    return row


def _bin(edges: tuple[float, ...], x: Any) -> int:
    """Guess as if the edges were even, which they nearly always are, and then make sure."""
    last, x = len(edges) - 2, float(x)
    place = int(min(max((x - edges[0]) * ((last + 1) / (edges[-1] - edges[0])), 0.0), float(last)))
    while place > 0 and x < edges[place]:
        place -= 1
    while place < last and x >= edges[place + 1]:
        place += 1
    return place

"""A simulator as machine code: its start, step and legal actions, and the row of each state."""

import functools
import math
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dwindle.compiler import Program, Unsupported, explain, keys
from dwindle.compiler.context import EXCHANGE, GENERATOR, Context
from dwindle.compiler.layout import MOST_WORDS, Layout
from dwindle.compiler.library import draws
from dwindle.compiler.library.maths import zero_or_one
from dwindle.compiler.numbers import as_double, as_whole
from dwindle.compiler.sequences import for_each, item, unpacked
from dwindle.compiler.shells import Shell
from dwindle.compiler.values import (
    Known,
    Struct,
    Value,
    integer,
    known,
    opened,
    parts,
)
from dwindle.errors import MAX_REWARD
from dwindle.models.function import with_time
from dwindle.objectives import FinalValues
from dwindle.problems.compiled_views import binned_row, flat_reading
from dwindle.problems.simulator import Simulator
from dwindle.spaces import Indexer, LabelIndexer, Readings, Tiles

#: Compiling takes about as long as this many steps in Python.
STEPS_TO_REPAY = 20_000

# What the functions give back, by place in their memory. AMOUNT is a reward or a final value.
AMOUNT, ENDED, ROW, COLUMN = range(EXCHANGE, EXCHANGE + 4)
# What they are told: a key table's address, whether they may add to it, and any horizon.
TABLE, ADDS, HORIZON = range(EXCHANGE + 4, EXCHANGE + 7)
# A frame is the generator's words and then a state. A step reads one frame and writes the other,
# so that it can be taken again, here or in Python.
_FRAME_WORDS = draws.MOVING_WORDS + MOST_WORDS
FRAMES = (EXCHANGE + 8, EXCHANGE + 8 + _FRAME_WORDS)
# For features, the state just reached is written here as floats.
READING = FRAMES[1] + _FRAME_WORDS

_MOST_ROUNDS = 2_000_000
_CHECKED_STEPS = 20
_MOST_FIXED_ROWS = 1_000_000


class Setting(NamedTuple):
    """What besides the simulator goes into its program.

    Attributes:
        actions: The label of each column.
        states: The rows, if they are cut into bins; or readings for features.
        rule: A user's policy, as a function of the state.
    """

    actions: Indexer
    states: Indexer | None
    final_values: Any = None
    rule: Callable[..., Any] | None = None


class CompiledSimulator:
    """The program's functions take places in its memory, as follows.

    - `start(frame, other)` and `step(frame, other, column, t)` write the other frame. Unless the
      task has ended they give its ROW, which is −1 for a state that the table lacks.
    - `legal(frame, t, mask)` writes a byte for each column at that address.
    - `final(frame)` gives AMOUNT, and `rule(frame, t)` COLUMN.
    """

    def __init__(self, simulator: Simulator, setting: Setting) -> None:
        self.setting, self.layout = setting, Layout("the state")
        labels = map(setting.actions.label, range(setting.actions.size))
        self._actions = known(tuple(map(simulator.argument_for, labels)))
        self._shell = Shell(None)
        self._timed_rule = setting.rule and with_time("a policy", setting.rule, "state")[0]
        entries: dict[str, Any] = {"start": self._start, "step": self._step}
        entries |= {"legal": self._legal} if simulator.legal else {}
        entries |= {"final": self._final} | ({"rule": self._rule} if setting.rule else {})
        bound = {name: functools.partial(entry, simulator) for name, entry in entries.items()}
        self.program = Program(bound | {"fill": keys.filling(self.layout)}, _MOST_ROUNDS)
        self._tables: dict[int, keys.KeyTable] = {}
        self._check(simulator)

    def table_for(self, index: Indexer) -> keys.KeyTable:
        """Give the table that mirrors an indexer's rows."""
        if (table := self._tables.get(id(index))) is None:
            table = keys.KeyTable(self.program, self.layout, "fill")
            if index.grows:  # Only then is it one agent's own.
                self._tables[id(index)] = table
                weakref.finalize(index, self._tables.pop, id(index), None)
        if self.setting.states is None and table.size < index.size:
            table.catch_up(list(map(self._shell.tuple_of, index.labels[table.size :])))
        return table

    def add_labels(self, table: keys.KeyTable, index: LabelIndexer) -> None:
        """Give an indexer the states that compiled code has added to its table."""
        labels = self.layout.decode(table.new_labels(index.size), plain=True)
        if self._shell.has_own_labels:
            return index.extend(list(map(self._shell.label_of, labels)), are_keys=False)
        return index.extend(labels, self.layout.is_own_key)

    def put(self, memory: np.ndarray, rng: np.random.Generator, *state: Any) -> bool:
        """Write a generator, and any state, into the first frame. Say if the state fits."""
        words = self.layout.encode(self._shell.take_off(*state)) if state else []
        generator = draws.words_of(rng)
        memory[GENERATOR : GENERATOR + len(generator)] = generator
        frame = [*generator[: draws.MOVING_WORDS], *(words or ())]
        memory[FRAMES[0] : FRAMES[0] + len(frame)] = frame
        return words is not None

    def take(self, memory: np.ndarray, frame: int, rng: np.random.Generator) -> Any:
        """Move a generator on to where a frame has it, and give the frame's state."""
        first = frame + draws.MOVING_WORDS
        draws.set_words(rng, memory[frame:first])
        return self._shell.put_on(
            self.layout.decode(memory[None, first : first + self.layout.width])[0]
        )

    def obstacle(self, status: int) -> str:
        """Say where a function gave up."""
        return explain("this keeps needing Python", self.program.place(status))

    def _check(self, simulator: Simulator) -> None:
        """Take some steps both ways, lest a new Python or NumPy has changed what was assumed."""
        program, memory = self.program, self.program.new_memory()
        table = keys.KeyTable(program, self.layout, "fill")
        memory[TABLE] = table.address
        rng, twin = np.random.default_rng(0), np.random.default_rng(0)
        mask, t = np.ones(self.setting.actions.size, bool), 0
        for number in range(_CHECKED_STEPS):
            if t == 0:
                self.put(memory, rng)
                if program.call("start", memory, *FRAMES):
                    return
                state = self._compare(memory, twin, simulator.draw_start(rng), rng)
            if not self.put(memory, rng, state):
                return
            if simulator.legal and program.call("legal", memory, FRAMES[0], t, mask.ctypes.data):
                return
            column = int(np.flatnonzero(mask)[number % mask.sum()])
            if program.call("step", memory, *FRAMES, column, t):
                return
            state, reward, ended = simulator.draw(state, self.setting.actions.label(column), rng, t)
            if not _are_close((reward, ended), (memory.view(float)[AMOUNT], memory[ENDED])):
                raise Unsupported("compiled code did not give Python's reward")
            t = 0 if ended or t + 1 == simulator.objective.horizon else t + 1
            state = None if ended else self._compare(memory, twin, state, rng)

    def _compare(self, memory: np.ndarray, twin: Any, state: Any, rng: Any) -> Any:
        is_same = _are_close(
            *map(self._shell.take_off, (self.take(memory, FRAMES[1], twin), state))
        )
        if not is_same or (draws.words_of(rng) != draws.words_of(twin)).any():
            raise Unsupported("compiled code did not give Python's state")
        return state

    def _state(self, context: Context) -> Value:
        return self._shell.opened(context, self._label(context))

    def _label(self, context: Context) -> Value:
        frame = context.code.pointer("%memory", "%a")
        return self.layout.load(context, context.code.pointer(frame, draws.MOVING_WORDS))

    def _keep(self, context: Context, state: Value) -> Value:
        frame = context.code.pointer("%memory", "%b")
        return self.layout.store(context, state, context.code.pointer(frame, draws.MOVING_WORDS))

    def _start(self, simulator: Simulator, context: Context) -> None:
        draws.take_up(context, context.code.pointer("%memory", "%a"))
        start = simulator.start
        context.findings.watch.read(start, "", lambda: start)
        state = context.call(start, draws.RNG) if callable(start) else known(start)
        if self.layout.type is None:  # It has no effects, or it would not have got this far.
            self._shell = Shell(sample := simulator.draw_start(np.random.default_rng(0)))
            self.layout.expect(self._shell.take_off(sample))
        state = self._shell.closed(context, state, is_copied=True)
        self._row(simulator, context, self._keep(context, state))
        draws.copy_generator(context, context.generator, context.code.pointer("%memory", "%b"))

    def _step(self, simulator: Simulator, context: Context) -> None:
        code, timed = context.code, simulator.taking_time("step")
        draws.take_up(context, context.code.pointer("%memory", "%a"))
        given = self._state(context), item(context, self._actions, "%c"), draws.RNG
        result = (
            context.call(timed, *given, integer("%d"))
            if timed
            else context.call(simulator.step, *given)
        )
        state, reward, ended = unpacked(context, result, 3)
        _give_amount(context, reward)
        has_ended = as_whole(context, context.call(zero_or_one, ended))
        code.store(has_ended, "%memory", ENDED)
        draws.copy_generator(context, context.generator, context.code.pointer("%memory", "%b"))
        with code.when(code.op("icmp eq", has_ended, 0)):
            state = self._keep(context, self._shell.closed(context, state))
            with code.when(
                code.op("icmp ne", code.op("add", "%d", 1), code.load("%memory", HORIZON))
            ):
                self._row(simulator, context, state)

    def _row(self, simulator: Simulator, context: Context, state: Value) -> None:
        code, row = context.code, "0"
        if isinstance(self.setting.states, Readings):
            reading = flat_reading(context, _observed(simulator, context, state))
            if not isinstance(opened(reading.type), Struct):
                raise Unsupported("its states differ in their number of parts")
            for place, part in enumerate(parts(reading)):
                code.store(code.word(as_double(context, part)), "%memory", READING + place)
        elif self.setting.states is not None:
            row = binned_row(context, self.setting.states, _observed(simulator, context, state))
        elif self.setting.rule is None:
            table, adds = code.follow("%memory", TABLE), code.load("%memory", ADDS)
            row = keys.find_row(context, self.layout, table, state, adds)
        code.store(row, "%memory", ROW)

    def _legal(self, simulator: Simulator, context: Context) -> None:
        code, timed, state = context.code, simulator.taking_time("actions"), self._state(context)
        mask, count = code.let("inttoptr i64 %c to ptr"), code.variable(0)
        columns = self.setting.actions.size
        code.do(f"call void @llvm.memset.p0.i64(ptr {mask}, i8 0, i64 {columns}, i1 0)")

        def allow(action: Value) -> None:
            code.store_narrow(1, "i8", mask, self._column(context, action))
            code.store(1, count)

        legal = (
            context.call(timed, state, integer("%b"))
            if timed
            else context.call(simulator.legal, state)
        )
        for_each(context, legal, allow)
        self._shell.require_unchanged(context, state, self._label(context))
        code.require(code.op("icmp ne", code.load(count), 0))

    def _final(self, simulator: Simulator, context: Context) -> None:
        if isinstance(values := self.setting.final_values, FinalValues):
            if self._shell.has_own_labels:
                raise Unsupported("final values by a dict of dicts do not compile")
            label = _observed(simulator, context, self._label(context))
            return _give_amount(
                context, context.call(dict.get, known(values.values), label, known(0.0))
            )
        state = _observed(simulator, context, self._state(context))
        return _give_amount(context, known(0.0) if values is None else context.call(values, state))

    def _rule(self, simulator: Simulator, context: Context) -> None:
        state = _observed(simulator, context, self._state(context))
        action = context.call(self._timed_rule, state, integer("%b"))
        context.code.store(self._column(context, action), "%memory", COLUMN)

    def _column(self, context: Context, action: Value) -> str:
        return as_whole(context, context.call(tuple.index, self._actions, action))


_lock = threading.Lock()
_compiled: weakref.WeakKeyDictionary[Simulator, list[tuple[Any, CompiledSimulator]]] = (
    weakref.WeakKeyDictionary()
)
_PROGRAMS_KEPT = 8


def compile_simulator(
    simulator: Simulator,
    actions: Indexer,
    states: Indexer | None,
    final_values: Any,
    rule: Any = None,
) -> CompiledSimulator | str:
    """Give a simulator's program for these rows and columns, or the reason why it has none."""
    if states is not None and not states.has_bins:
        if states.size > _MOST_FIXED_ROWS and not states.grows:
            return "the agent has too many states that were listed beforehand"
        states = None
    states = Readings(Tiles()) if isinstance(states, Readings) else states  # All are read alike.
    setting = Setting(actions, states, final_values, rule)
    key = setting, Known((simulator.step, simulator.start, simulator.legal))
    with _lock:
        kept = _compiled.setdefault(simulator, [])
        for known_key, found in kept:
            if known_key == key and found.program.is_current:
                return found
        if reason := simulator.why_untrusted():
            return reason
        try:
            found = CompiledSimulator(simulator, setting)
        except Unsupported as error:
            return explain(error, error.place)
        kept[:] = [(key, found), *kept[: _PROGRAMS_KEPT - 1]]
    return found


def has_compiled(simulator: Simulator) -> bool:
    """Say whether compiling has worked for this simulator, so that it is likely to be quick."""
    return bool(_compiled.get(simulator))


def _observed(simulator: Simulator, context: Context, state: Value) -> Value:
    return (
        state
        if type(simulator).observe is Simulator.observe
        else context.call(simulator.observe, state)
    )


def _give_amount(context: Context, amount: Value) -> None:
    double = as_double(context, context.call(_bounded, amount))
    context.code.store(context.code.word(double), "%memory", AMOUNT)


def _bounded(amount: Any) -> Any:
    assert not isinstance(amount, str)
    amount = float(amount)
    assert -MAX_REWARD / 2 <= amount <= MAX_REWARD / 2  # A final value may yet be added.
    return amount


def _are_close(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, tuple):
        return len(ours) == len(theirs) and all(map(_are_close, ours, theirs))
    if isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9) or theirs != theirs
    return bool(ours == theirs)

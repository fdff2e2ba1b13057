"""The search of `from_function` as machine code. It lists just what Python's search would."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from dwindle.compiler import Program, Unsupported, keys
from dwindle.compiler.code import Raises
from dwindle.compiler.context import EXCHANGE, Context, Primitive
from dwindle.compiler.frames import unpacked
from dwindle.compiler.layout import Layout
from dwindle.compiler.library.maths import zero_or_one
from dwindle.compiler.numbers import as_double, as_whole, flag
from dwindle.compiler.operators import condition_of
from dwindle.compiler.sequences import for_each
from dwindle.compiler.values import Value, known
from dwindle.models.checks import check_size, still_growing
from dwindle.models.listing import Listing, Runs
from dwindle.models.outcomes import in_order
from dwindle.pacing import Report
from dwindle.spaces import Indexer, LabelIndexer, limits
from dwindle.spaces.listed import fixed_labels

# Addresses, then counts. DONE, OUTCOMES and PAIRS move on only when a state is finished.
(
    _STATES, _ACTIONS, _QUEUE, _IS_QUEUED, _PROBABILITIES, _NEXT_STATES, _REWARDS, _ENDINGS, _PAIRS_AT,
    _QUEUED, _DONE, _OUTCOMES, _PAIRS, _OUTCOME_ROOM, _PAIR_ROOM, _LACKS,
) = range(EXCHANGE, EXCHANGE + 16)  # fmt: skip
_COLUMNS = {_PROBABILITIES: "f8", _NEXT_STATES: "i4", _REWARDS: "f8", _ENDINGS: "?"}
# A call ends after this many turns of loops, which lets Python see Ctrl-C.
_ROUNDS = 20_000_000
_searches = [0]


def has_run() -> bool:
    """Say whether this process has compiled a search, after which another costs little."""
    return _searches[0] > 0


def search(
    outcomes: Callable[..., Any], actions: Any, starts: list[Any], max_states: int, report: Report
) -> Listing | None:
    """List a model, or give None if Python must. `actions` is an indexer or a function."""
    with contextlib.suppress(Unsupported):
        return _Search(outcomes, actions, starts).run(max_states, report)
    return None


def _walk(
    outcomes: Any, named_actions: Any, is_waiting: Any, take: Any, record: Any, finish: Any
) -> None:
    while is_waiting():
        state = take()
        for name, action in named_actions(state):
            record(name, outcomes(state, action))
        finish()


class _Search:
    def __init__(self, outcomes: Callable[..., Any], actions: Any, starts: list[Any]) -> None:
        self._states, self._actions = Layout("the state", starts), Layout("an action")
        self._starts, self._outcomes = starts, outcomes
        self._fixed = actions if isinstance(actions, Indexer) else None
        if self._fixed is None:
            self._named_actions: Any = lambda state: [(each, each) for each in actions(state)]
        else:
            listed = tuple(map(actions.label, range(actions.size)))
            self._named_actions = lambda _: enumerate(listed)
        self._primitives = [
            known(Primitive(x)) for x in (self._is_waiting, self._take, self._record, self._finish)
        ]
        fills = {"states": keys.filling(self._states), "actions": keys.filling(self._actions)}
        self._program = Program({"search": self._entry, **fills}, _ROUNDS)
        _searches[0] += 1

    # What is compiled

    def _entry(self, context: Context) -> None:
        code = context.code
        self._row = code.variable(0)
        self._listed, self._paired = (
            code.variable(code.load("%memory", x)) for x in (_OUTCOMES, _PAIRS)
        )
        context.call(_walk, known(self._outcomes), known(self._named_actions), *self._primitives)

    def _is_waiting(self, context: Context) -> Value:
        return flag(
            context,
            context.code.op(
                "icmp slt", *(context.code.load("%memory", x) for x in (_DONE, _QUEUED))
            ),
        )

    def _take(self, context: Context) -> Value:
        context.drop_lists()
        entry = self._in_queue(context, context.code.load("%memory", _DONE))
        context.code.store(context.code.load(entry), self._row)
        return self._states.load(context, context.code.pointer(entry, 1))

    def _record(self, context: Context, action: Value, outcomes: Value) -> None:
        code, first = context.code, context.code.load(self._listed)
        for_each(context, outcomes, lambda outcome: self._add(context, outcome))
        count = code.op("sub", code.load(self._listed), first)
        code.require(code.op("icmp sle", count, limits.MAX_OUTCOMES_OF_A_PAIR))
        with code.when(code.op("icmp sgt", count, 0)):
            column = self._find(
                context, self._actions, _ACTIONS, self._actions.admit(context, action)
            )
            place = self._next_place(context, self._paired, _PAIR_ROOM)
            for offset, word in enumerate((code.load(self._row), column, count)):
                self._write(
                    context,
                    _PAIRS_AT,
                    code.op("add", code.op("mul", place, 3), offset),
                    word,
                    "i32",
                )

    def _add(self, context: Context, outcome: Value) -> None:
        code = context.code
        probability, following, reward, terminated = unpacked(context, outcome, 4)
        ended = as_whole(context, context.call(zero_or_one, terminated))
        row = code.variable(code.load(self._row))
        leads_on = context.call(_leads_somewhere, probability, following, terminated)
        with code.when(condition_of(context, leads_on)):
            label = self._states.admit(context, context.cases(following, _not_none))
            code.store(found := self._find(context, self._states, _STATES, label), row)
            mark = code.let(
                f"getelementptr i8, ptr {code.follow('%memory', _IS_QUEUED)}, i64 {found}"
            )
            is_queued = code.let(f"zext i8 {code.let(f'load i8, ptr {mark}')} to i64")
            with code.when(code.op("icmp eq", code.op("or", is_queued, ended), 0)):
                code.do(f"store i8 1, ptr {mark}")
                entry = self._in_queue(context, queued := code.load("%memory", _QUEUED))
                for offset, word in enumerate((found, *label.words)):
                    code.store(word, entry, offset)
                code.store(code.op("add", queued, 1), "%memory", _QUEUED)
        place = self._next_place(context, self._listed, _OUTCOME_ROOM)
        self._write(context, _PROBABILITIES, place, code.word(as_double(context, probability)))
        self._write(context, _NEXT_STATES, place, code.load(row), "i32")
        self._write(context, _REWARDS, place, code.word(as_double(context, reward)))
        self._write(context, _ENDINGS, place, ended, "i8")

    def _finish(self, context: Context) -> None:
        code = context.code
        code.store(code.op("add", code.load("%memory", _DONE), 1), "%memory", _DONE)
        code.store(code.load(self._listed), "%memory", _OUTCOMES)
        code.store(code.load(self._paired), "%memory", _PAIRS)

    def _find(self, context: Context, layout: Layout, table: int, label: Value) -> str:
        row = keys.find_row(context, layout, context.code.follow("%memory", table), label)
        self._need(context, context.code.op("icmp sge", row, 0), table)
        return row

    def _next_place(self, context: Context, counter: str, room: int) -> str:
        code, place = context.code, context.code.load(counter)
        self._need(context, code.op("icmp slt", place, code.load("%memory", room)), room)
        code.store(code.op("add", place, 1), counter)
        return place

    def _need(self, context: Context, condition: str, what: int) -> None:
        code = context.code
        lacking, onward = code.branch(condition), code.block
        code.block = lacking
        code.store(what, "%memory", _LACKS)
        code.block = onward

    def _in_queue(self, context: Context, place: str) -> str:
        code = context.code
        return code.pointer(
            code.follow("%memory", _QUEUE), code.op("mul", place, 1 + self._states.width)
        )

    def _write(
        self, context: Context, array: int, place: str, word: str, kind: str = "i64"
    ) -> None:
        code = context.code
        slot = code.let(f"getelementptr {kind}, ptr {code.follow('%memory', array)}, i64 {place}")
        word = word if kind == "i64" else code.let(f"trunc i64 {word} to {kind}")
        code.do(f"store {kind} {word}, ptr {slot}")

    # What runs it

    def run(self, max_states: int, report: Report) -> Listing | None:
        program, layout = self._program, self._states
        memory = self._memory = program.new_memory()
        states, actions = (
            keys.KeyTable(program, layout, "states"),
            keys.KeyTable(program, self._actions, "actions"),
        )
        memory[[_STATES, _ACTIONS]] = states.address, actions.address
        firsts = LabelIndexer(grows=True)
        starts = [*{firsts.index(state): state for state in self._starts}.items()]
        states.catch_up(firsts.labels[:])
        queue = [
            [row, *words] for row, state in starts if (words := layout.encode(state)) is not None
        ]
        if len(queue) < len(starts) or len(starts) > max_states:
            return None
        self._arrays = {_QUEUE: np.array(queue, np.int64), _IS_QUEUED: np.ones(len(starts), bool)}
        self._arrays |= {name: np.empty(0, dtype) for name, dtype in _COLUMNS.items()}
        self._arrays[_PAIRS_AT], memory[_QUEUED] = np.empty((0, 3), np.int32), len(starts)
        first_words = self._arrays[_QUEUE][:, 1:].copy()
        lacks = {_STATES, _ACTIONS, _OUTCOME_ROOM, _PAIR_ROOM}
        while memory[_DONE] < memory[_QUEUED]:
            done, listed = int(memory[_DONE]), int(memory[_OUTCOMES])
            if _STATES in lacks:
                if states.size >= max_states and memory[_LACKS]:
                    raise still_growing(states.size + 1, listed, self._state_at(done))
                room = min(max(4 * states.size, 1024), max_states)
                self._grow(_QUEUE, room, np.empty)
                self._grow(_IS_QUEUED, room, np.zeros)
            states.allow(len(self._arrays[_IS_QUEUED]), keep=True)
            if _ACTIONS in lacks:
                if actions.size >= limits.MAX_ACTIONS:
                    return None
            actions.allow(min(2 * actions.size + 64, limits.MAX_ACTIONS), keep=True)
            if _OUTCOME_ROOM in lacks:
                if memory[_OUTCOME_ROOM] >= limits.MAX_OUTCOMES:
                    raise still_growing(states.size, limits.MAX_OUTCOMES + 1, self._state_at(done))
                # Room costs nothing until it is used, and a copy does, so it grows in long strides.
                room = memory[_OUTCOME_ROOM] = min(
                    max(100 * int(memory[_OUTCOME_ROOM]), 10**6), limits.MAX_OUTCOMES
                )
                for name in _COLUMNS:
                    self._grow(name, room, np.empty)
            if _PAIR_ROOM in lacks:
                memory[_PAIR_ROOM] = max(8 * memory[_PAIR_ROOM], 2**17)
                self._grow(_PAIRS_AT, int(memory[_PAIR_ROOM]), np.empty)
            memory[_LACKS] = 0
            program.call("search", memory)
            if not memory[_LACKS] and memory[_DONE] == done:
                return None
            lacks = {int(memory[_LACKS])}
            check_size(states.size, actions.size)
            report(int(memory[_DONE]))
        words = np.vstack([first_words, states.new_labels(len(starts))])
        return self._listing(words, actions.new_labels()) if memory[_OUTCOMES] else None

    def _grow(self, name: int, length: int, make: Any) -> None:
        old = self._arrays[name]
        self._arrays[name] = new = make((length, *old.shape[1:]), old.dtype)
        new[: len(old)], self._memory[name] = old, new.ctypes.data

    def _state_at(self, place: int) -> Any:
        return self._states.decode(self._arrays[_QUEUE][place : place + 1, 1:])[0]

    def _listing(self, state_words: np.ndarray, action_words: np.ndarray) -> Listing:
        states, rows = _settled(self._states, state_words)
        if self._fixed is None:
            actions, columns = _settled(self._actions, action_words)
        else:
            actions, columns = self._fixed, np.array(self._actions.decode(action_words))
        owners, chosen, counts = self._arrays[_PAIRS_AT][: self._memory[_PAIRS]].T
        runs = Runs(rows[owners] * actions.size + columns[chosen], counts.astype(np.int64))
        outcomes = [self._arrays.pop(name)[: self._memory[_OUTCOMES]] for name in _COLUMNS]
        return in_order(states, actions, rows, runs, outcomes)


def _settled(layout: Layout, words: np.ndarray) -> tuple[Indexer, np.ndarray]:
    """Index labels as `LabelIndexer.settled` does, and give the row of each."""
    met, order = LabelIndexer(grows=True), layout.order(words)
    labels = layout.decode(words if order is None else words[order], plain=True)
    if order is not None and not isinstance(labels[0], tuple):
        return fixed_labels(labels), np.argsort(order)
    met.extend(labels, layout.is_own_key)
    if order is None:
        return (index := met.settled()), index.rows_of(met)
    met.grows = False
    return met, np.argsort(order)


def _not_none(option: Value) -> Value:
    if option == known(None):  # At an ending it names no state, and elsewhere it is left to Python.
        raise Raises
    return option


def _leads_somewhere(probability: Any, following: Any, terminated: Any) -> bool:
    return not (probability <= 0 or (terminated and following is None))

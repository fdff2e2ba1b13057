"""The search of `from_function` as machine code. It lists just what Python's search would."""

from collections.abc import Callable
from typing import Any

from dwindle.compiler import Program, keys
from dwindle.compiler.code import Raises
from dwindle.compiler.context import EXCHANGE, Context, Primitive
from dwindle.compiler.layout import Layout
from dwindle.compiler.library.maths import zero_or_one
from dwindle.compiler.numbers import as_double, as_whole, flag
from dwindle.compiler.operators import condition_of
from dwindle.compiler.sequences import for_each, unpacked
from dwindle.compiler.values import Value, known
from dwindle.spaces import Indexer, limits

# The program's memory holds the addresses of two key tables; of the queue, whose entries are a row
# and a state, and of its flags by row; of the outcomes; and of each pair's row, column and count.
STATES, ACTIONS, QUEUE, IS_QUEUED = range(EXCHANGE, EXCHANGE + 4)
PROBABILITIES, NEXT_STATES, REWARDS, ENDINGS, RUNS = range(EXCHANGE + 4, EXCHANGE + 9)
# Then counts. DONE, OUTCOMES and PAIRS move only when a state is finished, so that one which finds
# no room can be taken again. LACKS then names the table or the room that was full.
QUEUED, DONE, OUTCOMES, PAIRS, OUTCOME_ROOM, PAIR_ROOM, LACKS = range(EXCHANGE + 9, EXCHANGE + 16)

# A call ends after so many outcomes or turns of loops, for Ctrl-C and to widen the keys' grid.
_OUTCOMES_A_CALL, _ROUNDS = 100_000, 20_000_000


def _walk(outcomes: Any, named: Any, is_waiting: Any, take: Any, record: Any, finish: Any) -> None:
    while is_waiting():
        state = take()
        actions, place = named(state), 0
        while place < len(actions):  # A `for` might be unrolled, at length and for no gain.
            name, action = actions[place]
            record(name, outcomes(state, action))
            place += 1
        finish()


class SearchProgram:
    """Its `search` works through the queue. An action of a fixed list is named by its column."""

    def __init__(self, outcomes: Callable[..., Any], actions: Any, starts: list[Any]) -> None:
        self.states, self.actions = Layout("the state", starts), Layout("an action")
        if isinstance(actions, Indexer):
            listed = [(column, actions.label(column)) for column in range(actions.size)]
            named: Any = lambda _: listed  # noqa: E731
        else:
            named = lambda state: [(each, each) for each in actions(state)]  # noqa: E731
        steps: Any = self._is_waiting, self._take, self._record, self._finish
        self._arguments = [known(each) for each in (outcomes, named, *map(Primitive, steps))]
        fills = {"states": keys.filling(self.states), "actions": keys.filling(self.actions)}
        self.program = Program({"search": self._search, **fills}, _ROUNDS)

    def _search(self, context: Context) -> None:
        code = self._code = context.code
        self._row = code.variable(0)
        self._listed, self._paired = (code.variable(self._get(x)) for x in (OUTCOMES, PAIRS))
        self._pause_at = code.op("add", self._get(OUTCOMES), _OUTCOMES_A_CALL)
        context.call(_walk, *self._arguments)

    def _is_waiting(self, context: Context) -> Value:
        code = self._code
        has_state = code.op("icmp slt", self._get(DONE), self._get(QUEUED))
        is_early = code.op("icmp slt", code.load(self._listed), self._pause_at)
        return flag(context, code.op("and", has_state, is_early, "i1"))

    def _take(self, context: Context) -> Value:
        context.drop_lists()
        entry = self._in_queue(self._get(DONE))
        self._code.store(self._code.load(entry), self._row)
        return self.states.load(context, self._code.pointer(entry, 1))

    def _record(self, context: Context, action: Value, outcomes: Value) -> None:
        code, first = self._code, self._code.load(self._listed)
        for_each(context, outcomes, lambda outcome: self._add(context, outcome))
        count = code.op("sub", code.load(self._listed), first)
        code.require(code.op("icmp sle", count, limits.MAX_OUTCOMES_OF_A_PAIR))
        with code.when(code.op("icmp sgt", count, 0)):
            column = self._find(context, self.actions, ACTIONS, self.actions.admit(context, action))
            place = code.op("mul", self._next_place(self._paired, PAIR_ROOM), 3)
            for offset, word in enumerate((code.load(self._row), column, count)):
                code.store_narrow(word, "i32", self._array(RUNS), code.op("add", place, offset))

    def _add(self, context: Context, outcome: Value) -> None:
        code = self._code
        probability, following, reward, terminated = unpacked(context, outcome, 4)
        ended = as_whole(context, context.call(zero_or_one, terminated))
        row = code.variable(code.load(self._row))
        leads_on = context.call(_leads_somewhere, probability, following, terminated)
        with code.when(condition_of(context, leads_on)):
            label = self.states.admit(context, context.cases(following, _not_none))
            code.store(found := self._find(context, self.states, STATES, label), row)
            is_queued = code.load_narrow("i8", self._array(IS_QUEUED), found)
            with code.when(code.op("icmp eq", code.op("or", is_queued, ended), 0)):
                code.store_narrow(1, "i8", self._array(IS_QUEUED), found)
                entry = self._in_queue(queued := self._get(QUEUED))
                for offset, word in enumerate((found, *label.words)):
                    code.store(word, entry, offset)
                code.store(code.op("add", queued, 1), "%memory", QUEUED)
        place = self._next_place(self._listed, OUTCOME_ROOM)
        code.store(code.word(as_double(context, probability)), self._array(PROBABILITIES), place)
        code.store(code.word(as_double(context, reward)), self._array(REWARDS), place)
        code.store_narrow(code.load(row), "i32", self._array(NEXT_STATES), place)
        code.store_narrow(ended, "i8", self._array(ENDINGS), place)

    def _finish(self, context: Context) -> None:
        code = self._code
        code.store(code.op("add", self._get(DONE), 1), "%memory", DONE)
        code.store(code.load(self._listed), "%memory", OUTCOMES)
        code.store(code.load(self._paired), "%memory", PAIRS)

    def _find(self, context: Context, layout: Layout, table: int, label: Value) -> str:
        row = keys.find_row(context, layout, self._array(table), label)
        self._need(self._code.op("icmp sge", row, 0), table)
        return row

    def _next_place(self, counter: str, room: int) -> str:
        code, place = self._code, self._code.load(counter)
        self._need(code.op("icmp slt", place, self._get(room)), room)
        code.store(code.op("add", place, 1), counter)
        return place

    def _need(self, condition: str, what: int) -> None:
        code = self._code
        lacking, onward = code.branch(condition), code.block
        code.block = lacking
        code.store(what, "%memory", LACKS)
        code.block = onward

    def _in_queue(self, place: str) -> str:
        offset = self._code.op("mul", place, 1 + self.states.width)
        return self._code.pointer(self._array(QUEUE), offset)

    def _get(self, place: int) -> str:
        return self._code.load("%memory", place)

    def _array(self, place: int) -> str:
        return self._code.follow("%memory", place)


def _not_none(option: Value) -> Value:
    if option == known(None):  # At an ending it names no state, and elsewhere it is left to Python.
        raise Raises
    return option


def _leads_somewhere(probability: Any, following: Any, terminated: Any) -> bool:
    return not (probability <= 0 or (terminated and following is None))

"""Translating one call of a Python function, by following its operations with symbolic values."""

import contextlib
import math
import operator
from collections.abc import Iterator
from types import CellType
from typing import Any

from dwindle.compiler import sequences
from dwindle.compiler.bytecode import body_of
from dwindle.compiler.code import Raises, Unsupported
from dwindle.compiler.context import Context, Edge, Junction, Sink, generalised
from dwindle.compiler.functions import (
    Function,
    function_value,
    named_values,
    read_cell,
    read_global,
)
from dwindle.compiler.numbers import as_whole
from dwindle.compiler.operators import condition_of, in_place
from dwindle.compiler.sequences import Cell, Cursor, class_of, fixed_items
from dwindle.compiler.values import (
    Heap,
    Known,
    Struct,
    Value,
    integer,
    known,
    options_of,
    parts,
    struct,
    unify,
)

_NULL, _UNBOUND = known(object()), known(object())
_DEEPEST, _LONGEST_UNROLLED = 40, 12


class _Jumped(Exception):
    """The path goes on elsewhere, or not at all."""


class Frame:
    """Each operation of `bytecode.py` is the method of that name."""

    def __init__(self, context: Context, function: Function, sink: Sink | None = None) -> None:
        self._context, self._function, self._sink = context, function, sink
        self._body = body_of(function.code)
        # By operation; or, for the next turn of an unrolled loop, by just past its end.
        self._waiting: dict[tuple[int, int], list[Edge]] = {}
        self._loops: dict[int, Junction] = {}
        self._results: list[Edge] = []
        self._names: tuple[str, ...] = ()
        self._variables: dict[str, Value] = {}
        self._stack: list[Value] = []
        self._number = -1

    def run(self, variables: dict[str, Value]) -> Value:
        """Translate the whole body in line, and give its result."""
        context, code = self._context, self._context.code
        self._caller, place = context.site, code.place
        if len(self._caller) > _DEEPEST:
            raise Unsupported("a function that calls itself does not compile")
        self._variables, self._unrolled, doubts = dict(variables), context.unrolled, context.doubts
        try:
            self._go_to(0)
            while self._waiting:
                self._follow(min(self._waiting))
        except Unsupported as error:
            error.place = error.place or code.place
            raise
        finally:
            context.site, code.place = self._caller, place
            context.unrolled, context.doubts = self._unrolled, doubts
        try:
            return context.join(self._results)[0]
        except Raises:
            code.block = code.new_block()  # Each path has said for itself where it stops.
            raise

    def _follow(self, turn: tuple[int, int]) -> None:
        context, body, number = self._context, self._body, turn[1]
        values = context.join(self._waiting.pop(turn))
        names = sorted(body.live[number])
        if number in body.loops and self._is_unrolled(number, values):
            for inner in range(number, body.loops[number]):
                self._loops.pop(inner, None)
        elif number in body.loops:
            values = self._open_loop(number, names, values)
        self._variables, self._stack = dict(zip(names, values, strict=False)), values[len(names) :]
        try:
            while True:
                name, argument, self._target, line = body.operations[number]
                self._number = number
                context.site = (*self._caller, (self._function.identity, number))
                if self._function.is_users:
                    context.code.place = self._function.code.co_filename, line
                if not body.returns[number]:
                    raise Raises
                context.unrolled = self._unrolled * math.prod(map(self._turns, self._stack))
                getattr(self, name)(argument)
                number += 1
                if (number, number) in self._waiting or number in body.loops:
                    return self._go_to(number)
        except Raises:
            context.code.leave()
        except _Jumped:
            pass

    def _go_to(self, number: int) -> None:
        context, code = self._context, self._context.code
        names = sorted(self._body.live[number])
        values = [*(self._variables.get(name, _UNBOUND) for name in names), *self._stack]
        if (loop := self._loops.get(number)) is None:
            end = self._body.loops[number] + 1 if number < self._number else number
            return self._waiting.setdefault((end, number), []).append((code.block, values))
        types = [unify(old, value.type) for old, value in zip(loop.types, values, strict=True)]
        if types != loop.types:
            for slot, wider in enumerate(types):
                if wider != loop.types[slot]:
                    context.type_at(self._slot(number, slot), wider)
            context.findings.is_stale = True
            return code.leave()
        code.store(left := code.op("sub", code.load(context.rounds_left), 1), context.rounds_left)
        code.require(code.op("icmp sgt", left, 0))
        return loop.enter(code.block, values)

    def _is_unrolled(self, number: int, values: list[Value]) -> bool:
        return self._body.operations[number].name == "advance" and _is_counted(values[-1])

    def _turns(self, value: Value) -> int:
        """Count the turns of the unrolled loop that a value on the stack belongs to, if any."""
        return max(value.type.items[2].value, 1) if _is_counted(value) else 1

    def _open_loop(self, number: int, names: list[str], values: list[Value]) -> list[Value]:
        context, before = self._context, self._context.code.block
        types: list[Any] = []
        for slot, value in enumerate(values):
            varies = slot < len(names) and names[slot] in self._body.reassigned
            first = generalised(value) if varies else value.type
            types.append(
                first if _is_counted(value) else context.type_at(self._slot(number, slot), first)
            )
        self._loops[number] = loop = Junction(context, types)
        loop.enter(before, values)
        return loop.carry_on()

    def _slot(self, number: int, slot: int) -> Any:
        return self._caller, self._function.identity, number, slot

    def _take(self, count: int) -> list[Value]:
        taken = self._stack[len(self._stack) - count :]
        del self._stack[len(self._stack) - count :]
        return taken

    def _bound(self, value: Value) -> Value:
        def check(option: Value) -> Value:
            if option == _UNBOUND:
                raise Raises
            return option

        is_sure = _UNBOUND.type not in options_of(value.type)
        return value if is_sure else self._context.cases(value, check)

    # Variables and the stack

    def constant(self, value: Any) -> None:
        self._stack.append(known(value))

    def load(self, name: str) -> None:
        self._stack.append(value := self._bound(self._variables.get(name, _UNBOUND)))
        if sequences.is_used_up_by_walking(value.type) and not self._function.is_own:
            self.delete(name)

    def store(self, name: str) -> None:
        self._variables[name] = self._stack.pop()

    def delete(self, name: str) -> None:
        self._variables[name] = _UNBOUND

    def set_aside(self, name: str) -> None:
        self._stack.append(self._variables.pop(name, _UNBOUND))

    def load_global(self, name: str) -> None:
        self._stack.append(read_global(self._context, self._function, name))

    def make_cell(self, name: str) -> None:
        first = self._variables.get(name, _UNBOUND)
        self._variables[name] = sequences.new_list(self._context, [first], Cell, grows=False)

    def load_cell(self, name: str) -> None:
        context, cell = self._context, self._variables[name]
        if class_of(cell.type) is CellType:
            return self._stack.append(read_cell(context, cell.type.value))
        value = self._bound(sequences.item(context, cell, "0"))
        if sequences.is_used_up_by_walking(value.type) and not self._function.is_own:
            sequences.put(context, cell, "0", _UNBOUND)
        return self._stack.append(value)

    def store_cell(self, name: str) -> None:
        if not isinstance((cell := self._variables[name]).type, Heap):
            raise Unsupported(f"it changes {name}, which outlives the call")
        sequences.put(self._context, cell, "0", self._stack.pop())

    def null(self, _: None) -> None:
        self._stack.append(_NULL)

    def pop(self, _: None) -> None:
        self._stack.pop()

    def copy(self, depth: int) -> None:
        self._stack.append(self._stack[-depth])

    def swap(self, depth: int) -> None:
        self._stack[-1], self._stack[-depth] = self._stack[-depth], self._stack[-1]

    # Expressions

    def apply(self, function_and_count: tuple[Any, int]) -> None:
        function, count = function_and_count
        self._stack.append(self._context.call(function, *self._take(count)))

    def in_place(self, op: Any) -> None:
        self._stack.append(in_place(self._context, op, *self._take(2)))

    def attribute(self, name: str) -> None:
        self._stack.append(self._context.call(getattr, self._stack.pop(), known(name)))

    def store_item(self, _: None) -> None:
        value, container, index = self._take(3)
        self._context.call(operator.setitem, container, index, value)

    def build_tuple(self, count: int) -> None:
        self._stack.append(struct(tuple, self._take(count)))

    def build_slice(self, count: int) -> None:
        self._stack.append(struct(slice, [*self._take(count), known(None)][:3]))

    def build_list(self, count: int) -> None:
        context, items = self._context, self._take(count)
        is_filled = not count and self._body.operations[self._number + 1].name.startswith("store")
        self._stack.append((sequences.new_list if is_filled else sequences.list_of)(context, items))

    def list_append(self, depth: int) -> None:
        self._add_to_list(depth, struct(tuple, self._take(1)))

    def list_extend(self, depth: int) -> None:
        self._add_to_list(depth, self._stack.pop())

    def _add_to_list(self, depth: int, more: Value) -> None:
        context, target = self._context, self._stack[-depth]
        items = fixed_items(more) or fixed_items(more := sequences.collected(context, more))
        is_counted = all(map(_is_counted, self._stack[len(self._stack) - depth + 1 :]))
        if items is not None and is_counted and isinstance(target.type, Struct):
            self._stack[-depth] = struct(target.type.cls, [*parts(target), *items])
        elif items is not None:
            for each in items:
                sequences.append(context, target, each)
        else:
            sequences.for_each(context, more, lambda each: sequences.append(context, target, each))

    def build_set(self, count: int) -> None:
        self._stack.append(self._context.call(set, struct(tuple, self._take(count))))

    def set_update(self, _: int) -> None:
        self.apply((operator.or_, 2))

    def build_dict(self, count: int) -> None:
        items = self._take(2 * count)
        self._stack += [*items[1::2], struct(tuple, items[::2])]
        self.build_keyed_dict(count)

    def build_keyed_dict(self, count: int) -> None:
        *values, keys = self._take(count + 1)
        if not isinstance(keys.type, Known):
            raise Unsupported("a dict's keys must be constants")
        self._stack.append(
            sequences.dict_of(self._context, dict(zip(keys.type.value, values, strict=True)))
        )

    def dict_merge(self, _: int) -> None:
        first, second = (named_values(self._context, each) for each in self._take(2))
        if first.keys() & second.keys():
            raise Raises
        self._stack.append(sequences.dict_of(self._context, first | second))

    def unpack(self, count: int) -> None:
        self._stack += reversed(unpacked(self._context, self._stack.pop(), count))

    def unpack_starred(self, counts: int) -> None:
        context, (after, before) = self._context, divmod(counts, 256)
        whole = self._stack.pop()
        items = fixed_items(whole) or fixed_items(whole := context.call(_as_tuple, whole))
        if items is None:
            size = as_whole(context, sequences.length(context, whole))
            context.code.require(context.code.op("icmp sge", size, before + after))
            rest = known(slice(before, -after or None))
            places = [*map(known, range(before)), rest, *map(known, range(-after, 0))]
            items = [context.call(operator.getitem, whole, place) for place in places]
            items[before] = sequences.collected(context, items[before])
        elif len(items) < before + after:
            raise Raises
        else:
            middle = slice(before, len(items) - after)
            items[middle] = [sequences.list_of(context, items[middle])]
        self._stack += reversed(items)

    # Calls

    def make_function(self, _: None) -> None:
        self._stack.append(function_value(self._stack.pop().type.value, self._function.scope))

    def equip(self, flag: int) -> None:
        given, function = self._take(2)
        items = [
            given if flag == bit else x for bit, x in zip((1, 2, 8), parts(function), strict=True)
        ]
        self._stack.append(struct(function.type.cls, items))

    def name_arguments(self, names: tuple[str, ...]) -> None:
        self._names = names

    def call_named(self, count: int) -> None:
        self._names = self._stack.pop().type.value
        self.call(count)

    def call(self, count: int) -> None:
        # Versions differ in which of the two places below the arguments is left empty.
        function, *arguments = (value for value in self._take(count + 2) if value != _NULL)
        names, self._names, first = self._names, (), len(arguments) - len(self._names)
        keywords = dict(zip(names, arguments[first:], strict=True))
        self._stack.append(self._context.call(function, *arguments[:first], **keywords))

    def call_unpacked(self, has_keywords: bool) -> None:
        context = self._context
        function, given, *named = (x for x in self._take(3 + has_keywords) if x != _NULL)
        keywords = named_values(context, named[0]) if named else {}

        def call(option: Value) -> Value:
            if (arguments := fixed_items(option)) is None:
                raise Unsupported("a call's number of arguments must be fixed")
            return context.call(function, *arguments, **keywords)

        self._stack.append(context.cases(given, call))

    # Control

    def jump(self, _: Any) -> None:
        assert self._target is not None
        self._go_to(self._target)
        raise _Jumped

    def branch(self, jumps_if: bool) -> None:
        self._fork(condition_of(self._context, self._stack.pop()), jumps_if, self._stack)

    def _fork(self, condition: str, jumps_if: bool, stack_if_jumping: list[Value]) -> None:
        assert self._target is not None
        code, stack = self._context.code, self._stack
        if condition == ("false" if jumps_if else "true"):
            return
        self._stack = stack_if_jumping
        if condition in ("true", "false"):
            self.jump(None)
        onward = code.branch(condition if jumps_if else code.op("xor", condition, "true", "i1"))
        self._go_to(self._target)
        code.block, self._stack = onward, stack

    def iterate(self, _: None) -> None:
        context = self._context
        if class_of((values := self._stack.pop()).type) is not Cursor:
            values = sequences.walkable(context, values)
            count = sequences.length(context, values)
            most = min(context.findings.longest_unrolled // context.unrolled, _LONGEST_UNROLLED)
            # With its place known at each turn, a short loop is written out.
            is_short = isinstance(count.type, Known) and count.type.value <= most
            values = struct(Cursor, [values, known(0), count] if is_short else [values, integer(0)])
        self._stack.append(values)

    def advance(self, _: None) -> None:
        context, code = self._context, self._context.code
        values, place, *count = parts(self._stack.pop())
        if count:
            self._fork("true" if place != count[0] else "false", False, self._stack)
            place, onward = str(place.type.value), known(place.type.value + 1)
        else:
            place, size = place.words[0], as_whole(context, sequences.length(context, values))
            self._fork(code.op("icmp slt", place, size), False, self._stack)
            onward = integer(code.op("add nsw", place, 1))
        self._stack += [
            struct(Cursor, [values, onward, *count]),
            sequences.item(context, values, place),
        ]

    def yield_(self, _: Any) -> None:
        assert self._sink is not None
        with self._yielding():
            self._sink(self._stack.pop())
        self.constant(None)

    @contextlib.contextmanager
    def _yielding(self) -> Iterator[None]:
        is_in_loop = any(head <= self._number <= self._body.loops[head] for head in self._loops)
        doubts = self._context.doubts
        self._context.doubts += bool(is_in_loop or self._waiting or self._results)
        try:
            yield
        finally:
            self._context.doubts = doubts

    def yield_from(self, _: None) -> None:
        with self._yielding():
            sequences.for_each(self._context, self._stack.pop(), self._sink)
        self._stack.append(_UNBOUND)  # What the inner generator returns is not kept.

    def return_(self, _: None) -> None:
        self._results.append((self._context.code.block, self._take(1)))
        raise _Jumped

    def raise_(self, _: Any) -> None:
        raise Raises

    def refuse(self, reason: str) -> None:
        raise Unsupported(reason)


def _is_counted(value: Value) -> bool:
    return getattr(value.type, "cls", None) is Cursor and len(value.type.items) == 3


def _as_tuple(values: Any) -> Any:
    return tuple(values)


def unpacked(context: Context, whole: Value, count: int) -> list[Value]:
    """Take exactly `count` items apart."""

    def of(option: Value) -> Value:
        if (items := fixed_items(option)) is None:
            if class_of(option.type) in (type(None), object) and not sequences.is_generator(option):
                raise Raises
            make = sequences.collected if sequences.is_generator(option) else sequences.walkable
            values = make(context, option)
            size = as_whole(context, sequences.length(context, values))
            context.code.require(context.code.op("icmp eq", size, count))
            items = [sequences.item(context, values, str(place)) for place in range(count)]
        if len(items) != count:
            raise Raises
        return struct(tuple, items)

    return parts(context.cases(whole, of))

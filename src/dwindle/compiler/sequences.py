"""Lengths and items of tuples, lists, arrays and ranges, and walking through them."""

import dataclasses
import enum
import operator
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwindle.compiler.code import Raises, Unsupported
from dwindle.compiler.context import CONSTANTS, MEMORY_WORDS, Context, Primitive, Restart
from dwindle.compiler.numbers import as_whole
from dwindle.compiler.tables import as_table
from dwindle.compiler.values import (
    Heap,
    Known,
    Struct,
    Table,
    Type,
    Value,
    integer,
    is_tuple,
    known,
    options_of,
    parts,
    struct,
)

# A list's header on the heap.
_LENGTH, _CAPACITY, _ITEMS, _HEADER = range(4)
_LEAST_CAPACITY = 8


@dataclass(frozen=True)
class FixedList:
    """The class of a list or an array that is held as a tuple is, unless something changes it."""

    site: Hashable
    cls: type = list


@dataclass(frozen=True)
class FixedDict:
    """The class of a dict whose keys are constants. Its values are held as a list's are."""

    keys: Known
    site: Hashable


@dataclass(frozen=True)
class Generator:
    """The class of a generator that has not begun. Its parts are its first variables."""

    function: Any
    names: tuple[str, ...]


class Cursor:
    """The class of an iterator. Its parts are a sequence and a place in it."""


class Cell:
    """The class of a variable that an inner function uses: a list of one item."""


def class_of(given: Type) -> Any:
    """Find Python's class for anything but a number or a choice."""
    if isinstance(given, Known):
        return type(given.value)
    cls = getattr(given, "cls", object)
    cls = cls.cls if isinstance(cls, FixedList) else dict if isinstance(cls, FixedDict) else cls
    return cls if isinstance(cls, type) else object


def is_generator(value: Value) -> bool:
    """Say whether this is a generator that has not begun."""
    return isinstance(getattr(value.type, "cls", None), Generator)


def is_used_up_by_walking(given: Type) -> bool:
    """Say whether it is, or holds, something in which a second walk would find nothing."""
    if isinstance(cls := getattr(given, "cls", None), Generator) or cls in (
        enumerate,
        zip,
        reversed,
    ):
        return True
    return any(map(is_used_up_by_walking, getattr(given, "items", getattr(given, "options", ()))))


def fixed_items(value: Value) -> list[Value] | None:
    """List the items of a tuple or a list whose length is known."""
    given, cls = value.type, class_of(value.type)
    if isinstance(given, Known) and cls in (list, tuple, range):
        return list(map(known, given.value)) if len(given.value) <= 1000 else None
    if isinstance(given, Known | Struct) and (cls is list or is_tuple(cls)):
        return parts(value)
    return None


def length(context: Context, value: Value) -> Value:
    """Count the items of a sequence as `walkable` gives it."""

    def of(option: Value) -> Value:
        given, cls = option.type, class_of(option.type)
        if isinstance(given, Heap | Table) and given.length is not None:
            return known(given.length)
        if isinstance(given, Heap):
            return integer(context.code.load(_header(context, option), _LENGTH))
        if isinstance(given, Table):
            return integer(option.words[1])
        if isinstance(given, Known):
            return known(len(given.value))
        if cls in (range, reversed):
            return parts(option)[-1]
        if cls is enumerate:
            return length(context, parts(option)[0])
        if cls is zip:
            lengths = [length(context, part) for part in parts(option)]
            return context.call(min, struct(tuple, lengths or [known(0)]))
        return known(len(given.items))

    return context.cases(value, of)


def item(context: Context, value: Value, place: str) -> Value:
    """Read the item at a place that is within the sequence."""
    code, is_literal = context.code, place[0] != "%"

    def offset(first: Value, step: Value) -> Value:
        if is_literal:
            return context.call(
                operator.add, first, context.call(operator.mul, step, known(int(place)))
            )
        first_word, step_word = as_whole(context, first), as_whole(context, step)
        return integer(code.op("add", first_word, code.op("mul", step_word, place)))

    def of(option: Value) -> Value:
        given, cls = option.type, class_of(option.type)
        if isinstance(given, Known) and is_literal and cls is not np.ndarray:
            if int(place) >= len(given.value):
                raise Raises
            return known(given.value[int(place)])
        if isinstance(given, Known):
            return of(as_table(context, given))
        if isinstance(given, Heap | Table):
            shape = given.item if isinstance(given, Table) else context.type_at(given.site)
            if shape is None:
                raise Raises
            slot = _slot(context, option, place, shape)
            words = (code.load(slot, i, isinstance(given, Table)) for i in range(shape.width))
            return Value(shape, tuple(words))
        items = parts(option)
        if cls is range:
            return offset(*items[:2])
        if cls is reversed:
            last = context.call(operator.sub, items[1], known(1))
            return checked_item(context, items[0], offset(last, known(-1)))
        if cls is enumerate:
            return struct(tuple, [offset(items[1], known(1)), item(context, items[0], place)])
        if cls is zip:
            return struct(tuple, [item(context, part, place) for part in items])
        if len(items) <= (int(place) if is_literal else 0):
            raise Raises
        if is_literal:
            return items[int(place)]
        found = items[0]
        for number, other in enumerate(items[1:], 1):
            found = context.select(code.op("icmp eq", place, number), other, found)
        return found

    return context.cases(value, of)


def checked_item(context: Context, value: Value, index: Value) -> Value:
    """Read an item as Python would, from the end if the index is negative."""
    return item(context, value, _place(context, value, index))


def walkable(context: Context, value: Value) -> Value:
    """Give a sequence with the items that a loop over `value` would meet."""

    def of(option: Value) -> Value:
        given, cls = option.type, class_of(option.type)
        if is_generator(option):
            # It runs to its end first, which only a body with no hold on the outside allows.
            if _may_change(given):
                raise Unsupported("a loop over a generator that draws, or shares variables")
            return collected(context, option)
        if cls is dict:
            return keys_of(context, option)
        if not isinstance(given, Known):
            if issubclass(cls, list | tuple | np.ndarray | range | enumerate | zip | reversed):
                return option
        elif cls is range:
            whole = given.value
            return struct(range, map(known, (whole.start, whole.step, len(whole))))
        elif cls in (list, np.ndarray) or is_tuple(cls):
            return option
        elif cls in (set, frozenset, str) or isinstance(given.value, enum.EnumType):
            return known(tuple(given.value))
        raise Unsupported(f"a loop over a {cls.__name__} does not compile")

    return context.cases(value, of)


def keys_of(context: Context, mapping: Value) -> Value:
    """Give a dict's keys as a tuple."""
    given = mapping.type
    return known(tuple(given.value)) if isinstance(given, Known) else Value(given.cls.keys)


def values_of(context: Context, mapping: Value) -> Value:
    """Give a dict's values as a tuple."""
    given = mapping.type
    if isinstance(given, Heap):
        return Value(dataclasses.replace(given, cls=list), mapping.words)
    is_known = isinstance(given, Known)
    return known(tuple(given.value.values())) if is_known else struct(tuple, parts(mapping))


def new_list(
    context: Context, items: Iterable[Value] = (), cls: Any = list, grows: bool = True
) -> Value:
    """Make a list on the heap."""
    code, items = context.code, list(items)
    given = Heap(cls, context.site, None if grows else len(items))
    for each in items:
        context.type_at(given.site, each.type)
    shape = context.type_at(given.site)
    capacity = max(len(items), _LEAST_CAPACITY * grows)
    made = Value(given, (_allocate(context, _HEADER + capacity * (shape.width if shape else 0)),))
    header = _header(context, made)
    code.store(len(items), header, _LENGTH)
    code.store(capacity, header, _CAPACITY)
    code.store(code.op("add", made.words[0], _HEADER), header, _ITEMS)
    for place, each in enumerate(items):
        put(context, made, str(place), each)
    return made


def list_of(context: Context, items: list[Value]) -> Value:
    """Make a list of known length, which stays off the heap unless it is found to be changed."""
    findings, site = context.findings, context.site
    if site in findings.changed_lists:
        return new_list(context, items, grows=site in findings.resized_lists)
    return struct(FixedList(site), items)


def dict_of(context: Context, values: dict[Any, Value]) -> Value:
    """Make a dict, in the same way."""
    cls = FixedDict(Known(tuple(values)), context.site)
    if context.site in context.findings.changed_lists:
        return new_list(context, values.values(), cls, grows=False)
    return struct(cls, values.values())


def collected(context: Context, values: Value) -> Value:
    """Make a new list of all that a generator yields, or that a sequence holds."""
    site, doubts, items = context.site, context.doubts, fixed_items(values)
    found = items or []
    if site in context.findings.resized_lists:
        made = new_list(context)
        for_each(context, values, lambda each: append(context, made, each))
        return made

    def add(each: Value) -> None:
        if context.doubts > doubts:
            _note_change(context, site, resizes=True)
        found.append(each)

    if items is None:
        for_each(context, values, add)
    return list_of(context, found)


def for_each(context: Context, values: Value, sink: Any) -> None:
    """Translate `sink` for each item of a generator or a sequence."""

    def of(option: Value) -> Value:
        context.run_generator(option if is_generator(option) else context.call(_each, option), sink)
        return known(None)

    context.cases(values, of)


def unpacked(context: Context, whole: Value, count: int) -> list[Value]:
    """Take exactly `count` items apart."""

    def of(option: Value) -> Value:
        if (items := fixed_items(option)) is None:
            if class_of(option.type) in (type(None), object) and not is_generator(option):
                raise Raises
            make = collected if is_generator(option) else walkable
            values = make(context, option)
            size = as_whole(context, length(context, values))
            context.code.require(context.code.op("icmp eq", size, count))
            items = [item(context, values, str(place)) for place in range(count)]
        if len(items) != count:
            raise Raises
        return struct(tuple, items)

    return parts(context.cases(whole, of))


def put(context: Context, sequence: Value, place: str, value: Value) -> None:
    """Write the item at a place that is within a list on the heap."""
    if sequence.type.cls is not Cell and is_used_up_by_walking(value.type):
        raise Unsupported("a list of iterators does not compile")
    shape: Any = context.type_at(sequence.type.site, value.type)
    words = context.coerce(value, shape).words
    slot = _slot(context, sequence, place, shape)
    for offset, word in enumerate(words):
        context.code.store(word, slot, offset)


def append(context: Context, sequence: Value, value: Value) -> None:
    """Add an item to a list, doubling its room if that is used up."""
    code, header = context.code, _header(context, changeable(context, sequence, True))
    shape: Any = context.type_at(sequence.type.site, value.type)
    count = code.load(header, _LENGTH)
    with code.when(code.op("icmp eq", count, code.load(header, _CAPACITY))):
        larger = _allocate(context, code.op("mul", count, 2 * shape.width))
        target, source = (code.pointer("%memory", x) for x in (larger, code.load(header, _ITEMS)))
        size = code.op("mul", count, 8 * shape.width)
        code.do(f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 0)")
        code.store(larger, header, _ITEMS)
        code.store(code.op("mul", count, 2), header, _CAPACITY)
    put(context, sequence, count, value)
    code.store(code.op("add", count, 1), header, _LENGTH)


def _note_change(context: Context, site: Hashable, resizes: bool) -> None:
    context.findings.changed_lists.add(site)
    context.findings.resized_lists.update([site] * resizes)
    raise Restart


def changeable(context: Context, sequence: Value, resizes: bool = False) -> Value:
    """Insist on a list, an array or a dict that the code made itself."""
    for given in options_of(sequence.type):
        if isinstance(given, Struct) and isinstance(given.cls, FixedList | FixedDict):
            _note_change(context, given.cls.site, resizes)
        if resizes and isinstance(given, Heap) and given.length is not None:
            _note_change(context, given.site, resizes)
    given = sequence.type
    if issubclass(class_of(given), tuple):
        raise Raises
    if not isinstance(given, Heap):
        raise Unsupported("it changes an object that outlives the call")
    return sequence


def _set_item(context: Context, sequence: Value, index: Value, value: Value) -> None:
    put(context, changeable(context, sequence), _place(context, sequence, index), value)


def _drop_last(context: Context, sequence: Value) -> None:
    code, header = context.code, _header(context, changeable(context, sequence, True))
    code.store(code.op("sub", code.load(header, _LENGTH), 1), header, _LENGTH)


def recast_as(cls: type, made: Value) -> Value:
    """Hand a new list over to another class, without a copy."""
    if isinstance(made.type, Heap):
        return Value(dataclasses.replace(made.type, cls=cls), made.words)
    return struct(cls if cls is tuple else FixedList(made.type.cls.site, cls), parts(made))


set_item, drop_last = Primitive(_set_item), Primitive(_drop_last)
recast = Primitive(
    lambda context, cls, made: context.cases(made, lambda x: recast_as(cls.type.value, x))
)


def _each(values: Any) -> Any:
    for value in values:  # noqa: UP028
        yield value


def _may_change(given: Type) -> bool:
    if isinstance(given, Heap) or getattr(given, "cls", None) is np.random.Generator:
        return True
    return any(map(_may_change, getattr(given, "items", getattr(given, "options", ()))))


def _place(context: Context, sequence: Value, index: Value) -> str:
    code, count = context.code, as_whole(context, length(context, sequence))
    place = as_whole(context, index, bools=class_of(sequence.type) is not np.ndarray)
    if "%" not in place + count:
        if not -int(count) <= int(place) < int(count):
            raise Raises
        return str(int(place) % int(count))
    place = code.select(code.op("icmp slt", place, 0), code.op("add", place, count), place)
    code.require(code.op("icmp ult", place, count))
    return place


def _header(context: Context, sequence: Value) -> str:
    return context.code.pointer("%memory", sequence.words[0])


def _slot(context: Context, sequence: Value, place: str, shape: Type) -> str:
    code = context.code
    if isinstance(sequence.type, Table):
        base, first = code.follow("%memory", CONSTANTS), sequence.words[0]
    else:
        base, first = "%memory", code.load(_header(context, sequence), _ITEMS)
    return code.pointer(base, code.op("add", first, code.op("mul", place, shape.width)))


def _allocate(context: Context, words: object) -> str:
    code = context.code
    first = code.load(context.heap_top)
    code.store(top := code.op("add", first, words), context.heap_top)
    code.require(code.op("icmp ule", top, MEMORY_WORDS))
    return first

"""A table from a label's key to its row, which compiled code reads and adds to.

It is a hash table. Keys of small whole numbers, as most states have, are also remembered in a
grid that spans those met so far, which is quicker and far smaller.
"""

import copy

import numpy as np

from dwindle.compiler.context import Context
from dwindle.compiler.layout import Layout
from dwindle.compiler.program import Entry, Program
from dwindle.compiler.values import Value

# The table's header. The words of the labels from row FIRST_NEW on are kept at NEW. After GRID come
# the least value and the number of values of each word of a key.
_SLOTS, _SHIFT, _SIZE, _ROOM, _NEW, _FIRST_NEW, _GRID, _SIDES = range(8)
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_LARGEST_GRID = 2**22


def find_row(context: Context, layout: Layout, header: str, label: Value, adds: str = "1") -> str:
    """Translate a look-up. A new label gets the next row if it `adds` and has room, or else −1."""
    code, key = context.code, layout.key(context, label)
    if not layout.is_whole:
        return code.op("sub", _hashed(context, layout, header, label, key, adds), 1)
    cell, is_inside = "0", "true"
    for place, word in enumerate(key):
        least, side = (code.load(header, _SIDES + 2 * place + i) for i in range(2))
        is_inside = code.op(
            "and", is_inside, code.op("icmp ult", x := code.op("sub", word, least), side), "i1"
        )
        cell = code.op("add", code.op("mul", cell, side), x)
    # Keys outside the grid share the cell before it, which stays empty.
    grid, cell = code.follow(header, _GRID), code.select(is_inside, cell, -1)
    found = code.variable(stored := code.load_narrow("i32", grid, cell))
    with code.when(code.op("icmp eq", stored, 0)):
        code.store(stored := _hashed(context, layout, header, label, key, adds), found)
        code.store_narrow(code.select(is_inside, stored, 0), "i32", grid, cell)
    return code.op("sub", code.load(found), 1)


def _hashed(
    context: Context, layout: Layout, header: str, label: Value, key: list[str], adds: str
) -> str:
    """Give 1 more than the row."""
    code, slot = context.code, _probe(context, header, key)
    with code.when(code.op("icmp eq", code.load(slot), 0)):
        size = code.load(header, _SIZE)
        with code.when(code.op("icmp slt", size, code.op("mul", adds, code.load(header, _ROOM)))):
            place = code.op(
                "mul", code.op("sub", size, code.load(header, _FIRST_NEW)), layout.width
            )
            new = code.pointer(code.follow(header, _NEW), place)
            for offset, word in enumerate(label.words):
                code.store(word, new, offset)
            for offset, word in enumerate([larger := code.op("add", size, 1), *key]):
                code.store(word, slot, offset)
            code.store(larger, header, _SIZE)
    return code.load(slot)


def filling(layout: Layout) -> Entry:
    """Make the entry `fill(header, slots, count)`, which copies used slots into the table."""

    def fill(context: Context) -> None:
        code, width = context.code, 1 + layout.key_width
        header, given = (code.let(f"inttoptr i64 {name} to ptr") for name in ("%a", "%b"))
        done, again = code.variable(0), code.loop()
        with code.when(code.op("icmp slt", count := code.load(done), "%c")):
            source = code.pointer(given, code.op("mul", count, width))
            words = [code.load(source, offset) for offset in range(width)]
            slot = _probe(context, header, words[1:])
            for offset, word in enumerate(words):
                code.store(word, slot, offset)
            code.store(code.op("add", count, 1), done)
            code.jump(again)
            code.block = code.new_block()

    return fill


def _probe(context: Context, header: str, key: list[str]) -> str:
    """Point to the slot that holds a key, or to the empty one that would."""
    code, mixed = context.code, "0"
    for place, word in enumerate(key):
        # A float's bits vary at the top, from where a product would lose them.
        folded = code.op("xor", word, code.op("lshr", word, 32))
        mixed = code.op("add", mixed, code.op("mul", folded, pow(_GOLDEN, place + 1, 2**64)))
    mixed = code.op("mul", code.op("xor", mixed, code.op("lshr", mixed, 32)), _GOLDEN)
    slots, shift = code.follow(header, _SLOTS), code.load(header, _SHIFT)
    position, again = code.variable(code.op("lshr", mixed, shift)), code.loop()
    slot = code.pointer(slots, code.op("mul", here := code.load(position), 1 + len(key)))
    differences = "0"
    for offset, word in enumerate(key, 1):
        differences = code.op("or", differences, code.op("xor", word, code.load(slot, offset)))
    is_used = code.op("icmp ne", code.load(slot), 0)
    found = code.branch(code.op("and", is_used, code.op("icmp ne", differences, 0), "i1"))
    code.store(code.op("and", code.op("add", here, 1), code.op("lshr", -1, shift)), position)
    code.jump(again)
    code.block = found
    return slot


class KeyTable:
    """The Python side. A slot is 1 more than a row, then a key; `fill` names its `filling`."""

    def __init__(self, program: Program, layout: Layout, fill: str) -> None:
        self.program, self._layout, self._fill = program, layout, fill
        self._header = np.zeros(_SIDES + 2 * layout.key_width, np.int64)
        self._slots = np.zeros((0, 1 + layout.key_width), np.int64)
        self._new = np.zeros((0, layout.width), np.int64)
        self._grid = np.zeros(2, np.int32)
        self._header[_GRID] = self._grid[1:].ctypes.data
        self._least, self._most = (np.full(layout.key_width, sign * 2**62) for sign in (1, -1))
        self._spanned = 0
        self._reserve(0)

    @property
    def address(self) -> int:
        """Where the header lies."""
        return self._header.ctypes.data

    @property
    def size(self) -> int:
        """The rows given out."""
        return int(self._header[_SIZE])

    def new_labels(self, first: int = 0) -> np.ndarray:
        """View the words of the labels that compiled code has added, from row `first` on."""
        offset = int(self._header[_FIRST_NEW])
        return self._new[first - offset : self.size - offset]

    def frozen(self) -> "KeyTable":
        """Give a table for look-ups, whose slots stay in place if this one grows."""
        twin = copy.copy(self)
        twin._header = self._header.copy()
        return twin

    def catch_up(self, labels: list[object]) -> None:
        """Give the next rows to labels that Python has met."""
        size = self.size
        self._reserve(size + len(labels))
        rows, keys = self._layout.keys_of(labels)
        self._add(self._header, np.column_stack([size + rows + 1, keys]))
        self._span(keys)
        self._header[[_SIZE, _ROOM, _FIRST_NEW]] = self._spanned = size + len(labels)

    def allow(self, rows: int, keep: bool = False) -> None:
        """Let compiled code add labels until there are `rows`. Earlier new ones go, unless kept."""
        self._reserve(rows)
        self._span(self._layout.key_columns(self.new_labels(self._spanned)))
        self._spanned = self.size
        first = int(self._header[_FIRST_NEW]) if keep else self.size
        new = self._new
        if len(new) < rows - first:
            new = np.empty((rows - first, new.shape[1]), np.int64)
            new[: self.size - first] = self._new[: self.size - first]
        self._new, self._header[[_NEW, _FIRST_NEW, _ROOM]] = new, (new.ctypes.data, first, rows)

    def _span(self, keys: np.ndarray) -> None:
        """Lay a new grid, if these keys lie outside the old one and it would not be too large."""
        if not (len(keys) and self._layout.is_whole):
            return
        least, most = (
            np.minimum(self._least, keys.min(axis=0)),
            np.maximum(self._most, keys.max(axis=0)),
        )
        is_wider = (least < self._least).any() or (most > self._most).any()
        self._least, self._most = least, most
        if is_wider and (cells := np.prod(most.astype(float) - least + 1)) <= _LARGEST_GRID:
            grid, header = np.zeros(1 + int(cells), np.int32), self._header.copy()
            header[_GRID], header[_SIDES::2], header[_SIDES + 1 :: 2] = (
                grid[1:].ctypes.data,
                least,
                most - least + 1,
            )
            self._grid, self._header[:] = grid, header

    def _reserve(self, rows: int) -> None:
        # Small tables are kept emptier, as a collision costs a mispredicted branch.
        bits = (max(2 * rows, min(8 * rows, 2**15), 64) - 1).bit_length()
        if len(self._slots) < 2**bits:
            slots, header = np.zeros((2**bits, self._slots.shape[1]), np.int64), self._header.copy()
            header[[_SLOTS, _SHIFT]] = slots.ctypes.data, 64 - bits
            self._add(header, self._slots[self._slots[:, 0] > 0])
            # One statement without calls: Ctrl-C cannot leave the header pointing at freed slots.
            self._slots, self._header[:] = slots, header

    def _add(self, header: np.ndarray, slots: np.ndarray) -> None:
        slots = np.ascontiguousarray(slots, np.int64)
        self.program.call(self._fill, header, header.ctypes.data, slots.ctypes.data, len(slots))

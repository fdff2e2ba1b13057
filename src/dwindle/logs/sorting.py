"""A stable sort of rows by several integer columns, many times faster than `np.lexsort`.

NumPy sorts values much faster than it finds their order. So each row becomes one integer, made of
the leading bits of its columns and then its own number. Only rows that those bits do not tell
apart need a full comparison.
"""

import numpy as np

from dwindle.jit import kernel
from dwindle.logs.passes import halves, on_two_threads, read_only


def sort_rows(columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order, and the places in that order whose row equals the next in every column."""
    row_bits = len(columns[0]).bit_length()
    packed, complete = _packed(columns, row_bits)
    if (packed[1:] < packed[:-1]).any():
        packed.partition(len(packed) // 2)
        on_two_threads(lambda half: packed[half].sort(), halves(len(packed)))
    tied = np.zeros(len(packed), bool)
    _unpack(packed, row_bits, tied)
    rows = packed.view(np.int64)
    if complete or not tied.any():
        return rows, np.flatnonzero(tied)
    places = np.flatnonzero(tied | np.roll(tied, 1))
    close = rows[places]
    rows[places] = close = close[np.lexsort([column[close] for column in reversed(columns)])]
    equal = np.all([np.diff(column[close]) == 0 for column in columns], axis=0)
    return rows, places[:-1][equal]


def _packed(columns: list[np.ndarray], row_bits: int) -> tuple[np.ndarray, bool]:
    """Each row's integer, and whether it holds all the bits of the columns."""
    packed, place = np.arange(len(columns[0]), dtype=np.uint64), 64
    for column in columns:
        low = int(column.min())
        place -= (int(column.max()) - low).bit_length()
        dropped = max(row_bits - place, 0)
        _pack(packed, read_only(column, column.dtype), low, dropped, place + dropped)
        if dropped:
            return packed, False
    return packed, True


@kernel
def _pack(packed: np.ndarray, column: np.ndarray, low: int, dropped: int, place: int) -> None:
    if max(dropped, place) < 64:  # a shift by all 64 bits is undefined
        for row in range(len(packed)):
            above = np.uint64(column[row]) - np.uint64(low)
            packed[row] |= above >> np.uint64(dropped) << np.uint64(place)


@kernel
def _unpack(packed: np.ndarray, row_bits: int, tied: np.ndarray) -> None:
    """Leave only the row numbers, and mark each place whose other bits equal the next one's."""
    mask = np.uint64((1 << row_bits) - 1)
    for place in range(len(packed) - 1):
        tied[place] = packed[place] ^ packed[place + 1] <= mask
        packed[place] &= mask
    packed[-1] &= mask

"""A stable sort of rows by several integer columns, many times faster than `np.lexsort`.

NumPy sorts values much faster than it finds their order. So each row becomes one integer, made of
the leading bits of its columns and then its own number. Only rows that those bits do not tell
apart need a full comparison.
"""

import numpy as np

from dwindle.jit import kernel
from dwindle.logs.passes import halves, on_two_threads, read_only


def sort_rows(groups: np.ndarray, keys: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Sort by `groups`, which are int32 codes from 0, and then by each of the keys.

    Returns the rows in order, a mask of the places in that order that end a group, and the
    places whose row equals the next in its group and every key.
    """
    columns, row_bits = [groups, *keys], len(groups).bit_length()
    packed, complete = _packed(columns, row_bits)
    if (packed[1:] < packed[:-1]).any():
        packed.partition(len(packed) // 2)
        on_two_threads(lambda half: packed[half].sort(), halves(len(packed)))
    below_group = np.uint64((2**64 - 1) >> int(groups.max() - groups.min()).bit_length())
    last, tied = np.ones(len(packed), bool), np.zeros(len(packed), bool)
    _unpack(packed, np.uint64(2**row_bits - 1), below_group, last, tied)
    rows = packed.view(np.int64)
    if complete or not tied.any():
        return rows, last, np.flatnonzero(tied)
    places = np.flatnonzero(tied | np.roll(tied, 1))
    close = rows[places]
    rows[places] = close = close[np.lexsort([column[close] for column in reversed(columns)])]
    equal = np.all([np.diff(column[close]) == 0 for column in columns], axis=0)
    return rows, last, places[:-1][equal]


def _packed(columns: list[np.ndarray], row_bits: int) -> tuple[np.ndarray, bool]:
    """Each row's integer, and whether it holds all the bits of the columns."""
    fields, place, dropped = [], 64, 0
    for column in columns:
        low = int(column.min())
        place -= (int(column.max()) - low).bit_length()
        dropped = max(row_bits - place, 0)
        fields.append((read_only(column, column.dtype), low, dropped, place + dropped))
        if dropped:
            break
    packed = np.arange(len(columns[0]), dtype=np.uint64)
    on_two_threads(
        lambda half: [_pack(packed[half], column[half], *field) for column, *field in fields],
        halves(len(packed)),
    )
    return packed, not dropped


@kernel
def _pack(packed: np.ndarray, column: np.ndarray, low: int, dropped: int, place: int) -> None:
    if max(dropped, place) < 64:  # a shift by all 64 bits is undefined
        for row in range(len(packed)):
            above = np.uint64(column[row]) - np.uint64(low)
            packed[row] |= above >> np.uint64(dropped) << np.uint64(place)


@kernel
def _unpack(
    packed: np.ndarray, row: np.uint64, below_group: np.uint64, last: np.ndarray, tied: np.ndarray
) -> None:
    """Mark how each integer differs from the next, and leave only the bits of `row`."""
    for place in range(len(packed) - 1):
        difference = packed[place] ^ packed[place + 1]
        last[place], tied[place] = difference > below_group, difference <= row
        packed[place] &= row
    packed[-1] &= row

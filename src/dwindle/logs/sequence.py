"""Putting a log's rows in the order in which they happened."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dwindle.logs.layout import Layout
from dwindle.tables import MISSING, Table, read_labels, read_order


def sequence(table: Table, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The rows sorted by episode and order, and which of the sorted rows is an episode's last."""
    episodes = np.zeros(len(table), np.int32)
    if layout.episode:
        _, (episodes,) = read_labels(table, layout.episode)
        table.refuse(episodes == MISSING, "the episode is empty; fill it in on every row")
    keys = episodes.astype(np.int64)
    lengths = np.bincount(keys)
    for name in layout.order:
        keys = _then_by(keys, read_order(table, name))
    rows, keys = _sorted(keys)
    if layout.order and not layout.next_state and (tied := keys[1:] == keys[:-1]).any():
        raise table.error(
            rows[tied.argmax() + 1],
            f"an earlier row has the same {' and '.join(layout.episode + layout.order)}, so the "
            "next state is unclear; remove repeated rows, or name the episode column (such as a "
            "site) or a finer order",
        )
    last = np.zeros(len(rows), bool)
    last[np.cumsum(lengths) - 1] = True
    return rows, last


def _then_by(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """One key that sorts by `major` and then by `minor`, as small as it can cheaply be."""
    low, unit = int(minor.min()), _common_unit(minor)
    width = (int(minor.max()) - low) // unit + 1
    if (int(major.max()) + 1) * width >= 2**62 or width * unit >= 2**62:
        major, minor = (pd.factorize(keys, sort=True)[0] for keys in (major, minor))
        low, unit, width = 0, 1, int(minor.max()) + 1
    for part in _parts(len(major)):
        major[part] = major[part] * width + (minor[part] - low) // unit
    return major


def _common_unit(keys: np.ndarray) -> int:
    """A number that divides every key: times are often whole seconds, held in nanoseconds."""
    unit = max(int(np.gcd.reduce(keys[:100])), 1)
    whole = ((keys[part] // unit * unit == keys[part]).all() for part in _parts(len(keys)))
    return unit if unit > 1 and all(whole) else 1


def _parts(length: int) -> Iterator[slice]:
    """Pieces small enough for NumPy's temporary arrays to stay in the cache."""
    return (slice(first, first + 2**15) for first in range(0, length, 2**15))


def _sorted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable argsort, and the keys sorted, perhaps in place."""
    rows = np.arange(len(keys))
    if (keys[1:] >= keys[:-1]).all():
        return rows, keys
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        rows = np.argsort(keys, kind="stable")
        return rows, keys.take(rows)
    # Sorting values is several times faster than argsort, so each key carries its row.
    keys <<= row_bits
    keys |= rows
    keys.sort()
    np.bitwise_and(keys, (1 << row_bits) - 1, out=rows)
    keys >>= row_bits
    return rows, keys

"""Putting a log's rows in the order in which they happened."""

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
    episodes = episodes.take(rows)
    return rows, np.append(episodes[1:] != episodes[:-1], True)


def _then_by(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """One key that sorts by `major` and then by `minor`, as small as it can cheaply be."""
    low, high = int(minor.min()), int(minor.max())
    if high - low < 2**62:
        minor = minor - low
        unit = int(np.gcd.reduce(minor[:100])) or 1  # times are often whole seconds, in nanoseconds
        if unit > 1 and ((coarse := minor // unit) * unit == minor).all():
            minor, low, high = coarse, 0, (high - low) // unit
    if (int(major.max()) + 1) * (high - low + 1) >= 2**62:
        major, minor = (pd.factorize(keys, sort=True)[0] for keys in (major, minor))
    return major * (int(minor.max()) + 1) + minor


def _sorted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable argsort, and the sorted keys."""
    rows = np.arange(len(keys))
    if (keys[1:] >= keys[:-1]).all():
        return rows, keys
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        rows = np.argsort(keys, kind="stable")
        return rows, keys.take(rows)
    # Sorting values is several times faster than argsort, so each key carries its row.
    packed = keys << row_bits
    packed |= rows
    packed.sort()
    return packed & ((1 << row_bits) - 1), packed >> row_bits

"""Counting a log's distinct outcomes in one compiled pass, with a hash table."""

import numpy as np

from dwindle.jit import kernel
from dwindle.logs.log import Transitions

_SLOT = np.dtype([("key", "i8"), ("times", "i8"), ("sum", "f8"), ("squares", "f8")])
_ROWS_AT_A_TIME = 2**16  # the keys stay in the cache, and Ctrl-C is heard in between


def tally(steps: Transitions, n_actions: int) -> tuple[np.ndarray, ...]:
    """Each distinct outcome, sorted: pair, next row, ending, count, mean reward, mean square."""
    table, filled = np.zeros(2**12, _SLOT), 0
    for first in range(0, len(steps.rows), _ROWS_AT_A_TIME):
        part = steps.take(slice(first, first + _ROWS_AT_A_TIME))
        halves = np.empty((len(part.rows), 2), "<i4")
        halves[:, 0] = (part.next_rows + 1) * 2 + part.terminated
        halves[:, 1] = part.rows * n_actions + part.columns
        keys, rewards, done = halves.view("<i8").ravel(), part.rewards.copy(), 0
        while done < len(keys):
            if filled >= _room(table):
                table = _enlarged(table)
            done, filled = _add(table, filled, _room(table), keys, rewards, done)
    table = table[table["times"] > 0]
    table = table[np.argsort(table["key"])]
    pairs, rest = np.divmod(table["key"], 2**32)
    times = table["times"].copy()
    return (
        pairs,
        rest // 2 - 1,
        rest % 2 == 1,
        times,
        table["sum"] / times,
        table["squares"] / times,
    )


def _room(table: np.ndarray) -> int:
    """A small table is kept nearly empty, for speed, and a large one half full, for memory."""
    return len(table) // (8 if len(table) < 2**19 else 2)


@kernel
def _slot(table: np.ndarray, key: int) -> np.uint64:
    """Where a key is, or the empty slot where it belongs."""
    mask = np.uint64(len(table) - 1)
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    slot = mixed >> np.uint64(32) & mask
    while table[slot]["key"] != key and table[slot]["times"]:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _add(
    table: np.ndarray, filled: int, room: int, keys: np.ndarray, rewards: np.ndarray, done: int
) -> tuple[int, int]:
    """Count steps until they run out or `room` slots are filled."""
    while done < len(keys) and filled < room:
        entry, reward = table[_slot(table, keys[done])], rewards[done]
        filled += entry["times"] == 0
        entry["key"] = keys[done]
        entry["times"] += 1
        entry["sum"] += reward
        entry["squares"] += reward * reward
        done += 1
    return done, filled


def _enlarged(table: np.ndarray) -> np.ndarray:
    larger = np.zeros(2 * len(table), _SLOT)
    _move(table, larger)
    return larger


@kernel
def _move(table: np.ndarray, larger: np.ndarray) -> None:
    for entry in table:
        if entry["times"]:
            larger[_slot(larger, entry["key"])] = entry

"""Spaces of arbitrary labels: a stated list, or a table that grows as labels appear."""

import contextlib
import copy
import pickle
from collections.abc import Iterable
from typing import Any, Self

from dwindle.errors import DwindleError
from dwindle.spaces import limits
from dwindle.spaces.indexer import Indexer
from dwindle.spaces.labels import brief, key_of, key_to_json, snapshot
from dwindle.spaces.scalars import RangeIndexer


class LabelIndexer(Indexer):
    """Rows in the order of `labels`, and if it grows, then in the order of appearance."""

    def __init__(self, labels: Iterable[Any] = (), grows: bool = False) -> None:
        self.grows = grows
        self._labels = list(labels)
        if {int, str}.issuperset(map(type, self._labels)):
            self._keys = self._labels.copy()
        else:
            self._keys = [key_of(label) for label in self._labels]
            self._labels = [snapshot(label, copy_objects=False) for label in self._labels]
        self.size = len(self._keys)
        self._bytes = 0
        self._rows = dict(zip(self._keys, range(self.size), strict=True))
        if len(self._rows) < self.size:
            twice = next(key for row, key in enumerate(self._keys) if self._rows[key] != row)
            raise DwindleError(f"the label {brief(twice)} is listed twice; list each once")
        # Objects are found at once by their own hash, without making their key.
        self._rows.update(zip(self._labels, range(self.size), strict=True))

    def index(self, label: Any) -> int:
        """Return the label's row, adding one if it is new and the table grows."""
        try:
            return self._rows[label]
        except (KeyError, TypeError, ValueError):
            pass
        key = key_of(label)
        row = self._rows.get(key)
        if row is not None:
            return row
        if not self.grows:
            raise self._outside(label)
        return self._add(key, label if key is label else snapshot(label))

    def extend(self, labels: list[Any], are_keys: bool) -> None:
        """Add new labels of one shape, as `snapshot` gives them. They may be their own keys."""
        keys, size = labels if are_keys else list(map(key_of, labels)), self.size
        rows = range(size, size + len(keys))
        # The size comes last, so after Ctrl-C the same labels are simply added again.
        self._keys[size:], self._labels[size:] = keys, labels
        self._rows.update(zip(keys, rows, strict=True))
        if not are_keys:
            self._rows.update(zip(labels, rows, strict=True))
        self._bytes += len(keys) * len(pickle.dumps(keys[0])) if keys else 0
        self.size = rows.stop

    @property
    def room(self) -> int:
        """The rows that it may reach, if later labels weigh what these do."""
        by_weight = (
            limits.MAX_TOTAL_LABEL_BYTES * self.size // self._bytes if self._bytes else self.limit
        )
        return min(self.limit, by_weight) if self.grows else self.size

    def find(self, label: Any) -> int:
        """Return the label's row, or -1 if a growing table has not seen it."""
        if not self.grows:
            return self.index(label)
        try:
            return self._rows[label]
        except (KeyError, TypeError, ValueError):
            return self._rows.get(key_of(label), -1)

    def label(self, row: int) -> Any:
        """Return the label of a row."""
        return self._labels[row]

    def copy(self) -> Self:
        """Return an indexer that grows apart from this one."""
        if not self.grows:
            return self
        twin = copy.copy(self)
        twin._labels, twin._keys = self._labels.copy(), self._keys.copy()
        twin._rows = self._rows.copy()
        return twin

    def settled(self, numbers_only: bool = False) -> Indexer:
        """Return a fixed indexer of the labels so far, sorted if they can be (and are numbers)."""
        order: Iterable[int] = range(self.size)
        if not numbers_only or {int, float}.issuperset(map(type, self._keys)):
            with contextlib.suppress(TypeError):
                order = sorted(order, key=self._keys.__getitem__)
        return fixed_labels([self._labels[row] for row in order])

    def to_json(self) -> dict[str, Any]:
        """List the labels."""
        labels = [key_to_json(key) for key in self._keys[: self.size]]
        return {"kind": "labels", "labels": labels, "grows": self.grows}

    def _add(self, key: Any, label: Any) -> int:
        # Pickle is only the scales here: a state that holds its own history would fill the memory.
        weight = len(pickle.dumps(key))
        if weight > limits.MAX_LABEL_BYTES:
            raise DwindleError(
                f"a state takes {weight:,} bytes, past the limit of {limits.MAX_LABEL_BYTES:,}; "
                "keep in it only what a decision needs, and no history"
            )
        if self.size >= self.limit or self._bytes + weight > limits.MAX_TOTAL_LABEL_BYTES:
            raise self._full(label)
        # In this order, Ctrl-C between any two lines leaves a table that still works.
        row = self.size
        self._keys[row:], self._labels[row:] = [key], [label]
        self.size = row + 1
        self._rows[key] = self._rows[label] = row
        self._bytes += weight
        return row

    def _hashable_label(self, row: int) -> Any:
        return self._labels[row]

    def _meaning(self) -> Any:
        return self.grows, self._keys


def fixed_labels(labels: list[Any]) -> Indexer:
    """Index a list of labels; consecutive whole numbers are the same space as their range."""
    if not labels:
        raise DwindleError("a space needs at least one label, and the list is empty")
    first = labels[0]
    if set(map(type, labels)) == {int} and labels == list(range(first, first + len(labels))):
        return RangeIndexer(len(labels), first)
    return LabelIndexer(labels)

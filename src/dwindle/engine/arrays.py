"""Declaring a learner's arrays as annotated classes, which mypy checks and the engine reads.

Loading a file checks whatever a kernel would index by: links, and fields named `state`,
`next_state`, `action` and `pair`.
"""

import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, TypeVar, get_args, get_origin

import numpy as np

T = TypeVar("T")

# A field is a float, an int, a bool, or one of these narrower integers.
Int8 = Annotated[int, "i1"]
Int32 = Annotated[int, "i4"]
UInt16 = Annotated[int, "u2"]
UInt32 = Annotated[int, "u4"]


class Link(NamedTuple):
    """Marks a field as pointing into a `Growing` array, counting from 1 with 0 for none.

    Within one array it points to an earlier item, or to a `later` one, so that no walk can loop.
    """

    into: str
    later: bool = False


class Record:
    """An item with several fields, listed as annotations. By itself, there is one an agent."""


class Array(Generic[T]):
    """A flat array as a kernel sees it. This plain kind is put in place from Python."""

    size: int
    pointer: Any

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, item: T) -> None: ...


class PerState(Array[T]):
    """An item for each state."""


class PerPair(Array[T]):
    """An item for each state and action, at `pair_of(t, state, action)`."""


class PerAction(Array[T]):
    """An item for each action."""


class PerWeight(Array[T]):
    """With features, an item for each weight."""


class Growing(Array[T]):
    """A list whose first `used` items are live. It has room for two more each step."""

    used: int


def array(*, width: int = 1, saved: bool = True, episodic: bool = False) -> Any:
    """Give the options of an array, as the value of its annotation; see `ArraySpec`."""
    return {"width": width, "saved": saved, "episodic": episodic}


@dataclass(frozen=True)
class ArraySpec:
    """One named array, which starts as zeros and grows with the table.

    Attributes:
        kind: `Record`, `Array` or a subclass of `Array`, which sets its length.
        width: The items for each state, pair or action.
        saved: Whether it goes into a saved agent; if not, it must be scratch or derived.
        episodic: Whether it is about the open episode alone, and is not passed to a new learner.
    """

    kind: type
    dtype: np.dtype
    links: Mapping[str, Link] = field(default_factory=dict)
    width: int = 1
    saved: bool = True
    episodic: bool = False

    def length(self, states: int, actions: int) -> int:
        """Count the items that a table of this size needs; other arrays start empty."""
        lengths = {Record: 1, PerState: states, PerPair: states * actions, PerAction: actions}
        return lengths.get(self.kind, 0) * self.width


@functools.cache
def specs_of(tables: type) -> dict[str, ArraySpec]:
    """Read a class's arrays, those of its bases first. `settings` is left to the learner."""
    specs = {}
    for owner in reversed(tables.__mro__):
        for name, hint in inspect.get_annotations(owner).items():
            if name != "settings":
                kind: Any = get_origin(hint) or Record
                item = hint if kind is Record else get_args(hint)[0]
                options = vars(owner).get(name, {})
                specs[name] = ArraySpec(kind, _dtype(item), _links(item), **options)
    return specs


def _dtype(item: Any) -> np.dtype:
    if get_origin(item) is Annotated:
        return np.dtype(get_args(item)[1])
    if issubclass(item, Record):
        fields = inspect.get_annotations(item).items()
        return np.dtype([(name, _dtype(hint)) for name, hint in fields], align=True)
    return np.dtype(item)


def _links(item: Any) -> dict[str, Link]:
    fields = inspect.get_annotations(item) if isinstance(item, type) else {}
    return {name: x for name in fields for x in get_args(fields[name]) if isinstance(x, Link)}

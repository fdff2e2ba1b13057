"""Any Python value as a label: a safe copy to show, a plain key to look up, and its JSON."""

import copy
import dataclasses
import enum
import inspect
import json
import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dwindle.errors import DwindleError
from dwindle.spaces.limits import MAX_LABEL_DEPTH

_ATOMS = frozenset({int, str, bool, bytes, type(None)})


class FrozenDict(dict[Any, Any]):
    """A dict as a label. Its hash, like its equality, ignores the order of its keys."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclasses.dataclass(frozen=True, slots=True, repr=False, eq=False)
class Record:
    """Stands for an object, such as an Enum member or a dataclass, without needing its class."""

    _kind: str
    _parts: Any
    _text: str

    def __eq__(self, other: object) -> bool:
        if type(other).__name__ == self._kind:
            other = key_of(other)
        if not isinstance(other, Record):
            return NotImplemented
        return (self._kind, self._parts) == (other._kind, other._parts)

    def __hash__(self) -> int:
        return hash((self._kind, self._parts))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and isinstance(self._parts, dict) and name in self._parts:
            return self._parts[name]
        raise AttributeError(name)

    def __repr__(self) -> str:
        return self._text


def brief(label: Any) -> str:
    """Show a label in an error message: short, and on one line."""
    shortener = reprlib.Repr()
    shortener.maxother = shortener.maxstring = 80
    shortener.maxtuple = shortener.maxlist = 12
    plain = label.tolist() if isinstance(label, np.ndarray | np.generic) else label
    try:
        return " ".join(shortener.repr(plain).split())
    except ValueError:  # Python refuses to write a whole number of thousands of digits
        return f"a huge {type(label).__name__}"


def is_hashable(value: Any) -> bool:
    """Say whether `value` can be a dict's key."""
    try:
        hash(value)
    except TypeError:
        return False
    return True


def is_immutable(value: Any) -> bool:
    """Say whether `value` is safe to share: it is hashable, and not merely by its identity."""
    by_identity = value is not None and type(value).__hash__ is object.__hash__
    return not by_identity and is_hashable(value)


def unshared(state: Any) -> Any:
    """Keep a function that changes its state in place from changing the original."""
    return state if is_immutable(state) else copy.deepcopy(state)


def snapshot(label: Any, copy_objects: bool = True) -> Any:
    """Return a hashable equivalent that later changes to `label` leave alone."""
    kind = type(label)
    if kind in _ATOMS or kind is float or (kind is tuple and _ATOMS.issuperset(map(type, label))):
        return label
    if isinstance(label, np.ndarray | np.generic):
        return key_of(label)
    if kind is tuple or kind is list:
        return tuple([snapshot(part, copy_objects) for part in label])
    if kind is dict:
        return FrozenDict({name: snapshot(part, copy_objects) for name, part in label.items()})
    if not is_hashable(label):
        return key_of(label)
    try:
        return copy.deepcopy(label) if copy_objects else label
    except TypeError:
        return key_of(label)


def key_of(label: Any, depth: int = 0) -> Any:
    """Return the label as plain hashable data, the same for 1 and np.int64(1), list and tuple."""
    kind = type(label)
    if kind in _ATOMS or kind is Record:
        return label
    if kind is tuple and _ATOMS.issuperset(map(type, label)):
        return label
    if isinstance(label, float | np.floating):
        if label != label:
            raise DwindleError("NaN cannot be in a label, as it never equals itself; use None")
        return float(label)
    if (depth := depth + 1) > MAX_LABEL_DEPTH:
        raise DwindleError("a label is nested too deeply or contains itself; use a flat tuple")
    if isinstance(label, tuple | list):
        if _ATOMS.issuperset(map(type, label)):
            return tuple(label)
        return tuple([key_of(part, depth) for part in label])
    if isinstance(label, np.ndarray | np.generic):
        return key_of(label.tolist(), depth)
    if isinstance(label, int):
        return int(label)
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, bytes | bytearray):
        return bytes(label)
    if isinstance(label, set | frozenset):
        return frozenset([key_of(part, depth) for part in label])
    if isinstance(label, Mapping):
        return FrozenDict({key_of(name, depth): key_of(label[name], depth) for name in label})
    if hasattr(kind, "__array__"):  # a data frame's row, or a tensor
        return key_of(np.asarray(label), depth)
    return _record(label, depth)


def _record(label: Any, depth: int) -> Record:
    kind = type(label).__name__
    if isinstance(label, enum.Enum):
        return Record(kind, FrozenDict(name=label.name), f"{kind}.{label.name}")
    if inspect.isroutine(label) or inspect.isclass(label):
        return Record(kind, label.__qualname__, label.__qualname__)
    if dataclasses.is_dataclass(label):
        names = [field.name for field in dataclasses.fields(label) if field.compare]
        fields = FrozenDict({name: key_of(getattr(label, name), depth) for name in names})
        return Record(kind, fields, repr(label))
    try:
        # The copy protocol lists all that an object is made of, where its repr may leave some out.
        recipe = label.__reduce_ex__(2)
    except TypeError:
        return Record(kind, repr(label), repr(label))
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]
    return Record(kind, key_of(parts, depth), repr(label))


def key_to_json(key: Any) -> Any:
    """Write a key as JSON: a tuple is a list, and what JSON lacks is a tagged object."""
    kind = type(key)
    if kind is tuple:
        return [key_to_json(part) for part in key]
    if kind is float and math.isinf(key):
        return {"float": str(key)}
    if kind is int and key.bit_length() > 64:
        return {"hex": hex(key)}
    if kind is bytes:
        return {"bytes": key.hex()}
    if kind is frozenset:
        return {"set": sorted(map(key_to_json, key), key=json.dumps)}
    if kind is FrozenDict:
        return {"dict": [key_to_json(item) for item in key.items()]}
    if kind is Record:
        return {"type": key._kind, "parts": key_to_json(key._parts), "text": key._text}
    return key


def key_from_json(data: Any) -> Any:
    """Undo `key_to_json`."""
    match data:
        case None | bool() | int() | float() | str():
            return data
        case list():
            return tuple([key_from_json(part) for part in data])
        case {"float": str(text)}:
            return float(text)
        case {"hex": str(text)}:
            return int(text, 16)
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"set": list(parts)}:
            return frozenset(key_from_json(parts))
        case {"dict": list(items)}:
            return FrozenDict(key_from_json(items))
        case {"type": str(kind), "parts": parts, "text": str(text)}:
            return Record(kind, key_from_json(parts), text)
    raise ValueError(f"{brief(data)} is not a label")

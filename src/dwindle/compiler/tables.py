"""Constant lists, tuples and arrays, laid out so that compiled code can index them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dwindle.compiler.code import Unsupported
from dwindle.compiler.context import Context, Findings
from dwindle.compiler.values import (
    KINDS,
    Known,
    Number,
    Struct,
    Table,
    Type,
    Value,
    encode,
    items_of,
    unify,
)

# A longer tuple within a table is read in place, and not copied out whole.
_LONGEST_COPIED = 16
# Each one that is no number and no sequence needs code of its own.
_MOST_SHAPES = 500


def as_table(context: Context, constant: Known) -> Value:
    """Put a sequence among the program's constants, once."""
    findings, key = context.findings, (Table, constant)
    if key not in findings.folded:
        shape, words = _sequences(findings, [constant.value])
        findings.folded[key] = Value(shape, tuple(map(str, words[0].tolist())))
    return findings.folded[key]


def _sequences(findings: Findings, sequences: Sequence[Any]) -> tuple[Type, np.ndarray]:
    """Store the items of all, and give each one's place and length."""
    cls = tuple if isinstance(sequences[0], tuple) else type(sequences[0])
    if cls is np.ndarray and len({(each.dtype, each.shape[1:]) for each in sequences}) == 1:
        items: Any = np.concatenate(sequences)
    else:
        items = [item for sequence in sequences for item in sequence]
    shape, words = _lay_out(findings, items) if len(items) else (None, np.empty((0, 0), np.int64))
    lengths = np.array([len(sequence) for sequence in sequences], np.int64)
    first = sum(map(len, findings.constants))
    findings.constants.append(words.ravel())
    places = first + (np.cumsum(lengths) - lengths) * words.shape[1]
    return Table(
        cls, shape, int(lengths[0]) if (lengths == lengths[0]).all() else None
    ), np.column_stack([places, lengths])


def _lay_out(findings: Findings, items: Any) -> tuple[Type, np.ndarray]:
    """Find one type for all items, and give a row of words for each."""
    is_flat = isinstance(items, np.ndarray) and items.ndim == 1 and not items.dtype.hasobject
    classes = {items.dtype.type} if is_flat else set(map(type, items))
    cls = next(iter(classes)) if len(classes) == 1 else None
    if cls is not None and issubclass(cls, np.number) and cls not in KINDS:
        raise Unsupported(f"an array of {cls.__name__} does not compile; use int64 or float64")
    if cls in KINDS and (cls is not int or max(map(abs, items)) < 2**63):
        shape = Number(frozenset([KINDS[cls]]))
        return shape, np.array(items, float if shape.is_real else np.int64).view(np.int64)[:, None]
    if cls is list or (cls is np.ndarray and all(item.ndim for item in items)):
        return _sequences(findings, items)
    if cls is tuple and max(map(len, items)) > _LONGEST_COPIED:
        return _sequences(findings, items)
    if cls is not None and items_of(items[0]):
        rows = [items_of(item) or () for item in items]
        if len(set(map(len, rows))) == 1:
            columns = [_lay_out(findings, column) for column in zip(*rows, strict=True)]
            shapes, words = zip(*columns, strict=True)
            return Struct(cls, shapes), np.hstack(words)
    common: Any = functools.reduce(_unify_within_limit, dict.fromkeys(map(Known, items)))
    try:
        return common, np.array([encode(common, item) for item in items], np.int64)
    except ValueError:
        raise Unsupported("a constant mixes floats with whole numbers past 2**53") from None


def _unify_within_limit(first: Any, second: Any) -> Any:
    if len(getattr(first, "options", ())) > _MOST_SHAPES:
        raise Unsupported(f"a constant holds more than {_MOST_SHAPES} different objects")
    return unify(first, second)

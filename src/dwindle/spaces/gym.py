"""Gymnasium's spaces as indexers, and indexers as Gymnasium spaces."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from dwindle.errors import DwindleError, check_count, check_number
from dwindle.spaces import limits
from dwindle.spaces.build import NO_USE_FOR_BINS
from dwindle.spaces.indexer import Indexer
from dwindle.spaces.labels import brief
from dwindle.spaces.listed import LabelIndexer
from dwindle.spaces.products import ArrayIndexer, DictIndexer, TupleIndexer
from dwindle.spaces.scalars import BinIndexer, RangeIndexer

# Environments write "no bound" as infinity or as the largest float.
_UNBOUNDED = 1e30
_LEVELS = 5
_ARRAYS = (spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)


class LabelSpace(Space[Any]):
    """The user's own labels as a Gymnasium space; with a growing indexer, any label."""

    def __init__(self, indexer: Indexer) -> None:
        super().__init__()
        self.indexer = indexer

    @property
    def is_np_flattenable(self) -> bool:
        """Labels are not numbers."""
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        """Draw a label, as `Discrete.sample` draws a number."""
        if self.indexer.grows:
            raise DwindleError("a space of any label cannot be sampled")
        rows = spaces.Discrete(self.indexer.size, seed=self.np_random)
        return self.indexer.label(int(rows.sample(mask, probability)))

    def contains(self, x: Any) -> bool:
        """Say whether `x` is one of the labels."""
        return self.indexer.grows or x in self.indexer.labels

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelSpace) and self.indexer == other.indexer

    def __repr__(self) -> str:
        return f"LabelSpace({'any label' if self.indexer.grows else self.indexer})"


def space_for(indexer: Indexer) -> Space[Any]:
    """Return a Gymnasium space of the indexer's labels, a standard one where that exists."""
    if isinstance(indexer, RangeIndexer) and abs(indexer.start) < 2**62:
        return spaces.Discrete(indexer.size, start=indexer.start)
    if type(indexer) is TupleIndexer:
        return spaces.Tuple([space_for(part) for part in indexer.parts])
    return LabelSpace(indexer)


def read_space(space: Space[Any], bins: Any) -> Indexer:
    """Index a Gymnasium space, with its continuous dimensions cut by `bins`."""
    leaves = list(_leaves(space))
    dimensions = sum(math.prod(leaf.shape or ()) for leaf in leaves)
    if dimensions > limits.MAX_DIMENSIONS:
        raise DwindleError(
            f"the space has {dimensions:,} dimensions, past the limit of "
            f"{limits.MAX_DIMENSIONS:,}; reduce it to the few that matter with a wrapper"
        )
    cuts = _cut(continuous_bounds(space), bins)
    if isinstance(space, LabelSpace):
        return space.indexer.copy()
    if all(map(_is_finite, leaves)):
        return _read(space, iter(cuts))
    if cuts:
        raise DwindleError(f"cannot bin {brief(space)}: only some of its parts are numbers")
    return LabelIndexer(grows=True)


def continuous_bounds(space: Space[Any]) -> list[tuple[np.floating, np.floating]]:
    """Return the low and high of each continuous dimension, in the order that bins take."""
    return [
        bounds
        for leaf in _leaves(space)
        if isinstance(leaf, spaces.Box) and leaf.low.dtype.kind == "f"
        for bounds in zip(leaf.low.ravel(), leaf.high.ravel(), strict=True)
    ]


def stated_bounds(space: Space[Any]) -> list[tuple[float, float]]:
    """Give the least and most of each number in an observation; none if it holds other things."""
    bounds: list[Any] = []
    for leaf in _leaves(space):
        if isinstance(leaf, spaces.Box):
            low, high = leaf.low, leaf.high
        elif isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
            low, high = leaf.start, leaf.start + getattr(leaf, "nvec", getattr(leaf, "n", 0))
        elif isinstance(leaf, spaces.MultiBinary):
            low, high = np.zeros(leaf.shape), np.full(leaf.shape, 2)
        else:
            return []
        ends = np.column_stack([np.ravel(low), np.ravel(high)]).astype(float)
        bounds += np.where(np.abs(ends) < _UNBOUNDED, ends, np.copysign(np.inf, ends)).tolist()
    return bounds


def levels_of(space: Space[Any]) -> Indexer:
    """Cut continuous actions into even levels, from the least to the most."""
    bounds = continuous_bounds(space)
    if not (
        isinstance(space, spaces.Box) and len(bounds) <= 2 and np.abs(bounds).max() < _UNBOUNDED
    ):
        raise DwindleError(
            f"the actions are continuous ({brief(space)}), and only one or two with bounds are cut "
            "into levels; wrap the environment in gymnasium.wrappers.DiscretizeAction"
        )
    levels = (
        np.unique(np.linspace(*ends, _LEVELS).astype(space.dtype)).tolist() for ends in bounds
    )
    return ArrayIndexer(map(LabelIndexer, levels), space.shape, space.dtype.name)


def _is_finite(leaf: Space[Any]) -> bool:
    if isinstance(leaf, LabelSpace):
        return not leaf.indexer.grows
    return isinstance(leaf, (spaces.Discrete, *_ARRAYS))


def _leaves(space: Space[Any]) -> Iterator[Space[Any]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces, key=str):
            yield from _leaves(space[key])
    elif isinstance(space, spaces.Tuple):
        for part in space.spaces:
            yield from _leaves(part)
    else:
        yield space


def _read(space: Any, cuts: Iterator[BinIndexer]) -> Indexer:
    if isinstance(space, LabelSpace):
        return space.indexer
    if isinstance(space, spaces.Discrete):
        return RangeIndexer(int(space.n), int(space.start))
    if isinstance(space, spaces.Tuple):
        return TupleIndexer([_read(part, cuts) for part in space.spaces])
    if isinstance(space, spaces.Dict):
        return DictIndexer({key: _read(space[key], cuts) for key in sorted(space.spaces, key=str)})
    count = math.prod(space.shape)
    if space.dtype.kind == "f":
        return ArrayIndexer([next(cuts) for _ in range(count)], space.shape, "float64")
    if isinstance(space, spaces.MultiBinary):
        sizes, starts = [2] * count, [0] * count
    elif isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
    else:
        starts, highs = space.low.ravel().tolist(), space.high.ravel().tolist()
        sizes = [high - low + 1 for low, high in zip(starts, highs, strict=True)]
    return ArrayIndexer(map(RangeIndexer, sizes, starts), space.shape, space.dtype.name)


def _cut(bounds: list[tuple[np.floating, np.floating]], bins: Any) -> list[BinIndexer]:
    if bins is None and bounds:
        counts = [
            "10" if float(max(-lo, hi)) < _UNBOUNDED else "(10, low, high)" for lo, hi in bounds
        ]
        example = "10" if set(counts) == {"10"} else f"[{', '.join(counts[:12])}]"
        raise DwindleError(
            f"the observations are continuous, and a table needs them in bins; give bins={example} "
            "(--bins), where a dimension takes a count, or (count, low, high) to set its bounds"
        )
    if bins is None:
        return []
    if not bounds:
        raise DwindleError(NO_USE_FOR_BINS)
    each = list(bins) if isinstance(bins, list | tuple | np.ndarray) else [bins] * len(bounds)
    if len(each) != len(bounds):
        raise DwindleError(
            f"bins has {len(each)} entries for {len(bounds)} continuous dimensions; "
            "give one count, or a list with a count or (count, low, high) for each"
        )
    return [
        cut_dimension(dimension, each[dimension], *bound) for dimension, bound in enumerate(bounds)
    ]


def cut_dimension(dimension: int, entry: Any, *bounds: np.floating) -> BinIndexer:
    """Cut one dimension by a count, between its own bounds, or by (count, low, high)."""
    name = f"dimension {dimension}"
    # Through text, a float32 bound is the decimal that the environment's author wrote.
    low, high = (float(str(bound)) for bound in bounds)
    stated = isinstance(entry, list | tuple | np.ndarray)
    if stated and len(entry) != 3:
        raise DwindleError(f"bins for {name} must be a count or (count, low, high), not {entry}")
    count = check_count(f"bins for {name}", entry[0] if stated else entry, high=limits.MAX_BINS)
    if stated:
        low, high = (check_number(f"a bound of {name}", end, -1e300, 1e300) for end in entry[1:])
        if low >= high:
            raise DwindleError(f"bins for {name} need low below high, not {low:g} and {high:g}")
    elif low == high:
        return BinIndexer([low - abs(low) - 1, high + abs(high) + 1])
    elif max(-low, high) >= _UNBOUNDED:
        if count == 1:
            return BinIndexer([-1, 1])
        raise DwindleError(
            f"{name} of the observations has no bounds to cut between; in bins, "
            f"give it ({count}, low, high), and values beyond fall in the outer bins"
        )
    return BinIndexer(_edges(low, high, count, bounds[0].dtype))


def _edges(low: float, high: float, count: int, dtype: np.dtype) -> np.ndarray:
    """Even edges, such that a reading of 0.7 is in the bin from 0.7 in either precision."""
    first, last = Decimal(repr(low)), Decimal(repr(high))
    edges = np.array([float(first + (last - first) * i / count) for i in range(count + 1)])
    with np.errstate(over="ignore"):
        as_read = edges.astype(dtype).astype(float)
    # Bins finer than the readings' own precision keep their exact edges.
    is_near = np.abs(edges - as_read) < (high - low) / count / 2
    return np.where(is_near, np.minimum(edges, as_read), edges)

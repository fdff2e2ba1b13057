"""Choosing the indexer for a space as the user gives it."""

import itertools
import numbers
import sys
from collections.abc import Iterable
from typing import Any

from dwindle.errors import DwindleError, check_count
from dwindle.spaces import limits
from dwindle.spaces.indexer import Indexer
from dwindle.spaces.labels import brief
from dwindle.spaces.listed import LabelIndexer, fixed_labels
from dwindle.spaces.products import SubsetIndexer
from dwindle.spaces.readings import Readings, Tiles, as_features
from dwindle.spaces.scalars import RangeIndexer

NO_USE_FOR_BINS = (
    "bins cut only a Gymnasium Box of floats or a simulator's state, and these observations are "
    "neither; leave bins out"
)


def indexer_for(space: Any, bins: Any = None) -> Indexer:
    """Index a Gymnasium space, a count, a list of labels, or None for any label.

    `bins` cuts the continuous dimensions: one count for all, or for each a count or
    (count, low, high). A space too large to allocate gets rows only for the labels that appear.
    """
    if _is_gymnasium_space(space):
        from dwindle.spaces.gym import read_space

        indexer = read_space(space, bins)
    elif bins is not None:
        raise DwindleError(NO_USE_FOR_BINS)
    else:
        indexer = _plain_indexer(space)
    return SubsetIndexer(indexer, grows=True) if indexer.size > limits.MAX_STATES else indexer


def action_indexer_for(space: Any) -> Indexer:
    """Index a space of actions, which must be known in full, or be cut into levels."""
    if is_continuous(space):
        from dwindle.spaces.gym import levels_of

        return levels_of(space)
    actions = indexer_for(space)
    if actions.grows or actions.size > limits.MAX_ACTIONS:
        raise DwindleError(
            f"the actions must be known in full and at most {limits.MAX_ACTIONS:,}, "
            f"unlike {brief(space)}; give a list, a count or a smaller space"
        )
    return actions


def is_continuous(space: Any) -> bool:
    """Say whether this is a Gymnasium space with some float in it."""
    if not _is_gymnasium_space(space):
        return False
    from dwindle.spaces.gym import continuous_bounds

    return bool(continuous_bounds(space))


def tiles_for(space: Any, bins: Any, features: Any) -> Tiles | None:
    """Settle the features. Unless told otherwise, a continuous space has the usual ones."""
    features = as_features(features)
    if features and bins is not None:
        raise DwindleError("bins make a table, and features take its place; give only one of them")
    if features is None and bins is None and is_continuous(space):
        return Tiles()
    return features if isinstance(features, Tiles) else None


def readings_for(space: Any, tiles: Tiles) -> Readings:
    """Read a space's observations for features."""
    if not _is_gymnasium_space(space):
        return Readings(tiles)
    from dwindle.spaces.gym import stated_bounds

    return Readings(tiles, stated_bounds(space))


def indexers_for(observations: Any, actions: Any, bins: Any = None) -> tuple[Indexer, Indexer]:
    """Index a table's rows and columns together, so that the table stays within memory."""
    columns, rows = action_indexer_for(actions), indexer_for(observations, bins)
    return within_memory(rows, columns, may_thin=not isinstance(observations, Indexer)), columns


def within_memory(rows: Indexer, columns: Indexer, may_thin: bool = True) -> Indexer:
    """Give rows only to the states that appear, if all would be too many, up to a limit."""
    too_large = rows.size > min(limits.MAX_ALLOCATED_PAIRS // columns.size, limits.MAX_STATES)
    if too_large and may_thin and not rows.grows:
        rows = SubsetIndexer(rows, grows=True)
    if rows.grows:
        rows.limit = min(rows.limit, limits.MAX_PAIRS // columns.size)
    return rows


def _is_gymnasium_space(space: Any) -> bool:
    # Whoever holds such a space has imported Gymnasium; nobody else need wait for it.
    gymnasium = sys.modules.get("gymnasium")
    return gymnasium is not None and isinstance(space, gymnasium.Space)


def _plain_indexer(space: Any) -> Indexer:
    if isinstance(space, Indexer):
        return space.copy()
    if space is None:
        return LabelIndexer(grows=True)
    if isinstance(space, numbers.Real):
        return RangeIndexer(check_count("the size of a space", space))
    if isinstance(space, range) and space.step == 1:
        return RangeIndexer(max(space.stop - space.start, 0), space.start)
    if isinstance(space, str | bytes) or not isinstance(space, Iterable):
        raise DwindleError(
            f"{brief(space)} is not a space; give a Gymnasium space, a count, a list of labels, "
            "or None for any label"
        )
    given = space.tolist() if hasattr(space, "tolist") else space
    labels = list(itertools.islice(given, limits.MAX_STATES + 1))
    if len(labels) > limits.MAX_STATES:
        raise DwindleError(f"a list of labels may hold at most {limits.MAX_STATES:,}")
    if isinstance(space, set | frozenset):
        # The order of a set of strings changes from one process to the next.
        return LabelIndexer(sorted(labels, key=repr)).settled()
    return fixed_labels(labels)

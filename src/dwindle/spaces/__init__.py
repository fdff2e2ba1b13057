"""Turning states and actions, in the user's own labels, into rows and columns of a table."""

from dwindle.spaces.build import indexer_for, indexers_for
from dwindle.spaces.indexer import Indexer
from dwindle.spaces.listed import LabelIndexer
from dwindle.spaces.products import SubsetIndexer, TupleIndexer
from dwindle.spaces.readings import Readings, Tiles
from dwindle.spaces.scalars import RangeIndexer

__all__ = [
    "Indexer",
    "LabelIndexer",
    "RangeIndexer",
    "Readings",
    "SubsetIndexer",
    "Tiles",
    "TupleIndexer",
    "indexer_for",
    "indexers_for",
]

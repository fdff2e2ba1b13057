"""Where the tiles lie, and which of them a reading falls in. `engine/tiles.py` encodes likewise."""

from typing import NamedTuple

import numpy as np

from dwindle.arrays import Flags, Floats, Ints
from dwindle.spaces.readings import HASHED_ROWS, LABEL, Readings

#: A reading further than this many spreads from the centre counts as that far.
FARTHEST = 1e4
# Tilings that differ have tiles from half a standard deviation wide to four.
_FINEST, _COARSEST, _MOST_COVERED = 0.5, 4.0, 8
# Without bounds, `Tiles(tiles=n)` has n tiles across this many standard deviations.
_SPAN = 4


class Tiling(NamedTuple):
    """In dimension d of tiling i, a reading x is in the cell ⌊z · slopes[d, i] + offsets[d, i]⌋.

    Here z = (x − centres[d]) · scales[d]. A label's cell is its code, if the slope is not 0. The
    tile's row is (Σ cell · multipliers[d, i] + salts[i]) mod HASHED_ROWS.
    """

    centres: Floats
    scales: Floats
    slopes: Floats
    offsets: Floats
    multipliers: Ints
    salts: Ints

    def rows(self, readings: Floats) -> Ints:
        """Give the row of each tiling, along a last axis that takes the place of the reading's."""
        codes = self.salts
        for d, x in enumerate(np.moveaxis(readings, -1, 0)[..., None]):
            is_label = x >= LABEL
            z = ((np.where(is_label, 0, x) - self.centres[d]) * self.scales[d]).clip(
                -FARTHEST, FARTHEST
            )
            cells = np.floor(z * self.slopes[d] + self.offsets[d])
            cells = np.where(is_label, x / LABEL * (self.slopes[d] != 0), cells)
            codes = codes + cells.astype(np.int64) * self.multipliers[d]
        return codes % HASHED_ROWS


def bounds_in(space: Readings) -> tuple[Floats, Floats, Flags]:
    """Give each dimension's least value and width, and whether its tiles lie between those."""
    own = space.bounds or [(0, np.inf)] * (space.parts or 0)
    low, high = np.array([*[(0, space.horizon)] * bool(space.horizon), *own], float).T
    return low, high - low, np.isfinite(high - low) & (high > low) & (space.tiles.tiles is not None)


def new_tiling(space: Readings, rng: np.random.Generator) -> Tiling:
    """Lay tilings out. A dimension without bounds has the scale 0 until it is measured."""
    dimensions, tilings, tiles = space.dimensions, space.tiles.tilings or 0, space.tiles.tiles
    low, width, is_bounded = bounds_in(space)
    if tiles is None:
        slopes, offsets = np.zeros((dimensions, tilings)), rng.random((dimensions, tilings))
        for i, size in enumerate(np.geomspace(_FINEST, _COARSEST, tilings)):
            slopes[rng.permutation(dimensions)[: 1 + i % min(dimensions, _MOST_COVERED)], i] = (
                1 / size
            )
    else:
        slopes = np.where(is_bounded, tiles, tiles / _SPAN)[:, None].repeat(tilings, axis=1)
        # Displaced by 1, 3, 5, … units, as in the book.
        offsets = np.outer(2 * np.arange(dimensions) + 1, np.arange(tilings)) % tilings / tilings
    centres, scales = np.where(is_bounded, low, 0), 1 / np.where(is_bounded, width, np.inf)
    hashing = rng.integers(1, HASHED_ROWS, (dimensions + 1, tilings))
    return Tiling(centres, scales, slopes, offsets, hashing[1:], hashing[0])

"""Costs of the form |x - v|**2 + offset, on the kernels that know only |x - v|**2.

The offset's root becomes one more coordinate: of the sample, or of the centre.
"""

from dataclasses import replace

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.sharing import read_only


def offset_samples(tiles: Tiles, offsets: Array | None = None) -> Tiles:
    """The samples with the extra coordinate, for `offsets` (N,) or none."""
    count, features, lanes = tiles.values.shape
    values = aligned_zeros((count, features + 1, lanes), tiles.mass)
    values[:, :-1] = tiles.values
    if offsets is not None:
        values[:, -1] = tiles.tiled(np.sqrt(offsets))
    return replace(tiles, values=read_only(values), origin=np.append(tiles.origin, 0))


def offset_centres(centres: Centres, offsets: Array | None = None) -> Centres:
    """The centres with the extra coordinate, for `offsets` (K,) or none."""
    roots = np.zeros(len(centres)) if offsets is None else np.sqrt(offsets)
    return np.concatenate([centres, roots[:, None]], axis=1)


def without_offset(sums: WeightedSums, gain: float = 1.0) -> WeightedSums:
    """Sums without the extra coordinate, for costs that are `gain` times the kernel's."""
    return WeightedSums.of(sums.points[:, :-1], sums.weights, gain * sums.objective)

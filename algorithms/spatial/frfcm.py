"""FRFCM (Lei, Jia, Zhang, He, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2018)."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging import features
from fuzzsweep.algorithms.imaging.images import Shape, value_range, window_median
from fuzzsweep.algorithms.imaging.morphology import reconstruction_filter
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.parameters import Flag, OptionalCount
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial


def _prepared(X: Array, shape: Shape, radius: int | None, lab: bool) -> Array:
    filtered = shared(reconstruction_filter, X, shape, radius)
    black, white = value_range(X)
    if not (lab and X.shape[1] == 3 and black == 0):
        return filtered
    return np.asarray(features.lab((filtered / white)[None])[0], X.dtype)


def _histogram(X: Array, tiles: Tiles) -> Tiles:
    levels, counts = np.unique(X, return_counts=True)
    return Tiles.of(levels[:, None], tiles.origin).counting(counts)


@dataclass(eq=False, repr=False, kw_only=True)
class FRFCM(Spatial):
    """Fast and robust FCM: `reconstruction_filter`, FCM, then a 3 × 3 median of the memberships.

    A grey image is clustered by its histogram. With `lab`, three channels that could be RGB are
    clustered in CIE Lab, where `cluster_centers_` and an array `init` then lie. `radius` is the
    filter's. See `Spatial` for the rest.
    """

    radius: OptionalCount = None
    lab: Flag = True
    init: Init = "random"

    def _fit_image(self, X: Array, shape: Shape) -> Self:
        X = shared(_prepared, X, shape, self.radius, self.lab)
        tiles = shared(Tiles.of, X)
        counted = shared(_histogram, X, tiles) if X.shape[1] == 1 else tiles
        start = self._start(tiles, self.init, self.m)
        centres = self._descend(tiles, partial(counted.weighted_sums, self._fuzzy), start)

        raw = tiles.partition(self._fuzzy, centres)[0].T
        medians = np.array([window_median(cluster, shape) for cluster in raw])
        totals = medians.sum(axis=0)
        memberships = np.divide(medians, totals, out=raw, where=totals > 0)
        labels = memberships.argmax(axis=0).astype(np.int32)
        return self._keep(tiles, centres, (memberships.T, labels), X.dtype)

"""Models that also measure a centre against a pixel's surroundings y.

Their cost is (|x - v|**2 + alpha |y - v|**2) / (1 + alpha), which is |z - v|**2 + an offset, with
z = (x + alpha y) / (1 + alpha).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import fcm_centres, tiles_for
from fuzzsweep.algorithms.cmeans.fcm import spreads
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.offsets import offset_centres, offset_samples, without_offset
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood, Window
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.rough import FUZZY, TYPICAL, Rules
from fuzzsweep.algorithms.parameters import Count, NonNegative
from fuzzsweep.algorithms.rough.base import Regions, RoughCMeans, euclidean
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial


def _blend(
    X: Array,
    near: Neighbourhood,
    surroundings: Callable[[Neighbourhood, Array], Array],
    alpha: float,
) -> tuple[Array, Array]:
    """z (N, D) and the offsets (N,)."""
    towards, share = shared(surroundings, near, X) - X, float(alpha / (1 + alpha))
    squares = np.einsum("nd,nd->n", towards, towards, dtype=np.float64)
    return X + share * towards, share * (1 - share) * squares


@dataclass(eq=False, repr=False, kw_only=True)
class FCMS(Spatial):
    """FCM_S1 and FCM_S2 (Chen and Zhang 2004): y is the mean or the median of a window.

    Minimises the sum of u**m (|x - v|**2 + alpha |y - v|**2). `window` is the width of the
    `Neighbourhood`. See `Spatial` for the rest.
    """

    by: Literal["mean", "median"] = "mean"
    alpha: NonNegative = 4.0
    window: Window = 3

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        surroundings = Neighbourhood.mean if self.by == "mean" else Neighbourhood.median
        near = Neighbourhood(grid, self.window)
        blend, offsets = shared(_blend, X, near, surroundings, self.alpha)
        tiles = shared(Tiles.of, blend)
        offset = shared(offset_samples, tiles, offsets)

        def step(centres: Centres) -> WeightedSums:
            sums = offset.weighted_sums(self._fuzzy, offset_centres(centres))
            return without_offset(sums, 1 + self.alpha)

        centres = self._descend(tiles, step, self._start(tiles, self.init, self.m))
        partition = offset.partition(self._fuzzy, offset_centres(centres))
        return self._keep(tiles, centres, partition, X.dtype)


@dataclass(eq=False, repr=False, kw_only=True)
class SRFCM(Spatial, RoughCMeans):
    """A reconstruction of spatial rough-fuzzy c-means (Roy and Maji 2020) from its abstract.

    y is the mean of the adjacent pixels. A pixel counts by its typicality in a lower approximation
    and by its membership in a boundary; the gap is between its two largest typicalities. It starts
    from FCM on z, which also fixes the cost `eta_` (K,) at which a typicality is a half.
    See `Spatial` and `RoughCMeans` for the rest.
    """

    alpha: NonNegative = 1.0
    max_iter: Count = 50

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        near, surroundings = Neighbourhood(grid), Neighbourhood.mean_of_others
        blend, offsets = shared(_blend, X, near, surroundings, self.alpha)
        return self._fit(shared(tiles_for, blend, self.m, self.n_clusters), X.dtype, offsets)

    def _fit(self, tiles: Tiles, dtype: Any, offsets: Array | None = None) -> Self:
        offset = shared(offset_samples, tiles, offsets)
        start = fcm_centres(tiles, self._start(tiles, self.init, self.m), self.m)
        self.eta_ = spreads(offset, offset_centres(start), float(self.m))
        rules = Rules(float(self.m), TYPICAL, FUZZY, TYPICAL, eta=self.eta_.tobytes())

        def regions_at(centres: Centres) -> Regions:
            geometry = euclidean(offset, offset_centres(centres))
            return Regions.of(offset, geometry, rules, self.threshold)

        def step(centres: Centres) -> WeightedSums:
            return without_offset(regions_at(centres).step(offset_centres(centres), self.w))

        centres = self._descend(tiles, step, start)
        return self._keep_regions(tiles, centres, regions_at(centres), dtype)

    @property
    def typicality_(self) -> Array:
        """The typicalities (N, K), computed when read."""
        return np.asarray(self._regions.view_memberships()[0])

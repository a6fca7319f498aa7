"""Models that also measure a centre against a pixel's surroundings y.

Their cost is (|x - v|**2 + alpha |y - v|**2) / (1 + alpha), which is |z - v|**2 + an offset, with
z = (x + alpha y) / (1 + alpha).
"""

from __future__ import annotations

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
    """FCM_S1 and FCM_S2, for images and volumes.

    Minimises the sum of u**m (|x - v|**2 + alpha |y - v|**2), where y is the mean or the median of
    a pixel's window.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    by : {"mean", "median"}, default="mean"
        The mean gives FCM_S1, and the median FCM_S2.
    alpha : float, default=4.0
        The weight of the window; 0 gives FCM.
    window : int, default=3
        The window's width along the finest axis: odd, and at most 15.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=100
        The most updates of the centres.
    tol : float, default=1e-5
        Stop when no centre moves by more than this fraction of the data's spread.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each row sums to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Chen and Zhang 2004.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = FCMS(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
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
    """Spatial rough-fuzzy c-means, for images and volumes.

    A pixel's cost is (|x - v|**2 + alpha |y - v|**2) / (1 + alpha), where y is the mean of the
    adjacent pixels. A sample whose two best clusters differ by more than a threshold lies in the
    lower approximation of the best, and any other in the boundaries of both. A centre blends the
    means of its two regions. A pixel counts by its typicality in a lower approximation, and by its
    membership in a boundary.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    alpha : float, default=1.0
        The weight of the adjacent pixels.
    w : float, default=0.8
        The weight of the lower approximation's mean in a centre, between 0.5 and 1.
    threshold : float or "adaptive", default="adaptive"
        The gap between its two largest typicalities beyond which a sample is in a lower
        approximation. "adaptive" is the mean gap in each iteration.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        Starts FCM on the blend of x and y, whose centres are the start.
    max_iter : int, default=50
        The most updates of the centres.
    tol : float, default=1e-5
        Stop when no centre moves by more than this fraction of the data's spread.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each row sums to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    typicality_ : array (N, K)
        Each from 0 to 1.
    eta_ : array (K,)
        The cost at which a typicality is a half. It is fixed at the start.
    threshold_ : array (1,)
        The threshold at the final centres.
    lower_approximation_ : boolean array (1, N, K)
        Whether a sample is in a cluster's lower approximation.
    boundary_ : boolean array (1, N, K)
        Whether a sample is in a cluster's boundary.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. It may rise, as samples change their regions.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Reconstructed from the abstract of Roy and Maji 2020.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = SRFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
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

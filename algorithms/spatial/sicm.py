"""FCM-SICM (Wang, Wang, Fang and Yang, Applied Soft Computing 92, 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred, value_range
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.spatial import sicm_step
from fuzzsweep.algorithms.parameters import Positive, number
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial


def _constraints(X: Array, grid: Grid, sigma: float, floor: float) -> tuple[Array, Array, Array]:
    """The cost as the sum of trust × (z - v)**2, plus an offset, in the units of X.

    Returns z (N, D), trust (N, D) and the offsets (N,).
    """
    black, white = value_range(X, grid)
    towards = blurred(X, grid, sigma) - X
    beta = np.maximum(np.abs(towards) * (20 / (white - black)), floor)
    trust = beta + 1 / beta
    offsets = np.einsum("nd,nd->n", towards, towards / trust, dtype=np.float64)
    return X + towards * (beta / trust), trust, offsets


@dataclass(eq=False, repr=False, kw_only=True)
class FCMSICM(Spatial):
    """FCM with adaptive spatial and intensity constraints, for images and volumes.

    In each channel the cost is (x - v)**2 / beta + beta (y - v)**2, where y is the blurred image
    and beta = 20 |x - y| on a 0-1 scale. It is divided by ln(1 + the cluster's size)**2.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    sigma : float, default=5.0
        The standard deviation of a Gaussian blur, in units of the finest spacing. It stands in for
        the authors' bilateral filter, whose range weights are never below 0.92.
    floor : float, default=1e-3
        The least beta. With the authors' 2.2e-16, the few pixels that the blur leaves unchanged
        decide the centres.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="random"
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
    Wang, Wang, Fang and Yang, Applied Soft Computing 92, 2020.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = FCMSICM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    sigma: Positive = 5.0
    floor: Annotated[float, number("from 1e-16 to 1", lambda v: 1e-16 <= v <= 1)] = 1e-3
    init: Init = "random"

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        clusters, features, m = self.n_clusters, X.shape[1], float(self.m)
        blend, trust, offsets = shared(_constraints, X, grid, self.sigma, float(self.floor))
        tiles = shared(tiles_for, blend, m, clusters)
        constraints = tiles.tiled(trust.T), tiles.tiled(offsets)
        memberships = np.empty((clusters, *tiles.mass.shape), tiles.values.dtype)
        labels = np.empty(tiles.mass.shape, np.int32)
        sums, objective = (
            np.empty((tiles.blocks, clusters, 2 * features + 1)),
            np.empty(tiles.blocks),
        )
        outputs = memberships, labels, sums, objective
        black, white = value_range(X, grid)
        unit = 1 / (white - black) ** 2 / features  # to the mean over channels, on a 0-1 scale
        sizes = np.full(clusters, len(X) / clusters)

        def step(centres: Centres) -> WeightedSums:
            model = tiles.mass, tiles.narrow(centres), m
            gains = np.log1p(np.maximum(sizes, 1e-3)) ** -2
            tiles.run(sicm_step, 2 * clusters, *model, *constraints, gains, *outputs)
            total = np.add.reduce(sums)
            points, weights, sizes[:] = total[:, :features], total[:, features:-1], total[:, -1]
            means = np.divide(points, weights, out=centres.copy(), where=weights > 0)
            return WeightedSums.of(means, 1, unit * float(objective.sum()))

        centres = self._descend(tiles, step, self._start(tiles, self.init, m))
        step(centres)
        partition = tiles.untiled(memberships).T, tiles.untiled(labels)
        return self._keep(tiles, centres, partition, X.dtype)

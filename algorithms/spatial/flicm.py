"""FLICM (Krinidis and Chatzis 2010), and its kernel-weighted form (Gong et al. 2013)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import value_range
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood, Window
from fuzzsweep.algorithms.kernels.cmeans import BLOCK, partition
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.kernels.spatial import TradeOff, flicm_step
from fuzzsweep.algorithms.sharing import read_only, shared
from fuzzsweep.algorithms.spatial.base import Spatial
from fuzzsweep.algorithms.spatial.frame import Frame


@dataclass(eq=False, repr=False, kw_only=True)
class FLICM(Spatial):
    """Fuzzy local information c-means, for images and volumes.

    A pixel's cost is |x - v|**2 plus, for each neighbour, (1 - u)**m |x - v|**2 / (1 + its
    distance), with the memberships u of the iteration before. At first they are FCM's.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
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
        The objective before each update. The updates do not minimise it, so it may rise.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Krinidis and Chatzis 2010.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = FLICM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    window: Window = 3

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        samples = shared(tiles_for, X, float(self.m), self.n_clusters)
        frame = shared(Frame, samples, Neighbourhood(grid, self.window))
        return self._fit_frame(X, samples, frame, self._start(samples, self.init, self.m), None)

    def _fit_frame(
        self, X: Array, samples: Tiles, frame: Frame, start: Centres, trade_off: TradeOff | None
    ) -> Self:
        clusters, tiles = self.n_clusters, frame.tiles
        stencil = frame.stencil(frame.near.weights)
        shape, labels = (clusters, *tiles.mass.shape), np.empty(tiles.mass.shape, np.int32)
        memberships = aligned_zeros(shape, tiles.mass)
        borders = np.empty_like(memberships)  # only the few tiles between threads are touched
        reach = int(stencil.shifts.max(initial=0)) // tiles.mass.shape[1] + 2  # in tiles
        tiles.run(partition, clusters, tiles.narrow(start), self._fuzzy, memberships, labels)
        sums, objective = np.empty((tiles.blocks, clusters, X.shape[1] + 1)), np.empty(tiles.blocks)

        def copy_borders(first: int, last: int, values: Array) -> None:
            start, stop = first * BLOCK, last * BLOCK
            for near in (slice(max(start - reach, 0), start), slice(stop, stop + reach)):
                borders[:, near] = memberships[:, near]

        def step(centres: Centres, labels: Array = labels[:0]) -> WeightedSums:
            model = tiles.mass, tiles.narrow(centres), float(self.m), trade_off, stencil, reach
            outputs = memberships, labels, sums, objective
            tiles.run(copy_borders, 3 * clusters)  # split between the threads as the step is
            tiles.run(flicm_step, 3 * clusters, *model, borders, *outputs)
            return WeightedSums(np.add.reduce(sums), float(objective.sum()))

        centres = self._descend(samples, step, start)
        step(centres, labels)
        return self._keep(samples, centres, frame.partition(memberships, labels), X.dtype)


def _variation(X: Array, near: Neighbourhood) -> Array:
    """Each window's variance over its squared mean (N,), averaged over the channels."""
    counts, variation = near.sums(np.ones(len(X))), np.zeros(len(X))
    for channel in X.T:
        x = np.subtract(channel, min(channel.min(), 0), dtype=np.float64)
        squared = near.sums(x) ** 2
        excess = counts * near.sums(x * x) - squared
        variation += np.divide(excess, squared, out=np.zeros(len(X)), where=squared > 0)
    return np.asarray(variation / X.shape[1])


def _variation_planes(X: Array, frame: Frame) -> Array:
    """See `TradeOff`."""
    near, variation = frame.near, _variation(X, frame.near)
    # Flat areas and lone impulses give a window equal variations, which rounding must not part.
    typical = near.mean(variation) * (1 - 1e-6) - 1e-12
    calm = np.exp(-np.minimum(variation, 60))  # so that float32 holds it and its inverse
    others = near.sums(calm) - calm
    inverse = np.divide(1, others, out=np.zeros(len(X)), where=others > 0)
    return read_only(frame.planes_of(np.array([variation, typical, calm, inverse]).T))


def _kernel_width(X: Array, samples: Tiles, grid: Grid, bandwidth: str) -> float:
    """sigma in the squared units of X. Its floor serves pixels that are all equally far out."""
    black, white = value_range(X, grid)
    squares = samples.remoteness(np.zeros((1, X.shape[1]))) / np.float64(white - black) ** 2
    sigma = np.std(squares if bandwidth == "squares" else np.sqrt(squares))
    return max(float(sigma), 1e-6 * float(squares.mean()) or 1.0) * (white - black) ** 2


@dataclass(eq=False, repr=False, kw_only=True)
class KWFLICM(FLICM):
    """FLICM with a kernel distance and trade-off weights, for images and volumes.

    The distance is 1 - k, with k = exp(-|x - v|**2 / sigma) on a 0-1 scale, where sigma is the
    standard deviation of the pixels' distances from their mean. A pixel's cost is its own distance
    plus, for each neighbour, w (1 - u)**m times that neighbour's. The weight w falls with the
    neighbour's distance in space, and is larger if its surroundings vary less than is usual in the
    window. Centres are means under u**m k.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    bandwidth : {"distances", "squares"}, default="distances"
        With "squares", sigma is the standard deviation of the squared distances instead, as in
        the MATLAB code that circulates. That kernel is usually narrower, and needs no 0-1 scale.
    window : int, default=3
        The window's width along the finest axis: odd, and at most 15.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="random"
        A name starts FCM, whose centres are the start; an array is the start itself.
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
        The objective before each update. The updates do not minimise it, so it may rise.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Gong, Liang, Shi, Ma and Ma, IEEE Transactions on Image Processing, 2013.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = KWFLICM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    bandwidth: Literal["distances", "squares"] = "distances"
    init: Init = "random"

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        samples = shared(tiles_for, X, float(self.m), self.n_clusters)
        frame = shared(Frame, samples, Neighbourhood(grid, self.window))
        width = shared(_kernel_width, X, samples, grid, self.bandwidth)
        trade_off = TradeOff(width, shared(_variation_planes, X, frame))
        return self._fit_frame(X, samples, frame, self._fcm_start(samples), trade_off)

"""Bias-corrected FCM (Ahmed, Yamany, Mohamed, Farag and Moriarty 2002)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.imaging.wide_blur import WideBlur
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Flag, NonNegative, OptionalPositive
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.corrected import Corrected, WindowCosts
from fuzzsweep.algorithms.spatial.frame import Frame

_DARK = 0.02  # of the mean of the values above zero


def _logarithms(X: Array) -> tuple[Array, Array]:
    """log X with the dark values raised to a floor, and which samples (N,) are above it."""
    if X.min() < 0:
        raise ValueError("BCFCM takes logarithms, but X has negative values. Set log to false.")
    floor = _DARK * float(X[X > 0].mean(dtype=np.float64)) if X.any() else 1.0
    return np.log(np.maximum(X, floor)), np.logical_and.reduce([x > floor for x in X.T])


@dataclass(eq=False, repr=False, kw_only=True)
class BCFCM(Corrected):
    """Bias-corrected FCM, for images and volumes under a smooth multiplicative field.

    With y the logarithm of the image, b the bias and z = y - b, a pixel's cost is |z - v|**2 plus
    alpha times the mean of that over its neighbours. The bias is what the centres leave
    unexplained, blurred in every iteration: otherwise it would absorb the anatomy. Its mean is
    zero. Values under 2% of the mean of those above zero are raised to that, and have no bias.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    alpha : float, default=1.0
        The weight of the neighbours.
    sigma : float or None, default=None
        The standard deviation of the blur, in the unit of `spacing` (pixels, without one). None
        is a tenth of the longest side of the box around the region.
    log : bool, default=True
        Whether to take logarithms. Without them the bias is additive, and X may be negative.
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
        With `log` they are logarithms, as an array `init` must be.
    membership_ : array (N, K)
        Each row sums to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    bias_ : array (N, D)
        b, one field for each channel. With `log`, X / exp(b) is the corrected image.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. The blur may make it rise.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Ahmed, Yamany, Mohamed, Farag and Moriarty, IEEE Transactions on Medical Imaging, 2002. The
    blur is that of D. Kroon's implementation, 2009.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = BCFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    alpha: NonNegative = 1.0
    sigma: OptionalPositive = None
    log: Flag = True

    @property
    def needs(self) -> Needs:
        return replace(super().needs, non_negative=bool(self.log))

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        Y, lit = shared(_logarithms, X) if self.log else (X, np.ones(len(X), bool))
        samples = shared(tiles_for, Y, float(self.m), self.n_clusters)
        frame = shared(Frame, samples, Neighbourhood(grid, self.window))
        stencil = frame.stencil(np.ones(len(frame.near.offsets)))
        costs = WindowCosts(frame, stencil, float(self.m), self.n_clusters, float(self.alpha))

        inside, count = grid.scatter(lit).astype(samples.mass.dtype), max(int(lit.sum()), 1)
        sigma = self.sigma or 0.1 * max(np.multiply(grid.shape, grid.spacing))
        blur = WideBlur(inside, [sigma / step for step in grid.spacing])
        shares, corrected = frame.tiled(costs.shares), frame.images(frame.tiled(costs.corrected))
        observed = corrected.copy()

        def correct(centres: Centres) -> tuple[Centres, float]:
            explained = np.tensordot(samples.narrow(centres.T), shares, axes=1)
            explained /= shares.sum(axis=0) + (1 - frame.tiles.mass)
            means = np.empty(len(observed))
            for d, image in enumerate(frame.images(explained)):
                bias = blur(observed[d] - image)
                means[d] = bias.sum() / count
                bias -= float(means[d]) * inside
                np.subtract(observed[d], bias, out=corrected[d])
            return centres + means, 0.0

        self._alternate(samples, costs, correct, X.dtype)
        self.bias_ = costs.correction().astype(X.dtype, copy=False)
        return self

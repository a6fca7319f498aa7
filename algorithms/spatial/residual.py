"""DSFCM_N and WRFCM, which cluster the image less an estimate of its noise."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import value_range
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.spatial import Penalty, residual_step
from fuzzsweep.algorithms.parameters import NonNegative, Positive
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.corrected import Corrected, WindowCosts
from fuzzsweep.algorithms.spatial.frame import Frame

_WEIGHT_OF_3_BY_3 = 1 + 4 / 2 + 4 / (1 + 2**0.5)


def _deviations(X: Array) -> Array:
    return np.array([channel.std(dtype=np.float64) for channel in X.T])


@dataclass(eq=False, repr=False, kw_only=True)
class Residual(Corrected):
    """A model supplies the penalty on its residuals."""

    @abstractmethod
    def _penalty(self, deviations: Array, level: float, near: Neighbourhood) -> Penalty:
        """For channels with these standard deviations, in which `level` is 1/255 of the range."""

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        clusters, m = self.n_clusters, float(self.m)
        samples = shared(tiles_for, X, m, clusters)
        frame = shared(Frame, samples, Neighbourhood(grid, self.window))
        costs = WindowCosts(frame, frame.stencil(frame.near.weights), m, clusters, None)
        black, white = value_range(X, grid)
        penalty = self._penalty(shared(_deviations, X), (white - black) / 255, frame.near)
        tiles, paid = frame.tiles, np.empty(frame.tiles.blocks)
        inputs = costs.shares, costs.stencil, costs.totals, penalty

        def correct(centres: Centres) -> tuple[Centres, float]:
            narrow = tiles.narrow(centres)
            tiles.run(residual_step, 2 * clusters, narrow, *inputs, costs.corrected, paid)
            return centres, float(paid.sum())

        self._alternate(samples, costs, correct, X.dtype)
        self.residual_ = costs.correction().astype(X.dtype, copy=False)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class DSFCMN(Residual):
    """Deviation-sparse FCM with neighbour information (DSFCM_N), for images and volumes.

    Minimises, over each pixel's window, the sum of a (u**m |x - r - v|**2 + lambda |r|), where r is
    a residual for each pixel and channel, and a is 1 / (1 + the distance from the window's centre).
    Most residuals end at zero; an impulse is absorbed by its own.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    lam : float, default=0.25
        lambda, as a multiple of each channel's standard deviation. Near 0, r absorbs the image.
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
    residual_ : array (N, D)
        The estimated noise r, in the units of X.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Zhang, Bai, Fan and Wang, IEEE Transactions on Fuzzy Systems, 2019,
    doi 10.1109/TFUZZ.2018.2883033.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = DSFCMN(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    lam: Positive = 0.25

    def _penalty(self, deviations: Array, level: float, near: Neighbourhood) -> Penalty:
        return Penalty(self.lam * deviations, np.zeros_like(deviations), 0.0)


@dataclass(eq=False, repr=False, kw_only=True)
class WRFCM(Residual):
    """Residual-driven FCM with a weighted l2 penalty, for images and volumes.

    A pixel's cost is the sum over its window of |x - r - v|**2 / (1 + the distance), where r is a
    residual for each pixel and channel. A residual costs 2 beta (w r)**2 with w = exp(-xi r**2), so
    a large one is nearly free. The factor 2 is that of the authors' code; their paper has the
    window's whole weight. For any window but 3 × 3 it grows in proportion to that weight. The
    morphological filters of their demonstrations are left out.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    phi : float, default=7.5
        beta, in percent of each channel's standard deviation on a 0-255 scale. The authors choose
        it for each image, between 5 and 10.
    xi : float, default=0.0008
        How fast w falls, for r on a 0-255 scale.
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
    residual_ : array (N, D)
        The estimated noise r, in the units of X.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. It may rise, since w moves.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Wang, Pedrycz, Li and Zhou, IEEE/CAA Journal of Automatica Sinica, 2021,
    doi 10.1109/JAS.2020.1003420.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = WRFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    phi: Positive = 7.5
    xi: NonNegative = 0.0008

    def _penalty(self, deviations: Array, level: float, near: Neighbourhood) -> Penalty:
        beta = self.phi / 100 * deviations / level
        factor = 2 * (1 + near.weights.sum()) / _WEIGHT_OF_3_BY_3
        return Penalty(np.zeros_like(deviations), factor * beta, self.xi / level**2)

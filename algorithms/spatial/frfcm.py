"""FRFCM (Lei, Jia, Zhang, He, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.imaging import features
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import is_colour, value_range
from fuzzsweep.algorithms.imaging.morphology import reconstruction_filter
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood, Window
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.parameters import Flag, OptionalCount
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial


def _prepared(X: Array, grid: Grid, radius: int | None, lab: bool) -> Array:
    filtered = shared(reconstruction_filter, X, grid, radius)
    black, white = value_range(X, grid)
    if not (lab and is_colour(X, grid) and black == 0):
        return filtered
    return np.asarray(features.lab((filtered / white)[None])[0], X.dtype)


@dataclass(eq=False, repr=False, kw_only=True)
class FRFCM(Spatial):
    """Fast and robust FCM, for images and volumes.

    Opens and closes the image by reconstruction, runs FCM on the result, and then takes the median
    of the memberships over each pixel's window.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    radius : int or None, default=None
        The radius of the filter's square or cube. None is 2 for colours and else 1.
    lab : bool, default=True
        Whether a 2-D image that could be RGB is clustered in CIE Lab.
    window : int, default=3
        The width of the median's window along the finest axis: odd, and at most 15.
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
        In Lab if the image was taken there, as an array `init` must then be.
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
    Lei, Jia, Zhang, He, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2018.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = FRFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    radius: OptionalCount = None
    window: Window = 3
    lab: Flag = True
    init: Init = "random"

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        X = shared(_prepared, X, grid, self.radius, self.lab)
        self._fit(self._tiles(X), X.dtype)
        raw = self.membership_.T
        medians = Neighbourhood(grid, self.window).median(raw.T).T
        totals = medians.sum(axis=0)
        self.membership_ = np.divide(medians, totals, out=raw, where=totals > 0).T
        self.labels_ = raw.argmax(axis=0).astype(np.int32)
        return self

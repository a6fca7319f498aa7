"""EnFCM and FGFCM: a filter, and then FCM on the histogram of the filtered image."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import has_grey_levels
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood, Window
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.spatial import similarity_filter
from fuzzsweep.algorithms.parameters import NonNegative, OptionalPositive, Positive
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial
from fuzzsweep.algorithms.spatial.frame import Frame


def _count_levels(tiles: Tiles) -> int:
    return len(np.unique(tiles.rows()))


@dataclass(eq=False, repr=False, kw_only=True)
class Filtered(Spatial):
    """A model supplies `_filtered`. Only an 8-bit grey picture is rounded to its levels again."""

    window: Window = 3
    init: Init = "random"

    @abstractmethod
    def _filtered(self, X: Array, near: Neighbourhood) -> Array:
        """The samples (N, D) that FCM clusters."""

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        filtered = self._filtered(X, Neighbourhood(grid, self.window))
        if X.shape[1] == 1 and shared(has_grey_levels, X, grid):
            filtered = shared(np.rint, filtered)
        tiles = self._tiles(filtered)
        if X.shape[1] == 1 and (levels := shared(_count_levels, tiles)) < self.n_clusters:
            raise ValueError(
                f"Cannot find {self.n_clusters} clusters: the number of grey levels in the "
                f"filtered image is {levels}."
            )
        return self._fit(tiles, X.dtype)


def _towards_neighbours(X: Array, near: Neighbourhood, alpha: float) -> Array:
    return np.asarray(
        X + (shared(Neighbourhood.mean_of_others, near, X) - X) * (alpha / (1 + alpha))
    )


@dataclass(eq=False, repr=False, kw_only=True)
class EnFCM(Filtered):
    """Enhanced FCM, for images and volumes.

    Runs FCM on (x + alpha y) / (1 + alpha), where y is the mean of a pixel's neighbours. For an
    8-bit grey picture that is rounded, so an iteration visits at most 256 levels.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    alpha : float, default=3.8
        The weight of the neighbours; 0 gives FCM. The default is the FRFCM paper's.
    window : int, default=3
        The window's width along the finest axis: odd, and at most 15.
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
    Szilágyi et al., IEEE Engineering in Medicine and Biology Conference, 2003.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = EnFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    alpha: NonNegative = 3.8

    def _filtered(self, X: Array, near: Neighbourhood) -> Array:
        return shared(_towards_neighbours, X, near, float(self.alpha))


def _like_neighbours(
    X: Array, near: Neighbourhood, lambda_s: float | None, lambda_g: float
) -> Array:
    chebyshev = np.abs(near.offsets * near.grid.steps).max(axis=1)
    if lambda_s is not None and chebyshev.max() <= 1:
        raise ValueError(
            "lambda_s has no effect, as all neighbours are equally far. "
            "Leave it out, or widen the window."
        )
    nearness = np.exp(-np.maximum(chebyshev - 1, 0) / (lambda_s or 3.0))  # the nearest weigh 1
    samples = Tiles.of(X)
    frame = Frame(samples, near)
    stencil = frame.stencil(nearness)
    planes, inside = frame.planes_of(samples.rows()), frame.planes_of(np.ones((len(X), 1), bool))
    filtered = frame.planes(X.shape[1])
    passes = len(near.offsets)
    frame.tiles.run(similarity_filter, passes, planes, inside, stencil, lambda_g, filtered)
    return np.add(frame.gather(frame.tiled(filtered)), samples.origin, dtype=X.dtype, order="C")


@dataclass(eq=False, repr=False, kw_only=True)
class FGFCM(Filtered):
    """Fast generalised FCM, for images and volumes.

    Runs FCM on a weighted mean of each pixel's neighbours, without the pixel itself. A neighbour y
    at the Chebyshev distance c weighs exp(-c / lambda_s - |y - x|**2 / (lambda_g g)), where g is
    the mean of |y - x|**2 over the neighbours. For an 8-bit grey picture the result is rounded, so
    an iteration visits at most 256 levels.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    lambda_s : float or None, default=None
        The scale of distances in space; None is 3. It cancels where all neighbours are equally far,
        as in a window of 3 with equal spacing, and a value is then refused.
    lambda_g : float, default=5.0
        The scale of differences in value. Both defaults are the FRFCM paper's.
    window : int, default=3
        The window's width along the finest axis: odd, and at most 15.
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
    Cai, Chen and Zhang, Pattern Recognition, 2007.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = FGFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    lambda_s: OptionalPositive = None
    lambda_g: Positive = 5.0

    def _filtered(self, X: Array, near: Neighbourhood) -> Array:
        return shared(_like_neighbours, X, near, self.lambda_s, float(self.lambda_g))

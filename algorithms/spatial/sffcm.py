"""SFFCM (Lei, Jia, Zhang, Liu, Meng and Nandi 2019): FCM on the colours of superpixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging import features
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred, has_grey_levels, is_colour, value_range
from fuzzsweep.algorithms.imaging.morphology import open_and_close
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Count, Flag, NonNegative
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.spatial.base import Spatial

_MOST_RADII = 50
_LEVELS = 2**20  # in a gradient of 1; reconstruction works on integers


def _colours(values: Array, X: Array, grid: Grid, lab: bool) -> Array:
    """Values made from X: rounded if X has 8 bits, and with `lab` in Lab if X could be RGB."""
    if shared(has_grey_levels, X, grid):
        values = np.floor(values + 0.5)
    black, white = value_range(X, grid)
    if lab and is_colour(X, grid) and black == 0:
        return np.asarray(features.lab(np.clip(values / white, 0, 1)[None])[0])
    return values


def _stretched(values: Array) -> Array:
    span = np.ptp(values)
    constant = span <= 1e-6 * np.abs(values).max()  # but for rounding
    return np.zeros_like(values) if constant else np.asarray((values - values.min()) / span)


def _gradient(X: Array, grid: Grid, lab: bool) -> Array:
    """In integers (N,). As in the authors' code, Sobel's filter sees zeros past the edge."""
    squares = np.zeros(len(X))
    for channel in _colours(blurred(X, grid, 1.0, truncate=2), X, grid, lab).T:
        image = grid.scatter(_stretched(channel))
        down, across = (ndimage.sobel(image, a, mode="constant") / grid.steps[a] for a in (0, 1))
        squares += _stretched(grid.gather(np.sqrt(down**2 + across**2))) ** 2
    return np.asarray(np.rint(np.sqrt(squares) * _LEVELS), np.int32)


def _superpixels(gradient: Array, grid: Grid, radius: int, eta: float) -> Array:
    """The basins (N,), from 0, of the gradient's highest reconstruction over growing discs."""
    from skimage.segmentation import watershed  # slow to import

    highest = np.zeros_like(gradient)
    for done in range(_MOST_RADII):
        disc = Neighbourhood(grid, 2 * (radius + done) + 1)
        before = highest.sum()
        np.maximum(highest, open_and_close(gradient.copy(), disc, disc=True), out=highest)
        if done and highest.sum() - before < eta * _LEVELS * len(gradient):
            break
    relief = grid.scatter(highest, highest.max() + 1)
    basins = grid.gather(watershed(relief, connectivity=2, mask=grid.roi))
    return np.asarray(basins - basins.min())


def _medians(X: Array, superpixels: Array) -> Array:
    ordered = X.take(np.argsort(superpixels, kind="stable"), axis=0)
    parts = np.split(ordered, np.bincount(superpixels).cumsum()[:-1])
    return np.array([np.median(part, axis=0) for part in parts])


@dataclass(eq=False, repr=False, kw_only=True)
class SFFCM(Spatial):
    """Superpixel-based fast FCM, for 2-D images.

    The superpixels are the watershed basins of the colour gradient, after it has been opened and
    closed by reconstruction with ever larger discs. FCM then clusters their median colours, each
    weighted by its number of pixels.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    radius : int, default=3
        The first disc's radius, in units of the finest spacing. A larger one gives fewer
        superpixels. It is lowered while they are fewer than K; below 1, each pixel is its own.
    eta : float, default=1e-4
        The discs stop growing once the gradient's mean changes by less, or after 50 radii.
    lab : bool, default=True
        Whether an image that could be RGB is taken to CIE Lab.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="random"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=50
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
    superpixels_ : array (N,)
        Each pixel's superpixel, counted from 0.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Lei, Jia, Zhang, Liu, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2019,
    doi 10.1109/TFUZZ.2018.2889018.

    Examples
    --------
    >>> from skimage.data import coins
    >>> image = coins()
    >>> model = SFFCM(2, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    >>> model.labels_.reshape(image.shape).shape
    (303, 384)
    """

    radius: Count = 3
    eta: NonNegative = 1e-4
    lab: Flag = True
    init: Init = "random"
    max_iter: Count = 50

    @property
    def needs(self) -> Needs:
        return replace(super().needs, dimensions=(2,))

    def _fit_image(self, X: Array, grid: Grid) -> Self:
        if grid.ndim != 2:
            raise ValueError("SFFCM works on 2-D images only.")
        gradient = shared(_gradient, X, grid, self.lab)
        for radius in range(self.radius, 0, -1):
            superpixels = shared(_superpixels, gradient, grid, radius, self.eta)
            if superpixels.max() + 1 >= self.n_clusters:
                medians = shared(_medians, X, superpixels)
                break
        else:
            superpixels, medians = np.arange(len(X)), X
        colours = _colours(medians, X, grid, self.lab).astype(np.float64)
        self._fit(Tiles.of(colours).counting(np.bincount(superpixels)), X.dtype)
        self.membership_ = self.membership_.take(superpixels, axis=0)
        self.labels_, self.superpixels_ = self.labels_[superpixels], superpixels
        return self

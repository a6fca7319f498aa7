"""MKT-RFCCA (Zhao, Yang, Liu and Wang, Complex & Intelligent Systems, 2024).

The equations are reconstructed from the paper's prose; docs/algorithms-rough.md states them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.cmeans.base import tiles_for
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.starts import STARTS
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.imaging.morphology import reconstruction_filter
from fuzzsweep.algorithms.kernels import rough
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.rough import CRISP, FUZZY, Geometry, Rules
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import (
    AboveOne,
    Flag,
    OptionalNonNegative,
    named_start,
    whole,
)
from fuzzsweep.algorithms.rough.base import Regions, RoughPredictor, euclidean
from fuzzsweep.algorithms.rough.views import Views, measure, views_among
from fuzzsweep.algorithms.sharing import shared

_BUILT_IN = {
    "euclidean": rough.EUCLIDEAN,
    "mahalanobis": rough.MAHALANOBIS,
    "manhattan": rough.MANHATTAN,
}
RoughViews = Annotated[Views, views_among(*_BUILT_IN)]
InitOrAuto = Annotated[str | ArrayLike, named_start("auto", *STARTS)]


def _whiteners(scatter: Array, moved: Centres, ridge: float) -> Array:
    """Triangular roots of the inverse fuzzy covariances, each scaled to determinant 1.

    `scatter` is a pass's output, about centres that have since `moved` (K, D). Without the scaling
    the Mahalanobis view would not be in the units of the others.
    """
    clusters, features = moved.shape
    moments = np.add.reduce(scatter).reshape(clusters, features + 1, features + 1)
    weights = moments[:, -1:, -1:]
    moments /= np.where(weights > 0, weights, np.inf)
    cross = moved[:, :, None] * (moments[:, -1:, :-1] - moments[:, -1:, -1:] * moved[:, None] / 2)
    covariances = moments[:, :-1, :-1] - cross - cross.transpose(0, 2, 1)
    variances, axes = np.linalg.eigh(covariances, "L")
    logs = np.log(np.maximum(variances, 0) + ridge)
    inverses = (axes * np.exp(logs.mean(axis=1, keepdims=True) - logs)[:, None]) @ axes.mT
    return np.asarray(np.linalg.cholesky(inverses, upper=True))


def _given(views: Views, X: Array, centres: Centres, tiles: Tiles) -> Array:
    """The squared distances of the views that are functions, in tiles."""
    functions = [view for view in views if callable(view)]
    given = np.zeros((len(functions), len(centres), *tiles.mass.shape), tiles.values.dtype)
    for squares, function in zip(given, functions, strict=True):
        distances = measure(function, X, centres + tiles.origin)
        tiles.untiled(squares)[:] = np.square(distances.T, dtype=np.float64)
    return given


@dataclass(eq=False, repr=False, kw_only=True)
class MKTRFCCA(RoughPredictor):
    """Multi-view knowledge transfer rough fuzzy c-means, for tables, images and volumes.

    A sample whose two best clusters differ by more than a threshold lies in the lower approximation
    of the best, and any other in the boundaries of both. A centre blends the means of its two
    regions. The L views are distances that share one set of centres. Each has its own memberships
    u, regions and threshold, and weighs a sample by its own u**m plus `lam` times the other views'.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    views : sequence of str or functions, default=("euclidean", "mahalanobis")
        "euclidean", "mahalanobis" (by each cluster's fuzzy covariance), "manhattan", or functions
        `distance(X, centres)` that return (N, K) plain distances in the units of X.
    lam : float or None, default=None
        The strength of transfer between the views. None is 1 / L.
    coupled : bool, default=True
        Whether a view's memberships come from its own squared distances plus `lam` times the
        others', or from its own alone.
    radius : int or None, default=None
        The radius of the opening and closing by reconstruction that an image goes through first.
        None is 2 for colours and else 1; 0 turns the filter off.
    w : float, default=0.8
        The weight of the lower approximation's mean in a centre, between 0.5 and 1.
    threshold : float or "adaptive", default="adaptive"
        The gap between its two least distances beyond which a sample is in a lower approximation.
        "adaptive" is the mean gap in each iteration.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"auto", "k-means++", "random", "points", "histogram"} or array (K, D), default="auto"
        The start. "auto" is "histogram" for an image and "k-means++" for a table.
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
        The mean of the views' memberships.
    labels_ : array (N,)
        The cluster of largest membership.
    view_membership_ : array (L, N, K)
        Each view's own memberships.
    threshold_ : array (L,)
        Each view's threshold at the final centres.
    lower_approximation_ : boolean array (L, N, K)
        Whether a sample is in a cluster's lower approximation.
    boundary_ : boolean array (L, N, K)
        Whether a sample is in a cluster's boundary.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. It may rise, as samples change their regions.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Reconstructed from the prose of Zhao, Yang, Liu and Wang, Complex & Intelligent Systems, 2024,
    doi 10.1007/s40747-024-01431-1.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> MKTRFCCA(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    views: RoughViews = ("euclidean", "mahalanobis")
    m: AboveOne = 2.0
    lam: OptionalNonNegative = None
    coupled: Flag = True
    init: InitOrAuto = "auto"
    radius: Annotated[int | None, whole(0).or_none()] = None

    @property
    def needs(self) -> Needs:
        auto = isinstance(self.init, str) and self.init == "auto"
        return Needs(random="tables") if auto else super().needs

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        image_shape: Shape | None = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows of a table, or the samples of an image or a volume.

        Parameters
        ----------
        X : array (N, D)
            The samples; of an image, those inside the region, in C order.
        y : ignored
            Present for scikit-learn's pipelines.
        image_shape : tuple of int, optional
            The lengths of the two or three spatial axes. Without it X is a table, and not filtered.
        roi : boolean array of that shape, optional
            True inside the region of interest.
        spacing : sequence of float, optional
            The distance between adjacent samples along each axis.
        sample_weight : array (N,), optional
            How often each row counts: 2 is as if it were repeated, and 0 as if it were left out.
            An image's filter comes first, and does not see the weights.

        Returns
        -------
        self
        """
        on_grid = image_shape is not None or roi is not None
        if on_grid and isinstance(X, np.ndarray) and X.dtype == np.uint8:
            X = X.astype(np.float32)  # exact, in half the memory of the usual float64
        X, init = self._samples(X), self.init
        grid = Grid.of_samples(len(X), image_shape, roi, spacing)
        if isinstance(init, str) and init == "auto":
            init = "k-means++" if grid is None else "histogram"
        if grid is not None and self.radius != 0:
            X = shared(reconstruction_filter, X, grid.cropped, self.radius)
        if any(map(callable, self.views)) and sample_weight is None:  # they are given every row
            tiles = shared(tiles_for, X, self.m, self.n_clusters)
        else:
            tiles = self._tiles(X, sample_weight)
        if not any(map(callable, self.views)):
            X = X[:0].copy()  # frees a filtered image
        self._centres, regions = self._cluster(X, tiles, self._start(tiles, init, self.m))
        return self._keep_regions(tiles, self._centres, regions, X.dtype)

    def _cluster(self, X: Array, tiles: Tiles, start: Centres) -> tuple[Centres, Regions]:
        lam = 1 / len(self.views) if self.lam is None else float(self.lam)
        rules = Rules(float(self.m), FUZZY, FUZZY, CRISP, lam if self.coupled else 0.0, lam)
        rows = iter(range(len(self.views)))
        views = np.array([next(rows) if callable(v) else _BUILT_IN[v] for v in self.views])
        ridge = 1e-6 * tiles.variance / tiles.n_features or 1.0

        # Each pass leaves the scatter about its centres, from which the next takes its covariances.
        size, about = tiles.n_features + 1, start
        blocks = tiles.blocks if "mahalanobis" in self.views else 0
        scatter = np.empty((blocks, len(start) * size, size))
        Regions.of(tiles, euclidean(tiles, start), rules, 0).fill(scatter=scatter)

        def regions_at(centres: Centres) -> Regions:
            _, narrow, whiteners, _ = euclidean(tiles, centres)
            if len(scatter):
                whiteners = _whiteners(scatter, centres - about, ridge).astype(narrow.dtype, "C")
            given = _given(self.views, X, centres, tiles)
            geometry = Geometry(views, narrow, whiteners, given)
            return Regions.of(tiles, geometry, rules, self.threshold)

        def step(centres: Centres) -> WeightedSums:
            nonlocal about
            regions, about = regions_at(centres), centres
            return regions.step(centres, self.w, scatter=scatter)

        centres = self._descend(tiles, step, start)
        return centres, regions_at(centres)

    def _regions_of(self, X: Array) -> Regions:
        regions = super()._regions_of(X)
        given = _given(self.views, X, self._centres, regions.tiles)
        return replace(regions, geometry=regions.geometry._replace(given=given))

    @property
    def view_membership_(self) -> Array:
        """Each view's own memberships, (L, N, K)."""
        return self._regions.view_memberships()

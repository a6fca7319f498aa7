"""MKT-RFCCA (Zhao, Yang, Liu and Wang, Complex & Intelligent Systems, 2024).

The equations are reconstructed from the paper's prose; docs/algorithms-rough.md states them.
"""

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
from fuzzsweep.algorithms.needs import Needs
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
    """Multi-view knowledge transfer rough fuzzy c-means.

    The views share one set of centres. Each has its own memberships u, regions and threshold, and
    weighs a sample by its own u**m plus `lam` times the other views'. `membership_` is their mean.

    Parameters
    ----------
    views : "euclidean", "mahalanobis" (each cluster's fuzzy covariance), "manhattan", or functions
        `distance(X, centres)` that return (N, K) plain distances in the units of X.
    lam : the strength of transfer between the L views; by default 1 / L.
    coupled : whether a view's memberships come from its own squared distances plus `lam` times
        the others', or from its own alone.
    init : "auto" is "histogram" for an image and "k-means++" for a table.
    radius : of the `reconstruction_filter` that an image goes through; 0 turns it off.

    The rest, and the attributes, are those of `RoughCMeans`, with `view_membership_` (L, N, K).
    """

    views: Annotated[Views, views_among(*_BUILT_IN)] = ("euclidean", "mahalanobis")
    m: AboveOne = 2.0
    lam: OptionalNonNegative = None
    coupled: Flag = True
    init: Annotated[str | ArrayLike, named_start("auto", *STARTS)] = "auto"
    radius: Annotated[int | None, whole(0).or_none()] = None

    @property
    def needs(self) -> Needs:
        auto = isinstance(self.init, str) and self.init == "auto"
        return Needs(random="tables") if auto else super().needs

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
        scatter = np.empty((tiles.blocks * ("mahalanobis" in self.views), len(start) * size, size))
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

"""The estimator behind the fuzzy models that look at a pixel's neighbours."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from fuzzsweep.algorithms.cmeans.base import CMeans
from fuzzsweep.algorithms.cmeans.fcm import fcm_start
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import draw_seed
from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import AboveOne, Count


@dataclass(eq=False, repr=False, kw_only=True)
class Spatial(CMeans):
    """A model supplies `_fit_image`."""

    m: AboveOne = 2.0
    max_iter: Count = 100

    @property
    def needs(self) -> Needs:
        return replace(super().needs, case="image")

    @property
    def _fuzzy(self) -> Fuzzy:
        return Fuzzy(float(self.m))

    @abstractmethod
    def _fit_image(self, X: Array, grid: Grid) -> Self:
        """Fit checked samples, on a grid that is already cropped."""

    def _fcm_start(self, tiles: Tiles) -> Centres:
        seed = draw_seed(self.random_state)
        return fcm_start(tiles, self.n_clusters, self.init, float(self.m), seed)

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        """Plain FCM: on a filtered image, or on samples that have no neighbours."""
        step = partial(tiles.weighted_sums, self._fuzzy)
        centres = self._descend(tiles, step, self._start(tiles, self.init, self.m))
        return self._keep(tiles, centres, tiles.partition(self._fuzzy, centres), dtype)

    @keeps_inputs
    def fit(  # type: ignore[override]  # a pixel cannot be repeated, so it has no weight
        self,
        X: ArrayLike,
        y: object = None,
        image_shape: Shape | None = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Self:
        """Cluster the samples of an image or a volume.

        Parameters
        ----------
        X : array (N, D)
            The samples inside the region, in C order.
        y : ignored
            Present for scikit-learn's pipelines.
        image_shape : tuple of int
            The lengths of the two or three spatial axes. Samples without it have no neighbours,
            so the model then loses its spatial part, and warns.
        roi : boolean array of that shape, optional
            True inside the region of interest.
        spacing : sequence of float, optional
            The distance between adjacent samples along each axis. A window reaches equally far in
            space along each, to the nearest whole sample.

        Returns
        -------
        self
        """
        X = self._samples(X)
        grid = Grid.of_samples(len(X), image_shape, roi, spacing)
        if grid is None:
            warnings.warn("No image_shape was given, so no sample has neighbours.", stacklevel=2)
            return self._fit(self._tiles(X), X.dtype)
        return self._fit_image(X, grid.cropped)

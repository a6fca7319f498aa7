"""The estimator behind the fuzzy models that look at a pixel's neighbours."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from numpy.typing import ArrayLike

from fuzzsweep.algorithms.cmeans.settling import Settling
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.images import Shape, checked_shape
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import AboveOne, Count


@dataclass(eq=False, repr=False, kw_only=True)
class Spatial(Settling):
    """A model supplies `_fit_image`. `m` is the fuzzifier; see `Settling` for the rest."""

    m: AboveOne = 2.0
    max_iter: Count = 100

    @property
    def needs(self) -> Needs:
        return replace(super().needs, case="image")

    @property
    def _fuzzy(self) -> Fuzzy:
        return Fuzzy(float(self.m))

    @abstractmethod
    def _fit_image(self, X: Array, shape: Shape) -> Self: ...

    def _fit_without_neighbours(self, X: Array) -> Self:
        tiles = Tiles.of(X)
        start = self._start(tiles, self.init, self.m)
        centres = self._descend(tiles, partial(tiles.weighted_sums, self._fuzzy), start)
        return self._keep(tiles, centres, tiles.partition(self._fuzzy, centres), X.dtype)

    def fit(self, X: ArrayLike, y: object = None, image_shape: Shape | None = None) -> Self:
        """Cluster the pixels X (H × W, D) of an image; `y` is ignored.

        Samples without an `image_shape` have no neighbours: their order says nothing about them.
        The model then loses its spatial part, and warns.
        """
        X = self._samples(X)
        if image_shape is None:
            warnings.warn("No image_shape was given, so no sample has neighbours.", stacklevel=2)
            return self._fit_without_neighbours(X)
        return self._fit_image(X, checked_shape(image_shape, len(X)))

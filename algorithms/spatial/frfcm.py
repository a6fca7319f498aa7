"""FRFCM (Lei, Jia, Zhang, He, Meng and Nandi, IEEE Transactions on Fuzzy Systems, 2018)."""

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
    """Fast and robust FCM: `reconstruction_filter`, FCM, then a median of the memberships.

    A grey image is clustered by its histogram. With `lab`, a 2-D image that could be RGB is
    clustered in CIE Lab, where `cluster_centers_` and an array `init` then lie. `radius` is the
    filter's, and `window` the width of the median's `Neighbourhood`. See `Spatial` for the rest.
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

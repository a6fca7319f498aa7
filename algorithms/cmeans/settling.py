"""The estimator behind the rough and spatial models, which run until their centres settle."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.base import descend
from fuzzsweep.algorithms.collapse import report_collapse
from fuzzsweep.algorithms.engine.loop import Centres, CentresSettled, Step, alternate
from fuzzsweep.algorithms.engine.starts import Init, first_centres
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState


def tiles_for(X: Array, m: float, n_clusters: int) -> Tiles:
    """X in tiles; in float64 if weights, which can be as small as K**-m, need it."""
    return Tiles.of(X.astype(np.float64) if m * math.log2(n_clusters) > 50 else X)


def fcm_centres(tiles: Tiles, start: Centres, m: float) -> Centres:
    """Where plain FCM settles."""
    settled = CentresSettled(1e-5, math.sqrt(tiles.variance))
    return descend(tiles, Fuzzy(float(m)), start, 300, settled).centres


@dataclass(eq=False, repr=False, kw_only=True)
class Settling(Clusterer):
    """These models' objectives need not fall, so it is the centres that tell when to stop.

    Parameters
    ----------
    init : the start; see `first_centres`.
    max_iter : the most updates of the centres.
    tol : stop when no centre moves by more than this fraction of the data's spread; 0 never stops.

    The attributes are those of `CMeans`.
    """

    init: Init = "k-means++"
    max_iter: Count = 50
    tol: NonNegative = 1e-5
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        random = isinstance(self.init, str) and self.init != "histogram"
        return Needs(random="always" if random else "never")

    def _start(self, tiles: Tiles, init: Init, m: float) -> Centres:
        return first_centres(tiles, self.n_clusters, init, m, draw_seed(self.random_state))

    def _descend(self, tiles: Tiles, step: Step, start: Centres) -> Centres:
        settled = CentresSettled(self.tol, math.sqrt(tiles.variance))
        centres, self.objective_history_ = alternate(step, start, self.max_iter, settled)
        self.n_iter_ = len(self.objective_history_)
        return centres

    def _keep(
        self, tiles: Tiles, centres: Centres, partition: tuple[Array, Array], dtype: Any
    ) -> Self:
        memberships, self.labels_ = partition
        self.membership_ = memberships.astype(dtype, copy=False)
        self.cluster_centers_ = (centres + tiles.origin).astype(dtype)
        self.collapsed_ = report_collapse(centres, memberships, tiles.variance)
        return self

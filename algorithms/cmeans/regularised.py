"""k-means made fuzzy by a penalty on the memberships, in place of a fuzzifier."""

from dataclasses import dataclass, replace

import numpy as np

from fuzzsweep.algorithms.cmeans.transfer import Transfer
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.lloyd import kmeans, nearest
from fuzzsweep.algorithms.engine.loop import Centres, ObjectiveSettled
from fuzzsweep.algorithms.engine.starts import Init, first_centres
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.weightings import Entropic, Quadratic, Weighting
from fuzzsweep.algorithms.parameters import OptionalPositive
from fuzzsweep.algorithms.sharing import shared


def typical_margin(tiles: Samples, centres: Centres) -> float:
    """The median gap between a sample's two least squared distances; failing that, the variance."""
    least, *others = nearest(tiles, centres)[0].T
    second = np.full_like(least, np.inf)
    for costs in others:
        second = np.minimum(second, np.maximum(least, costs))
        least = np.minimum(least, costs)
    margin = tiles.median(second - least)
    return margin if 0 < margin < np.inf else tiles.variance or 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class Regularised(Weighted):
    """Minimises the sum of u |x - v|**2 plus `gamma` times a penalty on u.

    `gamma` is a squared distance, so its default is a share of `typical_margin` at the start;
    `gamma_` is the value used. A named `init` seeds k-means, whose centres are the start.
    """

    gamma: OptionalPositive = None

    def _kmeans_start(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int, share: float
    ) -> Centres:
        if isinstance(init, str):
            start = kmeans(tiles, n_clusters, seed, init).centres
        else:
            start = first_centres(tiles, n_clusters, init, 1.0, seed)
        self.gamma_ = float(self.gamma or share * shared(typical_margin, tiles, start))
        return start


@dataclass(eq=False, repr=False, kw_only=True)
class MEC(Regularised):
    """Maximum-entropy clustering (Li and Mukaidono 1995): the penalty is the sum of u log u.

    That objective can cross zero, so `tol` is a fraction of the samples' total scatter.
    """

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        start = self._kmeans_start(tiles, n_clusters, init, seed, share=0.1)
        return Entropic(self.gamma_), start

    def _converged(self, tiles: Samples) -> ObjectiveSettled:
        return replace(super()._converged(tiles), scale=tiles.total_weight * tiles.variance)


@dataclass(eq=False, repr=False, kw_only=True)
class FCQR(Regularised):
    """Quadratic regularisation (Miyamoto and Umayahara 1998): the penalty is the sum of u**2.

    A sample's membership of a distant cluster is exactly zero.
    """

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        start = self._kmeans_start(tiles, n_clusters, init, seed, share=0.25)
        return Quadratic(self.gamma_), start


@dataclass(eq=False, repr=False, kw_only=True)
class KLTMEC(Transfer, MEC):
    """`MEC` with the three stages of `Transfer`."""


@dataclass(eq=False, repr=False, kw_only=True)
class KLTFCQR(Transfer, FCQR):
    """`FCQR` with the three stages of `Transfer`."""

"""Fuzzy c-means (Bezdek 1981)."""

from dataclasses import dataclass

import numpy as np

from fuzzsweep.algorithms.cmeans.base import descend
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.starts import Init, first_centres
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, FuzzyScatter, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne
from fuzzsweep.algorithms.sharing import shared


def fuzzifier(m: float | None, tiles: Samples) -> float:
    """`m`, or else n / (n - 2) with n = min(N, D - 1) (Qian et al. 2017, table 2), at most 2.

    In many dimensions a larger m draws every centre to the grand mean.
    """
    if m is not None:
        return float(m)
    n = min(tiles.n_counted, tiles.n_features - 1)
    return n / (n - 2) if n > 4 else 2.0


def spreads(tiles: Samples, centres: Centres, m: float) -> Array:
    """Each FCM cluster's mean squared distance (K,), weighted by u**m; always above zero."""
    scatter, sizes = (
        tiles.weighted_sums(each(m), centres).weights for each in (FuzzyScatter, Fuzzy)
    )
    means = scatter / np.where(sizes > 0, sizes, 1)
    return np.asarray(np.maximum(means, 1e-12 * tiles.variance or 1.0))


@dataclass(eq=False, repr=False, kw_only=True)
class FCM(Weighted):
    """Fuzzy c-means: minimises the sum of u**m |x - v|**2 (Qian et al. 2017, eqs. 1-3).

    `m` is the fuzzifier, any number above 1; see `fuzzifier` for its default, and `m_` for the
    value used. The other parameters and attributes are those of `Weighted`. X may be a Dask array.
    """

    m: OptionalAboveOne = None

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        self.m_ = fuzzifier(self.m, tiles)
        return Fuzzy(self.m_), first_centres(tiles, n_clusters, init, self.m_, seed)


def fcm_start(tiles: Samples, n_clusters: int, init: Init, m: float, seed: int) -> Centres:
    """The start of a model that refines FCM: an array `init` itself, or FCM's result from it."""
    start = first_centres(tiles, n_clusters, init, m, seed)
    if not isinstance(init, str):
        return start
    converged = FCM(init=init)._converged(tiles)
    return shared(descend, tiles, Fuzzy(m), start, FCM.max_iter, converged).centres

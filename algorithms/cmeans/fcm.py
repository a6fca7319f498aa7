"""Fuzzy c-means (Bezdek 1981)."""

from __future__ import annotations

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
    """Fuzzy c-means.

    Minimises the sum of u**m |x - v|**2 over the samples x and the centres v, where each sample's
    memberships u sum to 1. A large grey image is clustered by its distinct values with their
    counts, which gives the same result. X may be a Dask array: it is then read a chunk at a time,
    and the labels and memberships are lazy arrays.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships and "points" samples. "histogram" takes the means of K
        equally full parts of each feature's histogram.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction; 0 makes all `max_iter` updates.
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
    m_ : float
        The fuzzifier used.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Bezdek 1981. The rule for m is that of Qian et al., Knowledge-Based Systems 130:33-50, 2017, doi
    10.1016/j.knosys.2017.05.018.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> FCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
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

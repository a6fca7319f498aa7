"""Kernel fuzzy c-means (Zhang and Chen 2003)."""

from __future__ import annotations

from dataclasses import dataclass

from fuzzsweep.algorithms.cmeans.fcm import fcm_start, fuzzifier
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.weightings import Gaussian, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne, OptionalPositive


@dataclass(eq=False, repr=False, kw_only=True)
class KFCM(Weighted):
    """Kernel FCM with centres in the samples' own space.

    Minimises 2 times the sum of u**m (1 - k), with k = exp(-|x - v|**2 / sigma**2). Centres are
    means under u**m k, so a distant outlier has no pull on them.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    sigma : float or None, default=None
        The kernel's width, in the units of X. None is the root of the features' summed variances.
        A large one gives FCM; a small one freezes the centres and ties the memberships.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts FCM, whose centres are the start; an array is the start itself.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each row sums to 1.
    labels_ : array (N,)
        The nearest centre, which has the largest membership.
    m_, sigma_ : float
        The values used.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Zhang and Chen, Neural Processing Letters, 2003.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> KFCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    m: OptionalAboveOne = None
    sigma: OptionalPositive = None

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        self.m_ = fuzzifier(self.m, tiles)
        self.sigma_ = float(self.sigma or tiles.variance**0.5 or 1)
        return Gaussian(self.m_, self.sigma_**2), fcm_start(tiles, n_clusters, init, self.m_, seed)

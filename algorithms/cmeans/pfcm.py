"""Possibilistic fuzzy c-means (Pal, Pal, Keller and Bezdek 2005)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzsweep.algorithms.cmeans.fcm import fcm_start, fuzzifier, spreads
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import Centres, Step, WeightedSums
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Possibilistic, Weighting
from fuzzsweep.algorithms.parameters import AboveOne, NonNegative, OptionalAboveOne, Positive
from fuzzsweep.algorithms.sharing import shared


@dataclass(eq=False, repr=False, kw_only=True)
class PFCM(Weighted):
    """Possibilistic fuzzy c-means, which gives each sample memberships u and typicalities t.

    Minimises the sum of (a u**m + b t**eta) |x - v|**2 + gamma (1 - t)**eta. Memberships sum to 1
    over the clusters; typicalities need not, and are all small for an outlier.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    a, b : float, default=1.0
        The weights of memberships and of typicalities. b = 0 gives FCM, and a = 0 gives PCM.
    eta : float, default=2.0
        The exponent of the typicalities, above 1.
    kappa : float, default=1.0
        gamma, as a multiple of each cluster's mean squared distance under u**m at the start.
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
        The cluster of largest membership.
    typicality_ : array (N, K)
        Each from 0 to 1.
    gamma_ : array (K,)
        Fixed at the start.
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
    Pal, Pal, Keller and Bezdek, IEEE Transactions on Fuzzy Systems, 2005.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> PFCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    m: OptionalAboveOne = None
    a: NonNegative = 1.0
    b: NonNegative = 1.0
    eta: AboveOne = 2.0
    kappa: Positive = 1.0

    def check_parameters(self) -> None:
        super().check_parameters()
        if not (self.a or self.b):
            raise ValueError("a and b cannot both be 0.")

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        self.m_ = fuzzifier(self.m, tiles)
        start = fcm_start(tiles, n_clusters, init, self.m_, seed)
        self.gamma_ = float(self.kappa) * shared(spreads, tiles, start, self.m_)
        return Fuzzy(self.m_), start

    @property
    def _typical(self) -> Possibilistic:
        return Possibilistic(float(self.eta), (self.gamma_ / self.b).tobytes())

    def _step(self, tiles: Samples, weighting: Weighting) -> Step:
        """The objective is a times FCM's, plus b times PCM's with gamma / b."""

        def step(centres: Centres) -> WeightedSums:
            sums = float(self.a) * tiles.weighted_sums(weighting, centres)
            if self.b:
                sums += float(self.b) * tiles.weighted_sums(self._typical, centres)
            return sums

        return step

    def _keep_model(
        self, tiles: Samples, weighting: Weighting, centres: Centres, dtype: Any
    ) -> Self:
        super()._keep_model(tiles, weighting, centres, dtype)
        if self.b:
            typicalities = tiles.partition(self._typical, centres)[0].astype(dtype, copy=False)
            self.typicality_ = tiles.expanded(typicalities.T).T
        else:
            self.typicality_ = np.ones_like(self.membership_)
        return self

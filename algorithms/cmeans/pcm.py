"""Possibilistic c-means (Krishnapuram and Keller 1993)."""

from __future__ import annotations

from dataclasses import dataclass

from fuzzsweep.algorithms.cmeans.fcm import fcm_start, fuzzifier, spreads
from fuzzsweep.algorithms.cmeans.transfer import Transfer
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Possibilistic, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne, Positive
from fuzzsweep.algorithms.sharing import shared


@dataclass(eq=False, repr=False, kw_only=True)
class PCM(Weighted):
    """Possibilistic c-means.

    Minimises the sum of u**m |x - v|**2 + eta (1 - u)**m. The clusters do not compete for a sample,
    so their centres often merge. X may be a Dask array.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    kappa : float, default=1.0
        eta, as a multiple of each cluster's mean squared distance under FCM's u**m at the start.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts FCM, whose centres are the start; an array is the start itself.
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
        Each from 0 to 1. Rows need not sum to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    eta_ : array (K,)
        The squared distance at which a membership is a half. It is fixed at the start.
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
    Krishnapuram and Keller 1993.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> PCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    m: OptionalAboveOne = None
    kappa: Positive = 1.0

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        self.m_ = fuzzifier(self.m, tiles)
        start = fcm_start(tiles, n_clusters, init, self.m_, seed)
        self.eta_ = float(self.kappa) * shared(spreads, tiles, start, self.m_)
        return Possibilistic(self.m_, self.eta_.tobytes()), start

    def _shares(self, tiles: Samples, centres: Centres, memberships: Array) -> Array:
        # Centres that coincide keep different memberships, since each has its own eta.
        return tiles.partition(Fuzzy(2.0), centres)[0]


@dataclass(eq=False, repr=False, kw_only=True)
class KLTPCM(Transfer, PCM):
    """Possibilistic c-means with knowledge-leveraged transfer.

    Stage I clusters the source into prototypes. Stage II clusters the target while matching its
    centres to them. Stage III refines those centres while pulling each towards a reference. Each
    stage minimises the sum of u**m |x - v|**2 + eta (1 - u)**m, with its own term added.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    kappa : float, default=1.0
        eta, as a multiple of each cluster's mean squared distance under FCM's u**m at the start.
    form : {"crisp", "flexible"}, default="flexible"
        A centre's reference is its best match, or the prototypes' mean under its matching degrees.
    beta : float, default=10.0
        The strength of the matching in stage II. Like `lam` it counts in samples, so its effect
        shrinks as the target grows.
    lam : float, default=1.0
        The strength of each centre's pull towards its reference in stage III.
    m2 : float or None, default=None
        The fuzzifier of the matching degrees. None is `m`.
    m : float or None, default=None
        The fuzzifier, above 1. None is n / (n - 2) with n = min(N, D - 1), but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts FCM, whose centres are the start; an array is the start itself.
    max_iter : int, default=300
        The most updates of the centres in each stage.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction; 0 makes all `max_iter` updates.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each from 0 to 1. Rows need not sum to 1.
    labels_ : array (N,)
        The cluster of largest membership.
    eta_ : array (K,)
        The squared distance at which a membership is a half. It is fixed at the start.
    source_centers_ : array (P, D)
        The prototypes of all sources.
    source_weights_ : array (sources,)
        How far each source is trusted; they sum to 1.
    raw_centers_ : array (K, D)
        The centres after stage II.
    matching_ : array (K, P)
        Their matching degrees. Each row sums to 1.
    references_ : array (K, D)
        What stage III pulls each centre towards.
    matching_history_ : array
        Stage II's objective before each update.
    m_ : float
        The fuzzifier used.
    n_iter_ : int
        The number of updates made in stage III.
    objective_history_ : array (n_iter_,)
        Stage III's objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    This extends the transfer of Qian et al., Knowledge-Based Systems 130:33-50, 2017, doi
    10.1016/j.knosys.2017.05.018.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> model = KLTPCM(2, init=[[2, 2], [7, 7]]).fit(X, source=[[9, 9], [0, 0], [20, 0]])
    >>> model.matching_.argmax(axis=1).tolist()
    [1, 0]
    """

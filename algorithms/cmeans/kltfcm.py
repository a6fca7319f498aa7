"""KL-TFCM (Qian et al., Knowledge-Based Systems 130:33-50, 2017)."""

from __future__ import annotations

from dataclasses import dataclass

from fuzzsweep.algorithms.cmeans.fcm import FCM
from fuzzsweep.algorithms.cmeans.transfer import Transfer
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne


@dataclass(eq=False, repr=False, kw_only=True)
class KLTFCM(Transfer, FCM):
    """Knowledge-leveraged transfer fuzzy c-means.

    Stage I clusters the source into prototypes. Stage II clusters the target while matching its
    centres to them. Stage III refines those centres while pulling each towards a reference. Each
    stage minimises FCM's objective, the sum of u**m |x - v|**2, with its own term added.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    form : {"crisp", "flexible"}, default="flexible"
        A centre's reference is its best match, or the prototypes' mean under its matching degrees.
    beta : float, default=10.0
        The strength of the matching in stage II. Like `lam` it counts in samples, so its effect
        shrinks as the target grows.
    lam : float, default=1.0
        The strength of each centre's pull towards its reference in stage III.
    m2 : float or None, default=None
        The fuzzifier of the matching degrees. None is `m`.
    m1 : float or None, default=None
        The fuzzifier of the memberships in stage II. None is `m`.
    m : float or None, default=None
        The fuzzifier of stages I and III, above 1. None is n / (n - 2) with n = min(N, D - 1), but
        at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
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
        Each row sums to 1.
    labels_ : array (N,)
        The cluster of largest membership.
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
    Qian et al., Knowledge-Based Systems 130:33-50, 2017, doi 10.1016/j.knosys.2017.05.018.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> model = KLTFCM(2, init=[[2, 2], [7, 7]]).fit(X, source=[[9, 9], [0, 0], [20, 0]])
    >>> model.matching_.argmax(axis=1).tolist()
    [1, 0]
    """

    m1: OptionalAboveOne = None

    def _matching_weighting(self, weighting: Weighting) -> Weighting:
        return weighting if self.m1 is None else Fuzzy(float(self.m1))

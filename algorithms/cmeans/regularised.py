"""k-means made fuzzy by a penalty on the memberships, in place of a fuzzifier."""

from __future__ import annotations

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
    """Maximum-entropy clustering.

    Minimises the sum of u |x - v|**2 + gamma u log u, so memberships fall exponentially with the
    squared distance. X may be a Dask array.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    gamma : float or None, default=None
        The weight of the penalty, a squared distance. None is 0.1 of the median gap between a
        sample's two least squared distances at the start.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts k-means, whose centres are the start; an array is the start itself.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction of the samples' total scatter.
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
    gamma_ : float
        The weight used.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Li and Mukaidono 1995.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> MEC(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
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
    """Fuzzy clustering with quadratic regularisation.

    Minimises the sum of u |x - v|**2 + gamma u**2. A sample's membership of a distant cluster is
    exactly zero. X may be a Dask array.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    gamma : float or None, default=None
        The weight of the penalty, a squared distance. None is 0.25 of the median gap between a
        sample's two least squared distances at the start.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts k-means, whose centres are the start; an array is the start itself.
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
    gamma_ : float
        The weight used.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Miyamoto and Umayahara 1998.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> FCQR(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        start = self._kmeans_start(tiles, n_clusters, init, seed, share=0.25)
        return Quadratic(self.gamma_), start


@dataclass(eq=False, repr=False, kw_only=True)
class KLTMEC(Transfer, MEC):
    """Maximum-entropy clustering with knowledge-leveraged transfer.

    Stage I clusters the source into prototypes. Stage II clusters the target while matching its
    centres to them. Stage III refines those centres while pulling each towards a reference. Each
    stage minimises the sum of u |x - v|**2 + gamma u log u, with its own term added.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    gamma : float or None, default=None
        The weight of the penalty, a squared distance. None is 0.1 of the median gap between a
        sample's two least squared distances at the start.
    form : {"crisp", "flexible"}, default="flexible"
        A centre's reference is its best match, or the prototypes' mean under its matching degrees.
    beta : float, default=10.0
        The strength of the matching in stage II. Like `lam` it counts in samples, so its effect
        shrinks as the target grows.
    lam : float, default=1.0
        The strength of each centre's pull towards its reference in stage III.
    m2 : float or None, default=None
        The fuzzifier of the matching degrees, above 1. None is n / (n - 2) with n = min(N, D - 1),
        but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts k-means, whose centres are the start; an array is the start itself.
    max_iter : int, default=300
        The most updates of the centres in each stage.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction of the samples' total scatter.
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
    gamma_ : float
        The weight used.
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
    >>> model = KLTMEC(2, init=[[2, 2], [7, 7]]).fit(X, source=[[9, 9], [0, 0], [20, 0]])
    >>> model.matching_.argmax(axis=1).tolist()
    [1, 0]
    """


@dataclass(eq=False, repr=False, kw_only=True)
class KLTFCQR(Transfer, FCQR):
    """Quadratically regularised fuzzy clustering with knowledge-leveraged transfer.

    Stage I clusters the source into prototypes. Stage II clusters the target while matching its
    centres to them. Stage III refines those centres while pulling each towards a reference. Each
    stage minimises the sum of u |x - v|**2 + gamma u**2, with its own term added.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    gamma : float or None, default=None
        The weight of the penalty, a squared distance. None is 0.25 of the median gap between a
        sample's two least squared distances at the start.
    form : {"crisp", "flexible"}, default="flexible"
        A centre's reference is its best match, or the prototypes' mean under its matching degrees.
    beta : float, default=10.0
        The strength of the matching in stage II. Like `lam` it counts in samples, so its effect
        shrinks as the target grows.
    lam : float, default=1.0
        The strength of each centre's pull towards its reference in stage III.
    m2 : float or None, default=None
        The fuzzifier of the matching degrees, above 1. None is n / (n - 2) with n = min(N, D - 1),
        but at most 2.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        A name starts k-means, whose centres are the start; an array is the start itself.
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
    gamma_ : float
        The weight used.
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
    >>> model = KLTFCQR(2, init=[[2, 2], [7, 7]]).fit(X, source=[[9, 9], [0, 0], [20, 0]])
    >>> model.matching_.argmax(axis=1).tolist()
    [1, 0]
    """

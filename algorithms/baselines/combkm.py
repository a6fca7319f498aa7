"""CombKM (Qian et al. 2017, section 4.1)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from numpy.typing import ArrayLike

from fuzzsweep.algorithms.baselines.domains import one_domain
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.levels import tiles_or_levels
from fuzzsweep.algorithms.engine.lloyd import kmeans, nearest
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState
from fuzzsweep.algorithms.sharing import shared, stacked
from fuzzsweep.algorithms.source import Sources


@dataclass(eq=False, repr=False, kw_only=True)
class CombKM(Clusterer):
    """k-means on the target and the source together.

    A cluster may end without any sample of the target.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-7
        Stop when the inertia changes by at most this fraction, or when no label changes.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    labels_ : array (N,)
        The cluster of each row of X.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The inertia of both domains before each update.
    collapsed_ : bool
        Whether a cluster ended empty in both domains.

    References
    ----------
    Qian et al., Knowledge-Based Systems 130:33-50, 2017, doi 10.1016/j.knosys.2017.05.018.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> CombKM(3, random_state=0).fit(X[::2], source=Source(X[1::2])).labels_.shape
    (75,)
    """

    init: Init = "k-means++"
    max_iter: Count = 300
    tol: NonNegative = 1e-7
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="data")

    @keeps_inputs
    def fit(self, X: ArrayLike, y: object = None, source: Sources = None) -> Self:
        """Cluster the rows of X with the help of a source.

        Parameters
        ----------
        X : array (N, D)
            The target's samples.
        y : ignored
            Present for scikit-learn's pipelines.
        source : Source or list of them, optional
            Samples with the same features. Without any, it warns and is k-means.

        Returns
        -------
        self
        """
        X = self._samples(X)
        domain = one_domain(self._sources(source))
        tiles = shared(tiles_or_levels, stacked(X, domain.X) if domain else X)
        seed = draw_seed(self.random_state)
        centres, self.objective_history_ = kmeans(
            tiles, self.n_clusters, seed, self.init, self.max_iter, self.tol
        )
        labels = tiles.expanded(nearest(tiles, centres)[1])
        self.labels_, self.collapsed_ = labels[: len(X)], report_empty(labels, self.n_clusters)
        self.cluster_centers_ = (centres + tiles.origin).astype(X.dtype)
        self.n_iter_ = len(self.objective_history_)
        return self

"""CombKM (Qian et al. 2017, section 4.1)."""

from dataclasses import dataclass
from typing import Self

from numpy.typing import ArrayLike

from fuzzsweep.algorithms.baselines.domains import one_domain, stacked
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.levels import tiles_or_levels
from fuzzsweep.algorithms.engine.lloyd import kmeans, nearest
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources


@dataclass(eq=False, repr=False, kw_only=True)
class CombKM(Clusterer):
    """k-means on the target and the source together; a cluster may hold no target sample.

    `labels_` are the target's; `objective_history_` is the inertia of both before each update.
    `tol` spares a large fit the many passes in which only a few labels change; 0 makes them all.
    """

    init: Init = "k-means++"
    max_iter: Count = 300
    tol: NonNegative = 1e-7
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="data")

    def fit(self, X: ArrayLike, y: object = None, source: Sources = None) -> Self:
        """Cluster the rows of X with those of `source`, or else alone; `y` is ignored."""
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

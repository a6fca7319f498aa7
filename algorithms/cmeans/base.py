"""The estimator behind every model that only weighs Euclidean distances differently."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.collapse import report_collapse
from fuzzsweep.algorithms.engine.loop import (
    Centres,
    Converged,
    Descent,
    ObjectiveSettled,
    alternate,
)
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Predictor, draw_seed
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState
from fuzzsweep.algorithms.sharing import shared


def descend(
    tiles: Tiles, weighting: Weighting, start: Centres, max_iter: int, converged: Converged
) -> Descent:
    """Minimise a model's objective on the samples alone."""
    return alternate(partial(tiles.weighted_sums, weighting), start, max_iter, converged)


@dataclass(eq=False, repr=False, kw_only=True)
class CMeans(Predictor):
    """A model supplies `_prepare`; the loop, the kernel and the fitted attributes are common.

    Parameters
    ----------
    init : the start; see `first_centres`.
    max_iter : the most updates of the centres.
    tol : stop when the objective changes by at most this fraction; 0 makes all `max_iter` updates.

    Attributes
    ----------
    cluster_centers_ : (K, D), in the precision of X.
    membership_ : (N, K), at the final centres.
    labels_ : (N,), the cluster of largest membership.
    n_iter_ : the number of updates made.
    objective_history_ : (n_iter_,), the objective before each update.
    collapsed_ : whether two centres ended on one cluster; there is a `CollapseWarning` too.
    """

    init: Init = "k-means++"
    max_iter: Count = 300
    tol: NonNegative = 1e-6
    random_state: RandomState = None

    @abstractmethod
    def _prepare(
        self, tiles: Tiles, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        """The model's weighting for these samples, and the centres to start from."""

    def _converged(self, tiles: Tiles) -> ObjectiveSettled:
        random = isinstance(self.init, str) and self.init == "random"
        return ObjectiveSettled(self.tol, parted=0.01 * tiles.variance if random else 0.0)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X; `y` is ignored."""
        X = self._samples(X)
        tiles = shared(Tiles.of, X)
        seed = draw_seed(self.random_state)
        weighting, start = self._prepare(tiles, self.n_clusters, self.init, seed)
        descent = descend(tiles, weighting, start, self.max_iter, self._converged(tiles))
        return self._keep(tiles, weighting, descent, X.dtype)

    def _keep(self, tiles: Tiles, weighting: Weighting, descent: Descent, dtype: Any) -> Self:
        self._model = (tiles.origin, weighting, descent.centres)
        memberships, self.labels_ = tiles.partition(weighting, descent.centres)
        self.membership_ = memberships.astype(dtype, copy=False)
        self.cluster_centers_ = (descent.centres + tiles.origin).astype(dtype)
        self.objective_history_ = descent.objectives
        self.n_iter_ = len(descent.objectives)
        self.collapsed_ = report_collapse(descent.centres, self._shares(tiles), tiles.variance)
        return self

    def _shares(self, tiles: Tiles) -> NDArray[Any]:
        """How the fitted centres divide each sample between them, (N, K)."""
        return self.membership_

    def _partition(self, X: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        origin, weighting, centres = self._model
        return Tiles.of(X, origin).partition(weighting, centres)

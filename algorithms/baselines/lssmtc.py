"""Multi-task clustering in a shared subspace (Gu and Zhou, ICDM 2009)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.baselines.domains import check_features, one_domain
from fuzzsweep.algorithms.baselines.factor import Factor, inverse, softened
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels
from fuzzsweep.algorithms.engine.loop import ObjectiveSettled
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import (
    Count,
    Fraction,
    NonNegative,
    OptionalCount,
    RandomState,
)
from fuzzsweep.algorithms.sharing import shared, stacked
from fuzzsweep.algorithms.source import Sources


def _varying(X: Array) -> tuple[Array, Array]:
    """Which features vary, and their X'X. A constant one would fill the subspace at no cost."""
    keep = np.ptp(X, axis=0) > 0
    keep |= not keep.any()
    kept = X[:, keep].astype(float)
    return keep, kept.T @ kept


@dataclass(eq=False, repr=False, kw_only=True)
class LSSMTC(Clusterer):
    """Multi-task clustering of target and source in a shared subspace.

    A semi-NMF that minimises, over both domains, lam |X - P M|**2 + (1 - lam) |X W - P S|**2 with P
    >= 0. Each domain has its own centres M, and both share the centres S in the subspace W.
    Constant features are left out.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K, in the source too.
    lam : float, default=0.5
        The weight of each domain's own term, from 0 to 1.
    n_components : int or None, default=None
        The dimensions of the subspace. None is 8, or all if there are fewer.
    max_iter : int, default=300
        The most passes.
    tol : float, default=1e-6
        Stop when the objective changes by at most this fraction.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    labels_ : array (N,)
        The cluster of largest coefficient.
    coefficients_ : array (N, K)
        The target's P.
    components_ : array (n_components, D)
        The transpose of W.
    n_iter_ : int
        The number of passes made.
    objective_history_ : array (n_iter_,)
        The objective in each pass.
    collapsed_ : bool
        Whether a cluster ended empty.

    References
    ----------
    Gu and Zhou, ICDM, 2009.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> LSSMTC(3, random_state=0).fit(X[::2], source=Source(X[1::2])).labels_.shape
    (75,)
    """

    lam: Fraction = 0.5
    n_components: OptionalCount = None
    max_iter: Count = 300
    tol: NonNegative = 1e-6
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="data", equal_clusters=True, min_features=self.n_components or 1)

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
            Samples with the same features. Without any, it warns and X is the only task.

        Returns
        -------
        self
        """
        X = self._samples(X)
        check_features(X, self.needs.min_features, f"n_components={self.n_components}")
        domain = one_domain(self._sources(source))
        data = [X, domain.X] if domain else [X]
        both = stacked(*data)
        keep, scatter = shared(_varying, both)
        # One k-means for both tasks gives their clusters the same numbers.
        labels = shared(kmeans_labels, both, self.n_clusters, draw_seed(self.random_state))
        starts = np.split(softened(labels, self.n_clusters), [len(X)])
        tasks = [
            Factor(rows if keep.all() else rows[:, keep], start)
            for rows, start in zip(data, starts, strict=False)
        ]
        subspace, self.objective_history_ = self._descend(tasks, scatter)

        self.components_ = np.zeros((subspace.shape[1], X.shape[1]), X.dtype)
        self.components_[:, keep] = subspace.T
        self.coefficients_ = tasks[0].values.astype(X.dtype)
        self.labels_ = tasks[0].values.argmax(axis=1)
        self.collapsed_ = report_empty(self.labels_, self.n_clusters)
        self.n_iter_ = len(self.objective_history_)
        return self

    def _descend(self, tasks: list[Factor], scatter: Array) -> tuple[Array, Array]:
        """Improve the tasks' factors in place; return W and the objective before each update."""
        lam, size, settled = self.lam, self.n_components or 8, ObjectiveSettled(self.tol)
        objectives: list[float] = []
        while len(objectives) < self.max_iter and not settled.flat(objectives):
            crosses, grams = [task.cross for task in tasks], [task.gram for task in tasks]
            pooled = np.add.reduce(crosses)
            *own, common = inverse(np.array([*grams, sum(grams)])) @ np.array([*crosses, pooled])
            residuals, axes = np.linalg.eigh(scatter - pooled.T @ common)
            subspace = axes[:, :size]
            common = common @ subspace @ subspace.T
            misfit = scatter.trace() - sum(map(np.vdot, own, crosses))
            objectives.append(lam * misfit + (1 - lam) * residuals[:size].sum())
            for task, centres in zip(tasks, own, strict=True):
                overlaps = lam * centres @ centres.T + (1 - lam) * common @ common.T
                task.update(lam * centres + (1 - lam) * common, overlaps)
        return subspace, np.array(objectives)

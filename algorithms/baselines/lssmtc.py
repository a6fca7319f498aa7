"""Multi-task clustering in a shared subspace (Gu and Zhou, ICDM 2009)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.baselines.domains import check_features, one_domain, stacked
from fuzzsweep.algorithms.baselines.factor import Factor, inverse, softened
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels
from fuzzsweep.algorithms.engine.loop import ObjectiveSettled
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import (
    Count,
    Fraction,
    NonNegative,
    OptionalCount,
    RandomState,
)
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources


def _varying(X: Array) -> tuple[Array, Array]:
    """Which features vary, and their X'X. A constant one would fill the subspace at no cost."""
    keep = np.ptp(X, axis=0) > 0
    keep |= not keep.any()
    kept = X[:, keep].astype(float)
    return keep, kept.T @ kept


@dataclass(eq=False, repr=False, kw_only=True)
class LSSMTC(Clusterer):
    """Semi-NMF of target and source, each with centres of its own and centres that they share.

    Minimises, over both tasks, `lam` |X - P M_own|**2 + (1 - `lam`) |X W - P M_shared|**2 with
    P >= 0, where W spans `n_components` dimensions (by default 8, or all). Constant features are
    left out. `coefficients_` (N, K) is the target's P, and `components_` is W'.
    """

    lam: Fraction = 0.5
    n_components: OptionalCount = None
    max_iter: Count = 300
    tol: NonNegative = 1e-6
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="data", equal_clusters=True, min_features=self.n_components or 1)

    def fit(self, X: ArrayLike, y: object = None, source: Sources = None) -> Self:
        """Cluster the rows of X; without a source, as the only task. `y` is ignored."""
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

"""Dual regularised co-clustering (Gu and Zhou, KDD 2009)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzsweep.algorithms.baselines.domains import check_features
from fuzzsweep.algorithms.baselines.factor import Factor, inverse, softened
from fuzzsweep.algorithms.baselines.graphs import neighbour_graph, subsample
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels
from fuzzsweep.algorithms.estimator import Clusterer, check_clusters, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import (
    Count,
    NonNegative,
    OptionalCount,
    OptionalNonNegative,
    RandomState,
)
from fuzzsweep.algorithms.sharing import shared


def _columns(X: Array) -> Array:
    """The columns of X as points in at most D dimensions, at their true distances."""
    return np.asarray(np.linalg.qr(X.astype(float), mode="r")).T


@dataclass(eq=False, repr=False, kw_only=True)
class DRCC(Clusterer):
    """Dual regularised co-clustering of samples and features. It uses no source.

    Minimises |X - F S G'|**2 + lam tr(F' L F) + mu tr(G' L G) with F, G >= 0. Each L is the
    Laplacian of a graph of nearest neighbours, among the samples or among the features.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    lam : float, default=100.0
        The weight of the samples' graph.
    mu : float or None, default=None
        The weight of the features' graph. None is `lam`.
    n_neighbors : int, default=5
        The neighbours of each node in both graphs.
    n_feature_clusters : int or None, default=None
        The number of clusters of features. None is K, or D if that is less.
    subsample : int or None, default=10000
        The most samples that are fitted. The others are labelled by a vote of their neighbours.
        None fits all, in quadratic time.
    max_iter : int, default=100
        The number of passes.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    labels_ : array (N,)
        The cluster of each row of X.
    feature_labels_ : array (D,)
        The cluster of each feature.
    factors_ : tuple of arrays
        F, S and G.
    n_iter_ : int
        The number of passes made.
    objective_history_ : array (n_iter_,)
        The objective in each pass.
    collapsed_ : bool
        Whether a cluster ended empty.
    note_ : str
        Says if a subsample was fitted.

    References
    ----------
    Gu and Zhou, KDD, 2009.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> DRCC(3, random_state=0).fit(X).labels_.shape
    (150,)
    """

    lam: NonNegative = 100.0
    mu: OptionalNonNegative = None
    n_neighbors: Count = 5
    n_feature_clusters: OptionalCount = None
    subsample: OptionalCount = 10_000
    max_iter: Count = 100
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(min_features=max(2, self.n_feature_clusters or 0))

    @keeps_inputs
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows and the columns of X.

        Parameters
        ----------
        X : array (N, D)
            The samples.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        self
        """
        X = self._samples(X)
        check_features(X, self.needs.min_features, "DRCC")
        seed = draw_seed(self.random_state)
        sample = subsample(X, self.subsample, seed)
        check_clusters(self.n_clusters, len(sample.X), "the subsample")
        self.factors_, self.objective_history_ = self._factorise(sample.X, seed)
        self.labels_ = sample.extend(self.factors_[0].argmax(axis=1), X)
        self.feature_labels_ = self.factors_[2].argmax(axis=1)
        self.collapsed_ = report_empty(self.labels_, self.n_clusters)
        self.n_iter_, self.note_ = self.max_iter, sample.note
        return self

    def _factorise(self, X: Array, seed: int) -> tuple[tuple[Array, Array, Array], Array]:
        """F, S and G, and the objective before each pass."""
        columns = shared(_columns, X)
        count = self.n_feature_clusters or min(self.n_clusters, len(columns))
        F = Factor(X, softened(shared(kmeans_labels, X, self.n_clusters, seed), self.n_clusters))
        G = softened(shared(kmeans_labels, columns, count, seed), count)
        mu = self.lam if self.mu is None else self.mu
        sample_graph = self.lam * shared(neighbour_graph, X, self.n_neighbors)
        feature_graph = mu * shared(neighbour_graph, columns, self.n_neighbors)
        sample_degrees, feature_degrees = (
            sample_graph.sum(axis=1),
            feature_graph.sum(axis=1)[:, None],
        )

        objectives, energy = [], np.vdot(columns, columns)
        for _ in range(self.max_iter):
            S = inverse(F.gram) @ F.cross @ G @ inverse(G.T @ G)
            basis = S @ G.T
            rows = np.ascontiguousarray(F.values)
            near_samples, near_features = sample_graph @ rows, feature_graph @ G
            roughness = np.vdot(rows, sample_degrees[:, None] * rows - near_samples)
            roughness += np.vdot(G, feature_degrees * G - near_features)
            objectives.append(energy - np.vdot(F.cross, basis) + roughness)

            F.update(basis, basis @ basis.T, (near_samples, sample_degrees))
            S = S * F.normalise()[:, None]
            A, B = F.cross.T @ S, S.T @ F.gram @ S
            gain = near_features + np.maximum(A, 0) + G @ np.maximum(-B, 0)
            loss = feature_degrees * G + np.maximum(-A, 0) + G @ np.maximum(B, 0)
            G = G * np.sqrt(np.divide(gain, loss, out=np.ones_like(G), where=loss > 1e-300))
            norms = np.linalg.norm(G, axis=0)
            norms[norms == 0] = 1
            S, G = S * norms, G / norms
        return (F.values, S, G), np.array(objectives)

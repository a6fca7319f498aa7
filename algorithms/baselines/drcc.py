"""Dual regularised co-clustering (Gu and Zhou, KDD 2009)."""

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
from fuzzsweep.algorithms.needs import Needs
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
    """X ≈ F S G' with F, G >= 0, each smooth over a graph of `n_neighbors`; it uses no source.

    Makes `max_iter` passes on |X - F S G'|**2 + `lam` tr(F' L F) + `mu` tr(G' L G), each L being
    the Laplacian of the samples' or the features' graph. `mu` defaults to `lam`, and
    `n_feature_clusters` to `n_clusters` or all features. `factors_` is (F, S, G). `subsample` is as
    in `TSC`.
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

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X; `y` is ignored."""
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

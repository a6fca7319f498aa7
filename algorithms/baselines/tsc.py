"""Transfer spectral clustering (Jiang and Chung 2012)."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.preprocessing import normalize

from fuzzsweep.algorithms.baselines.domains import check_features, one_domain
from fuzzsweep.algorithms.baselines.graphs import neighbour_graph, subsample
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, NonNegative, OptionalCount, Positive, RandomState
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources

_DENSE = 100  # up to this many samples, Lanczos iteration has too little room


def balanced(matrix: Any) -> Any:
    """Each entry over the root of its row's sum times its column's; dense or sparse."""
    sums = (matrix.sum(axis=1), matrix.sum(axis=0))
    rows, columns = (diags_array(np.where(each > 0, each, 1) ** -0.5) for each in sums)
    return rows @ matrix @ columns


def polar(matrix: Array) -> Array:
    """The nearest matrix with orthonormal columns."""
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    if squares[0] > 1e-3 * squares[-1]:  # then this is as exact as the SVD, and far quicker
        return np.asarray(matrix @ (axes / np.sqrt(squares) @ axes.T))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)


class Spectrum(NamedTuple):
    affinity: csr_array  # the balanced neighbour graph
    vectors: Array  # (N, K), by falling eigenvalue
    parts: int  # connected components


def spectrum(X: Array, n_neighbors: int, count: int) -> Spectrum:
    """The leading eigenvectors of the rows' graph.

    Each connected component has one of eigenvalue 1, and Lanczos iteration can miss such copies.
    They are written down directly, largest first, and moved out of the solver's way.
    """
    graph = shared(neighbour_graph, X, n_neighbors)
    affinity = balanced(graph)
    parts, part = connected_components(graph, directed=False)
    largest = np.argsort(-np.bincount(part), kind="stable")[:count]
    known = normalize(np.sqrt(graph.sum(axis=1))[:, None] * (part[:, None] == largest), axis=0)
    if parts >= count:
        return Spectrum(affinity, known, parts)

    def deflated(vectors: Array) -> Array:
        return np.asarray(affinity @ vectors - 3 * (known @ (known.T @ vectors)))

    if len(X) <= _DENSE:
        found = np.linalg.eigh(deflated(np.eye(len(X))))[1][:, parts - count :]
    else:
        operator = LinearOperator(graph.shape, deflated, dtype=float)
        start = np.random.default_rng(0).normal(size=len(X))
        room = min(len(X), 2 * count + 30)
        found = eigsh(operator, count - parts, which="LA", v0=start, ncv=room, tol=1e-10)[1]
    return Spectrum(affinity, np.c_[known, found[:, ::-1]], parts)


def _embed(
    target: Array,
    source: Array,
    n_neighbors: int,
    count: int,
    lam: float,
    step: float,
    max_iter: int,
    tol: float,
) -> tuple[Array, Array, Array]:
    """The target's embedding (N, K), the features' (D, K), and the objective before each pass."""
    if np.ptp(target) == 0 or np.ptp(source) == 0:
        raise ValueError("TSC cannot use a target or a source whose values are all the same.")
    spectra = [shared(spectrum, X, n_neighbors, count) for X in (target, source)]
    data = [balanced(np.subtract(X, X.min(), dtype=float)) for X in (target, source)]
    both = balanced(np.vstack(data))
    features = np.linalg.eigh(both.T @ both)[1][:, : -count - 1 : -1]
    embeddings = [
        each.vectors * np.where((each.vectors * (A @ features)).sum(axis=0) < 0, -1, 1)
        for each, A in zip(spectra, data, strict=True)
    ]
    objectives: list[float] = []
    while len(objectives) < max_iter:
        objective = 0.0
        for k, (each, A, F) in enumerate(zip(spectra, data, embeddings, strict=True)):
            smoothed = each.affinity @ F
            gradient = A @ (lam * features)
            gradient += smoothed
            objective += float(np.vdot(F, gradient))
            gradient += smoothed
            gradient *= step / (np.linalg.norm(gradient) or 1)
            gradient += F
            embeddings[k] = polar(gradient)
        features = polar(data[0].T @ embeddings[0] + data[1].T @ embeddings[1])
        objectives.append(objective)
        if len(objectives) > 1 and abs(objective - objectives[-2]) < tol:
            break
    return embeddings[0], features, np.array(objectives)


@dataclass(eq=False, repr=False, kw_only=True)
class TSC(Clusterer):
    """Transfer spectral clustering.

    Ties the spectral embeddings F of target and source to one embedding G of the features.
    Maximises the sum over both domains of tr(F' W F) + lam tr(F' A G), where W is the graph of
    nearest neighbours and A the data, both normalised by their row and column sums. The labels come
    from k-means on the target's embedding, with its rows normalised.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K, in the source too.
    lam : float, default=3.0
        The weight of the tie; 0 gives spectral clustering of the target alone.
    n_neighbors : int, default=27
        The neighbours of each sample in the graph.
    step : float, default=1.0
        The length of a gradient step.
    n_init : int, default=10
        The number of k-means runs, of which the least inertia wins.
    subsample : int or None, default=10000
        The most samples of a domain that are fitted. The target's others are labelled by a vote of
        their neighbours. None fits all, in quadratic time.
    max_iter : int, default=2000
        The most gradient steps.
    tol : float, default=1e-5
        Stop when the objective changes by less than this.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    labels_ : array (N,)
        The cluster of each row of X.
    embedding_ : array (fitted samples, K)
        The target's F.
    feature_embedding_ : array (D, K)
        G. It has no columns if nothing was transferred.
    n_iter_ : int
        The number of steps made, but at least 1.
    objective_history_ : array
        The objective at each step.
    note_ : str
        Says if a subsample was fitted, or the graph has more components than clusters.

    References
    ----------
    Jiang and Chung 2012.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> TSC(3, random_state=0).fit(X[::2], source=Source(X[1::2])).labels_.shape
    (75,)
    """

    lam: NonNegative = 3.0
    n_neighbors: Count = 27
    step: Positive = 1.0
    n_init: Count = 10
    subsample: OptionalCount = 10_000
    max_iter: Count = 2000
    tol: NonNegative = 1e-5
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="data", equal_clusters=True, feature_per_cluster=True)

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
            Samples with the same features. Without any, it warns and is the spectral clustering of
            Ng, Jordan and Weiss.

        Returns
        -------
        self
        """
        X, count = self._samples(X), self.n_clusters
        domain = one_domain(self._sources(source))
        seed = draw_seed(self.random_state)
        domains = [X, domain.X] if domain and self.lam else [X]
        samples = [subsample(each, self.subsample, seed) for each in domains]
        rows = [each.X for each in samples]
        if (fewest := min(map(len, rows))) <= count:
            raise ValueError(
                f"TSC needs more samples than its {count} clusters: n_samples={fewest}."
            )
        if domain and self.lam:
            check_features(X, count, f"TSC with {count} clusters")

        _, self.embedding_, parts = shared(spectrum, rows[0], self.n_neighbors, count)
        self.feature_embedding_, self.objective_history_ = np.empty((X.shape[1], 0)), np.empty(0)
        if domain and self.lam:
            self.embedding_, self.feature_embedding_, self.objective_history_ = shared(
                _embed,
                rows[0],
                rows[1],
                self.n_neighbors,
                count,
                self.lam,
                self.step,
                self.max_iter,
                self.tol,
            )
        self.n_iter_ = max(1, len(self.objective_history_))  # scikit-learn allows no 0
        labels = kmeans_labels(shared(normalize, self.embedding_), count, seed, self.n_init)
        self.labels_ = samples[0].extend(labels, X)

        named = zip(("", "source "), samples, strict=False)
        notes = [name + each.note for name, each in named if each.note]
        if parts > count:
            notes.append(f"the graph has {parts} components for {count} clusters")
            warnings.warn(f"In TSC {notes[-1]}: raise n_neighbors.", stacklevel=2)
        self.note_ = "; ".join(notes)
        return self

"""MVMC (José-García, Handl, Gómez-Flores and Garza-Fabre, Applied Soft Computing 108, 2021)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement, count
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_distances

from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.mvmc import Population, Tally, decode, evaluate, generation
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Fraction, OptionalCount, RandomState, whole
from fuzzsweep.algorithms.rough.views import Distance, Views, measure, views_among
from fuzzsweep.algorithms.sharing import read_only, shared

MAX_SAMPLES = 5000
_BUDGETS = {1: (100, 100), 2: (100, 100), 3: (150, 200), 4: (175, 300), 5: (210, 400)}


def _mahalanobis(X: Array, Y: Array) -> Array:
    """Under the pseudo-inverse of the covariance of X."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(X.T, bias=True)))
    kept = variances > 1e-12 * variances[-1]
    whitener = axes * (np.where(kept, variances, np.inf) ** -0.5)
    return np.asarray(cdist(X @ whitener, Y @ whitener))


_BUILT_IN: dict[str, Distance] = {
    "euclidean": cdist,
    "mahalanobis": _mahalanobis,
    "manhattan": lambda X, Y: cdist(X, Y, "cityblock"),
    "cosine": cosine_distances,
}


def dissimilarities(X: Array, *views: str | Distance) -> Array:
    """(L, N, N): each view made symmetric, and stretched over the 16-bit integers."""
    X = X.astype(np.float64)
    matrices = np.empty((len(views), len(X), len(X)), np.uint16)
    for matrix, view in zip(matrices, views, strict=True):
        distances = measure(view if callable(view) else _BUILT_IN[view], X, X)
        distances = np.add(distances, distances.T, dtype=np.float64)
        distances -= distances.min()
        distances *= 65535 / (distances.max() or 1)
        matrix[:] = np.rint(distances, out=distances)
    return matrices


def weight_vectors(views: int, size: int) -> Array:
    """`size` points spread over the simplex: a lattice, thinned by farthest-point sampling."""
    if views == 1:
        return np.ones((size, 1))
    steps = next(h for h in count(1) if math.comb(h + views - 1, h) >= size)
    picks = combinations_with_replacement(range(views), steps)
    lattice = np.array([np.bincount(pick, minlength=views) for pick in picks])
    nearest = np.full(len(lattice), np.inf)
    for _ in range(size):
        nearest = np.minimum(nearest, np.square(lattice - lattice[nearest.argmax()]).sum(axis=1))
    return np.asarray(lattice[nearest == 0] / steps)


def _silhouette(tally: Tally, weights: Array) -> float:
    """The mean silhouette in the weighted sum of the views; -1 without two clusters."""
    labels, sums = tally.labels, np.tensordot(weights, tally.sums, 1)
    sizes, own = np.bincount(labels, minlength=len(sums)), (labels, np.arange(len(labels)))
    if np.count_nonzero(sizes) < 2:
        return -1.0
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    sums[own] = np.inf
    between = (sums[sizes > 0] / sizes[sizes > 0, None]).min(axis=0)
    widths = (between - within) / np.maximum(np.maximum(between, within), 1e-300)
    return float(np.mean(widths * (sizes[labels] > 1)))


def _non_dominated(objectives: Array) -> Array:
    rivals, own = objectives[:, None], objectives[None]
    return np.flatnonzero(~((rivals <= own).all(axis=2) & (rivals < own).any(axis=2)).any(axis=0))


@dataclass(eq=False, repr=False, kw_only=True)
class MVMC(Clusterer):
    """Multi-view multi-objective clustering, for tables of up to 5,000 rows.

    An evolutionary search (MOEA/D) over sets of K medoids, with one objective for each of L views.
    Of the F partitions that no other dominates, it returns the one of largest silhouette.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    views : sequence of str or functions, default=("euclidean", "mahalanobis")
        "euclidean", "mahalanobis" (by the whole data's covariance), "manhattan", "cosine", or
        functions `distance(X, X)` that return (N, N) dissimilarities.
    population : int or None, default=None
        The number of solutions. None is the article's, from 100 to 210 as L grows.
    generations : int or None, default=None
        The number of generations. None is the article's, from 100 to 400 as L grows.
    neighbours : int, default=20
        How many of the nearest weight vectors mate and share their children.
    mutation : float, default=0.03
        The chance that a child's medoid is replaced.
    random_state : int, RandomState or None, default=None
        Seeds the search.

    Attributes
    ----------
    labels_ : array (N,)
        The cluster of each row of X.
    medoid_indices_ : array (K,)
        The rows that are the medoids.
    cluster_centers_ : array (K, D)
        The medoids.
    view_weights_ : array (L,)
        The views' weights in the chosen partition.
    front_labels_ : array (F, N)
        The distinct non-dominated partitions.
    front_objectives_ : array (F, L)
        Their objectives.
    front_silhouettes_ : array (F,)
        Their silhouettes.
    n_iter_ : int
        The number of generations.
    ideal_history_ : array (n_iter_, L)
        The best objectives after each generation.
    collapsed_ : bool
        Whether a cluster ended empty.

    References
    ----------
    José-García, Handl, Gómez-Flores and Garza-Fabre, Applied Soft Computing 108, 2021.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MVMC(3, random_state=0).fit(X).labels_.shape
    (150,)
    """

    views: Annotated[Views, views_among(*_BUILT_IN)] = ("euclidean", "mahalanobis")
    population: Annotated[int | None, whole(2).or_none()] = None
    generations: OptionalCount = None
    neighbours: Annotated[int, whole(2)] = 20
    mutation: Fraction = 0.03
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(case="table", max_samples=MAX_SAMPLES)

    @keeps_inputs
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X.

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
        if len(X) > MAX_SAMPLES:
            raise ValueError(
                f"MVMC compares all pairs: at most {MAX_SAMPLES} samples, not {len(X)}."
            )
        views = read_only(shared(dissimilarities, X, *self.views))
        sums = np.zeros((len(views), self.n_clusters, len(X)), np.int32)
        sums[:, 0] = views.sum(axis=2)
        tally = Tally(np.zeros(len(X), np.int32), sums)
        self._choose(views, tally, self._search(views, tally))
        self.cluster_centers_ = X[self.medoid_indices_]
        self.collapsed_ = report_empty(self.labels_, self.n_clusters)
        return self

    def _search(self, views: Array, tally: Tally) -> Population:
        nadir = np.maximum(tally.sums[:, 0].min(axis=1), 1.0)
        size, generations = _BUDGETS[min(len(views), 5)]
        size, self.n_iter_ = self.population or size, self.generations or generations
        rng = np.random.default_rng(draw_seed(self.random_state))
        weights = shared(weight_vectors, len(views), size).copy()
        neighbours = cdist(weights, weights).argsort(kind="stable")[:, : self.neighbours].copy()
        medoids = np.array([rng.choice(views.shape[1], self.n_clusters, False) for _ in weights])
        objectives = np.empty(weights.shape)
        for p in range(size):
            decode(views, medoids[p], weights[p], tally)
            evaluate(tally, nadir, objectives[p])
        ideal = objectives.min(axis=0)
        population = Population(weights, neighbours, medoids, np.arange(size), objectives, ideal)
        self.ideal_history_ = np.empty((self.n_iter_, len(views)))
        for best in self.ideal_history_:
            draws = rng.random((size, 2 * self.n_clusters + 2))
            generation(views, nadir, float(self.mutation), draws, tally, population)
            best[:] = ideal
        return population

    def _choose(self, views: Array, tally: Tally, population: Population) -> None:
        weights = population.weights[population.decoders]
        front = {}
        for p in _non_dominated(population.objectives):
            decode(views, population.medoids[p], weights[p], tally)
            _, firsts, clusters = np.unique(tally.labels, return_index=True, return_inverse=True)
            partition = firsts[clusters].tobytes()  # the same however the clusters are numbered
            if partition not in front:
                front[partition] = p, tally.labels.copy(), _silhouette(tally, weights[p])
        kept, self.front_labels_, self.front_silhouettes_ = map(
            np.array, zip(*front.values(), strict=True)
        )
        self.front_objectives_ = population.objectives[kept]
        best = self.front_silhouettes_.argmax()
        self.labels_, self.view_weights_ = self.front_labels_[best], weights[kept[best]]
        self.medoid_indices_ = population.medoids[kept[best]]

"""COP-KMeans (Wagstaff, Cardie, Rogers and Schroedl 2001)."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.baselines.domains import one_domain
from fuzzsweep.algorithms.collapse import report_empty
from fuzzsweep.algorithms.engine.lloyd import nearest
from fuzzsweep.algorithms.engine.loop import Centres, FitResult, WeightedSums, alternate
from fuzzsweep.algorithms.engine.starts import Init, first_centres
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Nearest
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, NonNegative, RandomState
from fuzzsweep.algorithms.source import Sources

Indices = NDArray[np.intp]
_ATTEMPTS = 10


class _DeadEnd(Exception):
    """Every centre holds a group that the next group must avoid."""


@dataclass(frozen=True)
class Groups:
    """The samples under a constraint, merged by their must-links."""

    rows: Indices  # (M,)
    group: Indices  # (M,)
    avoids: list[list[int]]  # for each group, those that it cannot join

    @classmethod
    def of(cls, must_link: Indices, cannot_link: Indices) -> Groups:
        rows = np.union1d(must_link, cannot_link)
        together = tuple(np.searchsorted(rows, must_link).T)
        links = coo_array((np.ones(len(must_link)), together), shape=(len(rows), len(rows)))
        count, group = connected_components(links, directed=False)
        avoids: list[list[int]] = [[] for _ in range(count)]
        for pair, (a, b) in zip(
            cannot_link, group[np.searchsorted(rows, cannot_link)], strict=True
        ):
            if a == b:
                raise ValueError(
                    f"Samples {pair[0]} and {pair[1]} are both must-linked and cannot-linked."
                )
            avoids[a].append(b)
            avoids[b].append(a)
        return cls(rows, group, avoids)

    def leaders(self, order: Indices) -> Indices:
        """The first of each group when the M samples are visited in `order`."""
        return order[np.sort(np.unique(self.group[order], return_index=True)[1])]

    def place(self, costs: Array, leaders: Indices) -> Indices:
        """Labels (M,): each leader in turn takes its group to its cheapest permitted centre."""
        placed = [-1] * len(self.avoids)
        for group, choices in zip(
            self.group[leaders], costs[leaders].argsort(kind="stable").tolist(), strict=True
        ):
            taken = {placed[other] for other in self.avoids[group]}
            permitted = [k for k in choices if k not in taken]
            if not permitted:
                raise _DeadEnd
            placed[group] = permitted[0]
        return np.array(placed, np.intp)[self.group]


def _pairs(pairs: ArrayLike, n_samples: int, name: str) -> Indices:
    array = np.asarray(pairs)
    if not array.size:
        return np.empty((0, 2), np.intp)
    if (
        array.shape[1:] != (2,)
        or array.dtype.kind not in "iu"
        or not 0 <= array.min() <= array.max() < n_samples
    ):
        raise ValueError(f"{name} must hold pairs of row numbers from 0 to {n_samples - 1}.")
    return array.astype(np.intp)


@dataclass(eq=False, repr=False, kw_only=True)
class CKM(Clusterer):
    """Constrained k-means: some pairs of samples must share a cluster, and others must not.

    Random samples of a labelled source join the target. Equal labels are must-linked and unequal
    ones cannot-linked. If they hold more classes than there are clusters, only the must-links are
    kept. `fit` also takes pairs of your own.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    n_labelled : int, default=100
        How many source samples join the target.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-4
        Stop when the centres' summed squared shift is at most this fraction of the mean variance of
        a feature.
    random_state : int, RandomState or None, default=None
        Seeds the start and the draw of source samples.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    labels_ : array (N,)
        The cluster of each row of X.
    source_rows_ : array
        The source samples that were drawn.
    source_labels_ : array
        Their clusters.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The inertia before each update. Placement is greedy, so it may rise.
    collapsed_ : bool
        Whether a cluster ended empty.
    note_ : str
        Says if only the must-links were kept.

    References
    ----------
    Wagstaff, Cardie, Rogers and Schroedl 2001. The use of a source is that of Qian et al.,
    Knowledge-Based Systems 130:33-50, 2017, doi 10.1016/j.knosys.2017.05.018.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> CKM(3, random_state=0).fit(X[::2], source=Source(X[1::2], y[1::2])).labels_.shape
    (75,)
    """

    n_labelled: Count = 100
    init: Init = "k-means++"
    max_iter: Count = 300
    tol: NonNegative = 1e-4
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        return Needs(source="labels")

    @keeps_inputs
    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        source: Sources = None,
        must_link: ArrayLike = (),
        cannot_link: ArrayLike = (),
    ) -> Self:
        """Cluster the rows of X under constraints from a source, from given pairs, or both.

        Parameters
        ----------
        X : array (N, D)
            The target's samples.
        y : ignored
            Present for scikit-learn's pipelines.
        source : Source or list of them, optional
            Labelled samples with the same features.
        must_link, cannot_link : array (pairs, 2), optional
            Numbers of rows of X that must share a cluster, and that must not.

        Returns
        -------
        self
        """
        X = rows = self._samples(X)
        must, cannot = (
            _pairs(must_link, len(X), "must_link"),
            _pairs(cannot_link, len(X), "cannot_link"),
        )
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        self.note_, self.source_rows_ = "", np.empty(0, np.intp)
        own_pairs_only = source is None and len(must) + len(cannot) > 0
        if not own_pairs_only and (domain := one_domain(self._sources(source))):
            drawn = rng.choice(len(domain.X), min(self.n_labelled, len(domain.X)), replace=False)
            rows, self.source_rows_ = np.vstack([X, domain.X[drawn]]), drawn
            _, firsts, classes = np.unique(
                domain.labels[drawn], return_index=True, return_inverse=True
            )
            must = np.vstack([must, len(X) + np.c_[firsts[classes], np.arange(len(drawn))]])
            if len(firsts) <= self.n_clusters:
                cannot = np.vstack([cannot, *combinations(len(X) + firsts, 2)])
            else:
                self.note_ = (
                    f"must-links only: {len(firsts)} classes for {self.n_clusters} clusters"
                )

        tiles = Tiles.of(rows)
        (centres, self.objective_history_), labels = self._search(
            tiles, rows, Groups.of(must, cannot), seed
        )
        self.labels_, self.source_labels_ = labels[: len(X)], labels[len(X) :]
        self.collapsed_ = report_empty(labels, self.n_clusters)
        self.cluster_centers_ = (centres + tiles.origin).astype(X.dtype)
        self.n_iter_ = len(self.objective_history_)
        return self

    def _search(self, tiles: Tiles, X: Array, groups: Groups, seed: int) -> tuple[FitResult, Array]:
        """The first attempt that meets no dead end; each has a new start and a new order."""
        linked, counts = X[groups.rows] - tiles.origin, np.ones(len(X))
        counts[groups.rows] = 0
        free, order = tiles.counting(counts), np.arange(len(linked))
        for attempt in range(_ATTEMPTS):
            start = first_centres(tiles, self.n_clusters, self.init, 1.0, seed + attempt)
            try:
                return self._attempt(free, linked, groups, groups.leaders(order), start)
            except _DeadEnd:
                order = np.random.default_rng([seed, attempt]).permutation(order)
        raise ValueError(
            f"{_ATTEMPTS} attempts could not meet the constraints with {self.n_clusters} clusters."
        )

    def _attempt(
        self, free: Tiles, linked: Array, groups: Groups, leaders: Indices, start: Centres
    ) -> tuple[FitResult, Array]:
        def step(centres: Centres) -> WeightedSums:
            costs = cdist(linked, centres, "sqeuclidean")
            members = np.eye(len(centres))[groups.place(costs, leaders)]
            placed = WeightedSums.of(
                members.T @ linked, members.sum(axis=0), float(np.vdot(members, costs))
            )
            return free.weighted_sums(Nearest(), centres) + placed

        shift = self.tol * free.variance / free.n_features
        descent = alternate(
            step, start, self.max_iter, lambda _, a, b: bool(np.square(a - b).sum() <= shift)
        )
        labels = nearest(free, descent.centres)[1]
        labels[groups.rows] = groups.place(cdist(linked, descent.centres, "sqeuclidean"), leaders)
        return descent, labels

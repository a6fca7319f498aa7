"""Self-taught clustering (Dai, Yang, Xue and Yu 2008)."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from fuzzsweep.algorithms.baselines.domains import check_features, one_domain
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels
from fuzzsweep.algorithms.engine.loop import few_moved
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Clusterer, draw_seed
from fuzzsweep.algorithms.kernels.baselines import reassign
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.needs import Needs, keeps_inputs
from fuzzsweep.algorithms.parameters import Count, Flag, NonNegative, OptionalCount, RandomState
from fuzzsweep.algorithms.sharing import shared
from fuzzsweep.algorithms.source import Sources


def _information(joint: Array) -> float:
    """The mutual information of the rows and columns of a distribution."""
    return float(entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum())


def _joint(X: Array, least: float, name: str) -> Array:
    counts = np.subtract(X, least, dtype=float, order="C")
    if not counts.any():
        raise ValueError(f"STC reads {name} as counts, but all are zero (n_samples={len(X)}).")
    return np.asarray(counts / counts.sum())


def _profiles(counts: Array) -> Array:
    """Each row scaled to sum to 1, unless it is zero."""
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def _rough_profiles(counts: Array) -> Array:
    """In float32, which is enough for a start and halves its memory traffic."""
    return _profiles(counts).astype(np.float32)


def _log_profiles(counts: Array) -> Array:
    return np.asarray(np.log(np.maximum(_profiles(counts), 1e-300)))


def _reassigned(scores: Array, labels: Array) -> Array:
    """The best-scoring clusters. A tie keeps its label, and no cluster is left empty."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    labels = np.where(scores[rows, best] > scores[rows, labels], best, labels)
    while not (sizes := np.bincount(labels, minlength=scores.shape[1])).all():
        labels[np.where(sizes[labels] > 1, scores[rows, labels], np.inf).argmin()] = sizes.argmin()
    return labels


class _Rows:
    """One domain's distribution and the clustering of its rows."""

    def __init__(self, joint: Array, n_clusters: int, weight: float, seed: int) -> None:
        self.joint, self.weight = joint, weight
        self.tiles, self.information = shared(Tiles.uncentred, joint), shared(_information, joint)
        self._assign(kmeans_labels(shared(_rough_profiles, joint), n_clusters, seed), n_clusters)

    def _assign(self, labels: Array, n_clusters: int) -> None:
        self._lanes = self.tiles.tiled(labels, padding=-1)
        self.labels = self.tiles.untiled(self._lanes)
        self.sums = np.eye(n_clusters)[labels].T @ self.joint  # (K, D)

    def loss(self, features: Array) -> float:
        """The information lost by merging rows, and columns by the one-hot `features` (D, L)."""
        return self.weight * (self.information - _information(self.sums @ features))

    def move(self, features: Array) -> bool:
        """Reassign the rows; say whether they are still on the move."""
        logs, before = _log_profiles(self.sums @ features) @ features.T, self.labels.copy()
        sums = np.empty((self.tiles.blocks, len(logs), len(features) + 1))
        self.tiles.run(reassign, len(logs), logs, self._lanes, sums)
        self.sums, sizes = np.hsplit(sums.sum(axis=0), [-1])
        if not sizes.all():
            self._assign(_reassigned(self.joint @ logs.T, before.astype(int)), len(logs))
        return not few_moved((before != self.labels).sum(), self.tiles.n_samples)

    def feature_scores(self, features: Array) -> Array:
        return np.asarray(self.weight * self.sums.T @ _log_profiles((self.sums @ features).T).T)


@dataclass(eq=False, repr=False, kw_only=True)
class STC(Clusterer):
    """Self-taught clustering: co-clusters target and source around one clustering of the features.

    Takes each domain as a joint distribution of samples and features. Minimises the mutual
    information that the target loses, plus `lam` times the source's loss.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    lam : float, default=1.0
        The weight of the source.
    n_feature_clusters : int or None, default=None
        All transfer passes through these, so with one for each feature there is none. None is half
        the features, from 2 to 32.
    shift : bool, default=False
        Whether to subtract the least value from both domains if it is negative. Otherwise negative
        values are refused.
    max_iter : int, default=100
        The most passes.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    labels_ : array (N,)
        The cluster of each row of X.
    feature_labels_ : array (D,)
        The cluster of each feature.
    n_iter_ : int
        The number of passes made.
    objective_history_ : array (n_iter_,)
        The objective in each pass.
    collapsed_ : bool
        Whether all rows are in proportion, which leaves nothing to cluster by.
    note_ : str
        Says if each feature is a cluster.

    References
    ----------
    Dai et al. 2008.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzsweep.algorithms import Source
    >>> X, y = load_iris(return_X_y=True)
    >>> STC(3, random_state=0).fit(X[::2], source=Source(X[1::2])).labels_.shape
    (75,)
    """

    lam: NonNegative = 1.0
    n_feature_clusters: OptionalCount = None
    shift: Flag = False
    max_iter: Count = 100
    random_state: RandomState = None

    @property
    def needs(self) -> Needs:
        least = max(2, self.n_feature_clusters or 0)
        return Needs(source="data", non_negative=not self.shift, min_features=least)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self.shift
        return tags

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
            Samples with the same features. Without any, it warns and is information-theoretic
            co-clustering.

        Returns
        -------
        self
        """
        X = self._samples(X)
        domain = one_domain(self._sources(source))
        least = float(min(0, X.min(), domain.X.min() if domain else 0))
        if least < 0 and not self.shift:
            raise ValueError("Negative values in data passed to STC: set shift=True to lift them.")
        check_features(X, self.needs.min_features, "STC")
        count = self.n_feature_clusters or min(32, max(2, -(-X.shape[1] // 2)))
        self.note_ = "no transfer: each feature is a cluster" if count == X.shape[1] else ""

        seed = draw_seed(self.random_state)
        domains = [_Rows(shared(_joint, X, least, "X"), self.n_clusters, 1.0, seed)]
        if domain:
            joint = shared(_joint, domain.X, least, "the source")
            domains.append(_Rows(joint, domain.n_clusters, self.lam, seed))
        columns = np.vstack([each.weight * each.sums for each in domains]).T
        labels: Array = kmeans_labels(_profiles(columns), count, seed)

        objectives: list[float] = []
        moved = True
        while moved and len(objectives) < self.max_iter:
            features = np.eye(count)[labels]
            objectives.append(sum(each.loss(features) for each in domains))
            moves = [each.move(features) for each in domains]
            scores = np.sum([each.feature_scores(features) for each in domains], axis=0)
            before, labels = labels, _reassigned(scores, labels)
            moved = any(moves) or not np.array_equal(before, labels)

        self.labels_, self.feature_labels_ = domains[0].labels.astype(np.int32), labels
        self.objective_history_, self.n_iter_ = np.array(objectives), len(objectives)
        self.collapsed_ = self.n_clusters > 1 and domains[0].information < 1e-12
        if self.collapsed_:
            message = "all rows are in proportion, as grey pixels are: STC cannot tell them apart."
            warnings.warn(CollapseWarning(message), stacklevel=2)
        return self

"""Classic validity indices: judgements of one fit that never see the truth.

An index that does not apply (no memberships, or a single cluster) is NaN.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.contingency import encode

SILHOUETTE_SAMPLES = 1000


class Clustering:
    """Samples (N, D) and a fit to them."""

    def __init__(self, X: NDArray[Any], fitted: Fitted) -> None:
        self.X, self.fitted = X, fitted

    @cached_property
    def labels(self) -> NDArray[Any]:
        return encode(self.fitted.labels).codes

    @cached_property
    def memberships(self) -> NDArray[np.float64]:
        """NaN for a method that has none."""
        found = self.fitted.attribute("membership_")
        return np.full((1, 1), np.nan) if found is None else np.asarray(found, np.float64)


def partition_coefficient(clustering: Clustering) -> float:
    return float(np.square(clustering.memberships).sum(axis=1).mean())


def partition_entropy(clustering: Clustering) -> float:
    u = clustering.memberships
    return float(-(u * np.log(u + (u == 0))).sum(axis=1).mean())


def xie_beni(clustering: Clustering) -> float:
    """Xie and Beni 1991, with their exponent of 2; centres default to the weighted means."""
    from scipy.spatial.distance import cdist, pdist

    weights = np.square(clustering.memberships)
    weights = weights[:, weights.sum(axis=0) > 0]
    if weights.shape[1] < 2:
        return math.nan
    centres = clustering.fitted.attribute("cluster_centers_")
    if np.shape(centres) != (weights.shape[1], clustering.X.shape[1]):
        centres = weights.T @ clustering.X / weights.sum(axis=0)[:, None]
    spread = np.vdot(weights, cdist(clustering.X, centres, "sqeuclidean")) / len(weights)
    separation = pdist(centres, "sqeuclidean").min()
    return float(spread / separation) if separation else math.nan


def _from_scikit_learn(name: str, most: int | None = None) -> Callable[[Clustering], float]:
    def index(clustering: Clustering) -> float:
        from sklearn import metrics

        X, labels = clustering.X, clustering.labels
        if most and len(X) > most:
            chosen = np.random.default_rng(0).choice(len(X), most, replace=False)
            X, labels = X[chosen], labels[chosen]
        if not 1 < np.count_nonzero(np.bincount(labels)) < len(X):
            return math.nan
        return float(getattr(metrics, name)(X.astype(np.float64), labels))

    return index


class Index(NamedTuple):
    of: Callable[[Clustering], float]
    title: str
    lower_is_better: bool = False


INDICES = {
    "partition_coefficient": Index(partition_coefficient, "Partition coefficient"),
    "partition_entropy": Index(partition_entropy, "Partition entropy", True),
    "xie_beni": Index(xie_beni, "Xie-Beni index", True),
    "calinski_harabasz": Index(_from_scikit_learn("calinski_harabasz_score"), "Calinski-Harabasz"),
    "davies_bouldin": Index(_from_scikit_learn("davies_bouldin_score"), "Davies-Bouldin", True),
    "silhouette": Index(_from_scikit_learn("silhouette_score", SILHOUETTE_SAMPLES), "Silhouette"),
}

"""Classic validity indices: judgements of one fit that never see the truth.

An index that does not apply (no memberships, or a single cluster) is NaN. scikit-learn has
three of them, but slower: see benchmarks/index_costs.py.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.scoring.contingency import encode, renumbered

SILHOUETTE_SAMPLES = 1000


def _blocks(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows whose temporaries stay in the cache."""
    step = max(1, 2**15 // width)
    return (slice(start, start + step) for start in range(0, rows, step))


class Scatter(NamedTuple):
    sizes: NDArray[np.intp]  # (K,)
    means: NDArray[np.float64]  # (K, D)
    squares: NDArray[np.float64]  # (N,): each sample's squared distance to its cluster's mean


class Clustering:
    """Samples (N, D) and a fit to them."""

    def __init__(self, X: NDArray[Any], fitted: Fitted) -> None:
        self.X, self.fitted = X, fitted

    @cached_property
    def labels(self) -> NDArray[Any]:
        """From 0, without gaps."""
        return renumbered(encode(self.fitted.labels).codes)

    @cached_property
    def scatter(self) -> Scatter:
        from scipy.sparse import csc_array

        X, labels, sizes = self.X, self.labels, np.bincount(self.labels)
        members = csc_array((np.ones(len(X)), labels, np.arange(len(X) + 1)))
        means, squares = members @ X / sizes[:, None], np.empty(len(X))
        for block in _blocks(*X.shape):
            offsets = X[block] - means.take(labels[block], axis=0)
            squares[block] = np.einsum("nd,nd->n", offsets, offsets)
        return Scatter(sizes, means, squares)

    @cached_property
    def memberships(self) -> NDArray[np.float64]:
        """NaN for a method that has none."""
        found = self.fitted.attribute("membership_")
        return np.full((1, 1), np.nan) if found is None else np.asarray(found, np.float64)


def partition_coefficient(clustering: Clustering) -> float:
    """Bezdek 1981."""
    u = clustering.memberships
    return float(np.einsum("nk,nk->", u, u) / len(u))


def partition_entropy(clustering: Clustering) -> float:
    """Bezdek 1981, in nats."""
    u = clustering.memberships
    return float(-np.einsum("nk,nk->", u, np.log(u + (u == 0))) / len(u))


def xie_beni(clustering: Clustering) -> float:
    """Xie and Beni 1991, with their exponent of 2; centres default to the weighted means."""
    from scipy.spatial.distance import cdist, pdist

    weights = np.square(clustering.memberships)
    totals = np.einsum("nk->k", weights)
    weights, totals = weights[:, totals > 0], totals[totals > 0]
    if weights.shape[1] < 2:
        return math.nan
    centres = clustering.fitted.attribute("cluster_centers_")
    if np.shape(centres) != (weights.shape[1], clustering.X.shape[1]):
        centres = weights.T @ clustering.X / totals[:, None]
    spread = sum(
        np.vdot(weights[block], cdist(clustering.X[block], centres, "sqeuclidean"))
        for block in _blocks(*clustering.X.shape)
    )
    separation = pdist(centres, "sqeuclidean").min()
    return float(spread / len(weights) / separation) if separation else math.nan


def calinski_harabasz(clustering: Clustering) -> float:
    """Caliński and Harabasz 1974."""
    sizes, means, squares = clustering.scatter
    if not 1 < len(sizes) < len(squares):
        return math.nan
    between = sizes @ np.square(means - sizes @ means / len(squares)).sum(axis=1)
    within = squares.sum() / (len(squares) - len(sizes))
    return float(between / (len(sizes) - 1) / within) if within else math.nan


def davies_bouldin(clustering: Clustering) -> float:
    """Davies and Bouldin 1979, with mean distances as the spreads."""
    from scipy.spatial.distance import cdist

    sizes, means, squares = clustering.scatter
    if not 1 < len(sizes) < len(squares):
        return math.nan
    spreads = np.bincount(clustering.labels, np.sqrt(squares)) / sizes
    worst = np.empty(len(sizes))
    for block in _blocks(len(sizes), len(sizes)):
        gaps = cdist(means[block], means)
        gaps[gaps == 0] = np.inf  # as in scikit-learn
        worst[block] = ((spreads[block, None] + spreads) / gaps).max(axis=1)
    return float(worst.mean())


def silhouette(clustering: Clustering) -> float:
    """Rousseeuw 1987, among the same random samples for every fit."""
    from fuzzsweep.algorithms.scoring.hierarchy import distances, sample

    chosen = sample(len(clustering.X), SILHOUETTE_SAMPLES)
    _, labels, sizes = np.unique(clustering.labels[chosen], return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(labels):
        return math.nan
    own = np.eye(len(sizes), dtype=bool)[labels]
    totals = distances(clustering.X[chosen]) @ own
    inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
    outside = np.where(own, np.inf, totals / sizes).min(axis=1)
    larger = np.maximum(inside, outside)
    counted = (sizes[labels] > 1) & (larger > 0)
    return float(((outside - inside)[counted] / larger[counted]).sum() / len(labels))


def iterations(clustering: Clustering) -> float:
    """No index, but as much a property of the fit. Of several counts, the largest."""
    count = clustering.fitted.attribute("n_iter_")
    if isinstance(count, np.ndarray) and count.size:
        count = count.max()
    return float(count) if isinstance(count, Real) else math.nan


class Index(NamedTuple):
    of: Callable[[Clustering], float]
    title: str
    lower_is_better: bool = False
    uses_model: bool = False  # its memberships, which a label map does not hold


INDICES = {
    "partition_coefficient": Index(partition_coefficient, "Partition coefficient", False, True),
    "partition_entropy": Index(partition_entropy, "Partition entropy", True, True),
    "xie_beni": Index(xie_beni, "Xie-Beni index", True, True),
    "calinski_harabasz": Index(calinski_harabasz, "Calinski-Harabasz"),
    "davies_bouldin": Index(davies_bouldin, "Davies-Bouldin", True),
    "silhouette": Index(silhouette, "Silhouette"),
}

"""Detects fits that end with fewer clusters than were asked for."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Samples


class CollapseWarning(ConvergenceWarning):  # type: ignore[misc]
    """Two centres describe the same cluster, or a cluster is empty."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Collapsed: {cause}")  # a sweep filters by this, without importing us


def _alike(first: NDArray[Any], second: NDArray[Any], weights: NDArray[Any] | float) -> bool:
    difference, total = np.abs(first - second) * weights, (first + second) * weights
    return bool(difference.sum() <= 0.05 * total.sum())


def report_collapse(samples: Samples, centres: Centres, memberships: NDArray[Any]) -> bool:
    """Warn and return True if two centres have collapsed onto each other.

    They have if they lie within a tenth of the data's spread, and their memberships differ by
    under 5%. The second test clears tight, distinct clusters beside a distant one.
    """
    close = cdist(centres, centres, "sqeuclidean") <= 0.01 * samples.variance
    if np.count_nonzero(close) == len(centres):
        return False
    for i, j in combinations(range(len(centres)), 2):
        if close[i, j] and _alike(memberships[:, i], memberships[:, j], samples.weights):
            message = (
                f"centres {i} and {j} have run together. "
                "Fewer clusters or a less fuzzy model may part them."
            )
            warnings.warn(CollapseWarning(message), stacklevel=5)
            return True
    return False


def report_empty(labels: NDArray[Any], n_clusters: int) -> bool:
    """Warn and return True if a hard partition has left a cluster empty."""
    sizes = np.bincount(labels, minlength=n_clusters)
    if not sizes.all():
        warnings.warn(CollapseWarning(f"cluster {sizes.argmin()} has ended empty."), stacklevel=3)
    return not sizes.all()

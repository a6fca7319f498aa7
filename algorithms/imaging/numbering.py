"""Numbers clusters by rising mean intensity, so that a label means the same in every scan."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MANY = 1 << 20  # samples. Fewer are not worth importing numba for, which a method may not need.


def intensities(rows: NDArray[Any]) -> NDArray[Any]:
    """Each sample's sum over its channels, which NumPy's `sum` finds slowly if they are few."""
    return rows[:, 0] if rows.shape[1] == 1 else np.asarray(np.einsum("nc->n", rows))


def _sums_and_sizes(labels: NDArray[Any], values: NDArray[Any], n_clusters: int) -> NDArray[Any]:
    if len(labels) < _MANY:
        return np.array([np.bincount(labels, weights, n_clusters) for weights in (values, None)])
    from fuzzsweep.algorithms.kernels.levels import tally

    totals = np.zeros((4, n_clusters, 2))
    tally(labels, values, totals)
    return np.asarray(totals.sum(axis=0).T)


def darkest_first(
    parts: Iterable[tuple[NDArray[Any], NDArray[Any]]], n_clusters: int
) -> NDArray[np.intp]:
    """The clusters in the order of their mean intensity. Empty ones come last.

    `parts` gives labels from 0 to below `n_clusters` and their samples' `intensities`, in any
    number of pairs.
    """
    totals = np.zeros((2, n_clusters))
    for labels, values in parts:
        totals += _sums_and_sizes(labels.astype(np.int32, copy=False), values, n_clusters)
    sums, sizes = totals
    means = np.divide(sums, sizes, out=np.full(n_clusters, np.inf), where=sizes > 0)
    return np.argsort(means, kind="stable")


def numbers(order: NDArray[np.intp], first: int) -> NDArray[Any]:
    """Each cluster's place in `order`, counted from `first`, in the least type that holds them."""
    return (np.argsort(order) + first).astype(np.min_scalar_type(len(order) - 1 + first))


def numbered(labels: NDArray[Any], order: NDArray[np.intp], first: int) -> NDArray[Any]:
    """The `numbers` of the clusters in `labels` (N,)."""
    table = numbers(order, first)
    if len(labels) < _MANY:
        return np.asarray(table[labels])
    from fuzzsweep.algorithms.kernels.levels import look_up

    result = np.empty(len(labels), table.dtype)
    look_up(table, labels.astype(np.int32, copy=False), result)
    return result

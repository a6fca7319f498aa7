"""Numbers clusters by rising mean intensity, so that a label means the same in every scan."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PIECE = 1 << 16  # samples, so that temporaries stay in the cache
_FEW = 8  # clusters, for which a mask for each is faster than `bincount`


def intensities(rows: NDArray[Any]) -> NDArray[Any]:
    """Each sample's sum over its channels, which NumPy's `sum` finds slowly if they are few."""
    return rows[:, 0] if rows.shape[1] == 1 else np.asarray(np.einsum("nc->n", rows))


def _sums_and_sizes(labels: NDArray[Any], values: NDArray[Any], n_clusters: int) -> NDArray[Any]:
    if n_clusters > _FEW:
        return np.array([np.bincount(labels, weights, n_clusters) for weights in (values, None)])
    floats = values if values.dtype.kind == "f" else values.astype(float)
    masks = (labels == k for k in range(n_clusters))
    return np.array([(floats @ mask, np.count_nonzero(mask)) for mask in masks]).T


def darkest_first(
    parts: Iterable[tuple[NDArray[Any], NDArray[Any]]], n_clusters: int
) -> NDArray[np.intp]:
    """The clusters in the order of their mean intensity. Empty ones come last.

    `parts` gives labels from 0 and their samples' `intensities`, in any number of pairs.
    """
    totals = np.zeros((2, n_clusters))
    for labels, values in parts:
        for start in range(0, len(labels), _PIECE):
            piece = slice(start, start + _PIECE)
            totals += _sums_and_sizes(labels[piece], values[piece], n_clusters)
    sums, sizes = totals
    means = np.divide(sums, sizes, out=np.full(n_clusters, np.inf), where=sizes > 0)
    return np.argsort(means, kind="stable")


def numbers(order: NDArray[np.intp], first: int) -> NDArray[Any]:
    """Each cluster's place in `order`, counted from `first`, in the least type that holds them."""
    return (np.argsort(order) + first).astype(np.min_scalar_type(len(order) - 1 + first))

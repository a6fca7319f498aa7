"""Ward's hierarchy with a preference for merging neighbours (Ward 1963)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform

from fuzzsweep.algorithms.scoring.contingency import renumbered

GROUPS = 64  # made by plain Ward, before neighbours count
APART = 2


class Cut(NamedTuple):
    labels: NDArray[np.intp]  # (N,), from 0
    lifetime: float  # the logarithm of the factor by which the cost of merging jumps here


def sample(size: int, most: int) -> NDArray[np.intp]:
    """Distinct positions below `size`, in a random order that is always the same."""
    return np.random.default_rng(0).choice(size, min(size, most), replace=False)


def distances(X: NDArray[Any]) -> NDArray[np.float64]:
    """(N, N), by one matrix product, so that wide tables cost little."""
    centred = X - X.mean(axis=0, dtype=np.float64)
    norms = np.vecdot(centred, centred)
    squares: NDArray[np.float64] = -2 * centred @ centred.T
    squares += norms
    squares += norms[:, None]
    np.fill_diagonal(squares, 0)
    return np.sqrt(np.abs(squares, out=squares), out=squares)  # rounding can dip below zero


def _merge(
    X: NDArray[Any], groups: NDArray[np.intp], neighbours: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Row k - 1 of the first array maps the groups to k clusters; merging those costs costs[k - 1].

    Ward's cost is multiplied by 1 + `APART` for clusters that do not touch, and by less the more
    they do. Costs are made to fall with k.
    """
    count = groups.max() + 1
    members = np.eye(count)[groups]
    sizes = members.sum(axis=0)
    means = members.T @ X / sizes[:, None]
    squares = cdist(means, means, "sqeuclidean")
    contacts = np.zeros((count, count))
    np.add.at(contacts, tuple(groups[neighbours]), 1)
    contacts += contacts.T
    barred = np.diag(np.full(count, np.inf))
    owners, costs = np.tile(np.arange(count), (count, 1)), np.zeros(count)
    for k in range(count - 1, 0, -1):
        touch = 4 * contacts / np.sqrt(np.minimum.outer(sizes, sizes))
        cost = squares / np.add.outer(1 / sizes, 1 / sizes) * (1 + APART / (1 + touch)) + barred
        i, j = divmod(cost.argmin(), count)
        costs[k], owners[k - 1] = cost[i, j], np.where(owners[k] == j, i, owners[k])
        share = sizes[j] / (sizes[i] + sizes[j])  # Lance and Williams's update of centroids
        merged = (1 - share) * (squares[i] - share * squares[i, j]) + share * squares[j]
        squares[i] = squares[:, i] = merged
        contacts[i] = contacts[:, i] = contacts[i] + contacts[j]
        sizes[i] += sizes[j]
        barred[j] = barred[:, j] = np.inf
    return owners, np.maximum.accumulate(costs[::-1])[::-1]


def ward_cuts(
    X: NDArray[Any], between: NDArray[Any], neighbours: NDArray[np.intp], most: int
) -> list[Cut]:
    """The cuts into 2 to `most` clusters; none if the samples (N, D) are all alike.

    The first groups form by the distances `between` (N, N). From there on, the pairs in
    `neighbours` (2, pairs) say which samples touch; see `_merge`.
    """
    if not np.ptp(X, axis=0).any():
        return []
    tree = linkage(squareform(between, checks=False), "ward")
    groups = fcluster(tree, GROUPS, "maxclust").astype(np.intp) - 1
    owners, costs = _merge(X, groups, neighbours)
    levels = np.log(np.append(costs, 0).clip(1e-12 * costs[0] + 1e-300))
    return [
        Cut(renumbered(owners[k - 1])[groups], levels[k - 1] - levels[k])
        for k in range(2, min(most, len(costs)) + 1)
    ]

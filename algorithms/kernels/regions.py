"""Greedy merging on a graph of adjacent regions."""

import heapq

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array

_ALIKE = 1e-4  # added to squared distances, so that borders still count between equal regions


@inline
def _log_cost(means: Array, sizes: Array, i: int, j: int, border: Array, powers: Array) -> float:
    distance = _ALIKE
    for feature in range(means.shape[1]):
        distance += (means[i, feature] - means[j, feature]) ** 2
    union = sizes[i] + sizes[j]
    cost = powers[0] * np.log(distance)
    cost += powers[1] * np.log(sizes[i] * sizes[j] / union) + powers[2] * np.log(union)
    for cue in range(1, len(border)):
        cost += powers[2 + cue] * np.log(border[cue] / border[0])
    return float(cost)


@kernel
def merge_neighbours(
    means: Array, sizes: Array, pairs: Array, borders: Array, powers: Array, count: int
) -> tuple[Array, Array]:
    """Merge the cheapest pair of neighbours again and again, until `count` regions are left.

    Regions have `means` (R, D) and `sizes` (R,). Each of the `pairs` (B, 2), which must connect
    them all, has a row in `borders`: its length, and then the sums of some cues along it. A merge
    costs the product of these, each to its power in `powers`: the squared distance of the means,
    n·m / (n + m) and n + m for the sizes n and m, and the mean of each cue.

    Returns the merges (R - count, 2), in each of which the first region takes in the second, and
    the logarithms of their costs.
    """
    means, sizes, borders = means.copy(), sizes.copy(), borders.copy()
    # Border b has the sides 2b and 2b + 1. A region's sides form a linked list.
    owners = pairs.copy().reshape(-1)
    first, following = np.full(len(sizes), -1), np.empty(len(owners), np.int64)
    for side, owner in enumerate(owners):
        following[side], first[owner] = first[owner], side
    costs = np.empty(len(pairs))  # NaN once a border is gone
    for b in range(len(pairs)):
        costs[b] = _log_cost(means, sizes, pairs[b, 0], pairs[b, 1], borders[b], powers)
    queue = [(costs[b], b) for b in range(len(pairs))]
    heapq.heapify(queue)

    merges, paid = np.empty((len(sizes) - count, 2), np.int64), np.empty(len(sizes) - count)
    border_with = np.full(len(sizes), -1)
    for step in range(len(merges)):
        cost, b = heapq.heappop(queue)
        while cost != costs[b]:  # the entry is out of date
            cost, b = heapq.heappop(queue)
        i, j = owners[2 * b], owners[2 * b + 1]
        merges[step, 0], merges[step, 1], paid[step], costs[b] = i, j, cost, np.nan
        sizes[i] += sizes[j]
        for feature in range(means.shape[1]):
            means[i, feature] += sizes[j] / sizes[i] * (means[j, feature] - means[i, feature])

        # Give the sides of both to i, and join the borders that lead to the same neighbour.
        sides = first[i], first[j]
        first[i] = -1
        for side in sides:
            while side >= 0:
                b, neighbour, after = side // 2, owners[side ^ 1], following[side]
                if np.isnan(costs[b]):
                    pass
                elif border_with[neighbour] >= 0:
                    for column in range(borders.shape[1]):
                        borders[border_with[neighbour], column] += borders[b, column]
                    costs[b] = np.nan
                else:
                    border_with[neighbour], owners[side] = b, i
                    following[side], first[i] = first[i], side
                side = after
        side = first[i]
        while side >= 0:
            b, neighbour = side // 2, owners[side ^ 1]
            border_with[neighbour] = -1
            costs[b] = _log_cost(means, sizes, i, neighbour, borders[b], powers)
            heapq.heappush(queue, (costs[b], b))
            side = following[side]
    return merges, paid


@kernel
def after_merges(merges: Array, count: int) -> Array:
    """The label, from 0 without gaps, that each of `count` regions has after these merges."""
    roots = np.arange(count)
    for kept, gone in merges[::-1]:
        roots[gone] = roots[kept]
    labels: Array = (np.cumsum(roots == np.arange(count)) - 1)[roots]
    return labels

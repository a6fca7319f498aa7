"""The fused c-means step: distances, memberships and weighted sums in one pass over the samples.

Shapes: `values` is (tiles, D, lanes), `mass` is (tiles, lanes) and `centres` is (K, D). A kernel
handles blocks `first` to `last`, each of `BLOCK` tiles, so that threads can split the work without
changing any sum.
"""

from typing import Any

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import (
    Array,
    Lanes,
    accumulate,
    accumulators,
    aligned_zeros,
    drain,
    fill,
    load,
    minimum,
    prefetch,
    store,
    total,
    where,
)
from fuzzsweep.algorithms.kernels.weightings import Weighting, rescale, weigh

BLOCK = 32  # sums run this far in the samples' precision, and from there on in float64
_STRIP = 32  # so many features of a tile stay in the first-level cache while all centres pass


@inline
def tiles_of(block: int, values: Array) -> range:
    return range(block * BLOCK, min((block + 1) * BLOCK, len(values)))


@inline
def _plus_squares(
    sum_: Lanes, features: range, values: Array, tile: int, centres: Array, k: int
) -> Lanes:
    for d in features:
        difference = load(values, (tile, d)) - centres[k, d]
        sum_ += difference * difference
    return sum_


@inline
def squared_distance(values: Array, tile: int, centres: Array, k: int) -> Lanes:
    return _plus_squares(fill(values, 0), range(values.shape[1]), values, tile, centres, k)


@inline
def add_weighted(running: Array, k: int, weight: Lanes, values: Array, tile: int) -> None:
    """Add a tile to row k of (K, D + 1) running sums: the weighted features, then the weights."""
    features = values.shape[1]
    for d in range(features):
        accumulate(running, (k, d), weight, load(values, (tile, d)))
    accumulate(running, (k, features), weight, fill(values, 1))


# The same for all centres. They go in pairs, since a core multiplies twice as fast as it loads.


@inline
def _costs_into(costs: Array, values: Array, tile: int, centres: Array) -> None:
    clusters, features = centres.shape
    for start in range(0, features, _STRIP):
        strip, zero = range(start, min(start + _STRIP, features)), fill(values, 0)
        for k in range(0, clusters - 1, 2):
            one, two = (load(costs, k), load(costs, k + 1)) if start else (zero, zero)
            for d in strip:
                x = load(values, (tile, d))
                one += (x - centres[k, d]) * (x - centres[k, d])
                two += (x - centres[k + 1, d]) * (x - centres[k + 1, d])
            store(costs, k, one)
            store(costs, k + 1, two)
        if clusters % 2:
            k = clusters - 1
            so_far = load(costs, k) if start else zero
            store(costs, k, _plus_squares(so_far, strip, values, tile, centres, k))


@inline
def _add_all(running: Array, weights: Array, mass: Lanes, values: Array, tile: int) -> None:
    clusters, features = len(weights), values.shape[1]
    for start in range(0, features, _STRIP):
        strip = range(start, min(start + _STRIP, features))
        for k in range(0, clusters - 1, 2):
            one, two = load(weights, k) * mass, load(weights, k + 1) * mass
            for d in strip:
                x = load(values, (tile, d))
                if k + 3 >= clusters:  # the last pair
                    prefetch(values, (tile + 1, d))
                accumulate(running, (k, d), one, x)
                accumulate(running, (k + 1, d), two, x)
        if clusters % 2:
            k = clusters - 1
            odd = load(weights, k) * mass
            for d in strip:
                accumulate(running, (k, d), odd, load(values, (tile, d)))
    for k in range(clusters):
        accumulate(running, (k, features), load(weights, k), mass)


@inline
def drain_into(sums: Array, block: int, running: Array) -> None:
    for k in range(running.shape[0]):
        for d in range(running.shape[1]):
            sums[block, k, d] = drain(running, (k, d))


@inline
def cheapest(costs: Array) -> Lanes:
    """The row of each sample's least cost; ties go to the lowest."""
    least, row = load(costs, 0), fill(costs, 0)
    for k in range(1, len(costs)):
        cost = load(costs, k)
        row = where(cost < least, k, row)
        least = minimum(cost, least)
    return row


@kernel
def weighted_sums(
    first: int,
    last: int,
    values: Array,
    mass: Array,
    centres: Array,
    weighting: Weighting,
    sums: Array,
    objective: Array,
) -> None:
    """Fill `sums` (blocks, K, D + 1) and `objective` (blocks,)."""
    clusters, features = centres.shape
    costs = aligned_zeros((clusters, values.shape[2]), values)
    running = accumulators((clusters, features + 1), values)
    for block in range(first, last):
        objective[block] = 0
        for tile in tiles_of(block, values):
            _costs_into(costs, values, tile, centres)
            rescale(weighting, costs)
            objective[block] += total(weigh(weighting, costs, False) * load(mass, tile))
            _add_all(running, costs, load(mass, tile), values, tile)
        drain_into(sums, block, running)


@kernel
def pulled_descent(
    values: Array,
    mass: Array,
    weighting: Weighting,
    references: Array,
    lam: float,
    tol: float,
    scale: float,
    least_weight: float,
    table: Array,
    centres: Array,
    objectives: Array,
) -> int:
    """Update `centres` while each of the `references` counts as `lam` samples of its cluster.

    `table` (K, D + 1) and `objectives[0]` must be the samples' sums at the first centres. It stops
    as `ObjectiveSettled` would, or when `objectives` is full, and returns the number of updates.
    That is 0 if a cluster's weight is not above `least_weight`.
    """
    (clusters, features), blocks = centres.shape, -(-len(values) // BLOCK)
    sums, objective = np.empty((blocks, clusters, features + 1)), np.empty(blocks)
    narrow = np.empty((clusters, features), values.dtype)
    first: Any = np.intp(0)  # for a literal, numba would compile the step once more
    for n in range(len(objectives)):
        if n:
            weighted_sums(first, blocks, values, mass, narrow, weighting, sums, objective)
            table[:], objectives[n] = 0, 0
            for block in range(blocks):
                objectives[n] += objective[block]
                for k, d in np.ndindex(table.shape):
                    table[k, d] += sums[block, k, d]
        for k in range(clusters):
            if not table[k, -1] > least_weight:
                return 0
            for d in range(features):
                objectives[n] += lam * (centres[k, d] - references[k, d]) ** 2
                centres[k, d] = (table[k, d] + lam * references[k, d]) / (table[k, -1] + lam)
                narrow[k, d] = centres[k, d]
        if n and tol:
            before = objectives[n - 1]
            if abs(objectives[n] - before) <= tol * (scale or abs(before)):
                return n + 1
    return len(objectives)


@kernel
def partition(
    first: int,
    last: int,
    values: Array,
    centres: Array,
    weighting: Weighting,
    memberships: Array,
    labels: Array,
) -> None:
    """Fill `memberships` (K, tiles, lanes) and `labels` (tiles, lanes)."""
    costs = aligned_zeros((len(centres), values.shape[2]), values)
    for tile in range(first * BLOCK, min(last * BLOCK, len(values))):
        _costs_into(costs, values, tile, centres)
        rescale(weighting, costs)
        store(labels, tile, cheapest(costs))
        weigh(weighting, costs, True)
        for k in range(len(centres)):
            store(memberships, (k, tile), load(costs, k))


@kernel
def moments(X: Array) -> tuple[Array, float]:
    """The mean of the rows of X, and their mean squared distance from it."""
    sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for i in range(len(X)):
        for d in range(X.shape[1]):
            difference = np.float64(X[i, d]) - X[0, d]  # exact for a constant column
            sums[d] += difference
            squares[d] += difference * difference
    variance = 0.0
    for d in range(X.shape[1]):
        variance += squares[d] / len(X) - (sums[d] / len(X)) ** 2
        sums[d] = X[0, d] + sums[d] / len(X)
    return sums, variance


@kernel
def lay_out(X: Array, origin: Array, values: Array) -> None:
    """Write the rows of X, less `origin`, into tiles."""
    lanes = values.shape[2]
    for tile in range(len(values)):
        for d in range(X.shape[1]):
            for lane in range(min(lanes, len(X) - tile * lanes)):
                values[tile, d, lane] = X[tile * lanes + lane, d] - origin[d]

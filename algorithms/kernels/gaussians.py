"""Kernels of region merging's Gaussians.

A cell's row is 1 and then its D features, and a region's moments (P, P) are the sum of the outer
products of its rows. They hold its size, its sums and its sums of squares, and only their lower
triangle is kept. The first step of their Cholesky factorisation takes the mean out, so the rest of
the factor is that of the scatter. Matrices are factorised side by side, one in each lane.
"""

import math

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import (
    REGISTER_BYTES,
    Array,
    fill,
    fill_register,
    load,
    load_register,
    sqrt,
    store,
)
from fuzzsweep.algorithms.kernels.powers import log2

DOUBLES = REGISTER_BYTES // 8


@kernel
def move(rows: Array, depth: int, before: Array, after: Array, moments: Array) -> None:
    """Update `moments` (K, P, P, 1) for the cells whose label changes. -1 is no region.

    `rows` is (cells, P, 1), with P a multiple of the lanes and zeros from `depth` on.
    """
    for cell in range(len(after)):
        old, new = before[cell], after[cell]
        if old == new:
            continue
        for j in range(0, depth, DOUBLES):
            run = load_register(rows, (cell, j))
            for i in range(j, depth):
                product = run * rows[cell, i, 0]
                store(moments, (new, i, j), load_register(moments, (new, i, j)) + product)
                if old >= 0:
                    store(moments, (old, i, j), load_register(moments, (old, i, j)) - product)


@kernel
def factorise(
    moments: Array, pairs: Array, common: Array, prior: float, roots: Array, volumes: Array
) -> None:
    """The Cholesky factors of the unions of `pairs` (M, 2); a region with itself stands alone.

    Each scatter gains `prior` cells of the covariance `common` (D, D), and a ridge. `roots` is
    (batches, D + 1, D + 1, lanes), or has one batch as scratch; the diagonals are left inverted.
    `volumes` (batches, lanes) become half the log determinants of the covariances.
    """
    depth = len(common) + 1
    for batch in range(len(volumes)):
        at = min(batch, len(roots) - 1)
        for lane in range(DOUBLES):
            pair = min(batch * DOUBLES + lane, len(pairs) - 1)
            one, other = pairs[pair, 0], pairs[pair, 1]
            weight = 0.0 if one == other else 1.0
            for i in range(depth):
                for j in range(i + 1):
                    roots[at, i, j, lane] = moments[one, i, j, 0] + weight * moments[other, i, j, 0]
        count = load_register(roots, (at, 0, 0)) + prior
        volume = fill_register(roots, 0)
        for j in range(depth):
            inverse = fill_register(roots, 0)
            for i in range(j, depth):
                value = load_register(roots, (at, i, j))
                if j > 0:
                    value += prior * common[i - 1, j - 1]
                for m in range(j):
                    value -= load_register(roots, (at, i, m)) * load_register(roots, (at, j, m))
                if i > j:
                    store(roots, (at, i, j), value * inverse)
                    continue
                if j > 0:
                    value += count
                    volume += log2(value / count)
                inverse = 1 / sqrt(value)
                store(roots, (at, j, j), inverse)
        store(volumes, batch, volume * (math.log(2) / 2))


@inline
def _invert(roots: Array, batch: int) -> None:
    """Replace a batch of factors, whose diagonals are inverted already, by their inverses."""
    for j in range(roots.shape[1]):
        for i in range(j + 1, roots.shape[1]):
            value = fill_register(roots, 0)
            for m in range(j, i):
                value -= load_register(roots, (batch, i, m)) * load_register(roots, (batch, m, j))
            store(roots, (batch, i, j), value * load_register(roots, (batch, i, i)))


@kernel
def whiten(roots: Array, counts: Array, whiteners: Array, traces: Array) -> None:
    """Turn `roots` into the `whiteners` (K, P, P) of rows, and the inverse covariances' traces."""
    for batch in range(len(roots)):
        _invert(roots, batch)
    for k in range(len(counts)):
        batch, lane = k // DOUBLES, k % DOUBLES
        scale, trace = math.sqrt(counts[k]), 0.0
        for i in range(1, roots.shape[1]):
            whiteners[k, i, 0] = scale * roots[batch, i, 0, lane]
            for j in range(1, i + 1):
                weight = scale * roots[batch, i, j, lane]
                whiteners[k, i, j] = weight
                trace += weight * weight
        traces[k] = trace


@kernel
def student_costs(
    tiles: Array,
    whiteners: Array,
    traces: Array,
    volumes: Array,
    tails: float,
    weight: float,
    costs: Array,
) -> None:
    """Fill `costs` (K, tiles, lanes) with weight × log(1 + (distance² + trace) / tails) + volume.

    `tiles` (tiles, P, lanes) hold the rows, with P even: the whiteners' rows go in pairs, since a
    core multiplies twice as fast as it loads.
    """
    for tile in range(len(tiles)):
        for k in range(len(whiteners)):
            squares = fill(tiles, traces[k] + tails)
            for i in range(0, tiles.shape[1], 2):
                one, two = fill(tiles, whiteners[k, i, 0]), fill(tiles, whiteners[k, i + 1, 0])
                for j in range(1, i + 2):
                    x = load(tiles, (tile, j))
                    one += x * whiteners[k, i, j]
                    two += x * whiteners[k, i + 1, j]
                squares += one * one
                squares += two * two
            cost = log2(squares * (1 / tails)) * (weight * math.log(2)) + volumes[k]
            store(costs, (k, tile), cost)

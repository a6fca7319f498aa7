"""The passes over the samples of LSSMTC, DRCC, STC and SFCM, each fused, on float64 tiles.

Shapes and blocks are as in `cmeans`.
"""

import math

from fuzzsweep.algorithms.kernels.cmeans import add_weighted, drain_into, tiles_of
from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import (
    Array,
    Lanes,
    accumulate,
    accumulators,
    aligned_zeros,
    fill,
    load,
    maximum,
    sqrt,
    store,
    total,
    where,
)
from fuzzsweep.algorithms.kernels.powers import exp2, log2

_NEGLIGIBLE = 1e-100  # entries shrink geometrically, and would end as slow subnormal numbers


@inline
def _dot(values: Array, tile: int, basis: Array, k: int) -> Lanes:
    product = fill(values, 0)
    for d in range(values.shape[1]):
        product += load(values, (tile, d)) * basis[k, d]
    return product


@kernel
def multiply(
    first: int,
    last: int,
    values: Array,
    factor: Array,
    basis: Array,
    overlaps: Array,
    pull: Array,
    push: Array,
    sums: Array,
) -> None:
    """The multiplicative update of semi-NMF (Ding, Li and Jordan 2010), with a graph's terms.

    F *= sqrt((pull + A+ + F B-) / (push F + A- + F B+)), where A = X basis' and B = overlaps.
    `factor` and `pull` are (K, tiles, lanes) and `push` is (tiles, lanes); the last two may be
    empty. `sums` (blocks, K, D + K) receives F'X beside the lower triangle of F'F.
    """
    clusters, features = basis.shape
    updated = aligned_zeros((clusters, values.shape[2]), values)
    running = accumulators((clusters, features + clusters), values)
    for block in range(first, last):
        for tile in tiles_of(block, values):
            for k in range(clusters):
                fit, old = _dot(values, tile, basis, k), load(factor, (k, tile))
                gain, loss = maximum(fit, 0), maximum(-fit, 0)
                for j in range(clusters):
                    if overlaps[j, k] < 0:
                        gain -= load(factor, (j, tile)) * overlaps[j, k]
                    else:
                        loss += load(factor, (j, tile)) * overlaps[j, k]
                if len(pull):
                    gain += load(pull, (k, tile))
                    loss += load(push, tile) * old
                new = where(loss > 0, old * sqrt(gain / loss), old)
                store(updated, k, where(new > _NEGLIGIBLE, new, 0))
            for k in range(clusters):
                new = load(updated, k)
                store(factor, (k, tile), new)
                for d in range(features):
                    accumulate(running, (k, d), new, load(values, (tile, d)))
                for j in range(k + 1):
                    accumulate(running, (k, features + j), new, load(updated, j))
        drain_into(sums, block, running)


@kernel
def reassign(first: int, last: int, values: Array, logs: Array, labels: Array, sums: Array) -> None:
    """Move each sample to the row of `logs` (K, D) with which it has the largest product.

    A tie keeps its entry of `labels` (tiles, lanes). `sums` is (blocks, K, D + 1).
    """
    running = accumulators((len(logs), values.shape[1] + 1), values)
    for block in range(first, last):
        for tile in tiles_of(block, values):
            old = load(labels, tile)
            best, new = fill(values, -math.inf), old
            for k in range(len(logs)):
                score = _dot(values, tile, logs, k)
                new = where(score > best, k, where(score == best, where(old == k, k, new), new))
                best = maximum(score, best)
            new = where(old < 0, old, new)  # padding
            store(labels, tile, new)
            for k in range(len(logs)):
                add_weighted(running, k, where(new == k, fill(values, 1), 0), values, tile)
        drain_into(sums, block, running)


@kernel
def supervise(
    first: int,
    last: int,
    values: Array,
    classes: Array,
    slopes: Array,
    m: float,
    tol: float,
    memberships: Array,
    sums: Array,
    moved: Array,
) -> None:
    """SFCM's pass. A sample's terms are x, x**2 and its entry of `classes`, one-hot.

    `memberships` (K, tiles, lanes) become the softmax of `slopes` (K, terms) × terms / (m - 1).
    `sums` (blocks, K, terms) adds up u**m × terms, and `moved` (blocks,) counts the samples
    with a membership that changed by `tol` or more.
    """
    clusters, features = len(slopes), values.shape[1]
    scores = aligned_zeros((clusters, values.shape[2]), values)
    shares = aligned_zeros((clusters, values.shape[2]), values)
    running = accumulators(slopes.shape, values)
    for block in range(first, last):
        moved[block] = 0
        for tile in tiles_of(block, values):
            label, best = load(classes, tile), fill(values, -math.inf)
            for k in range(clusters):
                score = fill(values, 0)
                for term in range(2 * features, slopes.shape[1]):
                    score = where(label == term - 2 * features, slopes[k, term], score)
                for d in range(features):
                    x = load(values, (tile, d))
                    score += x * (x * slopes[k, features + d] + slopes[k, d])
                store(scores, k, score)
                best = maximum(score, best)
            whole, change = fill(values, 0), fill(values, 0)
            for k in range(clusters):
                store(scores, k, (load(scores, k) - best) * (1 / math.log(2) / (m - 1)))
                store(shares, k, exp2(load(scores, k)))
                whole += load(shares, k)
            present = where(label < 0, 0, fill(values, 1))
            scale, log_whole = present / whole, log2(whole)
            for k in range(clusters):
                share = load(shares, k) * scale
                change = maximum(abs(share - load(memberships, (k, tile))), change)
                store(memberships, (k, tile), share)
                weight = exp2((load(scores, k) - log_whole) * m) * present
                for d in range(features):
                    x = load(values, (tile, d))
                    accumulate(running, (k, d), weight, x)
                    accumulate(running, (k, features + d), weight * x, x)
                for term in range(2 * features, slopes.shape[1]):
                    accumulate(
                        running, (k, term), weight, where(label == term - 2 * features, present, 0)
                    )
            moved[block] += total(where(change < tol, 0, present))
        drain_into(sums, block, running)

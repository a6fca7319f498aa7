"""The fused multiplicative update of semi-NMF (Ding, Li and Jordan 2010), on float64 tiles."""

from fuzzsweep.algorithms.kernels.cmeans import drain_into, tiles_of
from fuzzsweep.algorithms.kernels.compiler import kernel
from fuzzsweep.algorithms.kernels.lanes import (
    Array,
    accumulate,
    accumulators,
    aligned_zeros,
    fill,
    load,
    maximum,
    sqrt,
    store,
    where,
)

_NEGLIGIBLE = 1e-100  # entries shrink geometrically, and would end as slow subnormal numbers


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
    """F *= sqrt((pull + A+ + F B-) / (push F + A- + F B+)), where A = X basis', B = overlaps.

    `factor` and `pull` are (K, tiles, lanes) and `push` is (tiles, lanes); the last two may be
    empty. `sums` (blocks, K, D + K) receives F'X beside the lower triangle of F'F.
    """
    clusters, features = basis.shape
    updated = aligned_zeros((clusters, values.shape[2]), values)
    running = accumulators((clusters, features + clusters), values)
    for block in range(first, last):
        for tile in tiles_of(block, values):
            for k in range(clusters):
                fit, old = fill(values, 0), load(factor, (k, tile))
                for d in range(features):
                    fit += load(values, (tile, d)) * basis[k, d]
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

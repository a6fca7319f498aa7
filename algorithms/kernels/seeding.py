"""Greedy k-means++ (Arthur and Vassilvitskii 2007) on tiles."""

import numpy as np

from fuzzsweep.algorithms.kernels.cmeans import squared_distance
from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array, Lanes, fill, load, minimum, store, total


@kernel
def draw(chances: Array, fraction: float) -> tuple[int, float]:
    """The index at `fraction` of the cumulative chances, and how far into its chance that lies."""
    left = 0.0
    for chance in chances:
        left += chance
    left *= fraction
    index, within = 0, 0.0
    for i in range(len(chances)):
        if chances[i] > 0 and left >= 0:
            index, within = i, left / chances[i]
        left -= chances[i]
    return index, within


@kernel
def kmeans_plus_plus(
    values: Array, mass: Array, draws: Array, chances: Array, centres: Array
) -> None:
    """Fill `centres` (K, D), each with the best of the samples that a row of `draws` picks.

    `draws` is (K, tries), uniform on [0, 1). `chances` starts as a copy of `mass`.
    """
    tries = draws.shape[1]
    candidates = np.zeros((tries, values.shape[1]), values.dtype)
    potentials, by_tile = np.zeros(tries), np.zeros(len(values))
    for k in range(len(centres)):
        for tile in range(len(values)):
            if k > 0:
                chance = squared_distance(values, tile, centres, k - 1) * load(mass, tile)
                store(chances, tile, chance if k == 1 else minimum(chance, load(chances, tile)))
            by_tile[tile] = total(load(chances, tile))
        for i in range(tries):
            tile, within = draw(by_tile, draws[k, i])
            lane, _ = draw(chances[tile], within)
            for d in range(values.shape[1]):
                candidates[i, d] = values[tile, d, lane]
            potentials[i] = 0
        if k > 0:
            for tile in range(len(values)):
                for i in range(tries):
                    chance = squared_distance(values, tile, candidates, i) * load(mass, tile)
                    potentials[i] += total(minimum(chance, load(chances, tile)))
        best = 0
        for i in range(tries):
            best = i if potentials[i] < potentials[best] else best
        for d in range(values.shape[1]):
            centres[k, d] = candidates[best, d]


# The same in pieces, for samples that are not all in memory. No chances are kept between passes.


@inline
def _chances(values: Array, mass: Array, tile: int, chosen: Array) -> Lanes:
    least = fill(values, np.inf if len(chosen) else 1)
    for k in range(len(chosen)):
        least = minimum(least, squared_distance(values, tile, chosen, k))
    return least * load(mass, tile)


@kernel
def potentials(values: Array, mass: Array, chosen: Array, candidates: Array) -> Array:
    """The sum of the samples' chances, if each of `candidates` in turn joined `chosen`."""
    sums = np.zeros(len(candidates))
    for tile in range(len(values)):
        chances = _chances(values, mass, tile, chosen) if len(chosen) else fill(values, np.inf)
        for i in range(len(candidates)):
            chance = squared_distance(values, tile, candidates, i) * load(mass, tile)
            sums[i] += total(minimum(chance, chances))
    return sums


@kernel
def pick(values: Array, mass: Array, chosen: Array, fraction: float) -> int:
    """The sample at `fraction` of the cumulative chances, given the centres `chosen` so far."""
    by_tile, chances = np.zeros(len(values)), np.zeros((1, values.shape[2]), values.dtype)
    for tile in range(len(values)):
        by_tile[tile] = total(_chances(values, mass, tile, chosen))
    tile, within = draw(by_tile, fraction)
    store(chances, 0, _chances(values, mass, tile, chosen))
    return int(tile * values.shape[2] + draw(chances[0], within)[0])

"""Kernels of region merging's Potts prior, on the places of a `Wavefront`.

Arrays on those places end in an axis of length 1, so that lanes can start at any of them.
"""

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import (
    REGISTER_BYTES,
    Array,
    Lanes,
    fill_register,
    load_register,
    minimum,
    store,
    where,
)

LANES = REGISTER_BYTES // 4
_SHARE = 1 / 4  # of a cell's belief, for each of the four chains that it lies on


@inline
def _heard(messages: Array, k: int, slots: tuple[int, ...]) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        load_register(messages, (k, 0, slots[0])),
        load_register(messages, (k, 1, slots[1])),
        load_register(messages, (k, 2, slots[2])),
        load_register(messages, (k, 3, slots[3])),
    )


@kernel
def potts_beliefs(
    costs: Array,
    places: Array,
    links: Array,
    shifts: tuple[int, ...],
    rounds: int,
    messages: Array,
    beliefs: Array,
    offers: Array,
) -> None:
    """Sequential tree-reweighted message passing (Kolmogorov 2006) for a Potts model.

    `costs` is (K, cells), and `links` (4, size, 1) holds what a cell and the one that is a shift
    further on pay for differing. A link keeps only its latest message, in `messages`
    (K, 4, size, 1), which must start at zero. `beliefs` (K, size, 1) become each cell's costs plus
    the messages that it receives. `offers` (K, 4, lanes) is scratch.
    """
    for k in range(len(costs)):
        for cell in range(len(places)):
            beliefs[k, places[cell], 0] = costs[k, cell]
    first, last = (shifts[2] // LANES + 1) * LANES, links.shape[1] - LANES
    for sweep in range(2 * rounds):
        forward = sweep % 2 == 0
        for step in range(0, last - first + 1, LANES):
            place = first + step if forward else last - step
            own = (place, place, place, place)
            earlier = (place - shifts[0], place - shifts[1], place - shifts[2], place - shifts[3])
            behind, ahead = (earlier, own) if forward else (own, earlier)
            least_a = least_b = least_c = least_d = fill_register(links, np.inf)
            for k in range(len(costs)):
                a, b, c, d = _heard(messages, k, behind)
                belief = load_register(beliefs, (k, place)) + ((a + b) + (c + d))
                a, b, c, d = _heard(messages, k, ahead)
                belief += (a + b) + (c + d)
                if sweep == 2 * rounds - 1:
                    store(beliefs, (k, place), belief)
                belief *= _SHARE
                a, b, c, d = belief - a, belief - b, belief - c, belief - d
                least_a, least_b = minimum(least_a, a), minimum(least_b, b)
                least_c, least_d = minimum(least_c, c), minimum(least_d, d)
                store(offers, (k, 0), a)
                store(offers, (k, 1), b)
                store(offers, (k, 2), c)
                store(offers, (k, 3), d)
            for link, least in enumerate((least_a, least_b, least_c, least_d)):
                penalty = load_register(links, (link, ahead[link]))
                for k in range(len(costs)):
                    message = minimum(load_register(offers, (k, link)) - least, penalty)
                    store(messages, (k, link, ahead[link]), message)


@kernel
def cheapest(beliefs: Array, labels: Array) -> None:
    """Fill `labels` (size, 1), of int32, with the first least of the `beliefs` (K, size, 1)."""
    for place in range(0, len(labels), LANES):
        least, label = load_register(beliefs, (0, place)), fill_register(beliefs, 0)
        for k in range(1, len(beliefs)):
            belief = load_register(beliefs, (k, place))
            label = where(belief < least, k, label)
            least = minimum(belief, least)
        store(labels, place, label)


@kernel
def add_borders(labels: Array, neighbours: Array, links: Array, borders: Array) -> None:
    """Add each cut link (cells, 4) to the upper triangle of `borders` (K, K)."""
    for cell in range(len(labels)):
        for link in range(neighbours.shape[1]):
            one, other = labels[cell], labels[neighbours[cell, link]]
            if one != other:
                borders[min(one, other), max(one, other)] += links[cell, link]

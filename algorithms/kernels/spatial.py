"""The steps of the models that look at neighbours. Shapes are those of `kernels.cmeans`.

All but FCM-SICM's run on the tiles of a `Frame`, and read neighbours from its planes. Planes are
(C, margin + tiles × lanes + margin, 1): with that last axis, lanes can start at any pixel. They
hold 0 in the margins and outside the region.
"""

from typing import NamedTuple

from fuzzsweep.algorithms.kernels.cmeans import (
    BLOCK,
    add_weighted,
    cheapest,
    drain_into,
    squared_distance,
    tiles_of,
)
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
    minimum,
    prefetch,
    store,
    total,
    where,
)
from fuzzsweep.algorithms.kernels.powers import decay, power
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, weigh

_EARLY = 2  # tiles, by which FLICM's step asks for memory before it needs it


class Stencil(NamedTuple):
    """A pixel's neighbours, without the pixel itself."""

    shifts: Array  # (M,): how far on in a plane each is
    weights: Array  # (M,)


class TradeOff(NamedTuple):
    """What KWFLICM adds to FLICM: a kernel, and weights by the local variation C."""

    width: float  # the kernel is exp(-|x - v|**2 / width)
    planes: Array  # C; the window's mean of C; exp(-C); 1 / the neighbours' sum of exp(-C)


class Penalty(NamedTuple):
    """What a residual r costs in each channel: sparse |r| + dense (r exp(-falloff r**2))**2."""

    sparse: Array  # (D,), for each unit of the window's weight
    dense: Array  # (D,)
    falloff: float


@inline
def _place(planes: Array, values: Array, tile: int) -> int:
    """Where a tile starts in the planes."""
    lanes = values.shape[2]
    return int((planes.shape[1] - len(values) * lanes) // 2 + tile * lanes)


@inline
def _around(planes: Array, plane: int, place: int, stencil: Stencil) -> Lanes:
    """The weighted sum over each pixel's neighbours."""
    sum_ = fill(planes, 0)
    for n in range(len(stencil.shifts)):
        sum_ += load(planes, (plane, place + stencil.shifts[n])) * stencil.weights[n]
    return sum_


@inline
def _distance(squared: Lanes, trade_off: TradeOff | None) -> Lanes:
    if trade_off is None:
        return squared
    return decay(squared * (1 / trade_off.width))[1]


@inline
def _trade_weights(weights: Array, place: int, stencil: Stencil, planes: Array) -> None:
    """Fill `weights` (M, lanes) with KWFLICM's weight for each neighbour."""
    for n in range(len(weights)):
        there = place + stencil.shifts[n]
        share = load(planes, (2, there)) * load(planes, (3, place))
        calmer = load(planes, (0, there)) < load(planes, (1, place))
        store(weights, n, where(calmer, 2 + share, 2 - share) * stencil.weights[n])


@inline
def _put_dissents(
    ring: Array,
    tile: int,
    values: Array,
    mass: Array,
    centres: Array,
    m: float,
    trade_off: TradeOff | None,
    memberships: Array,
) -> None:
    """Put a tile's (1 - u)**m × distance into the ring; zeros for one beyond the frame."""
    length = ring.shape[1] - values.shape[2]
    place = tile * values.shape[2] % length
    for k in range(len(centres)):
        dissent = fill(values, 0)
        if 0 <= tile < len(values):
            doubt = power(maximum(1 - load(memberships, (k, tile)), 0), m) * load(mass, tile)
            dissent = doubt * _distance(squared_distance(values, tile, centres, k), trade_off)
        store(ring, (k, place), dissent)
        if place == 0:
            store(ring, (k, length), dissent)


@kernel
def flicm_step(
    first: int,
    last: int,
    values: Array,
    mass: Array,
    centres: Array,
    m: float,
    trade_off: TradeOff | None,
    stencil: Stencil,
    reach: int,
    borders: Array,
    memberships: Array,
    labels: Array,
    sums: Array,
    objective: Array,
) -> None:
    """Fill the last four, for FLICM or, with a `trade_off`, for KWFLICM. `labels` may be empty.

    What a pixel adds to its neighbours' costs follows from its last `memberships`. It is computed
    `reach` tiles ahead, before those are overwritten, into a ring of tiles that stays in the cache.
    The ring's first tile is repeated at its end, so that lanes can start anywhere. Other threads
    overwrite the tiles beyond these blocks, so `borders` must hold a copy of them.
    """
    (clusters, features), lanes, shifts = centres.shape, values.shape[2], stencil.shifts
    length, ahead = (2 * reach + 1) * lanes, first * BLOCK - reach
    ring = aligned_zeros((clusters, length + lanes, 1), values)
    costs = aligned_zeros((clusters, lanes), values)
    distances = aligned_zeros((clusters, lanes), values)
    traded = aligned_zeros((len(shifts), lanes), values)
    running = accumulators((clusters, features + 1), values)
    for block in range(first, last):
        objective[block] = 0
        for tile in tiles_of(block, values):
            while ahead <= tile + reach:
                before = memberships if first * BLOCK <= ahead < last * BLOCK else borders
                _put_dissents(ring, ahead, values, mass, centres, m, trade_off, before)
                ahead += 1
            if trade_off is not None:
                planes = trade_off.planes
                _trade_weights(traded, _place(planes, values, tile), stencil, planes)
            place, terms = tile * lanes % length, fill(values, 0)
            prefetch(mass, ahead + _EARLY)
            for d in range(features):
                prefetch(values, (ahead + _EARLY, d))
            for k in range(clusters):
                prefetch(memberships, (k, ahead + _EARLY))
                factor = fill(values, 0)
                for n in range(len(shifts)):
                    there = place + shifts[n]
                    there += length * ((there < 0) - (there >= length))
                    if trade_off is None:
                        factor += load(ring, (k, there)) * stencil.weights[n]
                    else:
                        factor += load(ring, (k, there)) * load(traded, n)
                terms += factor * load(mass, tile)
                distance = _distance(squared_distance(values, tile, centres, k), trade_off)
                store(distances, k, distance)
                store(costs, k, distance + factor)
            if len(labels):
                store(labels, tile, cheapest(costs))
            weigh(Fuzzy(m), costs, True)
            for k in range(clusters):
                store(memberships, (k, tile), load(costs, k))
                weight = power(load(costs, k), m) * load(mass, tile)
                terms += weight * load(distances, k)
                if trade_off is not None:
                    weight *= 1 - load(distances, k)
                add_weighted(running, k, weight, values, tile)
            objective[block] += total(terms)
        drain_into(sums, block, running)


@kernel
def window_step(
    first: int,
    last: int,
    values: Array,
    centres: Array,
    m: float,
    corrected: Array,
    stencil: Stencil,
    gains: Array,
    totals: Array,
    memberships: bool,
    shares: Array,
    labels: Array,
    sums: Array,
    objective: Array,
) -> None:
    """Fill the last four, for costs that are a weighted sum of |z - v|**2 over a window.

    z is in the planes `corrected`. The pixel itself weighs 1, and a neighbour `gains` times the
    stencil's weight; `totals` is the sum of those, and 0 outside the region. Such a cost is the
    total times (|the window's mean - v|**2 + its variance), so one look at the window serves all
    centres. The planes `shares` get u if `memberships` is true, and else u**m.
    """
    clusters, features = centres.shape
    costs = aligned_zeros((clusters, values.shape[2]), values)
    means = aligned_zeros((1, features, values.shape[2]), values)
    running = accumulators((clusters, features + 1), values)
    for block in range(first, last):
        objective[block] = 0
        for tile in tiles_of(block, values):
            place, variance = _place(corrected, values, tile), fill(values, 0)
            scale = 1 / maximum(load(totals, tile), 1)
            for d in range(features):
                sum_, squares = fill(values, 0), fill(values, 0)
                for n in range(len(stencil.shifts)):
                    z = load(corrected, (d, place + stencil.shifts[n]))
                    sum_ += z * stencil.weights[n]
                    squares += z * stencil.weights[n] * z
                z = load(corrected, (d, place))
                mean = (z + sum_ * load(gains, tile)) * scale
                variance += (z * z + squares * load(gains, tile)) * scale - mean * mean
                store(means, (0, d), mean)
            for k in range(clusters):
                store(costs, k, squared_distance(means, 0, centres, k) + maximum(variance, 0))
            store(labels, tile, cheapest(costs))
            objective[block] += total(weigh(Fuzzy(m), costs, memberships) * load(totals, tile))
            for k in range(clusters):
                store(shares, (k, place), load(costs, k) * minimum(load(totals, tile), 1))
                add_weighted(running, k, load(costs, k) * load(totals, tile), means, 0)
        drain_into(sums, block, running)


@kernel
def residual_step(
    first: int,
    last: int,
    values: Array,
    centres: Array,
    shares: Array,
    stencil: Stencil,
    totals: Array,
    penalty: Penalty,
    corrected: Array,
    paid: Array,
) -> None:
    """Move the planes `corrected` to x less its cheapest residual, given u**m in `shares`.

    `paid` (blocks,) gets the penalty of the residuals as they were before.
    """
    clusters, features = centres.shape
    pulls = aligned_zeros((clusters, values.shape[2]), values)
    for block in range(first, last):
        paid[block] = 0
        for tile in tiles_of(block, values):
            place, pull, terms = _place(shares, values, tile), fill(values, 0), fill(values, 0)
            for k in range(clusters):
                store(pulls, k, load(shares, (k, place)) + _around(shares, k, place, stencil))
                pull += load(pulls, k)
            for d in range(features):
                x, moment = load(values, (tile, d)), fill(values, 0)
                for k in range(clusters):
                    moment += load(pulls, k) * (x - centres[k, d])
                before = x - load(corrected, (d, place))
                sparse, dense = load(totals, tile) * penalty.sparse[d], fill(values, 0)
                if penalty.dense[d]:
                    dense = decay(before * before * (2 * penalty.falloff))[0] * penalty.dense[d]
                terms += sparse * abs(before) + dense * before * before
                moment -= maximum(minimum(moment, sparse * 0.5), sparse * -0.5)
                after = where(load(totals, tile) > 0, x - moment / (pull + dense), 0)
                store(corrected, (d, place), after)
            paid[block] += total(terms)


@kernel
def similarity_filter(
    first: int,
    last: int,
    values: Array,
    planes: Array,
    inside: Array,
    stencil: Stencil,
    lambda_g: float,
    filtered: Array,
) -> None:
    """Fill the planes `filtered` with FGFCM's mean of the neighbours in `planes`."""
    features, shifts = values.shape[1], stencil.shifts
    weights = aligned_zeros((len(shifts), values.shape[2]), values)
    for tile in range(first * BLOCK, min(last * BLOCK, len(values))):
        place, count, spread = _place(planes, values, tile), fill(values, 0), fill(values, 0)
        for n in range(len(shifts)):
            squared = fill(values, 0)
            for d in range(features):
                difference = load(planes, (d, place + shifts[n])) - load(values, (tile, d))
                squared += difference * difference
            store(weights, n, squared)
            count += load(inside, (0, place + shifts[n]))
            spread += load(inside, (0, place + shifts[n])) * squared
        rate, sum_ = where(spread > 0, count / (spread * lambda_g), 0), fill(values, 0)
        for n in range(len(shifts)):
            nearness = load(inside, (0, place + shifts[n])) * stencil.weights[n]
            store(weights, n, decay(load(weights, n) * rate)[0] * nearness)
            sum_ += load(weights, n)
        for d in range(features):
            x, shift = load(values, (tile, d)), fill(values, 0)
            for n in range(len(shifts)):
                shift += load(weights, n) * (load(planes, (d, place + shifts[n])) - x)
            store(filtered, (d, place), x + where(sum_ > 0, shift / sum_, 0))


@kernel
def sicm_step(
    first: int,
    last: int,
    values: Array,
    mass: Array,
    centres: Array,
    m: float,
    trust: Array,
    offsets: Array,
    gains: Array,
    memberships: Array,
    labels: Array,
    sums: Array,
    objective: Array,
) -> None:
    """Fill the last four, for the costs gain × (offset + the sum of trust × (x - v)**2).

    `trust` is (D, tiles, lanes), `offsets` (tiles, lanes) and `gains` (K,). A row of `sums`
    (blocks, K, 2 D + 1) has the sums of u**m trust x, of u**m trust, and of u.
    """
    clusters, features = centres.shape
    costs = aligned_zeros((clusters, values.shape[2]), values)
    running = accumulators((clusters, 2 * features + 1), values)
    for block in range(first, last):
        objective[block] = 0
        for tile in tiles_of(block, values):
            for k in range(clusters):
                cost = load(offsets, tile)
                for d in range(features):
                    difference = load(values, (tile, d)) - centres[k, d]
                    cost += difference * difference * load(trust, (d, tile))
                store(costs, k, cost * gains[k])
            store(labels, tile, cheapest(costs))
            objective[block] += total(weigh(Fuzzy(m), costs, True) * load(mass, tile))
            for k in range(clusters):
                store(memberships, (k, tile), load(costs, k))
                accumulate(running, (k, 2 * features), load(costs, k), load(mass, tile))
                weight = power(load(costs, k), m) * load(mass, tile)
                for d in range(features):
                    trusted = load(trust, (d, tile))
                    accumulate(running, (k, d), weight * trusted, load(values, (tile, d)))
                    accumulate(running, (k, features + d), weight, trusted)
        drain_into(sums, block, running)

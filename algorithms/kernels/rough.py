"""One pass of a rough c-means model over the samples, in any number of views.

Shapes are those of `kernels.cmeans`, with L views. The adaptive threshold is a mean over all
samples, so a step takes two passes; distances cost less to compute twice than to store.
"""

from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.kernels.cmeans import (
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
    drain,
    fill,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from fuzzsweep.algorithms.kernels.powers import power
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Possibilistic, rescale, weigh

EUCLIDEAN, MAHALANOBIS, MANHATTAN = -1, -2, -3  # a view from 0 up is a row of `given`
CRISP, FUZZY, TYPICAL = 0, 1, 2  # a sample is graded by its distance, membership or typicality


class Geometry(NamedTuple):
    """How far each sample is from each centre, in each view."""

    views: Array  # (L,)
    centres: Array  # (K, D)
    whiteners: Array  # (K, D, D), upper triangular: Mahalanobis distance is |whitener (x - v)|
    given: Array  # (any, K, tiles, lanes): squared distances computed elsewhere


class Rules(NamedTuple):
    """What sets one rough model apart."""

    m: float
    lower: int  # the grade that weighs a sample in a lower approximation
    boundary: int  # and in a boundary: CRISP or FUZZY
    gap: int  # the grade whose two best values are compared with the threshold
    coupling: float = 0.0  # the other views' share in a view's costs
    transfer: float = 0.0  # and in its weights
    eta: bytes = b""  # of typicalities, as `Possibilistic` takes it


class Outputs(NamedTuple):
    """What a pass can fill. It does no work for an array that has no rows."""

    gaps: Array  # (blocks, L)
    sums: Array  # (blocks, L × 2 × K, D + 2): weighted features, weight and objective of a region
    scatter: Array  # (blocks, K × (D + 1), D + 1): lower triangle of the moments of (x - v, 1)
    memberships: Array  # (K, tiles, lanes), fused
    labels: Array  # (tiles, lanes)
    by_view: Array  # (L, K, tiles, lanes): memberships, or typicalities if the rules have them
    regions: Array  # (L, 2, tiles, lanes): a sample's two boundaries, or twice its lower one


@inline
def _cost(geometry: Geometry, view: int, values: Array, tile: int, k: int) -> Lanes:
    centres, features = geometry.centres, values.shape[1]
    if view == EUCLIDEAN:
        return squared_distance(values, tile, centres, k)
    cost = fill(values, 0)
    if view == MAHALANOBIS:
        for row in range(features):
            white = fill(values, 0)
            for d in range(row, features):
                white += (load(values, (tile, d)) - centres[k, d]) * geometry.whiteners[k, row, d]
            cost += white * white
        return cost
    if view == MANHATTAN:
        for d in range(features):
            cost += abs(load(values, (tile, d)) - centres[k, d])
        return cost * cost
    return load(geometry.given, (view, k, tile))


@inline
def _with_others(rows: Array, view: int, k: int, share: float) -> Lanes:
    """A view's value plus `share` of every other view's."""
    value = load(rows, (view, k))
    for other in range(len(rows)):
        if other != view:
            value += load(rows, (other, k)) * share
    return value


@inline
def _two_best(rows: Array, view: int) -> tuple[Lanes, Lanes]:
    """The two least of a view's rows."""
    least, next_least = load(rows, (view, 0)), fill(rows, np.inf)
    for k in range(1, rows.shape[1]):
        value = load(rows, (view, k))
        next_least = minimum(next_least, maximum(least, value))
        least = minimum(least, value)
    return least, next_least


@inline
def _holders(rows: Array, view: int, least: Lanes, next_least: Lanes) -> tuple[Lanes, Lanes]:
    """The two clusters whose rows have those values; ties go to the lowest."""
    last = rows.shape[1] - 1
    first = second = fill(rows, last)
    for k in range(last - 1, -1, -1):
        first = where(load(rows, (view, k)) == least, k, first)
    for k in range(last - 1, -1, -1):
        second = where(load(rows, (view, k)) == next_least, where(first == k, second, k), second)
    return first, second


@inline
def _add_scatter(
    running: Array, k: int, weight: Lanes, values: Array, tile: int, centres: Array
) -> None:
    features = values.shape[1]
    top = k * (features + 1)
    for row in range(features):
        offset = load(values, (tile, row)) - centres[k, row]
        accumulate(running, (top + features, row), weight, offset)
        offset *= weight
        for d in range(row + 1):
            accumulate(running, (top + row, d), offset, load(values, (tile, d)) - centres[k, d])
    accumulate(running, (top + features, features), weight, fill(values, 1))


@inline
def _add_to_region(
    sums: Array, row: int, weight: Lanes, cost: Lanes, values: Array, tile: int
) -> None:
    accumulate(sums, (row, values.shape[1] + 1), weight, cost)
    add_weighted(sums, row, weight, values, tile)


@inline
def _is_one_of(k: int, first: Lanes, second: Lanes, value: Lanes) -> Lanes:
    return where(first == k, value, where(second == k, value, 0))


@inline
def _couple(costs: Array, view: int, share: float, coupled: Array) -> None:
    for k in range(len(coupled)):
        store(coupled, k, _with_others(costs, view, k, share))


@kernel
def rough_pass(
    first: int,
    last: int,
    values: Array,
    mass: Array,
    geometry: Geometry,
    rules: Rules,
    thresholds: Array,
    out: Outputs,
) -> None:
    """Fill `out`. A sample is in a lower approximation if its gap exceeds `thresholds` (L,)."""
    views, (clusters, features) = len(geometry.views), geometry.centres.shape
    # In each view: squared distances, memberships, those to the m, and typicalities.
    room = aligned_zeros((5, views, clusters, values.shape[2]), values)
    costs, u, u_m, t = room[0], room[1], room[2], room[3]
    shares = aligned_zeros((clusters, values.shape[2]), values)
    gaps = accumulators((views,), values)
    sums = accumulators((out.sums.shape[1], features + 2), values)
    scatter = accumulators((out.scatter.shape[1], features + 1), values)
    summing, fusing = len(out.sums) > 0, len(out.scatter) + len(out.labels) > 0
    # Where u**m is all that is needed, it comes more cheaply than through u.
    plain = fusing or rules.gap == FUZZY or len(out.by_view) > 0
    fuzzy = plain or (summing and rules.boundary == FUZZY)
    grades = t if rules.lower == TYPICAL else u
    ranked = costs if rules.gap == CRISP else room[4]  # least is best

    for block in range(first, last):
        for tile in tiles_of(block, values):
            for view in range(views):
                for k in range(clusters):
                    store(costs, (view, k), _cost(geometry, geometry.views[view], values, tile, k))

            if fuzzy:
                for view in range(views):
                    weights = u_m[view]
                    _couple(costs, view, rules.coupling, weights)
                    weigh(Fuzzy(rules.m), weights, plain)
                    if plain:
                        for k in range(clusters):
                            store(u, (view, k), load(weights, k))
                            store(weights, k, power(load(weights, k), rules.m))
            if rules.lower == TYPICAL:
                _couple(costs, 0, 0.0, shares)
                rescale(Possibilistic(rules.m, rules.eta), shares)
                weigh(Possibilistic(rules.m, rules.eta), shares, True)
                for k in range(clusters):
                    store(t, (0, k), load(shares, k))

            if fusing:
                for k in range(clusters):
                    fused = _with_others(u, 0, k, 1.0) * (1 / views)
                    store(shares, k, -fused)
                    if len(out.scatter):
                        weight = power(fused, rules.m) * load(mass, tile)
                        _add_scatter(scatter, k, weight, values, tile, geometry.centres)
                    if len(out.memberships):
                        store(out.memberships, (k, tile), fused)
            if len(out.labels):
                store(out.labels, tile, cheapest(shares))

            for view in range(views):
                if rules.gap != CRISP:
                    for k in range(clusters):
                        store(ranked, (view, k), -load(grades, (view, k)))
                best, next_best = _two_best(ranked, view)
                gap, threshold = next_best - best, fill(values, thresholds[view])
                if len(out.gaps):
                    gap = sqrt(next_best) - sqrt(best) if rules.gap == CRISP else gap
                    accumulate(gaps, view, gap, load(mass, tile))
                    continue
                if rules.gap == CRISP:  # the same test on squared distances saves a root
                    threshold *= threshold + 2 * sqrt(best)
                a, b = _holders(ranked, view, best, next_best)
                b = where(gap > threshold, a, b)
                in_lower = where(a == b, load(mass, tile), 0)
                in_boundary = load(mass, tile) - in_lower

                if summing:
                    for k in range(clusters):
                        row, cost = 2 * view * clusters + k, load(costs, (view, k))
                        weight = _is_one_of(k, a, b, in_boundary)
                        if rules.boundary == FUZZY:
                            weight *= _with_others(u_m, view, k, rules.transfer)
                        _add_to_region(sums, row + clusters, weight, cost, values, tile)
                        weight = where(a == k, in_lower, 0)
                        if rules.lower == FUZZY:
                            weight *= _with_others(u_m, view, k, rules.transfer)
                        elif rules.lower == TYPICAL:
                            weight *= power(load(t, (0, k)), rules.m)
                            # t**m F + eta (1 - t)**m is t**m F / t.
                            cost = where(weight > 0, cost / load(t, (0, k)), 0)
                        _add_to_region(sums, row, weight, cost, values, tile)

                if len(out.memberships) and rules.lower == CRISP:
                    for k in range(clusters):
                        share = load(u, (view, k))
                        if rules.boundary == CRISP:
                            share = _is_one_of(k, a, b, fill(values, 0.5))
                        share = where(a == b, _is_one_of(k, a, b, fill(values, 1)), share)
                        store(out.memberships, (k, tile), share)
                if len(out.regions):
                    store(out.regions, (view, 0, tile), a)
                    store(out.regions, (view, 1, tile), b)
                if len(out.by_view):
                    for k in range(clusters):
                        store(out.by_view, (view, k, tile), load(grades, (view, k)))

        if len(out.gaps):
            for view in range(views):
                out.gaps[block, view] = drain(gaps, view)
        if summing:
            drain_into(out.sums, block, sums)
        if len(out.scatter):
            drain_into(out.scatter, block, scatter)

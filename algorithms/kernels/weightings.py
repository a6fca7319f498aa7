"""How a tile's costs become memberships and weights: all that sets one c-means model apart.

A weighting is a named tuple of its constants with a method `weigh(costs, memberships)`. `costs`
is (K, lanes) and is overwritten by the weights of the centre update or, if `memberships` is true,
by the memberships. It returns each sample's share of the objective. Costs are squared distances,
unless the weighting also has a method `rescale(costs)`, which then changes them first.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import overload

from fuzzsweep.algorithms.kernels.compiler import INLINE, inline
from fuzzsweep.algorithms.kernels.lanes import (
    Array,
    Lanes,
    fill,
    load,
    maximum,
    minimum,
    store,
    total,
    where,
)
from fuzzsweep.algorithms.kernels.powers import decay, exp2, log2, power


class Weighting(Protocol):
    def weigh(self, costs: Array, memberships: bool) -> Lanes: ...


def weigh(weighting: Weighting, costs: Array, memberships: bool) -> Lanes:
    """Call a weighting's method from a kernel, which is compiled for each kind of weighting."""
    return weighting.weigh(costs, memberships)


def _method_of(self: Any, costs: Any, memberships: Any) -> Any:
    return self.instance_class.weigh


overload(weigh, jit_options=INLINE, strict=False)(_method_of)


def rescale(weighting: Weighting, costs: Array) -> None:
    """Likewise for `rescale`, if the weighting has it."""
    raise TypeError("lanes exist only inside kernels")


def _rescaling_of(self: Any, costs: Any) -> Any:
    return getattr(self.instance_class, "rescale", lambda self, costs: None)


overload(rescale, jit_options=INLINE, strict=False)(_rescaling_of)


@inline
def least_of(costs: Array) -> Lanes:
    least = load(costs, 0)
    for k in range(1, len(costs)):
        least = minimum(least, load(costs, k))
    return least


@inline
def _normalise(costs: Array, shares: Lanes, m: float, memberships: bool) -> Lanes:
    """Divide by `shares` for memberships, or else by its m-th power; return shares**(1 - m)."""
    largest = 1 / shares
    damping = power(largest, m - 1)
    scale = largest if memberships else largest * damping
    for k in range(len(costs)):
        store(costs, k, load(costs, k) * scale)
    return damping


class Fuzzy(NamedTuple):
    """FCM (Qian et al. 2017, eq. 7): u goes as cost**(-1 / (m - 1)), and weights are u**m."""

    m: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least = least_of(costs)
        # With r = least / cost and p = r**(1 / (m - 1)): u = p / sum(p), u**m = p r / sum(p)**m.
        # Ratios cannot overflow, and centres at cost zero share the sample equally.
        shares = fill(costs, 0)
        for k in range(len(costs)):
            cost = load(costs, k)
            ratio = where(cost > least, least / cost, 1)
            share = power(ratio, 1 / (self.m - 1))
            shares += share
            store(costs, k, share if memberships else share * ratio)
        return least * _normalise(costs, shares, self.m, memberships)


class FuzzyScatter(NamedTuple):
    """Weights u**m × cost of FCM's u. They are u times the sample's share of the objective."""

    m: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        objective = weigh(Fuzzy(self.m), costs, True)
        for k in range(len(costs)):
            store(costs, k, load(costs, k) * objective)
        return objective


class Gaussian(NamedTuple):
    """Kernel FCM: FCM's u for the costs 1 - k, with k = exp(-cost / width); weights are u**m k."""

    m: float
    width: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least, shares = decay(least_of(costs) * (1 / self.width))[1], fill(costs, 0)
        for k in range(len(costs)):
            likeness, cost = decay(load(costs, k) * (1 / self.width))
            ratio = where(cost > least, least / cost, 1)
            share = power(ratio, 1 / (self.m - 1))
            shares += share
            store(costs, k, share if memberships else share * ratio * likeness)
        return 2 * least * _normalise(costs, shares, self.m, memberships)


class Nearest(NamedTuple):
    """k-means: the cheapest centre takes all the weight, the lowest if several tie.

    Its memberships would only repeat the labels, so it leaves the costs in their place.
    """

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least, left = least_of(costs), fill(costs, 1)
        if memberships:
            return least
        for k in range(len(costs)):
            weight = where(load(costs, k) > least, 0, left)
            left -= weight
            store(costs, k, weight)
        return least


class Entropic(NamedTuple):
    """MEC (Li and Mukaidono 1995): u goes as exp(-cost / gamma), and is its own weight."""

    gamma: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least, shares = least_of(costs), fill(costs, 0)
        for k in range(len(costs)):
            excess = load(costs, k) - least
            share = exp2(where(excess > 0, excess * (-1 / math.log(2) / self.gamma), 0))
            shares += share
            store(costs, k, share)
        largest = 1 / shares
        for k in range(len(costs)):
            store(costs, k, load(costs, k) * largest)
        return least - log2(shares) * (math.log(2) * self.gamma)


class Quadratic(NamedTuple):
    """FC-QR (Miyamoto and Umayahara 1998): u projects -cost / (2 gamma) onto the simplex."""

    gamma: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least = least_of(costs)
        for k in range(len(costs)):
            excess = load(costs, k) - least
            store(costs, k, where(excess > 0, excess * (0.5 / self.gamma), 0))
        # u = max(0, level - excess). Michelot's rule finds the level without sorting: each round
        # lowers it and drops a centre, until it is exact.
        level = fill(costs, 1)
        for _ in range(len(costs)):
            volume, count = fill(costs, 1), fill(costs, 0)
            for k in range(len(costs)):
                excess = load(costs, k)
                volume += where(excess < level, excess, 0)
                count = where(excess < level, count + 1, count)
            before, level = level, minimum(volume / count, level)
            if total(before - level) == 0:
                break
        squares = fill(costs, 0)
        for k in range(len(costs)):
            share = maximum(level - load(costs, k), 0)
            squares += share * share
            store(costs, k, share)
        return least + (2 * level - squares) * self.gamma


class Possibilistic(NamedTuple):
    """PCM (Krishnapuram and Keller 1993): u = 1 / (1 + (cost / eta)**(1 / (m - 1))), weights u**m.

    `eta` is the bytes of K float64s: unlike an array it can be hashed, and unlike a tuple it does
    not need a kernel for each K.
    """

    m: float
    eta: bytes

    def rescale(self, costs: Array) -> None:
        eta = np.frombuffer(self.eta, np.float64)
        for k in range(len(costs)):
            cost = load(costs, k)
            store(costs, k, where(cost > 0, cost * (1 / eta[k]), 0))

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        eta = np.frombuffer(self.eta, np.float64)
        objective = fill(costs, 0)
        # Only ratios up to 1 are raised to a power. A term of the objective is u**(m - 1) * cost.
        for k in range(len(costs)):
            cost = load(costs, k)
            ratio = where(cost > 1, 1 / cost, cost)
            odds = power(ratio, 1 / (self.m - 1))
            larger = 1 / (1 + odds)  # of u and 1 - u
            damping = power(larger, self.m - 1)
            objective += minimum(cost, 1) * damping * eta[k]
            if memberships:
                store(costs, k, larger * where(cost > 1, odds, 1))
            else:
                store(costs, k, larger * damping * where(cost > 1, odds * ratio, 1))
        return objective

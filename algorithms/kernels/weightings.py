"""How a tile's costs become memberships and weights: all that sets one c-means model apart.

A weighting is a named tuple of its constants with a method `weigh(costs, memberships)`. `costs`
is (K, lanes) and is overwritten by the weights of the centre update or, if `memberships` is true,
by the memberships. It returns each sample's share of the objective.
"""

from typing import Any, NamedTuple, Protocol

from numba.extending import overload

from fuzzsweep.algorithms.kernels.compiler import INLINE
from fuzzsweep.algorithms.kernels.lanes import Array, Lanes, fill, load, minimum, store, where
from fuzzsweep.algorithms.kernels.powers import power


class Weighting(Protocol):
    def weigh(self, costs: Array, memberships: bool) -> Lanes: ...


def weigh(weighting: Weighting, costs: Array, memberships: bool) -> Lanes:
    """Call a weighting's method from a kernel, which is compiled for each kind of weighting."""
    return weighting.weigh(costs, memberships)


def _method_of(self: Any, costs: Any, memberships: Any) -> Any:
    return self.instance_class.weigh


overload(weigh, jit_options=INLINE, strict=False)(_method_of)


class Fuzzy(NamedTuple):
    """FCM (Qian et al. 2017, eq. 7): u goes as cost**(-1 / (m - 1)), and weights are u**m."""

    m: float

    def weigh(self, costs: Array, memberships: bool) -> Lanes:
        least = load(costs, 0)
        for k in range(1, len(costs)):
            least = minimum(least, load(costs, k))
        # With r = least / cost and p = r**(1 / (m - 1)): u = p / sum(p), u**m = p r / sum(p)**m.
        # Ratios cannot overflow, and centres at cost zero share the sample equally.
        total = fill(costs, 0)
        for k in range(len(costs)):
            cost = load(costs, k)
            ratio = where(cost > least, least / cost, 1)
            share = power(ratio, 1 / (self.m - 1))
            total += share
            store(costs, k, share if memberships else share * ratio)
        largest = 1 / total
        damping = power(largest, self.m - 1)
        scale = largest if memberships else largest * damping
        for k in range(len(costs)):
            store(costs, k, load(costs, k) * scale)
        return least * damping

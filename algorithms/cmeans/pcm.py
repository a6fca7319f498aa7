"""Possibilistic c-means (Krishnapuram and Keller 1993)."""

from dataclasses import dataclass

from fuzzsweep.algorithms.cmeans.fcm import fcm_start, fuzzifier, spreads
from fuzzsweep.algorithms.cmeans.transfer import Transfer
from fuzzsweep.algorithms.cmeans.weighted import Weighted
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Samples
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Possibilistic, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne, Positive
from fuzzsweep.algorithms.sharing import shared


@dataclass(eq=False, repr=False, kw_only=True)
class PCM(Weighted):
    """Minimises the sum of u**m |x - v|**2 + eta (1 - u)**m; memberships need not sum to 1.

    A named `init` seeds FCM, whose centres are the start. `eta_` (K,) is `kappa` times the
    clusters' `spreads` there, and stays fixed. `m` and `m_` are as in `FCM`.
    """

    m: OptionalAboveOne = None
    kappa: Positive = 1.0

    def _prepare(
        self, tiles: Samples, n_clusters: int, init: Init, seed: int
    ) -> tuple[Weighting, Centres]:
        self.m_ = fuzzifier(self.m, tiles)
        start = fcm_start(tiles, n_clusters, init, self.m_, seed)
        self.eta_ = float(self.kappa) * shared(spreads, tiles, start, self.m_)
        return Possibilistic(self.m_, self.eta_.tobytes()), start

    def _shares(self, tiles: Samples, centres: Centres, memberships: Array) -> Array:
        # Centres that coincide keep different memberships, since each has its own eta.
        return tiles.partition(Fuzzy(2.0), centres)[0]


@dataclass(eq=False, repr=False, kw_only=True)
class KLTPCM(Transfer, PCM):
    """`PCM` with the three stages of `Transfer`."""

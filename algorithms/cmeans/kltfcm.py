"""KL-TFCM (Qian et al., Knowledge-Based Systems 130:33-50, 2017)."""

from dataclasses import dataclass

from fuzzsweep.algorithms.cmeans.fcm import FCM
from fuzzsweep.algorithms.cmeans.transfer import Transfer
from fuzzsweep.algorithms.kernels.weightings import Fuzzy, Weighting
from fuzzsweep.algorithms.parameters import OptionalAboveOne


@dataclass(eq=False, repr=False, kw_only=True)
class KLTFCM(Transfer, FCM):
    """Knowledge-leveraged transfer fuzzy c-means: `FCM` with the three stages of `Transfer`.

    `m` is the fuzzifier of stages I and III. In stage II, `m1` is that of the memberships and
    `m2` that of the matching degrees; both default to `m`.
    """

    m1: OptionalAboveOne = None

    def _matching_weighting(self, weighting: Weighting) -> Weighting:
        return weighting if self.m1 is None else Fuzzy(float(self.m1))

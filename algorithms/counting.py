"""The base of our methods for images, which can find the number of clusters."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from fuzzsweep.algorithms.cmeans.fcm import FCM
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.estimator import Clusterer
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.parameters import OptionalCount

_MOST_PLAIN = 10  # clusters, among samples that are no image


def _crispness(model: FCM) -> float:
    """The partition coefficient, rescaled to run from 0 to 1 whatever the number of clusters."""
    coefficient = np.square(model.membership_).sum(axis=1).mean()
    return float(1 - (1 - coefficient) * model.n_clusters / (model.n_clusters - 1))


@dataclass(eq=False, repr=False)
class Counting(Clusterer):
    """A fit sets `n_clusters_` to `n_clusters`, or if that is None, to the number it finds."""

    n_clusters: OptionalCount = None  # type: ignore[assignment]

    def _without_neighbours(self, X: Array, seed: int) -> FCM:
        """Plain FCM, for samples that are no image. It finds the number of the crispest fit."""
        warnings.warn("No image_shape was given, so no sample has neighbours.", stacklevel=3)
        if self.n_clusters is None and np.ptp(X, axis=0).any():
            most = min(math.isqrt(len(X)), _MOST_PLAIN)  # or a cluster for each sample would win
            counts = range(2, max(most, 2) + 1)
            with warnings.catch_warnings(action="ignore", category=CollapseWarning):
                model = max((FCM(k, random_state=seed).fit(X) for k in counts), key=_crispness)
        else:
            model = FCM(self.n_clusters or 1, random_state=seed).fit(X)
        self.n_clusters_ = model.n_clusters
        return model

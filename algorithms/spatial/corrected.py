"""The base of the models that estimate a correction of the image while they cluster it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.starts import Init
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.neighbourhood import Window
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.spatial import Stencil, window_step
from fuzzsweep.algorithms.spatial.base import Spatial
from fuzzsweep.algorithms.spatial.frame import Frame


class WindowCosts:
    """Costs that are a weighted sum of |z - v|**2 over a pixel's window, for a corrected image z.

    The pixel itself weighs 1, and its neighbours as the stencil says or, if `alpha` is given, in
    those proportions but `alpha` together.

    Attributes
    ----------
    corrected : planes of z, at first the samples. A model changes them between the steps.
    shares : planes of u**m, from the last step.
    totals : (tiles, lanes), the whole weight of each window.
    """

    def __init__(
        self, frame: Frame, stencil: Stencil, fuzzifier: float, clusters: int, alpha: float | None
    ) -> None:
        self.frame, self.stencil, self._m, tiles = frame, stencil, fuzzifier, frame.tiles
        self.corrected, self.shares = frame.planes(tiles.n_features), frame.planes(clusters)
        frame.tiled(self.corrected)[:] = tiles.values.transpose(1, 0, 2)
        others, self._gains = frame.weight_inside(stencil), tiles.mass.copy()
        if alpha is not None:
            np.divide(alpha, others, out=self._gains, where=others > 0)
        self.totals = tiles.mass * (1 + self._gains * others)
        self._labels = np.empty(tiles.mass.shape, np.int32)

    def step(self, centres: Centres, memberships: bool = False) -> WeightedSums:
        tiles, (clusters, features) = self.frame.tiles, centres.shape
        sums, objective = np.empty((tiles.blocks, clusters, features + 1)), np.empty(tiles.blocks)
        model = tiles.narrow(centres), self._m, self.corrected
        window = self.stencil, self._gains, self.totals
        outputs = self.shares, self._labels, sums, objective
        tiles.run(window_step, clusters + 4, *model, *window, memberships, *outputs)
        return WeightedSums(np.add.reduce(sums), float(objective.sum()))

    def partition(self, centres: Centres) -> tuple[Array, Array]:
        self.step(centres, memberships=True)
        return self.frame.partition(self.frame.tiled(self.shares), self._labels)

    def correction(self) -> Array:
        """The samples less z, (N, D)."""
        frame = self.frame
        return frame.gather(frame.tiles.values.transpose(1, 0, 2) - frame.tiled(self.corrected))


@dataclass(eq=False, repr=False, kw_only=True)
class Corrected(Spatial):
    """An iteration updates the memberships, then the centres, and then the correction."""

    window: Window = 3
    init: Init = "random"

    def _alternate(
        self,
        samples: Tiles,
        costs: WindowCosts,
        correct: Callable[[Centres], tuple[Centres, float]],
        dtype: Any,
    ) -> Self:
        """`correct` changes `costs.corrected`, and returns the centres and the penalty it paid."""

        def step(centres: Centres) -> WeightedSums:
            sums = costs.step(centres)
            centres, penalty = correct(sums.means(centres))
            return WeightedSums.of(centres, 1, sums.objective + penalty)

        centres = self._descend(samples, step, self._fcm_start(samples))
        return self._keep(samples, centres, costs.partition(centres), dtype)

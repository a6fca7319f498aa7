"""Rough c-means (Lingras and West 2004) and rough-fuzzy c-means (Maji and Pal 2007)."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.rough import CRISP, FUZZY, Rules
from fuzzsweep.algorithms.parameters import AboveOne
from fuzzsweep.algorithms.rough.base import THRESHOLD, Regions, RoughPredictor, Threshold, euclidean
from fuzzsweep.algorithms.sharing import shared


def _widest_range(tiles: Tiles) -> float:
    counted = tiles.weights > 0
    return max(float(np.ptp(feature[counted])) for feature in tiles.rows().T)


class _CrispLower(RoughPredictor):
    def _fit_rules(self, tiles: Tiles, dtype: Any, rules: Rules, threshold: Threshold) -> Self:
        def regions_at(centres: Centres) -> Regions:
            return Regions.of(tiles, euclidean(tiles, centres), rules, threshold)

        start = self._start(tiles, self.init, rules.m)
        centres = self._descend(tiles, lambda v: regions_at(v).step(v, self.w), start)
        return self._keep_regions(tiles, centres, regions_at(centres), dtype)


@dataclass(eq=False, repr=False, kw_only=True)
class RCM(_CrispLower):
    """Rough c-means: every sample of a region counts the same.

    `threshold` defaults to 2% of the widest feature's range. `membership_` is 1 in a lower
    approximation and a half in each boundary. See `RoughCMeans` for the rest.
    """

    threshold: Annotated[Threshold | None, THRESHOLD.or_none()] = None  # type: ignore[assignment]

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        threshold = self.threshold
        if threshold is None:
            threshold = 0.02 * shared(_widest_range, tiles)
        return self._fit_rules(tiles, dtype, Rules(2.0, CRISP, CRISP, CRISP), threshold)


@dataclass(eq=False, repr=False, kw_only=True)
class RFCM(_CrispLower):
    """Rough-fuzzy c-means: a sample counts 1 in a lower approximation and u**m in a boundary.

    `gap` is between a sample's two least distances or, as in Maji and Pal, between its two largest
    memberships. `membership_` is crisp in the lower approximations. See `RoughCMeans` for the rest.
    """

    m: AboveOne = 2.0
    gap: Literal["distance", "membership"] = "distance"

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        rules = Rules(float(self.m), CRISP, FUZZY, CRISP if self.gap == "distance" else FUZZY)
        return self._fit_rules(tiles, dtype, rules, self.threshold)

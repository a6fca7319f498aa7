"""Rough c-means (Lingras and West 2004) and rough-fuzzy c-means (Maji and Pal 2007)."""

from __future__ import annotations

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
    """Rough c-means.

    A sample whose two best clusters differ by more than a threshold lies in the lower approximation
    of the best, and any other in the boundaries of both. A centre blends the means of its two
    regions. Every sample of a region counts the same.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    w : float, default=0.8
        The weight of the lower approximation's mean in a centre, between 0.5 and 1.
    threshold : float, "adaptive" or None, default=None
        The gap between its two least distances beyond which a sample is in a lower approximation.
        None is 2% of the widest feature's range, and "adaptive" is the mean gap in each iteration.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=50
        The most updates of the centres.
    tol : float, default=1e-5
        Stop when no centre moves by more than this fraction of the data's spread.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        1 in a lower approximation, and a half in each boundary.
    labels_ : array (N,)
        The nearest centre.
    threshold_ : array (1,)
        The threshold at the final centres.
    lower_approximation_ : boolean array (1, N, K)
        Whether a sample is in a cluster's lower approximation.
    boundary_ : boolean array (1, N, K)
        Whether a sample is in a cluster's boundary.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. It may rise, as samples change their regions.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Lingras and West 2004.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> RCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    threshold: Annotated[Threshold | None, THRESHOLD.or_none()] = None  # type: ignore[assignment]

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        threshold = self.threshold
        if threshold is None:
            threshold = 0.02 * shared(_widest_range, tiles)
        return self._fit_rules(tiles, dtype, Rules(2.0, CRISP, CRISP, CRISP), threshold)


@dataclass(eq=False, repr=False, kw_only=True)
class RFCM(_CrispLower):
    """Rough-fuzzy c-means.

    A sample whose two best clusters differ by more than a threshold lies in the lower approximation
    of the best, and any other in the boundaries of both. A centre blends the means of its two
    regions. A sample counts 1 in a lower approximation and u**m in a boundary.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters, K.
    gap : {"distance", "membership"}, default="distance"
        Whether the gap is between a sample's two least distances or, as in the paper, between its
        two largest memberships.
    w : float, default=0.8
        The weight of the lower approximation's mean in a centre, between 0.5 and 1.
    threshold : float or "adaptive", default="adaptive"
        The gap between its two best clusters beyond which a sample is in a lower approximation.
        "adaptive" is the mean gap in each iteration.
    m : float, default=2.0
        The fuzzifier, above 1.
    init : {"k-means++", "random", "points", "histogram"} or array (K, D), default="k-means++"
        The start. "random" draws memberships, and "points" samples.
    max_iter : int, default=50
        The most updates of the centres.
    tol : float, default=1e-5
        Stop when no centre moves by more than this fraction of the data's spread.
    random_state : int, RandomState or None, default=None
        Seeds the start.

    Attributes
    ----------
    cluster_centers_ : array (K, D)
        The centres, in the units of X.
    membership_ : array (N, K)
        Each row sums to 1. It is crisp in a lower approximation.
    labels_ : array (N,)
        The cluster of largest membership.
    threshold_ : array (1,)
        The threshold at the final centres.
    lower_approximation_ : boolean array (1, N, K)
        Whether a sample is in a cluster's lower approximation.
    boundary_ : boolean array (1, N, K)
        Whether a sample is in a cluster's boundary.
    n_iter_ : int
        The number of updates made.
    objective_history_ : array (n_iter_,)
        The objective before each update. It may rise, as samples change their regions.
    collapsed_ : bool
        Whether two centres ended on one cluster.

    References
    ----------
    Maji and Pal 2007.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [8, 8], [9, 8], [8, 9], [9, 9]]
    >>> RFCM(2, init=[[2, 2], [7, 7]]).fit(X).predict([[1, 2], [8, 7]]).tolist()
    [0, 1]
    """

    m: AboveOne = 2.0
    gap: Literal["distance", "membership"] = "distance"

    def _fit(self, tiles: Tiles, dtype: Any) -> Self:
        rules = Rules(float(self.m), CRISP, FUZZY, CRISP if self.gap == "distance" else FUZZY)
        return self._fit_rules(tiles, dtype, rules, self.threshold)

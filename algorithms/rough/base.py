"""What the rough c-means models share (Lingras and West 2004; Zhao et al. 2024).

A sample whose two best clusters differ by more than a threshold lies in the lower approximation of
the best; any other lies in the boundaries of both. A centre blends the means of its two regions.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np

from fuzzsweep.algorithms.cmeans.base import CMeans, underflows
from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import Predictor
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.rough import EUCLIDEAN, Geometry, Outputs, Rules, rough_pass
from fuzzsweep.algorithms.parameters import Allowed, number

THRESHOLD = Allowed(
    "'adaptive' or a number of at least 0",
    lambda v: v == "adaptive" if isinstance(v, str) else isinstance(v, Real) and float(v) >= 0,
)
Threshold: TypeAlias = Annotated[float | Literal["adaptive"], THRESHOLD]


@cache
def _no_outputs(dtype: np.dtype[Any]) -> Outputs:
    """Empty arrays of the types that the kernel expects. It fills only those that are replaced."""
    return Outputs(
        gaps=np.empty((0, 0)),
        sums=np.empty((0, 0, 0)),
        scatter=np.empty((0, 0, 0)),
        memberships=np.empty((0, 0, 0), dtype),
        labels=np.empty((0, 0), np.int32),
        by_view=np.empty((0, 0, 0, 0), dtype),
        regions=np.empty((0, 0, 0, 0), np.int32),
    )


@cache
def _one_view(dtype: np.dtype[Any]) -> Geometry:
    return Geometry(np.array([EUCLIDEAN]), *(np.empty((0,) * n, dtype) for n in (2, 3, 4)))


def euclidean(tiles: Tiles, centres: Centres) -> Geometry:
    dtype = tiles.values.dtype
    return _one_view(dtype)._replace(centres=centres.astype(dtype, order="C"))


@dataclass(frozen=True, eq=False)
class Regions:
    """The samples' approximations at given centres. Nothing per sample is kept until asked for."""

    tiles: Tiles
    geometry: Geometry
    rules: Rules
    thresholds: Array  # (L,)

    @classmethod
    def of(cls, tiles: Tiles, geometry: Geometry, rules: Rules, threshold: Threshold) -> Regions:
        """Split at `threshold`; "adaptive" is each view's mean gap."""
        regions = cls(tiles, geometry, rules, np.zeros(len(geometry.views)))
        if len(geometry.centres) == 1:
            regions.thresholds[:] = -1  # a lone cluster has no boundary
        elif isinstance(threshold, str):
            gaps = np.empty((tiles.blocks, len(geometry.views)))
            regions.fill(gaps=gaps)
            regions.thresholds[:] = np.add.reduce(gaps) / tiles.total_weight
        else:
            regions.thresholds[:] = threshold
        return regions

    def fill(self, **wanted: Array) -> None:
        """Make a pass that fills these fields of `Outputs`."""
        tiles, geometry = self.tiles, self.geometry
        out = _no_outputs(tiles.values.dtype)._replace(**wanted)
        work = 2 * len(geometry.views) * len(geometry.centres)
        tiles.run(rough_pass, work, tiles.mass, geometry, self.rules, self.thresholds, out)

    def step(self, centres: Centres, w: float, **also: Array) -> WeightedSums:
        """The next centres: w × the lower mean + (1 - w) × the boundary's, averaged over views.

        If one region has no weight the other counts in full; if neither has, the centre stays.
        """
        views, (clusters, features) = len(self.thresholds), centres.shape
        sums = np.empty((self.tiles.blocks, views * 2 * clusters, features + 2))
        self.fill(sums=sums, **also)
        sums = np.add.reduce(sums).reshape(views, 2, clusters, features + 2)
        weights, shares = sums[..., -2], np.array([[w], [1 - w]])
        staying: Array | float = 0.0
        if not weights.all():
            held = weights > 0
            shares = np.where(held[:, ::-1], shares, 1) * held
            weights = np.where(held, weights, 1)
            staying = (~held.any(axis=1)).sum(axis=0)[:, None] * centres
        means = sums[..., :-2] / weights[..., None]
        points = (shares[..., None] * means).sum(axis=(0, 1)) + staying
        return WeightedSums.of(points, views, float((shares * sums[..., -1]).sum()))

    def _room(self, *leading: int, dtype: Any = None) -> Array:
        return np.empty((*leading, *self.tiles.mass.shape), dtype or self.tiles.values.dtype)

    def _of_samples(self, tiled: Array) -> Array:
        return self.tiles.expanded(self.tiles.untiled(tiled))

    def partition(self) -> tuple[Array, Array]:
        """Memberships (N, K) and labels (N,)."""
        memberships, labels = self._room(len(self.geometry.centres)), self._room(dtype=np.int32)
        self.fill(memberships=memberships, labels=labels)
        return self.tiles.untiled(memberships).T, self.tiles.untiled(labels)

    def view_memberships(self) -> Array:
        """(L, N, K)."""
        by_view = self._room(len(self.thresholds), len(self.geometry.centres))
        self.fill(by_view=by_view)
        return self._of_samples(by_view).transpose(0, 2, 1)

    def approximation(self, *, lower: bool) -> Array:
        """(L, N, K), true where a sample is in a cluster's lower approximation, or its boundary."""
        regions = self._room(len(self.thresholds), 2, dtype=np.int32)
        self.fill(regions=regions)
        best, other = self._of_samples(regions).transpose(1, 0, 2)[..., None]
        clusters = np.arange(len(self.geometry.centres))
        inside: Array = (best == clusters) | (other == clusters)
        inside &= (best == other) == lower
        return inside


@dataclass(eq=False, repr=False, kw_only=True)
class RoughCMeans(CMeans):
    """A model supplies its `Rules`, and its geometry if that is not plain Euclidean."""

    w: Annotated[float, number("between 0.5 and 1", lambda v: 0.5 < v < 1)] = 0.8
    threshold: Threshold = "adaptive"

    @property
    def _in_float64(self) -> bool:
        return underflows(getattr(self, "m", 2.0), self.n_clusters)

    def _keep_regions(self, tiles: Tiles, centres: Centres, regions: Regions, dtype: Any) -> Self:
        self._regions, self.threshold_ = regions, np.maximum(regions.thresholds, 0)
        return self._keep(tiles, centres, regions.partition(), dtype)

    @property
    def lower_approximation_(self) -> Array:
        """In each view, whether a sample is in a cluster's lower approximation: (L, N, K)."""
        return self._regions.approximation(lower=True)

    @property
    def boundary_(self) -> Array:
        """In each view, whether a sample is in a cluster's boundary: (L, N, K)."""
        return self._regions.approximation(lower=False)


class RoughPredictor(RoughCMeans, Predictor):
    """A rough model that places new samples, which it does not filter."""

    def _regions_of(self, X: Array) -> Regions:
        """New samples, at the fitted centres and thresholds."""
        fitted = self._regions
        tiles = Tiles.of(X, fitted.tiles.origin)
        views, *numbers = fitted.geometry
        geometry = Geometry(views, *(each.astype(tiles.values.dtype) for each in numbers))
        return replace(fitted, tiles=tiles, geometry=geometry)

    def _partition(self, X: Array) -> tuple[Array, Array]:
        return self._regions_of(X).partition()

"""A Gaussian for each region, drawn towards the covariance that the regions have in common.

Their covariances are what finds the cues: a feature counts as far as it varies less within regions
than between them.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.kernels.gaussians import DOUBLES, factorise, move, student_costs, whiten
from fuzzsweep.algorithms.kernels.lanes import TILE_BYTES, Array, aligned_zeros
from fuzzsweep.algorithms.scoring.contingency import renumbered

_COMMON = 0.1  # the common covariance weighs as much as this share of the cells
_TAILS = 8.0  # degrees of freedom of a cell's cost, so that an odd cell does not leave its region


class Features(NamedTuple):
    """The cells' features after a leading 1, in the two layouts that the kernels take."""

    depth: int  # D + 1
    rows: Array  # (cells, P, 1), float64
    tiles: Array  # (tiles, an even number of features, lanes), float32

    @classmethod
    def of(cls, features: Array) -> "Features":
        count, depth, lanes = len(features), features.shape[1] + 1, TILE_BYTES // 4
        padded = lanes * math.ceil(count / lanes), DOUBLES * math.ceil(depth / DOUBLES)
        rows = aligned_zeros(padded, np.empty(0))
        rows[:count, 0], rows[:count, 1:depth] = 1, features
        even = depth + depth % 2
        tiles = aligned_zeros((len(rows) // lanes, even, lanes), np.empty(0, np.float32))
        tiles[:] = rows.reshape(len(tiles), lanes, -1)[..., :even].transpose(0, 2, 1)
        return cls(depth, rows[:count, :, None], tiles)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Regions of cells, with the moments from which their Gaussians follow."""

    features: Features
    labels: Array  # (cells,), which use every number from 0
    moments: Array  # (K, P, P, 1); see `kernels.gaussians`

    @classmethod
    def of(cls, features: Features, labels: Array) -> "Gaussians":
        size = features.rows.shape[1]
        moments = np.zeros((labels.max() + 1, size, size, 1))
        return cls(features, np.full(len(labels), -1), moments).moved(labels)

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def sizes(self) -> Array:
        return self.moments[:, 0, 0, 0]

    def moved(self, labels: Array) -> "Gaussians":
        """The regions once cells have taken these labels. Those that are left empty are dropped."""
        labels, moments = labels.astype(np.intp, copy=False), self.moments.copy()
        move(self.features.rows, self.features.depth, self.labels, labels, moments)
        if not (used := moments[:, 0, 0, 0] > 0).all():
            labels, moments = renumbered(labels), moments[used]
        return Gaussians(self.features, labels, moments)

    def joined(self, first: Array, second: Array) -> "Gaussians":
        """The regions once these disjoint pairs are merged."""
        into, moments = np.arange(len(self)), self.moments.copy()
        into[second] = first
        moments[first] += moments[second]
        kept = into == np.arange(len(self))
        return Gaussians(self.features, renumbered(into).take(self.labels), moments[kept])

    @property
    def _prior(self) -> float:
        """How many cells the common covariance counts as."""
        return _COMMON * len(self.labels)

    @cached_property
    def _common(self) -> Array:
        """Its lower triangle (D, D)."""
        own = slice(1, self.features.depth)
        sums, products = self.moments[:, own, 0, 0], self.moments.sum(axis=0)[own, own, 0]
        return np.asarray((products - sums.T / self.sizes @ sums) / len(self.labels))

    def _factorised(self, pairs: Array, keep: bool) -> tuple[Array, Array]:
        batches, depth = math.ceil(len(pairs) / DOUBLES), self.features.depth
        roots = aligned_zeros((batches if keep else 1, depth, depth, DOUBLES), self.moments)
        volumes = np.empty((batches, DOUBLES))
        factorise(self.moments, pairs, self._common, self._prior, roots, volumes)
        return roots, volumes.ravel()[: len(pairs)]

    @property
    def alone(self) -> Array:
        """Each region as a pair (K, 2) with itself."""
        return np.arange(len(self)).repeat(2).reshape(-1, 2)

    def code_lengths(self, pairs: Array) -> tuple[Array, Array]:
        """The sizes of the unions of pairs (M, 2), and the nats that their cells take.

        The nats leave out a constant for each cell.
        """
        first, second = pairs.T
        sizes = self.sizes[first] + self.sizes[second] * (first != second)
        empty = np.log(
            np.linalg.cholesky(self._common + np.eye(len(self._common))).diagonal()
        ).sum()
        volumes = self._factorised(pairs, keep=False)[1]
        return sizes, (sizes + self._prior) * volumes - self._prior * empty

    def costs(self) -> Array:
        """The nats (K, cells) that each cell would take in each region, under Student's t.

        The rows are padded to whole tiles.
        """
        (roots, volumes), tiles = self._factorised(self.alone, keep=True), self.features.tiles
        whiteners = np.zeros((len(self), tiles.shape[1], tiles.shape[1]), np.float32)
        # The ridge stands for noise in the features, so every cell pays for that noise too.
        traces = np.empty(len(self))
        whiten(roots, self.sizes + self._prior, whiteners, traces)
        costs = np.empty((len(self), len(tiles), tiles.shape[2]), np.float32)
        weight = (_TAILS + len(self._common)) / 2
        student_costs(tiles, whiteners, traces, volumes, _TAILS, weight, costs)
        return costs.reshape(len(self), -1)

"""Samples laid out for the kernels, and the passes that the kernels make over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.threads import over_blocks
from fuzzsweep.algorithms.kernels import cmeans, seeding
from fuzzsweep.algorithms.kernels.lanes import TILE_BYTES, Array, aligned_zeros
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.sharing import read_only

_STARVED = 1e-18  # a float32 sum of weights this small may have lost terms to underflow


@dataclass(frozen=True, eq=False)
class Tiles:
    """N samples in D dimensions, centred so that a large offset costs no precision.

    Every centre that a method here takes or returns is relative to `origin`.
    """

    values: Array  # (tiles, D, lanes)
    mass: Array  # (tiles, lanes): how often a sample counts; 0 in the last tile's padding
    n_samples: int
    origin: Array  # (D,)
    variance: float  # the samples' mean squared distance from their mean

    @classmethod
    def of(cls, X: Array, origin: Array | None = None) -> "Tiles":
        """Tile finite float32 or float64 samples around `origin`, by default their mean."""
        X = read_only(np.ascontiguousarray(X))
        mean, variance = cmeans.moments(X)
        origin = mean if origin is None else origin
        reach = variance + np.square(mean - origin).sum()
        if not reach < 1e280 or (reach < 1e-280 and (X[0] != X).any()):
            raise ValueError("The squares of X do not fit in float64: rescale X.")
        dtype = X.dtype if reach == 0 or 1e-20 < reach < 1e20 else np.dtype(np.float64)
        lanes = TILE_BYTES // dtype.itemsize
        count = -(-len(X) // lanes)
        values = aligned_zeros((count, X.shape[1], lanes), np.empty(0, dtype))
        cmeans.lay_out(X, read_only(origin), values)
        mass = aligned_zeros((count, lanes), values)
        mass.reshape(-1)[: len(X)] = 1
        return cls(read_only(values), read_only(mass), len(X), read_only(origin), variance)

    @classmethod
    def uncentred(cls, X: Array) -> "Tiles":
        """X in float64, where it lies, for models that change if the samples are shifted."""
        return cls.of(X.astype(float, copy=False), np.zeros(X.shape[1]))

    def __sizeof__(self) -> int:
        return self.values.nbytes + self.mass.nbytes

    @cached_property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def blocks(self) -> int:
        return -(-len(self.values) // cmeans.BLOCK)

    def rows(self) -> Array:
        """A copy of the centred samples, (N, D)."""
        return self.values.transpose(0, 2, 1).reshape(-1, self.n_features)[: self.n_samples]

    def tiled(self, values: Array, padding: float = 0) -> Array:
        """Numbers that belong to the samples, (..., N), as (..., tiles, lanes)."""
        tiled = aligned_zeros((*values.shape[:-1], *self.mass.shape), self.mass)
        flat = tiled.reshape(*values.shape[:-1], self.mass.size)
        flat[..., : self.n_samples], flat[..., self.n_samples :] = values, padding
        return tiled

    def untiled(self, tiled: Array) -> Array:
        """A view of (..., tiles, lanes) as (..., N)."""
        return tiled.reshape(*tiled.shape[:-2], self.mass.size)[..., : self.n_samples]

    def counting(self, counts: Array) -> "Tiles":
        """The same samples, each standing for as many as `counts` (N,) says."""
        return replace(self, mass=read_only(self.tiled(counts)))

    @cached_property
    def _doubled(self) -> "Tiles":
        return Tiles.uncentred(self.rows()).counting(self.untiled(self.mass))

    def run(self, kernel: Callable[..., None], clusters: int, *arguments: Any) -> None:
        """Call `kernel(first, last, values, *arguments)` over all blocks, on threads if it pays."""
        work = self.n_samples * (self.n_features + 4) * clusters
        over_blocks(kernel, self.blocks, work, self.values, *arguments)

    def weighted_sums(self, weighting: Weighting, centres: Centres) -> WeightedSums:
        """One c-means step."""
        clusters, features = centres.shape
        sums, objective = np.empty((self.blocks, clusters, features + 1)), np.empty(self.blocks)
        narrow = centres.astype(self.values.dtype, order="C")
        self.run(cmeans.weighted_sums, clusters, self.mass, narrow, weighting, sums, objective)
        total = np.add.reduce(sums)
        if self.values.itemsize == 4 and not min(total[:, -1].tolist()) > _STARVED:
            return self._doubled.weighted_sums(weighting, centres)
        return WeightedSums(total, sum(objective.tolist()))

    def partition(self, weighting: Weighting, centres: Centres) -> tuple[Array, Array]:
        """Memberships (N, K) and labels (N,)."""
        memberships = np.empty((len(centres), *self.mass.shape), self.values.dtype)
        labels = np.empty(self.mass.shape, np.int32)
        narrow = centres.astype(self.values.dtype, order="C")
        self.run(cmeans.partition, len(centres), narrow, weighting, memberships, labels)
        return self.untiled(memberships).T, self.untiled(labels)

    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres:
        """Samples to start from, spread out by greedy k-means++."""
        draws = np.random.default_rng(seed).random((n_clusters, 2 + int(np.log(n_clusters))))
        centres = np.empty((n_clusters, self.n_features), self.values.dtype)
        seeding.kmeans_plus_plus(self.values, self.mass, draws, self.mass.copy(), centres)
        return centres.astype(np.float64)

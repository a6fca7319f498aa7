"""Samples laid out for the kernels, and the passes that the kernels make over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.threads import over_blocks
from fuzzsweep.algorithms.kernels import cmeans, seeding
from fuzzsweep.algorithms.kernels.lanes import TILE_BYTES, Array, aligned_zeros
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.sharing import read_only

STARVED = 1e-18  # a float32 sum of weights this small may have lost terms to underflow


def precision(dtype: np.dtype[Any], reach: float, constant: Callable[[], bool]) -> np.dtype[Any]:
    """The type for tiles of samples whose mean squared distance from the origin is `reach`."""
    if not reach < 1e280 or (reach < 1e-280 and not constant()):
        raise ValueError("The squares of X do not fit in float64: rescale X.")
    return dtype if reach == 0 or 1e-20 < reach < 1e20 else np.dtype(np.float64)


def is_starved(sums: WeightedSums, dtype: np.dtype[Any]) -> bool:
    """Whether a cluster has so little weight that the step must be made again in float64."""
    return dtype.itemsize == 4 and not min(sums.weights.tolist()) > STARVED


class Samples(Protocol):
    """What the loop and its starts ask of samples: `Tiles`, or a Dask array's `Chunks`."""

    @property
    def n_features(self) -> int: ...
    @property
    def origin(self) -> Array: ...
    @property
    def variance(self) -> float: ...
    @property
    def total_weight(self) -> float: ...
    @property
    def n_counted(self) -> int: ...
    @property
    def weights(self) -> Array | float: ...

    def weighted_sums(self, weighting: Weighting, centres: Centres) -> WeightedSums: ...
    def partition(self, weighting: Weighting, centres: Centres) -> tuple[Array, Array]: ...
    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres: ...
    def random_means(self, n_clusters: int, m: float, seed: int) -> Centres: ...
    def random_points(self, n_clusters: int, seed: int) -> Centres: ...
    def farthest(self, centres: Centres) -> Array: ...
    def median(self, values: Array) -> float: ...
    def expanded(self, values: Array) -> Array: ...


def seeding_draws(n_clusters: int, seed: int) -> Array:
    """The uniform numbers (K, tries) that greedy k-means++ picks its candidates by."""
    return np.random.default_rng(seed).random((n_clusters, 2 + int(np.log(n_clusters))))


def random_weights(n_clusters: int, n_samples: int, m: float, seed: int) -> Array:
    """u**m (K, N) for random memberships u, up to a factor for each cluster."""
    weights = np.random.default_rng(seed).random((n_clusters, n_samples))
    np.subtract(1, weights, out=weights)
    weights /= weights.sum(axis=0)
    weights /= weights.max(axis=1, keepdims=True)
    weights **= m
    return weights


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
        dtype = precision(X.dtype, reach, lambda: bool((X[0] == X).all()))
        return cls.laid_out(X, origin, variance, dtype)

    @classmethod
    def laid_out(cls, X: Array, origin: Array, variance: float, dtype: np.dtype[Any]) -> "Tiles":
        """Tile C-ordered samples of any real type in `dtype`, when their moments are known."""
        lanes = TILE_BYTES // dtype.itemsize
        count = -(-len(X) // lanes)
        values = aligned_zeros((count, X.shape[1], lanes), np.empty(0, dtype))
        cmeans.lay_out(read_only(X), read_only(origin), values)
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

    @property
    def total_weight(self) -> float:
        """What a sum over the samples is divided by to make a mean."""
        return self.n_samples

    @property
    def n_counted(self) -> int:
        """The number of samples that the rows stand for."""
        return self.n_samples

    @cached_property
    def weights(self) -> Array:
        """How often each row counts, (N,)."""
        return self.untiled(self.mass)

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

    def expanded(self, values: Array) -> Array:
        """The rows' numbers (..., N) as those of the samples in X. Only `Levels` has fewer rows."""
        return values

    def counting(self, counts: Array) -> "Tiles":
        """The same samples, each standing for as many as `counts` (N,) says in the kernels.

        Unlike in `Counted`, the origin, the variance and the random starts do not follow.
        """
        return replace(self, mass=read_only(self.tiled(counts)))

    @cached_property
    def doubled(self) -> "Tiles":
        """The same centred samples in float64."""
        return Tiles.uncentred(self.rows()).counting(self.weights)

    def narrow(self, centres: Centres) -> Array:
        """The centres as a kernel takes them, in the tiles' precision."""
        return centres.astype(self.values.dtype, order="C")

    def work(self, clusters: int) -> int:
        """The multiplications of one pass."""
        return self.n_samples * (self.n_features + 4) * clusters

    def run(self, kernel: Callable[..., None], clusters: int, *arguments: Any) -> None:
        """Call `kernel(first, last, values, *arguments)` over all blocks, on threads if it pays."""
        over_blocks(kernel, self.blocks, self.work(clusters), self.values, *arguments)

    def weighted_sums(self, weighting: Weighting, centres: Centres) -> WeightedSums:
        """One c-means step."""
        sums = self.narrow_sums(weighting, centres)
        if is_starved(sums, self.values.dtype):
            return self.doubled.narrow_sums(weighting, centres)
        return sums

    def narrow_sums(self, weighting: Weighting, centres: Centres) -> WeightedSums:
        """One step in the tiles' own precision, even if weights underflow."""
        clusters, features = centres.shape
        sums, objective = np.empty((self.blocks, clusters, features + 1)), np.empty(self.blocks)
        narrow = self.narrow(centres)
        self.run(cmeans.weighted_sums, clusters, self.mass, narrow, weighting, sums, objective)
        return WeightedSums(np.add.reduce(sums), sum(objective.tolist()))

    def partition(self, weighting: Weighting, centres: Centres) -> tuple[Array, Array]:
        """Memberships (N, K) and labels (N,)."""
        memberships = np.empty((len(centres), *self.mass.shape), self.values.dtype)
        labels = np.empty(self.mass.shape, np.int32)
        narrow = self.narrow(centres)
        self.run(cmeans.partition, len(centres), narrow, weighting, memberships, labels)
        return self.untiled(memberships).T, self.untiled(labels)

    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres:
        """Samples to start from, spread out by greedy k-means++."""
        draws = seeding_draws(n_clusters, seed)
        centres = np.empty((n_clusters, self.n_features), self.values.dtype)
        seeding.kmeans_plus_plus(self.values, self.mass, draws, self.mass.copy(), centres)
        return centres.astype(np.float64)

    def random_means(self, n_clusters: int, m: float, seed: int) -> Centres:
        """The centres of random memberships, under the fuzzifier `m`."""
        weights = random_weights(n_clusters, self.n_samples, m, seed)
        return np.asarray(weights @ self.rows() / weights.sum(axis=1, keepdims=True))

    def random_points(self, n_clusters: int, seed: int) -> Centres:
        """Samples drawn without replacement."""
        rng = np.random.default_rng(seed)
        return self.take(rng.choice(self.n_samples, n_clusters, replace=False))

    def part_means(self, feature: int, n_parts: int) -> Array:
        """The means of so many equally full parts of a feature's histogram."""
        values = np.sort(self.untiled(self.values[:, feature]))
        parts = np.split(values, np.arange(1, n_parts) * self.n_samples // n_parts)
        # Clipped, so that parts of one value have exactly one mean.
        return np.array([np.clip(p.mean(dtype=np.float64), p[0], p[-1]) for p in parts])

    def median(self, values: Array) -> float:
        """The median of numbers (N,) that belong to the samples."""
        return float(np.median(values))

    def take(self, positions: Array) -> Centres:
        """The samples at these positions."""
        tile, lane = np.divmod(positions, self.values.shape[2])
        return np.asarray(self.values[tile, :, lane], np.float64)

    def remoteness(self, centres: Centres) -> Array:
        """Each sample's squared distance (N,) from the nearest of the centres."""
        nearest = np.full_like(self.mass, np.inf)
        for centre in centres.astype(nearest.dtype):
            squares = sum((self.values[:, d] - at) ** 2 for d, at in enumerate(centre))
            np.minimum(nearest, squares, out=nearest)
        return self.untiled(nearest)

    def farthest(self, centres: Centres) -> Array:
        """The first of the samples that are farthest from all the centres."""
        return self.take(np.asarray(self.remoteness(centres).argmax()))

"""Rows that each count as any number of samples, as `sample_weight` says."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Tiles, precision, random_weights
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import read_only

_MOST_COPIES = 1 << 20  # of rows, that random memberships are drawn for


@dataclass(frozen=True, eq=False)
class Counted(Tiles):
    """The kernels already weigh each row by its mass. This makes all else follow the weights too.

    With whole weights, every method gives what `Tiles` gives for the repeated rows, also for the
    same seed.
    """

    counts: Array  # (N,), in float64

    @classmethod
    def of_rows(cls, X: Array, counts: Array, dtype: np.dtype[Any], **fields: Any) -> Self:
        """Tile finite samples around their weighted mean, in `dtype` unless that is too narrow."""
        reference = X[counts.argmax()].astype(np.float64)
        offsets = X - reference  # exact for a constant column
        shift = counts @ offsets / counts.sum()
        offsets -= shift
        squares = np.einsum("nd,nd->n", offsets, offsets)
        variance = float(counts @ squares / counts.sum())
        for reach in (variance, squares.max()):  # a row without weight still gets memberships
            dtype = precision(dtype, reach, lambda: bool((X[counts > 0] == reference).all()))
        if not 1e-10 < counts.max() < 1e10:
            dtype = np.dtype(np.float64)
        tiles = Tiles.laid_out(np.ascontiguousarray(X), reference + shift, variance, dtype)
        mass = read_only(tiles.tiled(counts))
        return cls(tiles.values, mass, len(X), tiles.origin, variance, counts, **fields)

    @cached_property
    def total_weight(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def n_counted(self) -> int:
        return min(max(round(self.total_weight), int(np.count_nonzero(self.counts))), 2**53)

    def _rows_at(self, positions: Array, n_copies: int) -> Array:
        """The rows at these positions, if so many copies are dealt out to the rows by weight."""
        cumulative = self.counts.cumsum()
        return np.asarray(cumulative.searchsorted((positions + 0.5) / n_copies * cumulative[-1]))

    def _every_copy(self) -> Array:
        """The row of each sample that random memberships are drawn for."""
        n_copies = min(self.n_counted, max(_MOST_COPIES, self.n_samples))
        return self._rows_at(np.arange(n_copies), n_copies)

    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres:
        centres = super().kmeans_plus_plus(n_clusters, seed)
        # Once every row with weight is a centre, the kernel takes row 0, which may have none.
        first, first_counted = self.take(np.array([0, (self.counts > 0).argmax()]))
        if self.remoteness(first[None])[self.counts > 0].min() > 0:
            centres[(centres == first).all(axis=1)] = first_counted
        return centres

    def random_means(self, n_clusters: int, m: float, seed: int) -> Centres:
        rows = self._every_copy().astype(np.intp, copy=False)
        by_copy = random_weights(n_clusters, len(rows), m, seed)
        weights = np.array([np.bincount(rows, each, self.n_samples) for each in by_copy])
        return np.asarray(weights @ self.rows() / weights.sum(axis=1, keepdims=True))

    def random_points(self, n_clusters: int, seed: int) -> Centres:
        positions = np.random.default_rng(seed).choice(self.n_counted, n_clusters, replace=False)
        return self.take(self._rows_at(positions, self.n_counted))

    def _sorted(self, values: Array) -> tuple[Array, Array]:
        """The values (N,) of the rows that have weight in rising order, and those weights."""
        order = np.argsort(values)
        order = order[self.counts[order] > 0]
        return values[order], self.counts[order]

    def part_means(self, feature: int, n_parts: int) -> Array:
        values, counts = self._sorted(self.untiled(self.values[:, feature]))
        ends = np.append(0, counts.cumsum())
        cuts = np.arange(n_parts + 1) * self.n_counted // n_parts * (ends[-1] / self.n_counted)
        sums = np.interp(cuts, ends, np.append(0, np.cumsum(counts * values)))
        least = values[ends[1:-1].searchsorted(cuts[:-1], side="right")]
        greatest = values[ends[1:-1].searchsorted(cuts[1:])]
        return np.asarray(np.clip(np.diff(sums) / np.diff(cuts), least, greatest))

    def median(self, values: Array) -> float:
        values, counts = self._sorted(values)
        ends = counts.cumsum()
        lower, upper = ends.searchsorted(ends[-1] / 2), ends.searchsorted(ends[-1] / 2, "right")
        return float(values[[lower, upper]].mean())

    def farthest(self, centres: Centres) -> Array:
        remoteness = np.where(self.counts > 0, self.remoteness(centres), -1)
        return self.take(np.asarray(remoteness.argmax()))

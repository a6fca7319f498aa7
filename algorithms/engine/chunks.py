"""The rows of a Dask array as samples: each pass over them is one task for each chunk.

A task lays its chunk out in tiles a piece at a time, straight from the array's own type, and
returns a few numbers. Chunks and pieces start where the kernels' blocks would start in memory, so
every sum in float32 has the same terms in the same order. Dask is used only through the array's
own methods, and is never imported.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fuzzsweep.algorithms.engine.loop import Centres, WeightedSums
from fuzzsweep.algorithms.engine.tiles import Tiles, is_starved, precision, seeding_draws
from fuzzsweep.algorithms.estimator import as_samples
from fuzzsweep.algorithms.kernels import cmeans, seeding
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Weighting
from fuzzsweep.algorithms.sharing import read_only

DaskArray: TypeAlias = Any

ALIGNMENT = 4096  # rows: a whole number of the kernels' blocks, on any CPU and in either precision
_CHUNK = 1 << 23  # numbers in a task
_PIECE = 1 << 18  # numbers that are tiled at once, so that they stay in the cache


def is_dask_array(X: object) -> bool:
    """Whether X is a Dask array. If it is, Dask has been imported already."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def _rows_for(numbers: int, n_features: int) -> int:
    return max(1, numbers // n_features // ALIGNMENT) * ALIGNMENT


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that `as_samples` gives."""
    return np.dtype(np.float32 if dtype == np.float32 else np.float64)


def _check_matrix(X: DaskArray) -> None:
    if X.ndim != 2 or not X.shape[1] >= 1 or X.dtype.kind not in "biuf":
        raise ValueError(f"X must be real numbers (N, D), not {X.dtype} of the shape {X.shape}.")


def aligned(X: DaskArray) -> DaskArray:
    """X (N, D) in the chunks that a fit reads; X itself if its own will do.

    Persisting this array in place of X spares every pass a copy.
    """
    if np.isnan(X.shape).any():  # as after a selection by a mask
        X = X.copy().compute_chunk_sizes()
    _check_matrix(X)
    if not len(X):
        raise ValueError("X has no rows.")
    (rows, columns), most = X.chunks, _rows_for(_CHUNK, X.shape[1])
    whole_blocks = not any(count % ALIGNMENT for count in rows[:-1])
    if len(columns) == 1 and whole_blocks and 0 < min(rows) <= max(rows) <= most:
        return X
    return X.rechunk((most, -1), method="tasks")


def _boxed(function: Callable[[Array, int], Any], chunk: Array, block_id: tuple[int, int]) -> Array:
    box = np.empty((1, 1), object)
    box[0, 0] = function(chunk, block_id[0])
    return box


def _each_chunk(X: DaskArray, function: Callable[[Array, int], Any]) -> DaskArray:
    """`function(chunk, its number)` for every chunk, as a lazy column of objects."""
    meta = np.empty((0, 0), object)
    return X.map_blocks(partial(_boxed, function), chunks=(1, 1), meta=meta)


def _moments(chunk: Array, number: int) -> tuple[Array, float, bool]:
    samples = read_only(np.ascontiguousarray(as_samples(chunk)))
    mean, variance = cmeans.moments(samples)
    return mean, variance, variance < 1e-280 and bool((samples[0] == samples).all())


def _digit_counts(found: int, shift: int, chunk: Array, number: int) -> Array:
    """How often each 16 bits lie at `shift`, among the floats whose higher bits are `found`."""
    bits = chunk.ravel().view(f"i{chunk.itemsize}") >> shift
    return np.bincount(bits[bits >> 16 == found] & 0xFFFF, minlength=1 << 16)


def _ranked(column: DaskArray, rank: int) -> Any:
    """Radix selection, since floats from 0 upwards are in the order of their bits."""
    found = 0
    for shift in range(8 * column.itemsize - 16, -1, -16):
        counts = _each_chunk(column, partial(_digit_counts, found, shift)).compute().sum()
        digit = int(np.searchsorted(counts.cumsum(), rank, side="right"))
        found, rank = found << 16 | digit, rank - int(counts[:digit].sum())
    return np.array(found, f"i{column.itemsize}").view(column.dtype)


class _Layout(NamedTuple):
    """All that a task needs to turn its chunk into tiles."""

    origin: Array
    variance: float
    dtype: np.dtype[Any]

    def tiles(self, rows: Array) -> Tiles:
        readable = rows.dtype.isnative and rows.dtype.char not in "?eg"
        return Tiles.laid_out(np.ascontiguousarray(rows, None if readable else float), *self)

    def pieces(self, chunk: Array) -> Iterator[Tiles]:
        size = _rows_for(_PIECE, chunk.shape[1])
        return (self.tiles(chunk[start : start + size]) for start in range(0, len(chunk), size))


@dataclass(frozen=True, eq=False)
class Chunks:
    """The counterpart of `Tiles` for a Dask array, with the same methods and the same results."""

    array: DaskArray
    layout: _Layout
    weights = 1.0  # every row counts once

    @classmethod
    def of(cls, X: DaskArray) -> "Chunks":
        """Check the samples and find their moments, in one pass."""
        X = aligned(X)
        moments = _each_chunk(X, _moments).compute()[:, 0]
        means, variances, constant = map(np.array, zip(*moments, strict=True))
        shares = np.array(X.chunks[0]) / len(X)
        origin = means[0] + shares @ (means - means[0])
        variance = float(shares @ (variances + np.square(means - origin).sum(axis=1)))
        all_alike = bool(constant.all() and (means == means[0]).all())
        dtype = precision(_float_type(X.dtype), variance, lambda: all_alike)
        return cls(X, _Layout(origin, variance, dtype))

    @property
    def n_counted(self) -> int:
        return len(self.array)

    @property
    def total_weight(self) -> float:
        return len(self.array)

    @property
    def n_features(self) -> int:
        return int(self.array.shape[1])

    @property
    def origin(self) -> Array:
        return self.layout.origin

    @property
    def variance(self) -> float:
        return self.layout.variance

    @property
    def float_type(self) -> np.dtype[Any]:
        """The type of the fitted centres and memberships."""
        return _float_type(self.array.dtype)

    def _map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """One pass: `function(layout, *arguments, chunk, number)` for every chunk."""
        task = partial(function, self.layout, *arguments)
        return list(_each_chunk(self.array, task).compute()[:, 0])

    def weighted_sums(self, weighting: Weighting, centres: Centres) -> WeightedSums:
        """One c-means step."""
        sums: WeightedSums = reduce(add, self._map(_weighted_sums, weighting, centres, False))
        if is_starved(sums, self.layout.dtype):
            sums = reduce(add, self._map(_weighted_sums, weighting, centres, True))
        return sums

    def partition(self, weighting: Weighting, centres: Centres) -> tuple[Array, Array]:
        """Lazy memberships (N, K) and labels (N,)."""
        return lazy_partition(self.array, self.origin, weighting, centres)

    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres:
        """Greedy k-means++, in one pass for each centre. A draw reads only its own chunk."""
        chosen = np.empty((0, self.n_features), self.layout.dtype)
        by_chunk = np.array(self.array.chunks[0], float)
        for fractions in seeding_draws(n_clusters, seed):
            found = []
            for fraction in fractions if len(chosen) else fractions[:1]:
                number, within = seeding.draw(by_chunk, fraction)
                one = replace(self, array=self.array.blocks[number])
                found += one._map(_pick, chosen, within)
            candidates = np.array(found, chosen.dtype)
            potentials = np.array(self._map(_potentials, chosen, candidates))
            best = potentials.sum(axis=0).argmin()
            chosen, by_chunk = np.vstack([chosen, candidates[best]]), potentials[:, best].copy()
        return chosen.astype(np.float64)

    def random_means(self, n_clusters: int, m: float, seed: int) -> Centres:
        """The centres of random memberships, under the fuzzifier `m`."""
        bounds = np.cumsum([0, *self.array.chunks[0]]).tolist()
        sums: WeightedSums = reduce(add, self._map(_random_sums, bounds, n_clusters, m, seed))
        return sums.means(np.zeros_like(sums.points))

    def random_points(self, n_clusters: int, seed: int) -> Centres:
        """Samples drawn without replacement."""
        positions = np.random.default_rng(seed).choice(self.n_counted, n_clusters, replace=False)
        return self.layout.tiles(self.array[positions].compute()).rows().astype(np.float64)

    def farthest(self, centres: Centres) -> Array:
        """The first of the samples that are farthest from all the centres."""
        return np.asarray(max(self._map(_farthest, centres), key=lambda found: found[0])[1])

    def median(self, values: DaskArray) -> float:
        """The exact median of floats (N,) that are not negative, without holding them whole."""
        middle = {(len(values) - 1) // 2, len(values) // 2}
        return float(np.mean([_ranked(values[:, None], rank) for rank in middle]))

    def expanded(self, values: DaskArray) -> DaskArray:
        return values


# The tasks.


def _weighted_sums(
    layout: _Layout,
    weighting: Weighting,
    centres: Centres,
    doubled: bool,
    chunk: Array,
    number: int,
) -> WeightedSums:
    pieces = (tiles.doubled if doubled else tiles for tiles in layout.pieces(chunk))
    return reduce(add, (tiles.narrow_sums(weighting, centres) for tiles in pieces))


def _pick(layout: _Layout, chosen: Array, fraction: float, chunk: Array, number: int) -> Array:
    tiles = layout.tiles(chunk)
    return tiles.take(np.asarray(seeding.pick(tiles.values, tiles.mass, chosen, fraction)))


def _potentials(
    layout: _Layout, chosen: Array, candidates: Array, chunk: Array, number: int
) -> Array:
    pieces = layout.pieces(chunk)
    return reduce(add, (seeding.potentials(t.values, t.mass, chosen, candidates) for t in pieces))


def _random_sums(
    layout: _Layout,
    bounds: list[int],
    n_clusters: int,
    m: float,
    seed: int,
    chunk: Array,
    number: int,
) -> WeightedSums:
    """Each cluster's generator skips to where this chunk's draws lie in one (K, N) array."""
    skips = (k * bounds[-1] + bounds[number] for k in range(n_clusters))
    generators = [np.random.Generator(np.random.PCG64(seed).advance(skip)) for skip in skips]
    sums = []
    for tiles in layout.pieces(chunk):
        memberships = 1 - np.array([each.random(tiles.n_samples) for each in generators])
        weights = (memberships / memberships.sum(axis=0)) ** m
        sums.append(WeightedSums.of(weights @ tiles.rows(), weights.sum(axis=1), 0))
    return reduce(add, sums)


def _farthest(layout: _Layout, centres: Centres, chunk: Array, number: int) -> tuple[float, Array]:
    tiles = layout.tiles(chunk)
    remoteness = tiles.remoteness(centres)
    return float(remoteness.max()), tiles.take(np.asarray(remoteness.argmax()))


def _place(
    origin: Array, weighting: Weighting, centres: Centres, soft: bool, chunk: Array
) -> Array:
    """A chunk's memberships if `soft`, or else its labels."""
    shape, dtype = ((len(centres),), _float_type(chunk.dtype)) if soft else ((), np.dtype(np.int32))
    placed = np.empty((len(chunk), *shape), dtype)
    size = _rows_for(_PIECE, chunk.shape[1])
    for start in range(0, len(chunk), size):
        tiles = Tiles.of(as_samples(chunk[start : start + size]), origin)
        memberships, labels = tiles.partition(weighting, centres)
        placed[start : start + size] = memberships if soft else labels
    return placed


def lazy_partition(
    X: DaskArray, origin: Array, weighting: Weighting, centres: Centres
) -> tuple[DaskArray, DaskArray]:
    """Memberships (N, K) and labels (N,) as Dask arrays, whose rows are chunked like those of X."""
    _check_matrix(X)
    X = X if X.numblocks[1] == 1 else X.rechunk({1: -1}, method="tasks")
    place = partial(_place, origin, weighting, centres)
    soft, hard = np.empty((0, 0), _float_type(X.dtype)), np.empty(0, np.int32)
    return (
        X.map_blocks(partial(place, True), chunks=(X.chunks[0], len(centres)), meta=soft),
        X.map_blocks(partial(place, False), drop_axis=1, meta=hard),
    )

"""A grey image as its distinct values, each weighted by its number of pixels.

A model that sees nothing of a pixel but its value gives the same result on these, and an iteration
then visits at most 65,536 rows, however large the image is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzsweep.algorithms.engine.counted import Counted
from fuzzsweep.algorithms.engine.loop import Centres
from fuzzsweep.algorithms.engine.tiles import Tiles, seeding_draws
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.levels import RUN, count_levels, look_up, run_sums
from fuzzsweep.algorithms.kernels.seeding import draw
from fuzzsweep.algorithms.sharing import read_only

LEAST_SAMPLES = 1 << 15  # with fewer, an iteration's time is mostly Python's
_MOST_LEVELS = 1 << 16
_SLOTS = 2 * _MOST_LEVELS  # so that rounding cannot put two evenly spaced levels into one
_PROBES = 1024
_SHORT_INTEGERS = (np.uint8, np.uint16, np.int16)


def _may_have_levels(X: Array) -> bool:
    """Judge by a few rows: of continuous values, some two lie closer than levels can."""
    probes = X[:: len(X) // _PROBES]
    if X.shape[1] > 4 or (probes != probes[:, :1]).any():
        return False
    values = np.unique(probes[:, 0]).astype(np.float64)
    return bool((np.diff(values) >= (values[-1] - values[0]) / _SLOTS).all())


@dataclass(frozen=True, eq=False)
class Levels(Counted):
    """Its rows are the levels. Starts are drawn from the samples, as `Tiles` would draw them."""

    codes: Array  # the row of each sample

    @classmethod
    def find(cls, X: Array, dtype: np.dtype[Any]) -> "Levels | None":
        """The levels of finite samples with one channel, or a few equal ones, if they have few.

        Values may have any offset and scale, so it does not matter how a reader has converted them.
        """
        if not LEAST_SAMPLES <= len(X) < 2**32 or not _may_have_levels(X):
            return None
        grey = read_only(np.ascontiguousarray(X[:, 0]))
        if any((channel != grey).any() for channel in X.T[1:]):
            return None
        low, high = float(grey.min()), float(grey.max())
        if not 1e-100 < high - low < 1e100:
            return None
        room = min(_MOST_LEVELS, len(X) // 4)
        found, counts = np.empty(room, X.dtype), np.zeros(room, np.uint32)
        slots, codes = np.zeros(_SLOTS + 1, np.uint16), np.empty(len(X), np.uint16)
        n_found = count_levels(grey, low, _SLOTS / (high - low), slots, found, counts, codes)
        if not n_found:
            return None
        rows = found[:n_found, None].repeat(X.shape[1], axis=1).astype(np.float64)
        return cls.of_rows(rows, counts[:n_found].astype(np.float64), dtype, codes=read_only(codes))

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.codes.nbytes

    def expanded(self, values: Array) -> Array:
        expanded = np.empty((*values.shape[:-1], len(self.codes)), values.dtype)
        for index in np.ndindex(values.shape[:-1]):
            look_up(values[index].copy(), self.codes, expanded[index])
        return expanded

    def _rows_at(self, positions: Array, n_copies: int) -> Array:
        return np.asarray(self.codes[positions])

    def _every_copy(self) -> Array:
        return self.codes

    def _drawn(self, chances: Array, fractions: Array) -> Array:
        """The levels of the samples at these fractions of the samples' cumulative chances."""
        whole_runs = len(self.codes) // RUN
        by_run = np.empty(whole_runs + 1)
        run_sums(chances, self.codes, by_run[:-1])
        by_run[-1] = chances[self.codes[whole_runs * RUN :]].sum()
        levels = []
        for fraction in fractions:
            run, within = draw(by_run, fraction)
            codes = self.codes[run * RUN : (run + 1) * RUN]
            levels.append(codes[draw(chances[codes], within)[0]])
        return np.array(levels)

    def kmeans_plus_plus(self, n_clusters: int, seed: int) -> Centres:
        draws = seeding_draws(n_clusters, seed)
        centres = self.take(self.codes[[int(draws[0, 0] * len(self.codes))]])
        chances = self.remoteness(centres)
        for fractions in draws[1:]:
            candidates = self.take(self._drawn(chances.astype(np.float64), fractions))
            lowered = [np.minimum(chances, self.remoteness(each[None])) for each in candidates]
            best = np.argmin([self.counts @ each for each in lowered])
            centres, chances = np.vstack([centres, candidates[best]]), lowered[best]
        return centres


def integer_levels(X: object) -> Levels | None:
    """The levels of a matrix of 8-bit or 16-bit integers, found without a copy of it in floats."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _SHORT_INTEGERS:
        return Levels.find(X, np.dtype(np.float64))
    return None


def tiles_or_levels(X: Array, in_float64: bool = False) -> Tiles:
    """Finite samples as their `Levels` if they have few, and else as plain tiles."""
    dtype = np.dtype(np.float64) if in_float64 else X.dtype
    return Levels.find(X, dtype) or Tiles.of(X.astype(dtype, copy=False))

"""An image's bands as the model sees them, and what can be told of their noise before any fit."""

from typing import Any, NamedTuple

import numpy as np

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.kernels.lanes import Array

_PROBES = 20_000  # samples whose neighbours are looked at
_MOST_AXES = 8
_MOST_CODES = 8  # distinct values in a band that holds no measurements
_RARE = 0.003  # a share of impulses or clipped values that is not worth modelling
_QUARTILE = 0.4506  # the first of |a - b|, for standard normal a and b


def evenly(n_samples: int, most: int) -> Array:
    """The indices of at most so many samples, spread evenly and in step with no image's rows."""
    if n_samples <= most:
        return np.arange(n_samples)
    return np.sort((np.arange(most) * (5**0.5 - 1) / 2 % 1 * n_samples).astype(np.intp))


def _probes(grid: Grid) -> tuple[Array, Array]:
    """Some samples (P,), and their neighbours (M, P), for which -1 stands where there is none."""
    probes = evenly(grid.n_samples, _PROBES)
    indices = np.pad(grid.scatter(np.arange(grid.n_samples), -1), 1, constant_values=-1)
    offsets = np.indices((3,) * grid.ndim).reshape(grid.ndim, -1).T - 1
    offsets = offsets[np.isin(np.abs(offsets).sum(axis=1), (1, 2) if grid.ndim == 2 else 1)]
    shifts = offsets @ indices.strides // indices.itemsize
    return probes, indices.ravel()[np.flatnonzero(indices >= 0)[probes] + shifts[:, None]]


class Noise(NamedTuple):
    """First estimates for each band, from the differences between neighbours."""

    deviation: Array  # (D,)
    least_impulses: Array  # (2, D): bounds on the shares of pepper and of salt
    most_impulses: Array
    outliers: Array  # (D,): a lower bound on the share of impulses of any other value
    extremes: Array  # (D,): the share of samples at the lowest or highest value

    @classmethod
    def of(cls, values: Array, probes: Array, neighbours: Array) -> "Noise":
        each = [_band_noise(band, probes, neighbours) for band in values]
        return cls(*(np.transpose(estimates) for estimates in zip(*each, strict=True)))


def _band_noise(band: Array, probes: Array, neighbours: Array) -> tuple[Any, ...]:
    own, around = band[probes], np.where(neighbours < 0, np.nan, band[neighbours])
    low, high = band.min(), band.max()
    measured = (own > low) & (own < high)
    steps = np.abs(around - own)
    usable = steps[measured & (around > low) & (around < high)]
    deviation = np.quantile(usable, 0.25) / _QUARTILE if usable.size else 0.0

    # An impulse does not depend on its neighbours, whereas a black or white region has no sample
    # whose neighbours all differ from it. Noise that is clipped has, but only near the extreme.
    least, most = [], []
    for extreme in (low, high):
        alone = ~(around == extreme).any(axis=0)
        far = alone & ((np.abs(around - extreme) > 3 * deviation).mean(axis=0) > 0.5)
        among_far, among_all = (
            min(np.count_nonzero(own[chosen] == extreme) / (chosen.sum() + len(around)), 0.45)
            for chosen in (far, alone)
        )
        least.append(min(among_far, among_all))
        most.append(among_all)

    # Of a normal that is half clipped away, the rest has 0.6 of the deviation.
    deviation /= 1 - 0.8 * np.clip(1 - measured.mean() - sum(least), 0, 0.5)

    # An impulse of random value stands out from neighbours that mostly agree with one another.
    # Under half do so clearly. A sample on a thin line has neighbours of its own value.
    ranked = np.sort(around, axis=0)
    lower, upper = ranked[len(ranked) // 4], ranked[-1 - len(ranked) // 4]
    gap = np.maximum(lower - own, own - upper)
    apart = gap > upper - lower + 2 * deviation + (high - low) / 20
    isolated = measured & apart & ((steps < gap / 3).sum(axis=0) < 2)
    # The tips of small print stand out too, but impulses also fall on the calmer half of the image.
    calm = np.argsort(ranked[-1] - ranked[0], kind="stable")[: len(own) // 2 + 1]
    share = min(isolated.mean(), isolated[calm].mean())
    outliers = min(2 * share, 0.5) if share > 2 * _RARE else 0.0
    return deviation, least, most, outliers, 1 - measured.mean()


def _units(columns: Array, spans: Array) -> Array:
    """Each band's span. One of a few codes, such as a cloud mask, is not stretched to the rest."""
    some = columns[:, evenly(columns.shape[1], _PROBES)]
    graded = np.array([len(np.unique(band)) > _MOST_CODES for band in some])
    usual = np.median(spans[graded]) if graded.any() else 0
    units = np.where(graded, spans, np.maximum(spans, usual))
    return np.where(units > 0, units, 1)


class Bands(NamedTuple):
    """The samples as `values` (D, N), in float32: X = `values`.T @ `axes` * `units` + `black`.

    A band spans at most 1, and the values' 0 is the black that a field leaves unchanged.
    """

    values: Array
    axes: Array
    units: Array
    black: Array
    low: Array  # (D,): each band's extremes
    high: Array
    noise: Noise
    probes: tuple[Array, Array]

    @classmethod
    def of(cls, X: Array, grid: Grid, impulses: bool = True) -> "Bands":
        """Without constant and repeated bands; on principal axes unless they hold impulses."""
        columns = np.ascontiguousarray(X.T)
        low, high = columns.min(axis=1).astype(float), columns.max(axis=1).astype(float)
        units = _units(columns, high - low)
        # Far from zero, a field would be an offset, and float32 would lose the differences.
        black = np.clip(0, low - 16 * units, low)
        black[low == high] = low[low == high]
        copies: dict[bytes, list[int]] = {}
        for index in np.flatnonzero(high > low) if (high > low).any() else [0]:
            scaled = ((columns[index] - black[index]) / units[index]).astype(np.float32)
            copies.setdefault(scaled.tobytes(), []).append(int(index))
        values = np.empty((len(copies), len(X)), np.float32)
        axes = np.zeros((len(copies), X.shape[1]))
        for row, (band, same) in enumerate(copies.items()):
            values[row] = np.frombuffer(band, np.float32)
            axes[row, same] = 1

        probes = _probes(grid)
        noise = Noise.of(values, *probes)
        if len(values) > 1 and np.median(noise.extremes + noise.outliers) < _RARE:
            turn = np.linalg.eigh(np.cov(values[:, evenly(len(X), _PROBES)]))[1][:, ::-1][
                :, :_MOST_AXES
            ]
            centre = values.mean(axis=1, dtype=float)
            black = black + (centre - turn @ (centre @ turn)) @ axes * units
            values, axes = turn.T.astype(np.float32) @ values, turn.T @ axes
            noise = Noise.of(values, *probes)
        if not impulses:
            none = np.zeros((2, len(values)))
            noise = noise._replace(least_impulses=none, most_impulses=none, outliers=none[0])
        low, high = values.min(axis=1), values.max(axis=1)
        high = np.where(high > low, high, low + 1)
        return cls(values, axes, units, black, low, high, noise, probes)

    def within(self, samples: Array, grid: Grid) -> "Bands":
        """Some of the samples, which lie on a grid of their own."""
        return self._replace(values=self.values.take(samples, axis=1), probes=_probes(grid))

    def brightness(self, X: Array) -> Array:
        """Of rows (n, D) of values: the mean over the image's own bands, in the values' unit."""
        weights = self.axes.mean(axis=1) / np.abs(self.axes).max()
        return np.asarray(np.dot(X, weights.astype(X.dtype)))

"""Where the classes' means start."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.engine.lloyd import kmeans
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.mrf.bands import Bands, Noise, evenly
from fuzzsweep.algorithms.mrf.classes import LEAST_DEVIATION, Classes

_SAMPLES = 30_000
_PROMISE = 0.05  # what a new mean must save, as a share of what the merger loses
_QUIET = 0.12  # the noise that is left in the denoised image, as a share of the span over K


def denoised(bands: Bands, grid: Grid, n_classes: int) -> Array:
    """The samples (N, D) without impulses, and blurred until the noise leaves the classes apart."""
    X, noise = np.ascontiguousarray(bands.values.T), bands.noise
    impulses = (noise.least_impulses.sum(axis=0) + noise.outliers).max()
    for _ in range(int(impulses > 0.002) + int(impulses > 0.15)):
        X = Neighbourhood(grid).median(X)
    excess = noise.deviation.max() * n_classes / _QUIET
    sigma = excess ** (2 / grid.ndim) / (2 * np.pi**0.5)
    return blurred(X, grid, min(sigma, 2)) if sigma > 0.4 else X


def _histogram(X: Array) -> tuple[Array, Array]:
    """The mean (B, D) and the count (B,) of each used bin, along up to three principal axes."""
    centred = X - X.mean(axis=0)
    leading = np.dot(centred, np.linalg.eigh(centred.T @ centred)[1][:, -3:])
    n_bins = 256 if X.shape[1] == 1 else 32
    places = (leading - leading.min(axis=0)) / (np.ptp(leading, axis=0).max() or 1) * (n_bins - 1)
    keys = np.rint(places).astype(int) @ n_bins ** np.arange(leading.shape[1])
    counts = np.bincount(keys)
    used = counts > 0
    sums = np.column_stack([np.bincount(keys, band)[used] for band in X.T])
    return sums / counts[used, None], counts[used]


class Start(NamedTuple):
    means: Array  # (K, D), with fewer rows if the image has too few levels
    variance: float  # of a denoised value about the nearest mean
    misfit: float  # that variance as a share of the whole

    @classmethod
    def of(cls, X: Array, n_classes: int, seed: int, n_init: int = 6) -> "Start":
        """k-means on the histogram of denoised samples (N, D).

        In one band a bin weighs as the root of its count, so that a small class is not outvoted.
        In several, most bins hold a stray sample or two, and the root would favour those.
        """
        X = X[evenly(len(X), _SAMPLES)].astype(float)
        bins, counts = _histogram(X)
        if len(bins) <= n_classes:
            return cls(bins, 0.0, 0.0)
        tiles = Tiles.of(bins).counting(np.sqrt(counts) if X.shape[1] == 1 else counts)
        seeds = np.random.default_rng(seed).integers(2**31, size=n_init).tolist()
        runs = (kmeans(tiles, n_classes, each, tol=1e-4) for each in seeds)
        means = min(runs, key=lambda run: run.objectives[-1]).centres + tiles.origin
        squares = cdist(bins, means, "sqeuclidean").min(axis=1)
        variance = float(np.average(squares, weights=counts)) / X.shape[1]
        return cls(means, variance, variance / X.var(axis=0).mean())

    def classes(self, noise: Noise) -> Classes:
        deviation = np.sqrt(noise.deviation.max() ** 2 + self.variance + LEAST_DEVIATION**2)
        impulses = (noise.least_impulses + noise.most_impulses) / 2
        return Classes(self.means, np.full(self.means.shape, deviation), impulses, noise.outliers)


def flat_samples(X: Array, probes: Array, neighbours: Array) -> Array:
    """Those probes of the denoised samples (N, D) that lie on no border, and so are not mixed."""
    around = X[np.where(neighbours < 0, probes, neighbours)]
    steps = ((around - X[probes]) ** 2).sum(axis=(0, 2))
    return np.asarray(X[probes[steps <= 3 * np.median(steps) + LEAST_DEVIATION**2]], float)


def relocated(means: Array, shares: Array, flat: Array) -> Array | None:
    """The means with the two most alike merged, and a new one at a level that none explains.

    `shares` are the classes' sizes and `flat` some `flat_samples`. The result is None if the new
    mean promises too little beside what the merger loses.
    """
    bins, counts = _histogram(flat)
    squares = cdist(bins, means, "sqeuclidean").min(axis=1)
    far = squares > 16 * np.median(squares.repeat(counts)) + LEAST_DEVIATION**2
    if len(means) < 2 or not far.any():
        return None
    candidates = bins[far][np.argsort(-counts[far], kind="stable")[:256]]
    closer = np.maximum(squares[far] - cdist(candidates, bins[far], "sqeuclidean"), 0)
    savings = closer @ counts[far] / len(flat)

    a, b = np.triu_indices(len(means), 1)
    shares = shares + 1e-12
    losses = ((means[a] - means[b]) ** 2).sum(axis=1) / (1 / shares[a] + 1 / shares[b])
    if savings.max() < _PROMISE * losses.min():
        return None
    pair = [a[losses.argmin()], b[losses.argmin()]]
    moved = means.copy()
    moved[pair] = (
        np.average(means[pair], axis=0, weights=shares[pair]),
        candidates[savings.argmax()],
    )
    return moved

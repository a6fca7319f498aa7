"""What a source lends: typical 5 × 5 patches of each of its textures.

Noise adds to a patch in a known way, so patches from a clean source can judge a target at any
level of noise. Features that are not linear in the pixels cannot.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from fuzzsweep.algorithms.cmeans.base import descend
from fuzzsweep.algorithms.engine.loop import ObjectiveSettled
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.estimator import as_samples
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.weightings import Fuzzy
from fuzzsweep.algorithms.source import source_weights

_SIDE = 5  # of a patch, in pixels
_PER_TEXTURE = 128  # prototypes
_SAMPLED = 20_000  # the most patches of a source that are looked at, roughly
_SLACK = 0.03  # how far a patch may be from its prototype even without noise
_BLOCK = 512  # patches, whose densities stay in the cache
_DOUBT = 0.08  # added to a texture's probability, so that no one patch can rule it out


def patches(image: Array, rows: Array, columns: Array) -> Array:
    """Those (rows × columns, 25 × bands) around a lattice of pixels, with the edges repeated."""
    reach = np.arange(_SIDE) - _SIDE // 2
    y = np.clip(rows[:, None] + reach, 0, image.shape[0] - 1)
    x = np.clip(columns[:, None] + reach, 0, image.shape[1] - 1)
    return np.asarray(image[y[:, None, :, None], x[None, :, None, :]].reshape(len(y) * len(x), -1))


class Prototypes(NamedTuple):
    textures: Array  # (P,): the source's region that each comes from
    shares: Array  # (P,): of that region's patches
    variances: Array  # (P,): of their values about it
    values: Array  # (P, 25 × bands)

    @classmethod
    def of(cls, image: Array, labels: Array, seed: int) -> "Prototypes":
        """Cluster the patches of each region of an image; its labels (H, W) are -1 outside."""
        step = math.ceil(math.sqrt(np.count_nonzero(labels >= 0) / _SAMPLED))
        every = patches(image, *(np.arange(0, length, step) for length in labels.shape))
        labels, found = labels[::step, ::step].ravel(), []
        for texture in np.unique(labels[labels >= 0]):
            tiles, fuzzy = Tiles.of(every[labels == texture]), Fuzzy(1.1)
            start = tiles.kmeans_plus_plus(min(_PER_TEXTURE, tiles.n_samples), seed)
            centres = descend(tiles, fuzzy, start, 2, ObjectiveSettled(0)).centres
            nearest = tiles.partition(fuzzy, centres)[1]
            errors = np.square(tiles.rows() - centres[nearest]).mean(axis=1)
            used, counts = np.unique(nearest, return_counts=True)
            variances = np.bincount(nearest, errors)[used] / counts
            values = (centres[used] + tiles.origin).clip(0, 1)
            found.append((np.full(len(used), texture), counts / len(nearest), variances, values))
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    def to_array(self) -> Array:
        return np.column_stack(self).astype(np.float32)

    @classmethod
    def from_array(cls, array: ArrayLike, bands: int) -> "Prototypes":
        table, width = as_samples(array, "source"), 3 + _SIDE**2 * bands
        if table.shape[1] == width:
            found = cls(table[:, 0], table[:, 1], table[:, 2], table[:, 3:])
            whole = (found.textures == np.rint(found.textures)).all()
            if whole and table.min() >= 0 and table[:, 1:].max() <= 1 and found.shares.all():
                return found
        raise ValueError(
            f"The source array of the shape {table.shape} does not hold patch prototypes for an "
            f"image of {bands} band(s), which have {width} columns. Make them with "
            "FuzzyRegionMerging().prototypes(image), or pass Source(X, image=image). "
            "KL-TFCM's source_centers_ are another kind."
        )

    def surprises(self, observed: Array, noise: float) -> Array:
        """Minus the log density (patches, textures) of noisy patches under each texture."""
        values = _after_clipping(self.values, noise / 0.9).astype(np.float32)
        variances = (self.variances + noise**2 + _SLACK**2).astype(np.float32)
        offsets = np.log(self.shares) - values.shape[1] / 2 * np.log(variances)
        offsets -= np.square(values).sum(axis=1) / (2 * variances)
        weights = np.column_stack([values, np.full_like(variances, -0.5)]) / variances[:, None]
        weights = np.column_stack([weights, offsets]).astype(np.float32)
        squares = np.square(observed).sum(axis=1)
        terms = np.column_stack([observed, squares, np.ones_like(squares)]).astype(np.float32)
        surprises = []
        for texture in np.unique(self.textures):
            own = weights[self.textures == texture]
            blocks = (own @ terms[at : at + _BLOCK].T for at in range(0, len(terms), _BLOCK))
            surprises.append(-np.concatenate([_log_sum_exp(logs) for logs in blocks]))
        return np.stack(surprises, axis=1)


def _log_sum_exp(logs: Array) -> Array:
    """Over the rows, which it overwrites. SciPy's makes several copies."""
    largest = logs.max(axis=0)
    logs -= largest
    np.maximum(logs, -60, out=logs)  # or subnormal numbers, which are slow, would enter the sum
    return np.asarray(largest + np.log(np.exp(logs, out=logs).sum(axis=0)))


def _after_clipping(values: Array, noise: float) -> Array:
    """The mean of each value once Gaussian noise is added and the sum clipped to 0-1."""

    def above(level: float) -> Array:
        z = (values - level) / noise
        return np.asarray(noise * (z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)))

    return above(0) - above(1)


def noise_level(observed: Array) -> float:
    """The standard deviation of patches along the direction in which they vary least."""
    return math.sqrt(max(np.linalg.eigvalsh(np.cov(observed.T, bias=True))[0], 1e-8))


def consult(image: Array, side: int, cells: Grid, *sources: Array) -> tuple[Array, Array]:
    """What each cell pays under each source's textures (cells, textures), and the sources' weights.

    Four patches speak for a cell. The weights are learnt from neighbourhoods of cells, which tell
    textures apart far better than patches do, and are then the prior for every patch.
    """
    lent = [Prototypes.from_array(each, image.shape[2]) for each in sources]
    rows, columns = (
        (np.arange(0, length, side)[:, None] + [side // 4, 3 * side // 4]).clip(max=length - 1)
        for length in image.shape[:2]
    )
    inside = None if cells.roi is None else cells.roi.repeat(2, axis=0).repeat(2, axis=1)
    lattice = Grid((rows.size, columns.size), inside)
    observed = patches(image, rows.ravel(), columns.ravel())
    observed = lattice.gather(observed.reshape(*lattice.shape, -1))
    noise = noise_level(observed)
    surprises = [each.surprises(observed, noise) for each in lent]
    sizes = [each.shape[1] for each in surprises]

    def costs(weights: Array) -> Array:
        priors = np.log(np.repeat(weights / sizes, sizes) + 1e-9)
        chances = softmax(priors - np.hstack(surprises), axis=1) + _DOUBT
        by_cell = lattice.scatter(-np.log(chances)).reshape(len(rows), 2, len(columns), 2, -1)
        return cells.gather(by_cell.mean((1, 3)))

    around = blurred(costs(np.array(sizes, float)), cells, 3)
    weights = source_weights(softmax(-4 * around, axis=1), sizes)
    return costs(weights).astype(np.float32), weights

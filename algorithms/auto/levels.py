"""How well K levels of brightness or colour explain a picture, and how fine their parts are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.auto.picture import Picture, blur
from fuzzsweep.algorithms.engine.lloyd import kmeans
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.lanes import Array

_PROBES = 6000  # pixels to which the levels are fitted
_RUNS = 6  # of k-means
_TURNS = 5  # of fitting the levels and the lighting
_BLOCK = 16  # pixels in the side of a block whose texture is measured
LAGS = ((0, 1), (1, 0), (0, 2), (2, 0))
_WINDOWS = 15  # along an image's side: each is four of region merging's cells wide


class Levels(NamedTuple):
    """The first three are variances, over the squared gap between a level and the nearest other.

    Values that are spread evenly between the levels have a misfit of 1/12.
    """

    misfit: float  # of the denoised values about their levels, away from borders, less the noise's
    texture: float  # of the fine detail, away from borders, less the noise's
    noise: float
    fineness: float  # the share of a typical class that lies in parts too thin for region merging

    @classmethod
    def of(cls, picture: Picture, n_classes: int) -> "Levels":
        means, misfit = _fit(picture, n_classes)
        pixels = picture.denoised.reshape(len(picture.denoised), -1).T
        labels = cdist(pixels, means, "sqeuclidean").argmin(axis=1).reshape(picture.inside.shape)
        gaps = _squared_gaps(means)
        noise = picture.noise**2 / float(np.median(gaps))
        return cls(
            misfit, _texture(picture, labels, gaps), noise, _fineness(labels, picture.inside)
        )

    @property
    def are_flat(self) -> bool:
        """Whether the picture is its levels and white noise. Noise makes the misfit less sure."""
        return self.misfit < min(0.002 + 0.03 * self.noise, 0.03) and self.texture < 0.07

    @property
    def may_be_flat(self) -> bool:
        """Whether sharp borders, lighting or a poor start may be all that failed `are_flat`."""
        return self.misfit < 0.06 and self.noise < 0.5

    @property
    def are_fine(self) -> bool:
        return self.fineness > 0.075

    def are_interwoven(self, n_classes: int, bands: int, is_given: bool) -> bool:
        """Whether the levels nearly explain it, in parts too thin for regions, as tissues do.

        Mixed pixels add misfit, most to a class between two others. Bands should set levels apart.
        Soft borders add misfit and sharp ones texture, whereas a coarse texture has much of both.
        Some number of levels suits many a texture, so one that was not given must do better.
        """
        allowed = (0.06 if n_classes > 2 else 0.04) / bands
        unexplained = self.misfit + self.texture
        most = 0.065 if is_given else 0.045 * (n_classes > 2)
        return self.misfit < allowed and unexplained < most and self.are_fine


def _squared_gaps(means: Array) -> Array:
    squares = cdist(means, means, "sqeuclidean")
    return np.asarray(np.where(squares > 0, squares, 1).min(axis=1) + 1e-9)


def _start(values: Array, n_classes: int) -> Array:
    tiles = Tiles.of(np.ascontiguousarray(values))
    runs = (kmeans(tiles, min(n_classes, len(values)), seed, tol=1e-3) for seed in range(_RUNS))
    return np.asarray(min(runs, key=lambda run: run.objectives[-1]).centres + tiles.origin)


def _lighting(terms: Array, values: Array, levels: Array) -> Array:
    """The weights of the terms by which values are brighter than their levels, by least squares."""
    lengths = np.linalg.norm(levels, axis=1, keepdims=True) + 1e-6
    along = (values * levels).sum(axis=1, keepdims=True) / lengths
    return np.asarray(np.linalg.lstsq(terms * lengths, along - lengths, rcond=1e-4)[0])


def _fit(picture: Picture, n_classes: int) -> tuple[Array, float]:
    """The levels (K, bands) under a quadratic field of light, and the misfit.

    Only the flatter half of each class counts, since a pixel on a border is a mixture. The halves
    of the picture have independent noise, so the product of their residuals is free of it.
    """
    inside = np.flatnonzero(picture.inside)
    golden = np.arange(min(len(inside), _PROBES)) * (math.sqrt(5) - 1) / 2 % 1
    y, x = np.unravel_index(inside[(golden * len(inside)).astype(int)], picture.inside.shape)
    values, (black, white) = picture.denoised[:, y, x].T, picture.halves[..., y, x].mT
    slopes = np.gradient(blur(picture.denoised, 0.7), axis=(1, 2))
    steepness = sum(np.square(each[:, y, x]).sum(axis=0) for each in slopes)
    v, u = y / picture.inside.shape[0] - 0.5, x / picture.inside.shape[1] - 0.5
    terms = np.column_stack([v**0, v, u, v * v, v * u, u * u])

    means = _start(values, n_classes)
    gains = np.ones((len(values), 1))
    for turn in range(_TURNS):
        lit = values / gains
        used, labels = np.unique(cdist(lit, means).argmin(axis=1), return_inverse=True)
        usual = ndimage.median(steepness, labels, np.arange(len(used)))
        flat = steepness <= np.asarray(usual)[labels]
        means = np.array([lit[flat & (labels == k)].mean(axis=0) for k in range(len(used))])
        if turn < _TURNS - 1:
            gains = (1 + terms @ _lighting(terms[flat], values[flat], means[labels[flat]])).clip(
                0.5, 2
            )
    products = ((black / gains - means[labels]) * (white / gains - means[labels])).sum(axis=1)
    return means, abs(float((products / _squared_gaps(means)[labels])[flat].mean()))


def _texture(picture: Picture, labels: Array, squared_gaps: Array) -> float:
    """The covariance of near pixels' detail in a block, less two standard errors of noise."""
    weights = picture.valid + np.float32(1e-6)
    detail = picture.values - blur(picture.values * weights, 2.5) / blur(weights, 2.5)
    detail *= picture.valid
    inner = ndimage.maximum_filter(labels, 3) == ndimage.minimum_filter(labels, 3)
    scaled = detail * (inner / squared_gaps[labels]).astype(np.float32)

    def by_block(lag: tuple[int, int]) -> Array:
        products = (scaled * np.roll(detail, lag, (1, 2))).sum(axis=0)
        for axis in (0, 1):
            products = np.add.reduceat(products, range(0, labels.shape[axis], _BLOCK), axis)
        return np.asarray(products)

    strongest = np.max([np.abs(by_block(lag)) for lag in LAGS], axis=0)
    return float((strongest - 2 * by_block((0, 0)) / _BLOCK).sum() / picture.inside.sum())


def _fineness(labels: Array, inside: Array) -> float:
    """The share of each class that a vote within a window would take from it: the lower median."""
    window = max(5, round(math.sqrt(inside.sum()) / _WINDOWS))
    own, most = np.zeros((2, *labels.shape), np.float32)
    classes = np.unique(labels[inside])
    for k in classes:
        votes = ndimage.uniform_filter((labels == k) & inside, window, np.float32)
        np.copyto(own, votes, where=labels == k)
        np.maximum(most, votes, out=most)
    lost = np.bincount(labels[inside], (own < most)[inside])[classes]
    return float(np.quantile(lost / np.bincount(labels[inside])[classes], 0.5, method="lower"))

"""Samples that are the pixels of an image, row by row."""

from functools import reduce
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np

from fuzzsweep.algorithms.kernels.lanes import Array

Shape: TypeAlias = tuple[int, int]


def checked_shape(image_shape: Shape, n_samples: int) -> Shape:
    """`image_shape` as (height, width), if that many pixels are the samples."""
    whole = np.shape(image_shape) == (2,) and all(isinstance(n, Integral) for n in image_shape)
    if not whole or min(image_shape) < 1 or int(image_shape[0]) * int(image_shape[1]) != n_samples:
        raise ValueError(
            f"image_shape must be the (height, width) of {n_samples} pixels, not {image_shape!r}."
        )
    return int(image_shape[0]), int(image_shape[1])


def value_range(X: Array) -> tuple[float, float]:
    """Black and white: 0-1 or 0-255 if X looks like either, or else its own extremes."""
    low, high = float(X.min()), float(X.max())
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    if low >= 0 and 32 <= high <= 255:
        return 0.0, 255.0
    return low, high if high > low else low + max(1.0, abs(low))


def _framed(X: Array, shape: Shape, mode: Literal["constant", "edge"]) -> Array:
    return np.pad(X.reshape(*shape, -1), [(1, 1), (1, 1), (0, 0)], mode)


def _window_sums(X: Array, shape: Shape) -> Array:
    image = _framed(X, shape, "constant")
    columns = image[:-2] + image[1:-1] + image[2:]
    return np.reshape(columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:], X.shape)


def window_mean(X: Array, shape: Shape) -> Array:
    """Each pixel's mean over the part of its 3 × 3 window that is inside the image."""
    return np.asarray(_window_sums(X, shape) / _window_sums(np.ones_like(X[:, :1]), shape))


def neighbour_mean(X: Array, shape: Shape) -> Array:
    """As `window_mean` without the pixel itself, unless it is the only one."""
    others = _window_sums(np.ones_like(X[:, :1]), shape) - 1
    return X if len(X) == 1 else np.asarray((_window_sums(X, shape) - X) / others)


def _median(a: Array, b: Array, c: Array) -> Array:
    return np.asarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))


def window_median(X: Array, shape: Shape) -> Array:
    """Each pixel's median over its 3 × 3 window, with the image's edges repeated.

    Once the window's columns are sorted, that is the median of the largest low, the median middle
    and the least high, which whole-array operations find much faster than SciPy's filter.
    """
    image = _framed(X, shape, "edge")
    rows = image[:-2], image[1:-1], image[2:]
    lows, middles, highs = (
        (each[:, :-2], each[:, 1:-1], each[:, 2:])
        for each in (reduce(np.minimum, rows), _median(*rows), reduce(np.maximum, rows))
    )
    median = _median(reduce(np.maximum, lows), _median(*middles), reduce(np.minimum, highs))
    return median.reshape(X.shape)

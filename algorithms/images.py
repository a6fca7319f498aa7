"""Samples that are the pixels of an image, row by row."""

from numbers import Integral
from typing import TypeAlias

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

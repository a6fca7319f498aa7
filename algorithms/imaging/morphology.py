"""The morphological reconstruction filter of FRFCM (Lei et al. 2018)."""

import numpy as np

from fuzzsweep.algorithms.imaging.images import Shape, value_range
from fuzzsweep.algorithms.kernels import morphology
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import read_only

_CHUNK = 1 << 16  # rows that are converted to float64 at a time


def open_and_close(levels: Array, radius: int) -> Array:
    """Opening, then closing, by reconstruction of int32 `levels` (H, W), with a square element."""
    mask = np.pad(levels, 1, constant_values=morphology.OUTSIDE)
    marker = mask.copy()
    for _ in range(2):  # a closing is the opening of the negative
        morphology.erode(mask, radius, marker)
        morphology.reconstruct(marker, mask)
        np.negative(marker[1:-1, 1:-1], out=mask[1:-1, 1:-1])
    return mask[1:-1, 1:-1]


def _colour_keys(X: Array) -> Array:
    """Orders colours along their two main principal axes, then by channel."""
    low, high = value_range(X)
    gain = 255 / (high - low)
    moments, sums = np.zeros((3, 3)), np.zeros(3)
    for start in range(0, len(X), _CHUNK):
        colours = np.subtract(X[start : start + _CHUNK].T, low, dtype=np.float64, order="C") * gain
        moments += colours @ colours.T
        sums += colours.sum(axis=1)
    mean = sums / len(X)
    axes = np.linalg.eigh(moments / len(X) - np.outer(mean, mean))[1].T[:0:-1].copy()
    axes[axes.sum(axis=1) < 0] *= -1
    return morphology.colour_keys(read_only(X), low, gain, axes, mean[:2] - axes @ mean)


def _filtered(values: Array, keys: Array, shape: Shape, radius: int) -> Array:
    """Filter the image of the keys' ranks, and give each pixel the value that has its new rank."""
    ranks = np.empty(len(keys), np.int32)
    firsts = morphology.rank(keys, np.argsort(keys), ranks)
    del keys
    ranks = open_and_close(ranks.reshape(shape), radius).reshape(-1)
    filtered = np.empty(values.shape, values.dtype)
    for start in range(0, len(values), _CHUNK):  # take() copies its indices to 64 bits
        part = slice(start, start + _CHUNK)
        filtered[part] = values.take(firsts.take(ranks[part]), axis=0)
    return filtered


def reconstruction_filter(X: Array, shape: Shape, radius: int | None = None) -> Array:
    """The pixels X (H × W, D) without the details that are smaller than a square element.

    Three channels are filtered as colours, so that no new colour arises; any other number one by
    one. The element's side is 2 `radius` + 1, by default 5 for colours and otherwise 3.
    """
    X = np.ascontiguousarray(X)
    if X.shape[1] == 3:
        return _filtered(X, _colour_keys(X), shape, radius or 2)
    bands = map(np.copy, X.T)
    return np.stack([_filtered(band, band, shape, radius or 1) for band in bands], axis=1)

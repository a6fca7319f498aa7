"""An image as the network and the superpixels expect it: RGB on a 0-1 scale, without noise."""

from itertools import product

import numpy as np
from scipy.fft import dct

from fuzzsweep.algorithms.estimator import as_samples
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import mirrored, on_unit_scale
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.merging.filters import without_impulses
from fuzzsweep.algorithms.merging.patches import noise_level, patches

_NOISY = 0.035  # a smaller standard deviation does little harm, and may be a fine texture
_PROBES = 64  # patches along each axis, from which the noise is judged
_BLOCK, _STRIDE = 12, 4  # pixels
_SIGNAL = 2.9  # standard deviations of the noise, above which a coefficient is kept


def _cosines(length: int) -> Array:
    return np.asarray(dct(np.eye(length, dtype=np.float32), norm="ortho", axis=0))


def _noise_of(plane: Array) -> float:
    """The standard deviation of white noise; 0 if the plane is too small to tell."""
    if min(plane.shape) < _BLOCK:
        return 0.0
    rows, columns = (np.arange(2, length - 2, -(-length // _PROBES)) for length in plane.shape)
    return noise_level(patches(plane[..., None], rows, columns))


def _thresholded(plane: Array, noise: float) -> Array:
    """Drop the small cosine coefficients of overlapping blocks (Yu and Sapiro 2011).

    A block that keeps fewer coefficients keeps less noise, and so counts more in the mean.
    """
    height, width = plane.shape
    rows, columns, cosines = height // _BLOCK + 2, width // _BLOCK + 2, _cosines(_BLOCK)
    padded = np.pad(plane, (_BLOCK, 2 * _BLOCK), "symmetric")
    sums, weights = np.zeros_like(padded), np.zeros_like(padded)

    def blocks(array: Array, top: int, left: int) -> Array:
        window = array[top : top + rows * _BLOCK, left : left + columns * _BLOCK]
        return window.reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)  # still a view

    for corner in product(range(0, _BLOCK, _STRIDE), repeat=2):
        spectra = cosines @ blocks(padded, *corner) @ cosines.T
        kept = np.abs(spectra) > _SIGNAL * noise
        kept[..., 0, 0] = True
        weight = 1 / kept.sum(axis=(2, 3), keepdims=True, dtype=np.float32)
        blocks(sums, *corner)[:] += weight * (cosines.T @ (spectra * kept) @ cosines)
        blocks(weights, *corner)[:] += weight
    image = np.s_[_BLOCK : _BLOCK + height, _BLOCK : _BLOCK + width]
    return np.asarray(sums[image] / weights[image])


def denoised(rgb: Array) -> Array:
    """Without impulses and white noise, whose level is measured in each opponent colour."""
    opponents = _cosines(3)
    bands = [without_impulses(band.copy()) for band in rgb.transpose(2, 0, 1)]
    planes = np.tensordot(opponents, bands, 1)
    for plane in planes:
        if (noise := _noise_of(plane)) > _NOISY:
            plane[:] = _thresholded(plane, noise)
    return np.asarray(np.tensordot(planes, opponents, (0, 0)).clip(0, 1))


def photograph(pixels: Array, box: Grid, denoise: bool) -> Array:
    """From the samples (N, bands) to float32 (H, W, 3), with a region mirrored into its outside."""
    if box.ndim != 2:
        raise ValueError(f"Pretrained features need a 2-D image, not a volume of {box.shape}.")
    if (bands := pixels.shape[1]) not in (1, 3):
        raise ValueError(f"Pretrained features need a grey or RGB image, not {bands} bands.")
    unit = on_unit_scale(as_samples(pixels.astype(np.float32, copy=False), "image"), box)
    rgb = np.repeat(mirrored(unit, box), 3 // bands, axis=2)
    return denoised(rgb) if denoise else rgb

"""An image as the tests of `auto` see it: without impulses, and denoised twice, independently."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import mirrored
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.kernels.lanes import Array

_MOST_PIXELS = 600**2  # a larger image is judged on every second or third pixel, and so on
_IMPULSE = 0.25  # of the span: how far an extreme value is from its surroundings, at least
_SMOOTH = 0.2  # squared steps of one pixel over those of four: 1/16 on a ramp, and 1 in noise
_BLURS = 0.7, 2.0  # pixels, at least and at most


def blur(planes: Array, sigma: float) -> Array:
    """A Gaussian blur along the last two axes."""
    return np.asarray(ndimage.gaussian_filter(planes, sigma, axes=(-2, -1), truncate=3))


def _noise(planes: Array, inside: Array) -> float:
    """The standard deviation of white noise, from the diagonal Haar coefficients."""
    steps = np.diff(np.diff(planes, axis=1), axis=2)[:, inside[1:, 1:]]
    return float(np.median(np.abs(steps))) / (2 * 0.6745) if steps.size else 0.0


class Picture(NamedTuple):
    values: Array  # (bands, H, W), float32, which span 1; impulses are filled in
    valid: Array  # (bands, H, W): whether a value is inside the region, and no impulse
    inside: Array  # (H, W)
    halves: Array  # (2, bands, H, W): blurs of the black squares of a chessboard, and of the white
    denoised: Array  # (bands, H, W): their mean
    noise: float  # its standard deviation in `values`
    pedestal: float  # what `values` lack of the true brightness, which a field multiplies

    @classmethod
    def for_each(cls, X: Array, grid: Grid, counts: list[int]) -> dict[int, "Picture"]:
        """From the samples (N, bands) of a 2-D grid, by the number of classes.

        More classes need more of a blur.
        """
        step = math.ceil(math.sqrt(grid.n_samples / _MOST_PIXELS))
        inside = grid.scatter(np.ones(len(X), bool))[::step, ::step]
        image = mirrored(X, grid)[::step, ::step]
        if (image == image[..., :1]).all():  # grey, saved as colour
            image = image[..., :1]
        least, span = image.min(), np.ptp(image) or 1
        image = ((image - least) / span).astype(np.float32)

        near = Neighbourhood(Grid(inside.shape))
        pixels = near.grid.gather(image)
        medians = near.median(near.median(pixels))
        pixels, medians = (each.T.reshape(-1, *inside.shape).copy() for each in (pixels, medians))
        low, high = (each(pixels, axis=(1, 2), keepdims=True) for each in (np.min, np.max))
        impulses = ((pixels == low) | (pixels == high)) & (np.abs(pixels - medians) > _IMPULSE)
        values, valid = np.where(impulses, medians, pixels), inside & ~impulses

        noise = _noise(values, inside)
        sigmas = {k: float(np.clip(2.5 * k * noise, *_BLURS)) for k in counts}
        black = np.indices(inside.shape).sum(axis=0) % 2 == 0
        # The trace of weight everywhere lets a pixel with no valid neighbour keep a value.
        weights = np.array([valid & black, valid & ~black]) + np.float32(1e-6)
        pedestal, blurred = float(least / span), {}
        for sigma in set(sigmas.values()):
            halves = blur(values * weights, sigma) / blur(weights, sigma)
            blurred[sigma] = cls(values, valid, inside, halves, halves.mean(0), noise, pedestal)
        return {k: blurred[sigma] for k, sigma in sigmas.items()}

    def _squared_steps(self, lag: int) -> float:
        """Their sum between valid values that lie so far apart along an axis."""
        values = np.where(self.valid, self.values, np.nan)
        steps = values[:, lag:] - values[:, :-lag], values[..., lag:] - values[..., :-lag]
        return sum(float(np.nansum(np.square(each))) for each in steps)

    @property
    def is_masked_scan(self) -> bool:
        """Whether it is grey, cut out by a region, and smoother than textures are."""
        is_cut_out = len(self.values) == 1 and not self.inside.all()
        return is_cut_out and self._squared_steps(1) < _SMOOTH * self._squared_steps(4)

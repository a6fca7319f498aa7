"""Texture features from a bank of Gabor filters (Qian et al. 2017, section 4.2)."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from fuzzsweep.algorithms.imaging.grid import Grid, Shape
from fuzzsweep.algorithms.imaging.images import mirrored, value_range
from fuzzsweep.algorithms.needs import Needs
from fuzzsweep.algorithms.parameters import AboveOne, Count, NonNegative, Positive, number

_LUMA = np.array([0.2125, 0.7154, 0.0721], np.float32)  # ITU-R BT.709, as in scikit-image
_LOG_FLOOR = 1e-3  # a quarter of an 8-bit grey level


def grey(image: NDArray[Any]) -> NDArray[Any]:
    """Luma for RGB, and the mean of any other number of bands."""
    if image.ndim == 2:
        return image
    return np.asarray(image @ _LUMA if image.shape[2] == 3 else image.mean(axis=2))


def _spectrum(taps: NDArray[Any], length: int) -> NDArray[np.complex64]:
    """Of a centred 1-D filter, on a circle of `length` samples."""
    wrapped = np.zeros(length, complex)
    wrapped[np.arange(len(taps)) - len(taps) // 2] = taps
    return np.asarray(fft.fft(wrapped), np.complex64)


def _wave(sigma: float, reach: int, frequency: float, step: float) -> NDArray[np.complex128]:
    """A Gabor filter with a round envelope is the product of two of these, one along each axis."""
    x = np.arange(-int(reach / step), int(reach / step) + 1) * step
    wave = np.exp(-0.5 * (x / sigma) ** 2 + 2j * math.pi * frequency * x)
    return np.asarray(wave / (math.sqrt(2 * math.pi) * sigma / step))


def envelope(frequency: float, bandwidth: float) -> float:
    """The standard deviation of a Gabor filter's Gaussian, for a bandwidth in octaves."""
    spread = math.sqrt(math.log(2) / 2) / math.pi * (2**bandwidth + 1) / (2**bandwidth - 1)
    return spread / frequency


def waves(
    frequency: float, angle: float, sigma: float, steps: tuple[float, ...] = (1, 1)
) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """A Gabor filter as its taps down and across."""
    cos, sin = math.cos(angle), math.sin(angle)
    reach = math.ceil(max(abs(3 * sigma * cos), abs(3 * sigma * sin), 1))
    down = _wave(sigma, reach, frequency * sin, steps[0])
    return down, _wave(sigma, reach, frequency * cos, steps[1])


def magnitudes(
    image: NDArray[Any],
    frequencies: list[float],
    orientations: int,
    bandwidth: float,
    steps: tuple[float, ...] = (1, 1),
) -> NDArray[np.float32]:
    """Responses (frequencies × orientations, H, W), as `skimage.filters.gabor` gives them.

    `steps` are the height and the width of a pixel, in the unit of the frequencies.
    """
    height, width = image.shape
    responses = np.empty((len(frequencies), orientations, height, width), np.float32)
    for band, frequency in zip(responses, frequencies, strict=True):
        sigma = envelope(frequency, bandwidth)
        margin = math.ceil(max(3 * sigma, 1))
        if margin > 2000:
            raise ValueError(
                f"A Gabor frequency of {frequency:.2g} needs a filter wider than 4,000."
            )
        padded = np.pad(image.astype(np.float32), margin, mode="symmetric")
        rows, columns = (fft.next_fast_len(length) for length in padded.shape)
        spectrum = fft.fft2(padded, (rows, columns))
        for turn, response in enumerate(band):
            taps = waves(frequency, math.pi * turn / orientations, sigma, steps)
            down, across = map(_spectrum, taps, (rows, columns))
            half = fft.ifft(spectrum * down[:, None], axis=0, overwrite_x=True)[margin:][:height]
            half *= across
            np.abs(fft.ifft(half, overwrite_x=True)[:, margin : margin + width], out=response)
    return responses.reshape(-1, height, width)


def smooth(planes: NDArray[np.float32], sigma: float, steps: tuple[float, ...] = (1, 1)) -> None:
    """Blur each of (D, H, W) in place with a Gaussian, mirrored at the edges.

    The cosine transform diagonalises that blur, so its cost does not grow with `sigma`.
    """

    def gains(length: int, step: float) -> NDArray[np.float32]:
        width = sigma / step
        x = np.arange(-int(4 * width + 0.5), int(4 * width + 0.5) + 1)
        taps = np.exp(-0.5 * (x / width) ** 2)
        folded = np.bincount(x % (2 * length), taps / taps.sum(), 2 * length)
        return np.asarray(fft.rfft(folded).real[:length], np.float32)

    gain = np.outer(*map(gains, planes.shape[1:], steps))
    for plane in planes:
        plane[:] = fft.idctn(fft.dctn(plane) * gain, overwrite_x=True)


def _smooth_inside(planes: NDArray[np.float32], sigma: float, grid: Grid) -> None:
    """As `smooth`, with each mean taken over the region alone."""
    if grid.roi is None:
        smooth(planes, sigma, grid.steps)
        return
    shares = grid.roi[None].astype(np.float32)
    planes *= shares
    smooth(planes, sigma, grid.steps)
    smooth(shares, sigma, grid.steps)
    np.divide(planes, shares, out=planes, where=grid.roi)


def gabor(
    image: NDArray[Any],
    *,
    orientations: Count = 6,
    scales: Count = 5,
    frequency: Annotated[float, number("above 0 and at most 0.5", lambda v: 0 < v <= 0.5)] = 0.46,
    ratio: AboveOne = 2**0.5,
    bandwidth: Positive = 1.0,
    smoothing: NonNegative = 10.0,
    scaling: Literal["none", "log", "standard", "minmax"] = "none",
    image_shape: Shape | None = None,
    roi: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> NDArray[np.float32]:
    """Gabor magnitudes (H, W, scales × orientations) of a 2-D image.

    The first scale has `frequency` cycles per pixel, and each next one `ratio` times fewer;
    `bandwidth` is in octaves. Magnitudes are blurred by a Gaussian of `smoothing` pixels, then
    scaled: `log` takes logarithms, while `standard` and `minmax` scale each feature over the image.

    A pixel here is the finest `spacing`. The filters see the region `roi` mirrored at its edge;
    the blur and the scaling see only its inside. See `Grid.of_image` for both, and `image_shape`.
    """
    whole = Grid.of_image(image, image_shape, roi, spacing)
    grid, samples = whole.cropped, whole.rows(image)
    if grid.ndim != 2:
        raise ValueError("Gabor features work on 2-D images only, not on volumes.")
    black, white = value_range(samples, grid)
    frequencies = [frequency / ratio**scale for scale in range(scales)]
    planes = magnitudes(
        grey(mirrored(samples, grid)), frequencies, orientations, bandwidth, grid.steps
    )
    if smoothing:
        _smooth_inside(planes, smoothing, grid)
        np.maximum(planes, 0, out=planes)  # the transform's rounding can dip below zero
    for plane in planes:
        if scaling == "log":
            np.log1p(plane / (_LOG_FLOOR * (white - black)), out=plane)
        elif scaling != "none":
            plane -= (
                grid.gather(plane).mean() if scaling == "standard" else grid.gather(plane).min()
            )
            spread = grid.gather(plane).std() if scaling == "standard" else grid.gather(plane).max()
            rounding = 1e-6 * max(white, -black)  # of the transform
            plane *= 1 / spread if spread > rounding else 0
    return whole.scatter(grid.gather(np.ascontiguousarray(planes.transpose(1, 2, 0))))


gabor.needs = Needs(dimensions=(2,))  # type: ignore[attr-defined]

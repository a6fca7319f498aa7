"""An image described on a grid of square cells: their colour, their texture, and its edges."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fuzzsweep.algorithms.imaging.gabor import magnitudes, smooth
from fuzzsweep.algorithms.imaging.images import window_median
from fuzzsweep.algorithms.kernels.grid import LINKS, upsample
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.sharing import read_only

_CELLS = 3600  # about the most, whatever the image's size
_ORIENTATIONS = 6
_FREQUENCIES = (0.4, 0.25, 0.15, 0.09, 0.055)  # cycles per pixel
_BANDWIDTH = 1.3  # octaves
_CARTOON = 15  # pixels in the running median
_FAINT = 0.02  # a texture of less contrast counts as flat
# Features are in units of the least difference that matters, so that covariances get a ridge of 1.
_COLOUR_UNIT, _TEXTURE_UNIT = 0.01, 0.1
_WINDOW = 512  # pixels that are filtered at once, along each axis


class Cells(NamedTuple):
    side: int  # in pixels; the last row and column of cells may be cut short
    image: Array  # (H, W, bands), without impulses
    guide: Array  # the same, slightly blurred
    colours: Array  # (rows, columns, bands): the guide's means
    scatter: Array  # (rows, columns): the guide's usual variance within the cells around here
    features: Array  # (rows × columns, D): the colours, then the log energies of Gabor filters

    @property
    def shape(self) -> tuple[int, int]:
        return self.colours.shape[0], self.colours.shape[1]

    def to_pixels(self, memberships: Array) -> Array:
        """From (cells, K) to (pixels, K), along the image's own edges."""
        if self.side == 1:
            return memberships
        of_cells = memberships.reshape(*self.shape, -1)
        of_pixels = upsample(self.guide, self.colours, self.scatter, of_cells, self.side)
        return of_pixels.reshape(-1, memberships.shape[1])


def cell_side(height: int, width: int) -> int:
    return math.ceil(max(math.sqrt(height * width / _CELLS), max(height, width) / _CELLS))


def cell_means(planes: Array, side: int) -> Array:
    """From (D, H, W) to (D, rows, columns)."""
    for axis in (2, 1):
        starts = np.arange(0, planes.shape[axis], side)
        sizes = np.diff(starts, append=planes.shape[axis]).astype(np.float32)
        planes = np.add.reduceat(planes, starts, axis) / (sizes if axis == 2 else sizes[:, None])
    return planes


def without_impulses(image: Array) -> Array:
    """Give each black or white value that stands out from its 3 × 3 window the window's median."""
    shape, values = (image.shape[0], image.shape[1]), image.reshape(-1, image.shape[2])
    median = window_median(values, shape)
    deviation = np.abs(values - median)
    impulse = ((values == 0) | (values == 1)) & (deviation > 5 * window_median(deviation, shape))
    return np.where(impulse, median, values).reshape(image.shape)


def _detail(grey: Array) -> Array:
    """The image less its running median, across and then down.

    The median keeps steps, which would otherwise ring in the filters and look like a texture.
    """
    cartoon, reach = grey, _CARTOON // 2
    for _ in range(2):
        lines = np.pad(cartoon, [(0, 0), (reach, reach)], "symmetric")
        # As one long line, for which SciPy has a much faster method.
        medians = ndimage.median_filter(lines.ravel(), _CARTOON).reshape(lines.shape)
        cartoon = medians[:, reach:-reach].T
    return np.asarray(grey - cartoon)


def _windows(length: int, side: int, margin: int) -> Iterator[tuple[slice, slice, slice, slice]]:
    """Along one axis: a run of whole cells, its pixels, those with a margin, and those within."""
    step = math.ceil(_WINDOW / side) * side
    for start in range(0, length, step):
        first, stop = max(0, start - margin), min(length, start + step)
        yield (
            slice(start // side, (start + step) // side),
            slice(start, stop),
            slice(first, stop + margin),
            slice(start - first, stop - first),
        )


def describe(image: Array, texture: bool, impulses: bool, cartoon: bool) -> Cells:
    """Describe a float32 image (H, W, bands) on a 0-1 scale, a window at a time."""
    height, width, bands = image.shape
    side = cell_side(height, width)
    # A wave much longer than a cell varies too little within a region to have a spread there.
    frequencies = [f for f in _FREQUENCIES if texture and 1 / f < max(7, 4 * side)]
    blur = max(0.5, side / 8)
    cleaned, guide = np.empty((2, *image.shape), np.float32)
    depth = bands + 1 + len(frequencies) * _ORIENTATIONS
    means = np.empty((depth, math.ceil(height / side), math.ceil(width / side)), np.float32)
    axes = (_windows(length, side, 36 + math.ceil(4 * blur)) for length in (height, width))
    for down, across in product(*axes):
        cells, pixels, padded, within = zip(down, across, strict=True)
        window = without_impulses(image[padded]) if impulses else image[padded]
        planes = window.transpose(2, 0, 1).copy()
        grey = planes.mean(axis=0)
        detail = _detail(grey) if cartoon and texture else grey - 0.5
        energies = magnitudes(detail, frequencies, _ORIENTATIONS, _BANDWIDTH)
        smooth(planes, blur)
        planes, energies = planes[:, *within], energies[:, *within]
        cleaned[pixels], guide[pixels] = window[within], planes.transpose(1, 2, 0)
        parts = planes, np.square(planes).sum(axis=0)[None], np.log(energies**2 + _FAINT**2)
        means[:, *cells] = np.concatenate([cell_means(part, side) for part in parts])
    colours, squares, textures = np.split(means, [bands, bands + 1])
    scatter = ndimage.median_filter(squares[0] - np.square(colours).sum(axis=0), 3)
    features = np.concatenate([colours / _COLOUR_UNIT, textures / _TEXTURE_UNIT])
    features = features.reshape(len(features), -1).T
    scatter = np.maximum(scatter, 0) + np.float32(bands * _COLOUR_UNIT**2)
    arrays = cleaned, guide, colours.transpose(1, 2, 0), scatter, features - features.mean(axis=0)
    return Cells(side, *(read_only(np.ascontiguousarray(each)) for each in arrays))


def neighbours(shape: tuple[int, ...]) -> Array:
    """The cell (rows, columns, 4) at the end of each link; past the border, the cell itself."""
    y, x = (axis[..., None] for axis in np.indices(shape))
    v, u = y + np.array(LINKS)[:, 0], x + np.array(LINKS)[:, 1]
    inside = (v < shape[0]) & (u >= 0) & (u < shape[1])
    return np.asarray(np.where(inside, v * shape[1] + u, y * shape[1] + x))


def link_strengths(colours: Array, edges: bool) -> Array:
    """What neighbours (rows, columns, 4) pay for differing: 1 on average, and less across an edge.

    An edge is a step in colour that is large for its surroundings, so a texture's own are none.
    """
    lengths = np.hypot(*np.transpose(LINKS))
    strengths = np.ones((*colours.shape[:2], len(LINKS)))
    if edges:
        others = colours.reshape(-1, colours.shape[2])[neighbours(strengths.shape[:2])]
        steps = np.square(others - colours[:, :, None]).sum(axis=3) / lengths**2
        steps = ndimage.gaussian_filter(steps, (0.5, 0.5, 0)) + 1e-6
        around = ndimage.gaussian_filter(steps.mean(axis=2, keepdims=True), (3, 3, 0))
        steps /= around + np.median(steps) / 2
        strengths = 0.1 + 0.9 / (1 + steps / (2 * np.median(steps)))
    return np.asarray(strengths / strengths.mean() / lengths, np.float32)

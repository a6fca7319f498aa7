"""The filters through which region merging sees an image, each on one float32 plane (H, W)."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from fuzzsweep.algorithms.imaging.gabor import envelope, waves
from fuzzsweep.algorithms.kernels import planes
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.kernels.median import window_medians
from fuzzsweep.algorithms.kernels.planes import LANES

SPOTS = (1, 2, 4)  # pixels: the blurs whose differences find bright and dark spots
_ORIENTATIONS = 6
_BANDWIDTH = 1.3  # octaves
_CARTOON = 15  # pixels in the running median
_REACH = 2  # cells that a pixel looks at, to either side
_SPREAD = 1.2  # cells


def count(n_frequencies: int) -> int:
    """How many planes `spots` and `magnitudes` give together."""
    return 2 * len(SPOTS) + _ORIENTATIONS * n_frequencies


def _whole_tiles(length: int) -> int:
    return LANES * math.ceil(length / LANES)


def _mirror(length: int, before: int, total: int) -> Array:
    """The indices that extend an axis by reflection, from `before` its start to `total` places."""
    places = np.arange(-before, total - before) % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)


def _frame(plane: Array, down: int, across: int, out: Array) -> None:
    """Copy a plane into `out`, with mirrored margins of these sizes."""
    height, width = plane.shape
    inner = out[down : down + height]
    inner[:, across : across + width] = plane
    columns = _mirror(width, across, width + 2 * across)
    inner[:, :across] = plane[:, columns[:across]]
    inner[:, across + width : len(columns)] = plane[:, columns[across + width :]]
    rows = _mirror(height, down, len(out))
    out[:down], out[down + height :] = inner[rows[:down]], inner[rows[down + height :]]


def _framed(plane: Array, margin: int) -> tuple[Array, Array, Array]:
    """What a separable filter needs: the framed plane, two rows of scratch, and its result."""
    height, width = plane.shape
    framed = aligned_zeros((height + 2 * margin, _whole_tiles(width + 2 * margin), 1), plane)
    _frame(plane, margin, margin, framed[..., 0])
    lines = aligned_zeros((2, framed.shape[1] + LANES, 1), plane)
    return framed, lines, np.empty((height, _whole_tiles(width), 1), np.float32)


def gaussian(plane: Array, sigma: float) -> Array:
    """A Gaussian blur, mirrored at the edges."""
    reach = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    framed, lines, out = _framed(plane, reach)
    planes.blur(framed, (taps / taps.sum()).astype(np.float32), lines[0], out)
    return out[:, : plane.shape[1], 0]


def median(plane: Array, height: int, width: int) -> Array:
    """The median over a box of odd sides, mirrored at the edges."""
    down, across = height // 2, width // 2
    rows, stride = len(plane) + 2 * down, plane.shape[1] + 2 * across
    margin, medians = (
        down * stride + across,
        np.empty(_whole_tiles(len(plane) * stride), np.float32),
    )
    flat = np.zeros((margin + len(medians) + margin, 1), np.float32)
    _frame(plane, down, across, flat[: rows * stride].reshape(rows, stride))
    offsets = np.indices((height, width)).reshape(2, -1).T - (down, across)
    tiles = medians.reshape(-1, LANES)
    window_medians(0, len(tiles), flat, offsets.copy(), np.array([stride, 1]), tiles)
    return medians[: len(plane) * stride].reshape(-1, stride)[:, : plane.shape[1]]


def without_impulses(plane: Array) -> Array:
    """Give each black or white value that stands out from its 3 × 3 window the window's median."""
    extreme = (plane == 0) | (plane == 1)
    if not extreme.any():
        return plane
    usual = median(plane, 3, 3)
    deviation = np.abs(plane - usual)
    return np.where(extreme & (deviation > 5 * median(deviation, 3, 3)), usual, plane)


def detail(plane: Array) -> Array:
    """The plane less its running median, across and then down.

    The median keeps steps, which would otherwise ring in the filters and look like a texture.
    """
    return np.asarray(plane - median(median(plane, 1, _CARTOON), _CARTOON, 1))


def spots(plane: Array) -> Iterator[Array]:
    """The energies of bright and of dark spots, which Gabor magnitudes confuse."""
    for fine, coarse in pairwise([plane, *(gaussian(plane, sigma) for sigma in SPOTS)]):
        contrast = fine - coarse
        energy = np.square(contrast)
        bright = energy * (contrast > 0)
        yield bright
        yield energy - bright


@cache
def _bank(frequency: float) -> list[Array]:
    """For each orientation, the real and imaginary taps (T, 4) down and across."""
    angles = np.arange(_ORIENTATIONS) * math.pi / _ORIENTATIONS
    pairs = (waves(frequency, angle, envelope(frequency, _BANDWIDTH)) for angle in angles)
    return [np.column_stack(pair).astype(np.complex64).view(np.float32) for pair in pairs]


def magnitudes(plane: Array, frequencies: list[float]) -> Iterator[Array]:
    """Gabor magnitudes at each frequency and orientation, with rows that may be too long.

    Each overwrites the one before. A magnitude changes little within its filter's deviation, so
    the wider filters are applied to every second or fourth row.
    """
    framed, lines, out = _framed(plane, len(_bank(min(frequencies))[0]) // 2)
    for frequency in frequencies:
        step = min(4, 2 ** int(math.log2(envelope(frequency, _BANDWIDTH))))
        for taps in _bank(frequency):
            planes.wave_magnitudes(framed, taps, step, lines, out)
            yield out[..., 0]


def upsampled(guide: Array, colours: Array, scatter: Array, of_cells: Array, side: int) -> Array:
    """The memberships (H, W, K) of the pixels of `guide` (bands, H, W), from those of its cells.

    A pixel takes the mean of the cells (rows, columns, K) that are near it and whose `colours` are
    like its own. Likeness is judged against `scatter` (rows, columns), so in noise or texture
    nearness alone decides.
    """
    height, width = guide.shape[1:]
    own = np.minimum(np.arange(_whole_tiles(width)) // side, scatter.shape[1] - 1)
    units = np.float32(4) * scatter.take(own, axis=1)
    margins = [(_REACH, _REACH), (_REACH, _REACH + LANES // side + 1), (0, 0)]
    cells = np.pad(np.dstack([colours, of_cells]), margins).transpose(0, 2, 1).repeat(side, axis=2)
    within = (np.arange(_whole_tiles(max(height, width))) % side + 0.5) / side - 0.5
    nearness = np.exp(-0.5 * ((within - np.arange(-_REACH, _REACH + 1)[:, None]) / _SPREAD) ** 2)
    scratch = aligned_zeros((cells.shape[1] + len(nearness) ** 2, LANES), cells)
    out = np.empty((height, width, of_cells.shape[2]), np.float32)
    nearness = nearness.astype(np.float32)
    planes.upsample(
        guide, cells[..., None], units[..., None], nearness[..., None], side, scratch, out
    )
    return out

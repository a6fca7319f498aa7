"""An image described on a grid of square cells: their colour, their texture, and its edges."""

import math
from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from fuzzsweep.algorithms.engine.lloyd import kmeans
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.imaging.images import blurred
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.planes import add_to_cells
from fuzzsweep.algorithms.merging import filters
from fuzzsweep.algorithms.merging.wavefront import LINKS, neighbours
from fuzzsweep.algorithms.sharing import read_only

MOST_BANDS = 32  # a region has too few cells for a larger covariance
_CELLS = 3600  # about the most, whatever the image's size
_LEAST_HALVED = 4  # pixels in the side of a cell; half of less would hold too little of a texture
_FREQUENCIES = (0.4, 0.25, 0.15, 0.09, 0.055)  # cycles per pixel
_SPOT_REACH = 1.5  # pixels over which a spot's energy is spread
_FLAT = 0.1  # of the gap between two colours
_PATTERN = 0.15  # flat colours that differ across more of the links than this are a texture
_FAINT = 0.02  # a texture of less contrast counts as flat
# Features are in units of the least difference that matters, so that covariances get a ridge of 1.
_COLOUR_UNIT, _TEXTURE_UNIT = 0.01, 0.1
_WINDOW = 512  # pixels that are filtered at once, along each axis


class Cells(NamedTuple):
    side: int  # in pixels; the last row and column of cells may be cut short
    pixels: Grid
    grid: Grid  # of the cells; those with a pixel inside the region are inside
    image: Array  # (H, W, bands), without impulses
    guide: Array  # (bands, H, W): the same, slightly blurred
    colours: Array  # (rows, columns, bands): the guide's means
    scatter: Array  # (rows, columns): the guide's usual variance within the cells around here
    features: Array  # (cells inside, D): the colours, then the log energies of the texture filters
    local: int  # how many of the first features see little beyond their own cell

    def to_pixels(self, memberships: Array) -> Array:
        """From (cells, K) to (pixels, K), along the image's own edges."""
        if self.side == 1:
            return memberships
        of_cells = self.grid.scatter(memberships)
        of_pixels = filters.upsampled(self.guide, self.colours, self.scatter, of_cells, self.side)
        return self.pixels.gather(of_pixels)

    def without_texture(self) -> "Cells":
        bands = self.colours.shape[2]
        return self._replace(features=self.features[:, :bands], local=bands)

    def covering(self, finer: "Cells") -> Array:
        """For each of the `finer` cells, the nearest of these."""
        numbers = self.grid.scatter(np.arange(self.grid.n_samples), -1)
        nearest = ndimage.distance_transform_edt(numbers < 0, None, False, True)
        centres = (
            np.minimum((2 * np.arange(count) + 1) * finer.side // (2 * self.side), own - 1)
            for count, own in zip(finer.grid.shape, self.grid.shape, strict=True)
        )
        return finer.grid.gather(numbers[*nearest][np.ix_(*centres)])


def cell_side(height: int, width: int, inside: int) -> int:
    """The cells divide the pixels `inside`, or a quarter of the image if those are fewer."""
    area = max(inside, height * width / 4)
    return math.ceil(max(math.sqrt(area / _CELLS), max(height, width) / _CELLS))


def fewer_bands(image: Array) -> Array:
    """A hyperspectral image with runs of adjacent bands averaged; any other as it is."""
    if image.shape[2] <= MOST_BANDS:
        return image
    return np.dstack([run.mean(axis=2) for run in np.array_split(image, MOST_BANDS, axis=2)])


def _windows(length: int, margin: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: a run of pixels, the same with a margin, and the run within that."""
    for start in range(0, length, _WINDOW):
        first, stop = max(0, start - margin), min(length, start + _WINDOW)
        yield slice(start, stop), slice(first, stop + margin), slice(start - first, stop - first)


def _cells(sums: Array, side: int, grid: Grid, image: Array, guide: Array, local: int) -> Cells:
    """From the cells' sums (D, rows, columns) of the planes that `describe` makes."""
    bands = image.shape[2]
    heights, widths = (np.bincount(np.arange(length) // side) for length in grid.shape)
    means = sums / np.outer(heights, widths).astype(np.float32)
    inside, squares, colours, textures = np.split(means, np.cumsum([1, 1, bands]))
    scatter = filters.median(squares[0] - np.square(colours).sum(axis=0), 3, 3)
    scatter = np.maximum(scatter, 0) + np.float32(bands * _COLOUR_UNIT**2)
    spots, waves = np.split(textures, [2 * len(filters.SPOTS)])
    spots[:] = ndimage.gaussian_filter(spots, _SPOT_REACH / side, axes=(1, 2))
    np.square(waves, out=waves)
    textures += _FAINT**2
    features = np.concatenate([colours / _COLOUR_UNIT, np.log(textures) / _TEXTURE_UNIT])
    of_cells = Grid(scatter.shape, None if grid.roi is None else inside[0] > 0, grid.spacing)
    features = of_cells.gather(features.transpose(1, 2, 0))
    features -= features.mean(axis=0)
    colours = np.ascontiguousarray(colours.transpose(1, 2, 0))
    image, guide, colours, scatter, features = map(
        read_only, (image, guide, colours, scatter, features)
    )
    return Cells(side, grid, of_cells, image, guide, colours, scatter, features, local)


def _textures(grey: Array, frequencies: list[float], cartoon: bool) -> Iterator[Array]:
    yield from filters.spots(grey)
    yield from filters.magnitudes(filters.detail(grey) if cartoon else grey - 0.5, frequencies)


def describe(
    image: Array, grid: Grid, texture: bool, impulses: bool, cartoon: bool
) -> tuple[Cells, ...]:
    """The cells of a float32 image (H, W, bands) on a 0-1 scale, and then cells of half the side.

    Small cells are not halved. The image is filtered a window at a time. Outside the region of
    its `grid`, it must hold what `mirrored` puts there.
    """
    height, width, bands = image.shape
    side = cell_side(height, width, grid.n_samples)
    sides = [side] if side < _LEAST_HALVED else [side, math.ceil(side / 2)]
    # A wave much longer than a cell varies too little within a region to have a spread there.
    frequencies = [f for f in _FREQUENCIES if 1 / f < max(7, 4 * side)]
    blur = max(0.5, side / 8)
    cleaned, guide = np.empty((2, bands, height, width), np.float32)
    inside = np.broadcast_to(True if grid.roi is None else grid.roi, grid.shape)
    depth = 2 + bands + texture * filters.count(len(frequencies))
    sums = [np.zeros((depth, -(-height // each), -(-width // each)), np.float32) for each in sides]
    margin = 8 * math.ceil((36 + 4 * blur) / 8)  # in step with the rows that the filters skip
    for down, across in product(_windows(height, margin), _windows(width, margin)):
        pixels, padded, within = zip(down, across, strict=True)
        window = np.ascontiguousarray(image[padded].transpose(2, 0, 1))
        if impulses:
            window = np.array([filters.without_impulses(band) for band in window])
        colours = np.array([filters.gaussian(band, blur) for band in window])
        cleaned[:, *pixels], guide[:, *pixels] = window[:, *within], colours[:, *within]
        planes = chain(
            [inside[padded].astype(np.float32), np.square(colours).sum(axis=0), *colours],
            _textures(window.mean(axis=0), frequencies, cartoon) if texture else (),
        )
        owners = [[np.arange(run.start, run.stop) // each for run in pixels] for each in sides]
        for number, plane in enumerate(planes):
            line = np.zeros(plane.shape[1], np.float32)
            for totals, (rows, columns) in zip(sums, owners, strict=True):
                add_to_cells(plane[within[0]], rows, columns, within[1].start, line, totals[number])
    local = bands + filters.count(sum(1 / f < max(7, side) for f in frequencies))
    return tuple(
        _cells(totals, each, grid, cleaned.transpose(1, 2, 0), guide, local)
        for totals, each in zip(sums, sides, strict=True)
    )


def are_flat(cells: Cells, n_clusters: int) -> bool:
    """Whether K colours explain the image, so that texture filters see only corners and outlines.

    They do if the pixels of most cells of each colour are close to it, for the gap to the next.
    """
    colours, scatter = cells.grid.gather(cells.colours), cells.grid.gather(cells.scatter)
    if not 1 < n_clusters < len(colours):
        return False
    tiles = Tiles.of(colours)
    levels = kmeans(tiles, n_clusters, 0, tol=1e-3).centres + tiles.origin
    squares = cdist(colours, levels, "sqeuclidean")
    gaps = np.sort(cdist(levels, levels, "sqeuclidean"))[:, 1]
    nearest = squares.argmin(axis=1)
    close = squares.min(axis=1) + scatter < _FLAT**2 * gaps[nearest]
    if (nearest[neighbours(cells.grid)] != nearest[:, None]).mean() > _PATTERN:
        return False
    counts = np.bincount(nearest, minlength=n_clusters)
    return bool((2 * np.bincount(nearest, close, n_clusters) > counts).all())


def _middle(values: Array) -> float:
    """The upper median, which takes a fraction of the time of `np.median`."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


def link_strengths(cells: Cells, edges: bool) -> Array:
    """What neighbours (rows, columns, 4) pay for differing: 1 on average, and less across an edge.

    An edge is a step in colour that is large for its surroundings, so a texture's own are none.
    A link that leaves the region pays nothing.
    """
    grid, ends = cells.grid, neighbours(cells.grid)
    lengths = np.hypot(*np.transpose(np.multiply(LINKS, grid.steps))).astype(np.float32)
    strengths = np.ones(ends.shape, np.float32)
    if edges:
        bands = np.ascontiguousarray(grid.gather(cells.colours).T)
        steps = np.square(bands.take(ends, axis=1) - bands[..., None]).sum(axis=0) / lengths**2
        steps = blurred(steps, grid, 0.5) + np.float32(1e-6)
        around = blurred(steps.mean(axis=1, keepdims=True), grid, 3)
        steps /= around + _middle(steps) / 2
        strengths = 0.1 + 0.9 / (1 + steps / (2 * _middle(steps)))
    linked = ends != np.arange(len(ends))[:, None]
    return grid.scatter((linked * strengths / strengths.mean() / lengths).astype(np.float32))

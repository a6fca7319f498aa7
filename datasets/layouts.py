"""Ways to divide an image into K regions. Each returns (H, W) labels in which all K occur."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int]


def _cuts(length: int, shares: NDArray[Any]) -> NDArray[np.intp]:
    """For each of `length` positions, its part; parts go by `shares` and none is empty."""
    spare = length - len(shares)
    if spare < 0:
        raise ValueError(f"{len(shares)} regions do not fit side by side in {length} pixels.")
    ends = np.rint(np.cumsum(shares) / shares.sum() * spare) + np.arange(1, len(shares) + 1)
    return np.searchsorted(ends, np.arange(length), side="right")


def _rows_of_blocks(shape: Shape, areas: NDArray[Any]) -> NDArray[np.intp]:
    rows = np.array_split(np.arange(len(areas)), round(math.sqrt(len(areas))))
    lines = np.array([row[_cuts(shape[1], areas[row])] for row in rows])
    return np.asarray(lines[_cuts(shape[0], np.array([areas[row].sum() for row in rows]))])


def even_blocks(shape: Shape, k: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Rows of rectangles of equal area: the layout of every source."""
    return _rows_of_blocks(shape, np.ones(k))


def blocks(shape: Shape, k: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Columns of rectangles of uneven area."""
    return _rows_of_blocks(shape[::-1], rng.uniform(0.75, 1.25, k)).T


def bands(shape: Shape, k: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Horizontal stripes of uneven width."""
    return np.repeat(_cuts(shape[0], rng.uniform(0.75, 1.25, k))[:, None], shape[1], axis=1)


def voronoi(shape: Shape, k: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The cells of K sites. Each is the remotest of 8 random pixels, so no cell is a sliver."""
    if k > math.prod(shape):
        raise ValueError(f"{k} regions do not fit in {math.prod(shape)} pixels.")
    y, x = np.ogrid[: shape[0], : shape[1]]
    labels, nearest = np.zeros(shape, np.intp), np.full(shape, np.inf)
    for region in range(k):
        tried = rng.choice(np.flatnonzero(nearest), 8)
        row, column = divmod(tried[nearest.flat[tried].argmax()], shape[1])
        distance = (y - row) ** 2 + (x - column) ** 2
        labels[distance < nearest] = region
        np.minimum(nearest, distance, out=nearest)
    return labels


LAYOUTS = {"voronoi": voronoi, "blocks": blocks, "bands": bands}

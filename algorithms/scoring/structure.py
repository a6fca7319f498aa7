"""A case's own structure: a few weighted partitions of a sample of its points.

They come from the image or table alone, not from any candidate's features or from the number of
clusters, so they are the same yardstick for every fit. docs/indices.md explains the steps.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage
from scipy.sparse import coo_array, csgraph

from fuzzsweep.algorithms.scoring.hierarchy import Cut, distances, sample, ward_cuts

ITEMS = 768  # the rows of a table, or about the cells of an image, that are merged
PIXELS = 2048


class Structure(NamedTuple):
    points: NDArray[np.intp]  # positions among the samples, in random order
    partitions: list[NDArray[np.intp]]  # of those points, with labels from 0; perhaps none
    weights: NDArray[np.float64]


class Weighing(NamedTuple):
    """A cut weighs min(lifetime, `certain`) ** `lasting` × its Gini impurity ** `parting`.

    The impurity is the chance that it parts two samples: outliers alone make no structure.
    """

    certain: float
    lasting: int
    parting: int
    kept: int


# In tables, fine cuts last long by chance; in images, one strong contrast hides the other regions.
# These and the other constants here were chosen on the design cases of docs/indices.md.
FOR_TABLES = Weighing(certain=1.3, lasting=4, parting=2, kept=3)
FOR_IMAGES = Weighing(certain=3.0, lasting=2, parting=5, kept=6)


def _weightiest(cuts: list[Cut], by: Weighing) -> tuple[list[NDArray[np.intp]], NDArray[Any]]:
    """The labels of the cuts that stand out, and their weights, which sum to 1."""
    impurities = np.array(
        [1 - np.square(np.bincount(c.labels) / len(c.labels)).sum() for c in cuts]
    )
    lifetimes = np.minimum([cut.lifetime for cut in cuts], by.certain)
    weights = lifetimes**by.lasting * impurities**by.parting + 1e-12
    best = np.argsort(-weights, kind="stable")[: by.kept]
    return [cuts[i].labels for i in best], weights[best] / weights[best].sum()


def _refines(fine: NDArray[Any], coarse: NDArray[Any]) -> bool:
    return bool(len(np.unique(fine * len(fine) + coarse)) == fine.max() + 1)


def of_table(X: NDArray[Any]) -> Structure:
    """Of rows (N, D); a row touches its nearest neighbours."""
    points = sample(len(X), ITEMS)
    rows = X[points].astype(np.float64)
    rows /= np.abs(rows).max() or 1  # so that squares neither overflow nor vanish
    between = distances(rows)
    count = min(9, len(rows))  # with the row itself
    nearest = np.argpartition(between, count - 1)[:, :count]
    neighbours = np.stack([np.arange(len(rows)).repeat(count), nearest.ravel()])
    cuts = ward_cuts(rows, between, neighbours, most=int(np.clip(len(rows) // 3, 2, 48)))
    # Ward's clusters are round. Islands of the graph of neighbours have any shape.
    graph = coo_array((np.ones(nearest.size), tuple(neighbours)), between.shape)
    n_islands, islands = csgraph.connected_components(graph, directed=False)
    if n_islands > 1 and not any(_refines(cut.labels, islands) for cut in cuts[: n_islands - 1]):
        cuts.append(Cut(islands.astype(np.intp), lifetime=math.inf))
    return Structure(points, *_weightiest(cuts, FOR_TABLES))


def _roughness(grey: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Absolute first and second differences, in four directions and at three scales."""
    height, width = grey.shape
    for step in (1, 2, 4):
        blurred = ndimage.gaussian_filter(grey, 0.4 * step) if step > 1 else grey
        padded = np.pad(blurred, step, "reflect")
        for down, across in ((0, step), (step, 0), (step, step), (step, -step)):
            ahead = padded[step + down :, step + across :][:height, :width]
            behind = padded[step - down :, step - across :][:height, :width]
            yield np.abs(ahead - behind)
            yield np.abs(ahead + behind - 2 * blurred)


def _describe_cells(image: NDArray[Any]) -> NDArray[np.float64]:
    """The colour and log roughness (rows, columns, D) of cells at least 4 pixels wide."""
    side = max(4, math.sqrt(image.shape[0] * image.shape[1] / ITEMS))
    counts = np.clip(np.rint(np.divide(image.shape[:2], side)), 1, ITEMS).astype(int)
    tops, lefts = (np.arange(n) * size // n for n, size in zip(counts, image.shape, strict=False))
    areas = np.outer(np.diff(tops, append=image.shape[0]), np.diff(lefts, append=image.shape[1]))
    colours = np.moveaxis(image, 2, 0)
    contrast = math.sqrt(np.mean([band.var() for band in colours])) or 1

    def mean(plane: NDArray[Any]) -> NDArray[Any]:
        sums = np.add.reduceat(np.add.reduceat(plane, lefts, axis=1), tops)
        return np.asarray(sums / (areas * contrast))

    texture = [
        np.log(mean(plane) + 0.05)
        for plane in _roughness(np.einsum("yxb->yx", image) / len(colours))
    ]
    return np.dstack([*(2 * mean(band) for band in colours), *texture])


def _pairs(shape: tuple[int, ...], step: int) -> NDArray[np.intp]:
    """(2, pairs): the cells that are `step` apart in a row or a column."""
    cells = np.arange(math.prod(shape)).reshape(shape)
    return np.hstack([[c[step:].ravel(), c[:-step].ravel()] for c in (cells, cells.T)])


def _whiten(cells: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Stretch the directions in which regions differ, and shrink those in which a texture varies.

    Cells that are two apart mostly share a region but no pixel, so their differences measure the
    second kind. The unit of the result is the median distance between adjacent cells.
    """
    cells = cells - cells.mean(axis=0)
    near = np.subtract(*cells[_pairs(shape, 2)])
    if not near.any():
        return np.asarray(cells)
    identity = np.eye(cells.shape[1])
    within = near.T @ near / (2 * len(near))
    lengths = np.vecdot(near @ linalg.inv(within + 1e-6 * identity), near)
    trust = 2 / (1 + lengths / (np.median(lengths) + 1e-6))  # a long one crosses a boundary
    within = (near.T * trust) @ near / (2 * len(near))
    within += 0.1 * within.diagonal().mean() * identity
    ratios, directions = linalg.eigh(cells.T @ cells / len(cells), within)
    white = cells @ (directions * np.sqrt(1 - 0.5 / ratios.clip(0.501)))
    steps = linalg.norm(np.subtract(*white[_pairs(shape, 1)]), axis=1)
    return np.asarray(white / max(np.median(steps), 0.1 * steps.mean()))


def _sharpen(nearby: NDArray[Any], colours: NDArray[Any]) -> NDArray[np.intp]:
    """Labels of pixels, from each region's share (K, N) around them and their colours (bands, N).

    5 for a Gaussian colour per region, with the shares as priors. It moves boundaries off the
    cells' edges where colour tells regions apart, and changes little where only texture does.
    """
    prior, shares = np.log(nearby + 0.01), nearby
    powers = np.vstack([colours, colours**2])
    for _ in range(5):
        sizes = shares.sum(axis=1, keepdims=True) + 1e-6
        means, squares = np.hsplit(shares @ powers.T / sizes, 2)
        variances = (squares - means**2).clip(0) + 1e-3
        variances = (variances + sizes.T @ variances / sizes.sum()) / 2
        misfit = np.hstack([-2 * means / variances, 1 / variances]) @ powers
        misfit += (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
        odds = prior - 0.6 / len(colours) * misfit
        shares = np.exp((odds - odds.max(axis=0)).clip(-30))
        shares /= shares.sum(axis=0)
    return np.asarray(shares.argmax(axis=0))


def of_image(image: NDArray[Any]) -> Structure:
    """Of an image (H, W) or (H, W, bands), by colour and texture."""
    image = np.atleast_3d(image).astype(np.float32, copy=False)
    if image.shape[0] * image.shape[1] < 256:  # too few cells to tell texture from layout
        return of_table(image.reshape(-1, image.shape[2]))
    described = _describe_cells(image)
    shape = described.shape[:2]
    cells = _whiten(described.reshape(-1, described.shape[2]), shape)
    places = np.indices(shape).reshape(2, -1).T
    between = distances(np.hstack([cells, 0.1 * places]))
    cuts, weights = _weightiest(ward_cuts(cells, between, _pairs(shape, 1), 16), FOR_IMAGES)

    points = sample(image.shape[0] * image.shape[1], PIXELS)
    pixels = np.divmod(points, image.shape[1])
    colours = ndimage.gaussian_filter(image, (0.8, 0.8, 0))[pixels].T.astype(np.float64)
    colours -= colours.mean(axis=1, keepdims=True)
    colours /= colours.std() or 1
    home = tuple(p * n // size for p, n, size in zip(pixels, shape, image.shape, strict=False))

    def sharpened(labels: NDArray[np.intp]) -> NDArray[np.intp]:
        regions = np.eye(labels.max() + 1)[:, labels.reshape(shape)]
        return _sharpen(ndimage.gaussian_filter(regions, (0, 1.2, 1.2))[:, *home].copy(), colours)

    return Structure(points, [sharpened(cut) for cut in cuts], weights)

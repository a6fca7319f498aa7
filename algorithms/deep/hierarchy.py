"""The tree in which an image's superpixels merge into ever larger regions."""

from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.deep.superpixels import Superpixels
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.kernels.lanes import Array
from fuzzsweep.algorithms.kernels.regions import after_merges, merge_neighbours

# The constants here were chosen on BSDS500 train.
_REGION_POWERS = (1, 0.6, -0.2)  # see `merge_neighbours`
_BORDER_POWERS = (0.8, 0.9, 0.4)  # of the features' gradient, the contrast and the texture edge
_ROUGHNESS = 0.17  # its weight beside the colours
_NEAR = 0.0125  # added to the distance between two centres, which may coincide
_UNIT = 0.25  # the cost of a merge at the scale 1


class Hierarchy(NamedTuple):
    """Nested segmentations of one image.

    Attributes
    ----------
    grid : Grid
        Where the samples lie.
    superpixels : array (N,)
        The leaf that each sample belongs to, from 0 to S - 1.
    merges : array (S - 1, 2)
        In order. Each names two regions by a leaf of each, and the first goes on to name both.
    scales : array (S - 1,)
        The scale from which each merge is made. They never fall.
    """

    grid: Grid
    superpixels: Array
    merges: Array
    scales: Array

    def count(self, scale: float) -> int:
        """The number of regions at a scale."""
        return 1 + int(np.count_nonzero(self.scales > scale))

    def of_superpixels(self, n_regions: int) -> Array:
        """The labels (S,) of the superpixels when this many regions are left, or else all S."""
        leaves = len(self.merges) + 1
        return after_merges(self.merges[: max(0, leaves - n_regions)], leaves)

    def cut(self, *, scale: float | None = None, n_regions: int | None = None) -> Array:
        """The labels (N,), from 0, at a `scale` or with `n_regions` regions; give one of them."""
        if scale is not None and n_regions is None:
            n_regions = self.count(scale)
        elif scale is not None or n_regions is None or n_regions < 1:
            raise ValueError("Give either a scale, or n_regions of at least 1.")
        return np.asarray(self.of_superpixels(n_regions)[self.superpixels])

    def contours(self) -> Array:
        """The ultrametric contour map (Arbeláez 2006), in the shape of the image.

        A pixel holds the scale at which it joins both the pixel to its right and the one below.
        """
        leaves = len(self.merges) + 1
        joined, members = np.zeros((leaves, leaves)), [[leaf] for leaf in range(leaves)]
        for (kept, gone), scale in zip(self.merges, self.scales, strict=True):
            joined[np.ix_(members[kept], members[gone])] = scale
            members[kept] += members[gone]
        joined = np.pad(joined + joined.T, (0, 1))  # the last row and column are the outside's
        labels = self.grid.cropped.scatter(self.superpixels, -1)
        extended = np.pad(labels, (0, 1), "edge")
        scales = np.maximum(joined[labels, extended[1:, :-1]], joined[labels, extended[:-1, 1:]])
        return self.grid.scatter(self.grid.cropped.gather(scales))


def agglomerate(
    parts: Superpixels, features: Array, grid: Grid, colour: float, edges: bool
) -> Hierarchy:
    """Merge superpixels that have these features (S, D), the cheapest pair of neighbours first."""
    i, j = parts.pairs.T
    distances = np.linalg.norm(parts.centres[i] - parts.centres[j], axis=1) + _NEAR
    gradients = np.linalg.norm(features[i] - features[j], axis=1) / distances + 1e-3
    cues = [np.ones(len(i)), gradients, parts.contrast, parts.texture_edge]
    borders = parts.lengths[:, None] * np.column_stack(cues)
    looks = colour * np.column_stack([parts.colours, _ROUGHNESS * parts.roughness])
    powers = np.array([*_REGION_POWERS, *(power * edges for power in _BORDER_POWERS)])
    means = np.hstack([features, looks])
    merges, costs = merge_neighbours(means, parts.sizes, parts.pairs, borders, powers, 1)
    return Hierarchy(grid, parts.labels, merges, np.exp(np.maximum.accumulate(costs)) / _UNIT)
